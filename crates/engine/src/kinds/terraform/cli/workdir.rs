//! A module's working directory: it makes the commands that run on one stage instance's state.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};

use stack_hcl_parse::terraform::{DATA_DIR, Engine, ModuleTree};

use super::mirrored::{Intent, MirrorHome};
use super::override_file::OverrideFile;
use super::remote::{Backend, Remote};
use crate::failure::Failure;
use crate::kinds::terraform::formats::state::State;
use crate::kinds::terraform::instance::engine::{self, Version};
use crate::kinds::terraform::instance::module::Module;
use crate::kinds::terraform::instance::request::Request;
use crate::kinds::terraform::instance::source::{self, Fetched};
use crate::kinds::terraform::instance::{given, install, memory};
use crate::kinds::terraform::project::variables;
use crate::kinds::terraform::state::env_vars::{self, EnvOverrides};
use crate::kinds::terraform::state::names::{self, DEFAULT_WORKSPACE};
use crate::kinds::terraform::state::storage::Storage;
use crate::system::kube::Access;
use crate::system::paths::relative;
use crate::system::process::Command;
use crate::system::shell::shell_word;
use crate::system::sync::locked;

pub(crate) struct Workdir {
    pub module: Module,
    pub storage: Storage,
    /// Known once the module is installed.
    pub version: Option<Version>,
    pub is_initialised: bool,
    /// The values of the module's `const` variables, as text. They decide what `init` installs.
    pub const_values: String,
    /// Replaces the module's data folder for a backend that is this instance's own, and may have secrets.
    pub remote: Option<Remote>,
    /// Something that is not known, such as a wrapper, leads the engine to another state than `storage`.
    pub(super) is_led_elsewhere: bool,
    /// The state as it was last read.
    state: Mutex<Option<Arc<State>>>,
    /// Since then, a command has run that may write it.
    may_have_written: AtomicBool,
    /// `None` while the stage's `env`, `cluster`, `var_files` or generated files are unknown.
    environment: Option<(BTreeMap<String, String>, Option<Access>)>,
    /// Used only while the stack adds something to the module.
    mirror: Option<MirrorHome>,
}

/// Keeps the folder that a command runs in as the command needs it.
pub(crate) type Hold = Box<dyn Send + Sync>;

impl Workdir {
    /// Starts a tool only to fetch the module. `None` if the module or its state cannot be located yet.
    pub(crate) async fn open(request: &Request) -> Result<Option<Self>, Failure> {
        let Request { step, config, .. } = request;
        let Some(Fetched {
            dir,
            engine,
            revision,
        }) = source::fetch(request).await?
        else {
            return Ok(None);
        };
        let Some(overrides) = EnvOverrides::of(request)? else {
            return Ok(None);
        };
        let unknown_files = || (config.additions.files.iter()).filter(|it| !it.contents.is_known());
        // Generated code may hold a backend, over which only the stage's own would win.
        let has_own_backend = config.backend.as_ref().is_some_and(|it| it.in_stage);
        if unknown_files().any(|it| it.is_code()) && !has_own_backend {
            return Ok(None);
        }
        let data_dir = match install::own_data_dir(request, &dir)? {
            Some(own) => own,
            None => overrides.data_dir(request, &dir),
        };
        let mut module = Module::read(request, engine, dir, data_dir, revision)?;
        let Some(const_values) = const_values(request, &module) else {
            return Ok(None);
        };
        if !const_values.is_empty() && !module.has_own_install() && install::is_shared(request) {
            module.install_apart(install::prepare(request, &module.dir)?)?;
        }
        let (dir, tree) = (module.dir.as_path(), &module.tree);
        mask_secret_variables(request, tree);
        let dirs = (dir, module.data_dir.as_path());
        let storage = Storage::of(request, &overrides, dirs, tree, &module.inputs.values);
        let Some(mut storage) = storage.await? else {
            return Ok(None);
        };
        storage.is_where_recorded = storage.is_recorded_as(request, dir, tree).await?;

        let cluster = config.cluster.as_ref().map(|cluster| cluster.known());
        let environment = match (request.common.env.known(), cluster) {
            (Some(env), None) => Some((env.clone(), None)),
            (Some(env), Some(Some(cluster))) => {
                Some((env.clone(), Some(Access::new(step, Some(cluster), env)?)))
            }
            _ => None,
        };
        let knows_files = config.var_files.known().is_some() && unknown_files().next().is_none();
        let environment = environment.filter(|_| knows_files);
        let may_add = !config.additions.files.is_empty() || !config.additions.providers.is_empty();
        Ok(Some(Self {
            const_values,
            mirror: (may_add || module.has_own_install())
                .then(|| MirrorHome::new(step))
                .transpose()?,
            module,
            storage,
            version: None,
            is_initialised: false,
            remote: None,
            is_led_elsewhere: false,
            state: Mutex::default(),
            may_have_written: AtomicBool::new(false),
            environment,
        }))
    }

    pub(crate) fn can_run(&self) -> bool {
        self.environment.is_some()
    }

    pub(crate) async fn ask_version(&self) -> Result<Version, Failure> {
        let (module, env) = (&self.module, self.environment.as_ref().map(|(env, _)| env));
        engine::version(&module.step, module.engine, &module.dir, env).await
    }

    pub(crate) fn can_read_state(&self) -> bool {
        self.can_run() || self.storage.file.is_some()
    }

    pub(crate) fn last_state(&self) -> Option<Arc<State>> {
        locked(&self.state).clone()
    }

    pub(super) fn may_have_written(&self) -> bool {
        self.may_have_written.load(Ordering::Relaxed)
    }

    /// Keeps `state` as the last one read, and masks its sensitive outputs from here on.
    pub(super) fn set_last_state(&self, state: State) -> State {
        for output in state.outputs().values() {
            self.module.step.secrets().add_value(output);
        }
        *locked(&self.state) = Some(Arc::new(state.clone()));
        self.may_have_written.store(false, Ordering::Relaxed);
        state
    }

    pub(super) fn forget_state(&self) {
        *locked(&self.state) = None;
    }

    /// The engine, the commit, the state and where the given providers act, for a plan's heading.
    pub(crate) fn describe(&self) -> String {
        let mut text = self.module.engine.program().to_owned();
        text.extend(self.version.iter().map(|it| format!(" {}", it.text)));
        let revision = self.module.revision.iter();
        text.extend(revision.map(|it| format!(", {}", it.describe())));
        let parts = [text, self.storage.describe()].into_iter();
        Vec::from_iter(parts.chain(given::describe(&self.module))).join(", ")
    }

    fn mirror(&self) -> Option<&MirrorHome> {
        let has_additions = self.module.tree.added_files().next().is_some();
        (self.mirror.as_ref()).filter(|_| has_additions || self.module.has_own_install())
    }

    /// Where the engine runs: in the module's folder, or in its mirror.
    fn dir(&self) -> PathBuf {
        let dir = &self.module.dir;
        (self.mirror()).map_or_else(|| dir.clone(), |mirror| mirror.copy_of(dir))
    }

    /// Where `init` runs, under [`Self::hold_for_init`]. Providers' settings are nothing to it.
    pub(super) fn init_dir(&self) -> PathBuf {
        match self.module.has_own_install() {
            true => self.dir(),
            false => self.module.dir.clone(),
        }
    }

    /// A command in `dir`, in the default workspace and with no data folder named.
    pub(crate) fn bare_command(&self, dir: &Path) -> Command {
        let command = engine::base_command(&self.module.step, self.module.engine, dir);
        let command = match &self.environment {
            Some((env, Some(access))) => access.apply_to(command.envs(env)),
            Some((env, None)) => command.envs(env),
            None => command,
        };
        command
            .env_remove(env_vars::WORKSPACE)
            .env_remove(env_vars::DATA_DIR)
    }

    /// A command on this instance's state. It must run under [`Self::hold_override`].
    pub(crate) fn command(&self) -> Command {
        let command = self.with_workspace(self.bare_command(&self.dir()));
        let bytes = memory::with_providers(&self.module, self.version.as_ref());
        let command = command.needs_memory(bytes);
        match &self.remote {
            Some(remote) => command.env("TF_DATA_DIR", remote.data_dir()),
            None => self.with_data_dir(command),
        }
    }

    pub(crate) fn with_workspace(&self, command: Command) -> Command {
        let workspace = self.storage.workspace.iter();
        command.envs(workspace.map(|name| ("TF_WORKSPACE", name)))
    }

    /// The path is relative, because an absolute one would end up in the `path.module` of fetched modules.
    pub(super) fn with_data_dir(&self, command: Command) -> Command {
        let Module { dir, data_dir, .. } = &self.module;
        let data_dir = match self.module.has_own_install() {
            true => Path::new(DATA_DIR),
            false => data_dir.strip_prefix(dir).unwrap_or(data_dir),
        };
        command.env("TF_DATA_DIR", data_dir)
    }

    /// OpenTofu reads variables in backends, module sources and encryption, so all its commands take them.
    /// Terraform needs only those with `const = true`.
    pub(super) fn takes_early_variables(&self) -> bool {
        let is_since = |release| {
            self.version
                .as_ref()
                .is_some_and(|it| it.release >= release)
        };
        match self.module.engine {
            Engine::Tofu => is_since((1, 8)),
            Engine::Terraform => is_since((1, 15)) && !self.const_values.is_empty(),
        }
    }

    pub(super) fn early_variables(&self) -> Vec<OsString> {
        if self.takes_early_variables() {
            self.module.inputs.flags()
        } else {
            Vec::new()
        }
    }

    /// Holds the folder with the override that names the stack's backend, plus `extra`.
    pub(crate) async fn hold_override(&self, extra: &str) -> Result<Hold, Failure> {
        self.hold(extra, Intent::Read).await
    }

    /// As [`Self::hold_override`], for a command that may write the state.
    pub(crate) async fn hold_to_write(&self, extra: &str) -> Result<Hold, Failure> {
        self.may_have_written.store(true, Ordering::Relaxed);
        self.hold(extra, Intent::WriteState).await
    }

    pub(super) async fn hold_for_init(&self) -> Result<Hold, Failure> {
        let module = &self.module;
        Ok(match self.mirror().filter(|_| module.has_own_install()) {
            Some(mirror) => {
                let state = self.storage.file.as_deref();
                Box::new(mirror.open(module, state, "", Intent::Install).await?)
            }
            None => Box::new(OverrideFile::hold(&module.step, &module.dir, "").await?),
        })
    }

    async fn hold(&self, extra: &str, intent: Intent) -> Result<Hold, Failure> {
        let backend = self.storage.backend.as_ref();
        let block =
            backend.map(|backend| format!("terraform {{\n  backend {:?} {{}}\n}}\n", backend.kind));
        let content = block.unwrap_or_default() + extra;
        let (module, state) = (&self.module, self.storage.file.as_deref());
        Ok(match self.mirror() {
            Some(mirror) => Box::new(mirror.open(module, state, &content, intent).await?),
            None => Box::new(OverrideFile::hold(&module.step, &module.dir, &content).await?),
        })
    }

    /// Reaches a backend apart from the module, with the stage's credentials. Its failures say `failed`.
    pub(crate) async fn connect(&self, to: Backend<'_>, failed: &str) -> Result<Remote, Failure> {
        let Module { step, dir, .. } = &self.module;
        Remote::connect(step, dir, &|dir| self.bare_command(dir), to, failed).await
    }

    /// How to run the engine by hand on this instance's state.
    pub(crate) fn by_hand(&self, request: &Request) -> String {
        let program = self.module.engine.program();
        let is_usual = request.passthrough && names::instance_name(request).is_none();
        let needs_stack = self.storage.has_private_backend() || self.mirror().is_some();
        if needs_stack || self.storage.workspace.is_some() && !is_usual {
            let environment = match self.module.step.shared().environment.as_str() {
                DEFAULT_WORKSPACE => String::new(),
                name => format!("--env {} ", shell_word(name)),
            };
            return format!(
                "stack exec {environment}{} -- {program}",
                shell_word(&request.common.address.to_string())
            );
        }
        match relative(&self.module.dir, &self.module.step.shared().root).as_str() {
            "." => program.to_owned(),
            dir => format!("{program} -chdir={}", shell_word(dir)),
        }
    }
}

/// Empty if the module has no `const` variable. `None` while the input for one is unknown.
fn const_values(request: &Request, module: &Module) -> Option<String> {
    let variables = module.tree.root_variables().iter();
    let names = Vec::from_iter(variables.filter(|it| it.is_const).map(|it| &it.name));
    if names.is_empty() {
        return Some(String::new());
    }
    if module
        .inputs
        .unknown()
        .any(|(name, _)| names.contains(&name))
    {
        return None;
    }
    let inherited = |name: &str| request.step.host().var(name);
    let all =
        variables::variable_values(&request.common, &request.config, &module.tree, &inherited);
    let texts = names.iter().map(|name| all.get(*name)?.expose_json_text());
    Some(format!("{:?}", Vec::from_iter(texts)))
}

/// A provider's error may quote a variable that only the module marks, before any plan shows it.
fn mask_secret_variables(request: &Request, tree: &ModuleTree) {
    let (step, names) = (&request.step, variables::secret_inputs(tree));
    if names.is_empty() {
        return;
    }
    let inherited = |name: &str| step.host().var(name);
    let values = variables::variable_values(&request.common, &request.config, tree, &inherited);
    for value in names.iter().filter_map(|name| values.get(name)) {
        step.secrets().add_value(&value.clone().sensitive());
    }
}
