//! What a folder of Terraform files asks for, gives and uses.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use stack_hcl_parse::eval::{Value, View};
use stack_hcl_parse::stack::{StageKind, is_automatic_var_file, read_var_file};
use stack_hcl_parse::terraform::{Engine, Foresight, ModuleId, ModuleTree, NodeKind, RootValues};

use super::walk::{Folder, name_of};
use super::{Found, Input};
use crate::system::paths::normalize;

/// The arguments by which a backend tells one state from another.
const STATE_KEYS: [&str; 3] = ["key", "prefix", "path"];

#[derive(Default)]
pub(super) struct Module {
    /// It has a backend or configures a provider, as a child module seldom does.
    pub is_configured: bool,
    /// The type of a backend whose arguments are left to `init`.
    pub empty_backend: Option<String>,
    /// The selected one, unless that is the default.
    pub workspace: Option<String>,
    pub outputs: Vec<String>,
    /// Its state's key or path, and those that its `terraform_remote_state` blocks read.
    pub state: Option<PathBuf>,
    pub states_read: Vec<PathBuf>,
}

pub(super) fn root(folder: &Folder) -> Option<Found> {
    let dir = &folder.path;
    // OpenTofu reads every file that Terraform does.
    let tree = ModuleTree::read(dir, Engine::Tofu, None, dir);
    if !tree.files().iter().any(|file| folder.files.contains(file)) {
        return None;
    }
    let mut found = Found::new(StageKind::Terraform, dir, "main");
    let preset = preset_variables(dir);
    for variable in tree.root_variables() {
        let is_required = variable.required && !preset.contains(&variable.name);
        found.inputs.push(Input {
            is_sensitive: variable.sensitive || variable.ephemeral,
            type_text: variable.typed.then(|| variable.constraint.to_string()),
            description: variable.description.clone(),
            ..Input::new(vec![variable.name.clone()], is_required)
        });
    }
    found.optional_files = folder.files_named(|name| {
        !is_automatic_var_file(name)
            && (name.ends_with(".tfvars") || name.ends_with(".tfvars.json"))
    });
    found.uses = uses(&tree);
    let acts = tree.nodes().any(|(_, node)| {
        node.is_applied() || matches!(node.kind, NodeKind::Output(_) | NodeKind::Call)
    });
    found.unfit = (!acts).then_some("it has no resource, module or output");
    found.module = describe(&tree, dir);
    Some(found)
}

/// Those that the var files set which Terraform reads unasked, whether or not git ignores them.
fn preset_variables(dir: &Path) -> HashSet<String> {
    let paths = dir
        .read_dir()
        .into_iter()
        .flatten()
        .flatten()
        .map(|entry| entry.path());
    paths
        .filter(|path| is_automatic_var_file(name_of(path)))
        .flat_map(|path| read_var_file(&path).unwrap_or_default())
        .map(|entry| entry.name)
        .collect()
}

/// Its child modules, the folders that its files link to, and the charts and jobs that it deploys.
fn uses(tree: &ModuleTree) -> Vec<PathBuf> {
    let children = tree.modules().map(|(_, module)| module.dir.clone());
    let linked = (tree.files().into_iter())
        .filter_map(|file| Some(file.canonicalize().ok()?.parent()?.to_owned()));
    let deployed = tree
        .nodes()
        .filter(|(_, node)| matches!(node.resource_type(), Some("helm_release" | "nomad_job")))
        .flat_map(|(id, _)| tree.files_read(id))
        .map(|(name, _)| name.as_path().to_owned());
    children.chain(linked).chain(deployed).collect()
}

fn describe(tree: &ModuleTree, dir: &Path) -> Module {
    let backend = tree.backend();
    let place = |kind: &str, key: &str| match kind {
        "local" => normalize(&dir.join(key)),
        _ => Path::new(kind).join(key),
    };
    let text = |value: &Value| match value.expose() {
        View::String(text) => Some(text.to_owned()),
        _ => None,
    };
    let kind = backend.as_ref().map_or("local", |backend| &backend.kind);
    let key = STATE_KEYS
        .iter()
        .find_map(|key| text(backend.as_ref()?.literal.get(*key)?));
    let key = key.or_else(|| (kind == "local").then(|| "terraform.tfstate".to_owned()));

    let mut foresight = Foresight::new(tree, RootValues::Defaults);
    let readers =
        (tree.nodes()).filter(|(_, node)| node.resource_type() == Some("terraform_remote_state"));
    let states_read = readers.filter_map(|(id, _)| {
        let key = STATE_KEYS
            .iter()
            .find_map(|key| foresight.text(id, "config", &[key]))?;
        Some(place(&foresight.text(id, "backend", &[])?, &key))
    });
    // A provider that is only implied stands at the block that uses it.
    let has_provider = tree.nodes().any(|(_, node)| {
        node.module == ModuleId::ROOT
            && node.provider_type().is_some()
            && node.span.text().starts_with("provider")
    });
    let selected = std::fs::read_to_string(dir.join(".terraform/environment")).unwrap_or_default();
    Module {
        is_configured: backend.is_some() || has_provider,
        empty_backend: (backend.as_ref())
            .filter(|it| it.is_empty && !matches!(kind, "local" | "cloud"))
            .map(|it| it.kind.clone()),
        workspace: Some(selected.trim().to_owned()).filter(|it| !matches!(&**it, "" | "default")),
        outputs: tree
            .root_outputs()
            .iter()
            .map(|it| it.name.clone())
            .collect(),
        state: key.map(|key| place(kind, &key)),
        states_read: states_read.collect(),
    }
}
