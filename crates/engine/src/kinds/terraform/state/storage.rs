//! Where a stage instance keeps its state.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};
use stack_hcl_parse::eval::{Value, View};
use stack_hcl_parse::terraform::ModuleTree;

use super::env_vars::{self, EnvOverrides};
use super::given_backend::{GivenBackend, entries, given_backend, is_completed_otherwise};
use super::initialised::{self, Arguments};
use super::names::{DEFAULT_WORKSPACE, local_file};
use super::workspace;
use crate::failure::Failure;
use crate::kinds::terraform::instance::request::Request;
use crate::kinds::terraform::secrets::backend::{self, is_credential};
use crate::ledger::Place;
use crate::secrets::url_credentials;
use crate::system::paths::{normalize, relative};

/// The backend arguments that say where a state is, rather than how to reach it.
const ADDRESSING: [&str; 20] = [
    "address",
    "bucket",
    "config_context",
    "conn_str",
    "container_name",
    "endpoint",
    "endpoints.s3",
    "host",
    "hostname",
    "key",
    "namespace",
    "organization",
    "path",
    "prefix",
    "schema_name",
    "secret_suffix",
    "storage_account_name",
    "workspace_key_prefix",
    "workspaces.name",
    "workspaces.prefix",
];

/// Those of them that say where a state is on its server, and that a backend can do without.
const OPTIONAL_NAMES: [&str; 5] = [
    "key",
    "namespace",
    "prefix",
    "schema_name",
    "workspace_key_prefix",
];

#[derive(Clone)]
pub(crate) struct Storage {
    pub backend: Option<GivenBackend>,
    /// `None` leaves the choice to Terraform.
    pub workspace: Option<String>,
    /// The state's file, if it is one.
    pub file: Option<PathBuf>,
    pub place: Place,
    /// How to reach a state that is not a file, should it have to be moved one day.
    pub settings: Option<Settings>,
    /// The type of the backend in use, whether the stack's or the module's.
    pub kind: String,
    pub arguments: Arguments,
    /// The stage's inputs or `env` have a say, so only its own `init` tells where the state is.
    pub is_resolved_by_init: bool,
    /// The arguments that such an `init` adds may be made of a secret.
    init_adds_secrets: bool,
    /// The ledger names this very place, perhaps in other words.
    pub is_where_recorded: bool,
    /// With no record to go by, the state may be where the stage's backend would keep it by itself.
    pub unmerged: Option<Box<Storage>>,
}

impl Storage {
    /// Finds the storage as far as it can before `init`. `None` if an argument for it is unknown.
    pub(crate) async fn of(
        request: &Request,
        overrides: &EnvOverrides,
        (dir, data_dir): (&Path, &Path),
        tree: &ModuleTree,
        inputs: &BTreeMap<String, Value>,
    ) -> Result<Option<Self>, Failure> {
        let (shared, own) = (request.step.shared(), tree.backend());
        let instance = (&*shared.root, &*shared.environment, &request.common.address);
        let mut backend = given_backend(&request.config, own.as_ref(), instance);
        if let Some((given, own)) = request.config.backend.as_ref().zip(own.as_ref()) {
            if given.in_stage && overrides.configures_backend {
                backend = (backend.as_ref().and_then(|it| it.without(|_| true))).or(backend);
            } else if !given.in_stage && is_completed_otherwise(request, overrides, dir, own) {
                backend = None;
            }
        }
        let reads = tree.backend_reads();
        let is_read = |name: &String| {
            backend.is_none() && tree.variable(name).is_some_and(|it| reads.contains(&it))
        };
        let read = || inputs.iter().filter(|it| is_read(it.0)).map(|it| it.1);
        let mut needed = backend.iter().map(|it| &it.arguments).chain(read());
        let workspace = request.config.workspace.as_ref();
        if !needed.all(Value::is_wholly_known) || workspace.is_some_and(|it| it.known().is_none()) {
            return Ok(None);
        }
        let is_resolved_by_init = match (&backend, &own) {
            (None, None) => false,
            (None, Some(own)) if own.is_computed => true,
            _ => overrides.configures_backend,
        };
        let init_adds_secrets = overrides.has_secret_flags || read().any(Value::has_sensitive);
        let (kind, arguments) = match (&backend, own) {
            (Some(given), _) => (given.kind.clone(), entries(&given.arguments)),
            (None, Some(own)) if is_resolved_by_init => (own.kind, own.literal),
            (None, Some(own)) => (own.kind.clone(), initialised::expected(data_dir, &own)),
            (None, None) => ("local".to_owned(), Arguments::new()),
        };
        let is_named = backend.as_ref().is_some_and(GivenBackend::names_the_state);
        let usual_data_dir = overrides.data_dir(request, dir);
        let workspace = workspace::choose(request, overrides, &usual_data_dir, is_named)?;
        if let Some((own, name)) = tree
            .backend()
            .zip(workspace.as_ref())
            .filter(|_| backend.is_none())
            && !request.passthrough
            && let Some(error) = own.refuses_workspace(name, &request.common.address.to_string())
        {
            return Err(error.at(&request.common.span, "").into());
        }
        let (file, place, settings) = Default::default();
        let storage = Self {
            backend,
            workspace,
            file,
            place,
            settings,
            kind,
            arguments,
            is_resolved_by_init,
            init_adds_secrets,
            is_where_recorded: false,
            unmerged: None,
        };
        let storage = storage.with_place(request, dir).await?;
        storage.unless_unmerged(request, dir, tree).await.map(Some)
    }

    /// A stage's backend once replaced the module's. A state that was placed then stays where it is.
    async fn unless_unmerged(
        mut self,
        request: &Request,
        dir: &Path,
        tree: &ModuleTree,
    ) -> Result<Self, Failure> {
        let own = request.config.backend.as_ref().filter(|it| it.in_stage);
        let Some((own, merged)) = own.zip(self.backend.clone()) else {
            return Ok(self);
        };
        let is_addressing =
            |name: &str| (ADDRESSING.iter()).any(|it| it.split('.').next() == Some(name));
        let without_names = merged.without(|name| OPTIONAL_NAMES.contains(&name));
        if request.situation.recorded.is_none() {
            if let Some(backend) = without_names.filter(|_| own.is_complete()) {
                self.unmerged = Some(Box::new(self.with_backend(request, dir, backend).await?));
            }
            return Ok(self);
        }
        for backend in without_names
            .into_iter()
            .chain(merged.without(is_addressing))
        {
            let unmerged = self.with_backend(request, dir, backend).await?;
            if unmerged.is_recorded_as(request, dir, tree).await? {
                return Ok(unmerged);
            }
        }
        Ok(self)
    }

    async fn with_backend(
        &self,
        request: &Request,
        dir: &Path,
        backend: GivenBackend,
    ) -> Result<Self, Failure> {
        let storage = Self {
            arguments: entries(&backend.arguments),
            backend: Some(backend),
            ..self.clone()
        };
        storage.with_place(request, dir).await
    }

    /// Takes the arguments that `init` found. Those that were known before keep their sensitivity.
    pub(crate) async fn as_initialised(
        &self,
        request: &Request,
        dir: &Path,
        found: Arguments,
    ) -> Result<Self, Failure> {
        let marked = found.into_iter().map(|(name, value)| {
            let known = self.arguments.get(&name);
            let is_secret = match known.filter(|known| {
                self.backend.is_some() || known.expose_json() == value.expose_json()
            }) {
                Some(known) => known.has_sensitive(),
                None => self.init_adds_secrets,
            };
            (name, value.sensitive_if(is_secret))
        });
        Self {
            arguments: marked.collect(),
            ..self.clone()
        }
        .with_place(request, dir)
        .await
    }

    pub(crate) async fn in_workspace(
        &self,
        request: &Request,
        dir: &Path,
        workspace: Option<String>,
    ) -> Result<Self, Failure> {
        Self {
            workspace,
            ..self.clone()
        }
        .with_place(request, dir)
        .await
    }

    /// Whether `recorded` is this place: with an argument that has become sensitive or ceased to be,
    /// or as it was written when only the module's constants and the stack's arguments were followed.
    pub(crate) async fn is_recorded_as(
        &self,
        request: &Request,
        dir: &Path,
        tree: &ModuleTree,
    ) -> Result<bool, Failure> {
        let Some(recorded) = &request.situation.recorded else {
            return Ok(false);
        };
        let mut spellings = vec![self.clone()];
        if *recorded != self.place && request.situation.recorded_identity.is_none() {
            let given = self.backend.as_ref().map(|given| entries(&given.arguments));
            let arguments = given
                .or_else(|| Some(tree.backend()?.literal))
                .unwrap_or_default();
            let env = request.common.env.known();
            let in_env = env.and_then(|env| env.get(env_vars::WORKSPACE));
            let workspace = self.workspace.clone().filter(|name| Some(name) != in_env);
            let older = Self {
                arguments,
                workspace,
                ..self.clone()
            };
            spellings.push(older.with_place(request, dir).await?);
        }
        for Self { place, .. } in spellings {
            let mut is_same = place.keys().eq(recorded.keys());
            for (now, then) in place.values().zip(recorded.values()) {
                is_same = is_same && backend::is_same(&request.step, now, then).await?;
            }
            if is_same {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// Whether the backend is set up in a data folder of the instance's own.
    pub(crate) fn has_private_backend(&self) -> bool {
        self.backend.is_some() || self.is_resolved_by_init
    }

    /// Works out `file`, `place` and `settings` from the rest.
    async fn with_place(mut self, request: &Request, dir: &Path) -> Result<Self, Failure> {
        for (name, value) in &self.arguments {
            request
                .step
                .secrets()
                .add_value(&value.clone().sensitive_if(is_credential(name)));
        }
        let text = |name: &str| match self.arguments.get(name).map(Value::expose) {
            Some(View::String(text)) => Some(text.to_owned()),
            _ => None,
        };
        let named = self
            .workspace
            .as_deref()
            .filter(|name| *name != DEFAULT_WORKSPACE);
        let root = &request.step.shared().root;
        let mut place = Place::new();
        if self.kind == "local" {
            let path = match named {
                None => text("path").map(PathBuf::from),
                Some(name) => text("workspace_dir")
                    .map(|folder| Path::new(&folder).join(name).join("terraform.tfstate")),
            };
            let file = normalize(&dir.join(path.unwrap_or_else(|| local_file(named))));
            place.insert("state".to_owned(), relative(&file, root));
            return Ok(Self {
                file: Some(file),
                place,
                ..self
            });
        }
        let plain = without_secrets(&self.arguments);
        for name in ADDRESSING {
            let nested = || {
                let (outer, inner) = name.split_once('.')?;
                Some((outer, self.arguments.get(outer)?.get(inner)?))
            };
            let flat = self.arguments.get(name).map(|value| (name, value.clone()));
            let Some((argument, value)) = flat.or_else(nested) else {
                continue;
            };
            let text = match value.expose() {
                View::String(text) if plain.contains_key(argument) => text.to_owned(),
                View::String(text) => backend::digest(&request.step, text).await?,
                _ => continue,
            };
            place.insert(name.to_owned(), text);
        }
        if place.is_empty() && self.backend.is_none() {
            place.insert("module".to_owned(), relative(dir, root));
        }
        place.insert("backend".to_owned(), self.kind.clone());
        place.extend(named.map(|name| ("workspace".to_owned(), name.to_owned())));
        self.settings = Some(Settings {
            kind: self.kind.clone(),
            arguments: plain,
        });
        Ok(Self { place, ..self })
    }

    pub(crate) fn describe(&self) -> String {
        let backend = self.place.get("backend");
        let mut parts = Vec::from_iter(backend.map(|kind| format!("{kind} backend")));
        let rest = self.place.iter().filter(|(key, _)| *key != "backend");
        parts.extend(rest.map(|(key, value)| format!("{key} {value}")));
        parts.join(", ")
    }
}

fn without_secrets(arguments: &Arguments) -> serde_json::Map<String, serde_json::Value> {
    let plain = arguments
        .iter()
        .filter(|(name, value)| !is_credential(name) && !value.has_sensitive());
    let mut plain: serde_json::Map<_, _> = plain
        .filter_map(|(name, value)| Some((name.clone(), value.expose_json()?)))
        .collect();
    // A connection string may have a password in a form that is not known for one.
    plain.retain(|name, value| {
        let text = value.to_string();
        let may_have_login = text.contains("password") || text.contains("token");
        url_credentials(&text).is_empty()
            && (!may_have_login || (name != "conn_str" && value.is_string()))
    });
    plain
}

/// A backend's settings, without its credentials.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Settings {
    pub(crate) kind: String,
    pub(crate) arguments: serde_json::Map<String, serde_json::Value>,
}
