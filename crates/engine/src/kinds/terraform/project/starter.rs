//! For `stack init`: what a folder of Terraform files asks for, gives and uses.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use stack_hcl_parse::eval::{Value, View, quote};
use stack_hcl_parse::stack::{StageKind, is_automatic_var_file, read_var_file};
use stack_hcl_parse::terraform::{Engine, Foresight, ModuleId, ModuleTree, NodeKind, RootValues};

use crate::kinds::starter::{Candidate, Folder, Input, StarterRules};
use crate::kinds::terraform::instance::var_files::automatic_var_files;
use crate::system::paths::normalize;

/// The arguments by which a backend tells one state from another.
const STATE_KEYS: [&str; 3] = ["key", "prefix", "path"];

const PASSTHROUGH: &str =
    "passthrough = true # its variables, outputs and workspace stay the stack's";

pub(crate) static STARTER: StarterRules = StarterRules {
    find: |folder| Vec::from_iter(root_module(folder)),
    is_inner_folder: |_| false,
    file_endings: &[],
    deploys_others_as: Some("module"),
    heading: None,
    arguments: ["source", "var_files", "inputs"],
};

fn root_module(folder: &Folder) -> Option<Candidate> {
    let dir = &folder.path;
    // OpenTofu reads every file that Terraform does.
    let tree = ModuleTree::read(dir, Engine::Tofu, None, dir);
    if !tree.files().iter().any(|file| folder.files.contains(file)) {
        return None;
    }
    let mut found = Candidate::new(StageKind::Terraform, dir, "main");
    // These count whether or not git ignores them.
    let files = automatic_var_files(&tree).into_iter();
    let entries = files.flat_map(|path| read_var_file(&path).unwrap_or_default());
    let preset: HashSet<String> = entries.map(|entry| entry.name).collect();
    for variable in tree.root_variables() {
        found.inputs.push(Input {
            keys: vec![variable.name.clone()],
            is_required: variable.required && !preset.contains(&variable.name),
            is_sensitive: variable.sensitive || variable.ephemeral,
            type_text: variable.typed.then(|| variable.constraint.to_string()),
            description: variable.description.clone(),
            may_be_required: None,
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
    let outputs = tree.root_outputs().iter();
    found.outputs = outputs.map(|it| it.name.clone()).collect();
    if !is_configured(&tree) && found.lies_under(folder.root, &["modules"]) {
        found.doubt = Some("it looks like a child module");
    }
    // Each command then does what it did in that folder before it had a stack file.
    found.passes_through = dir == folder.root;
    found.setting = match found.passes_through {
        true => Some(PASSTHROUGH.to_owned()),
        false => workspace_setting(dir),
    };
    add_states(&mut found, &tree, dir);
    Some(found)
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

/// Adds the state that it keeps and those that it reads, and a hint if `init` has to be told where.
fn add_states(found: &mut Candidate, tree: &ModuleTree, dir: &Path) {
    let backend = tree.backend();
    let state_id = |kind: &str, key: &str| match kind {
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
        Some(state_id(&foresight.text(id, "backend", &[])?, &key))
    });
    found.states_read = states_read.collect();
    found.state = key.map(|key| state_id(kind, &key));
    if backend.as_ref().is_some_and(|it| it.is_empty) && !matches!(kind, "local" | "cloud") {
        let block = format!("backend {} {{ … }}", quote(kind));
        found.hint = Some(format!("{block} # what you pass as -backend-config"));
    }
}

/// Whether it has a backend or configures a provider, as a child module seldom does.
fn is_configured(tree: &ModuleTree) -> bool {
    // A provider that is only implied has the span of the block that uses it.
    let has_provider = tree.nodes().any(|(_, node)| {
        node.module == ModuleId::ROOT
            && node.provider_type().is_some()
            && node.span.text().starts_with("provider")
    });
    tree.backend().is_some() || has_provider
}

fn workspace_setting(dir: &Path) -> Option<String> {
    let selected = std::fs::read_to_string(dir.join(".terraform/environment")).ok()?;
    let name = Some(selected.trim()).filter(|it| !matches!(*it, "" | "default"))?;
    Some(format!(
        "workspace = {} # as selected in the folder",
        quote(name)
    ))
}
