//! The backend that the stack file gives a module, merged with the module's own.

use std::collections::BTreeMap;
use std::path::Path;

use stack_hcl_parse::eval::{Value, View};
use stack_hcl_parse::stack::{Source, StageAddress, TerraformConfig};
use stack_hcl_parse::terraform::ModuleBackend;

use super::env_vars::EnvOverrides;
use super::initialised;
use super::names::{STATES, folder_of};
use crate::kinds::terraform::instance::request::Request;
use crate::kinds::terraform::secrets::backend::is_credential;

/// A backend that the stack gives the module.
#[derive(Clone)]
pub(crate) struct GivenBackend {
    pub kind: String,
    pub arguments: Value,
    /// The names of the arguments that come from the module's own backend.
    from_module: Vec<String>,
}

impl GivenBackend {
    /// Without what the module adds to it and `is_dropped` names. `None` if that is nothing.
    pub(super) fn without(&self, is_dropped: impl Fn(&str) -> bool) -> Option<Self> {
        let (dropped, from_module): (Vec<_>, Vec<_>) =
            (self.from_module.iter().cloned()).partition(|name| is_dropped(name));
        let mut arguments = entries(&self.arguments);
        arguments.retain(|name, _| !dropped.contains(name));
        (!dropped.is_empty()).then(|| Self {
            kind: self.kind.clone(),
            arguments: Value::object(arguments),
            from_module,
        })
    }
    /// A `local` backend with no `path` only asks for Terraform's usual file.
    pub(crate) fn names_the_state(&self) -> bool {
        self.kind != "local"
            || self
                .arguments
                .get("path")
                .is_some_and(|path| !path.is_null())
    }
}

/// `own` is the module's, and `root` the stack's folder.
pub(crate) fn given_backend(
    config: &TerraformConfig,
    own: Option<&ModuleBackend>,
    (root, environment, address): (&Path, &str, &StageAddress),
) -> Option<GivenBackend> {
    let given = config.backend.as_ref().filter(|it| it.wins_over(own));
    let given = given.map(|backend| {
        let (kind, dir) = (&backend.kind, backend.span.file().dir());
        let mut arguments = entries(&backend_arguments(kind, &backend.arguments.value, dir));
        let module_dir = own.map_or(dir, |own| own.span.file().dir());
        let taken = Value::object(backend.taken_from(own));
        let taken = entries(&backend_arguments(kind, &taken, module_dir));
        let from_module = taken.keys().cloned().collect();
        arguments.extend(taken);
        GivenBackend {
            kind: kind.clone(),
            arguments: Value::object(arguments),
            from_module,
        }
    });
    // A checkout is a cache, and no state may live in one.
    let is_fetched = matches!(config.source.known(), Some(Source::Git(_)));
    let is_in_the_folder = match &given {
        Some(given) => !given.names_the_state(),
        None => own.is_none_or(|own| own.kind == "local"),
    };
    let beside_the_stack = (is_fetched && is_in_the_folder).then(|| {
        let folder = folder_of(&root.join(STATES), environment, address);
        let entry =
            |name: &str, path: &Path| (name.to_owned(), Value::string(path.to_string_lossy()));
        let path = entry("path", &folder.join("terraform.tfstate"));
        GivenBackend {
            kind: "local".to_owned(),
            arguments: Value::object([path, entry("workspace_dir", &folder)].into()),
            from_module: Vec::new(),
        }
    });
    beside_the_stack.or(given)
}

/// Whether the module's partial backend works as it is, so that the stack's must not take its place.
pub(super) fn is_completed_otherwise(
    request: &Request,
    overrides: &EnvOverrides,
    dir: &Path,
    own: &ModuleBackend,
) -> bool {
    let is_set = |name: &str| {
        let in_stage = request.common.env.known();
        in_stage.is_some_and(|env| env.contains_key(name))
            || request.step.host().var(name).is_some()
    };
    let has_address = match own.kind.as_str() {
        _ if own.is_empty => return false,
        "local" => return false,
        "http" => is_set("TF_HTTP_ADDRESS"),
        "pg" => is_set("PG_CONN_STR"),
        _ => false,
    };
    has_address
        || overrides.configures_backend
        || initialised::arguments(&overrides.data_dir(request, dir), &own.kind).is_some()
}

/// Marks the credentials, and makes paths start from `dir` rather than from wherever the engine runs.
pub(crate) fn backend_arguments(kind: &str, arguments: &Value, dir: &Path) -> Value {
    const PATHS: [(&str, &str); 3] = [
        ("local", "path"),
        ("local", "workspace_dir"),
        ("kubernetes", "config_path"),
    ];
    if !arguments.is_known() {
        return arguments.clone();
    }
    let mut arguments = entries(arguments);
    for (name, value) in &mut arguments {
        *value = value.clone().sensitive_if(is_credential(name));
        if PATHS.contains(&(kind, name))
            && let View::String(path) = value.expose()
            && !path.starts_with('~')
        {
            *value = Value::string(dir.join(path).to_string_lossy());
        }
    }
    Value::object(arguments)
}

pub(super) fn entries(object: &Value) -> BTreeMap<String, Value> {
    match object.expose() {
        View::Mapping(entries) => entries.clone(),
        _ => BTreeMap::new(),
    }
}
