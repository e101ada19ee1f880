//! A module's folder, with all that is needed to run commands in it for one stage instance.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use stack_hcl_parse::syntax::Diagnostic;
use stack_hcl_parse::terraform::{Engine, ModuleTree};

use super::init;
use super::overlay::Overlay;
use super::remote::Remote;
use crate::failure::Failure;
use crate::kinds::terraform::Request;
use crate::kinds::terraform::formats::problem;
use crate::kinds::terraform::formats::state::State;
use crate::kinds::terraform::instance::engine::{self, Version};
use crate::kinds::terraform::instance::inputs::Inputs;
use crate::kinds::terraform::state::env_vars::{self, Steering};
use crate::kinds::terraform::state::storage::{self, DEFAULT_WORKSPACE, Location};
use crate::step::Step;
use crate::system::git;
use crate::system::kube::Access;
use crate::system::paths::relative;
use crate::system::process::Command;
use crate::system::shell::shell_word;
use crate::system::sync::locked;

pub(crate) struct Site {
    pub step: Step,
    pub engine: Engine,
    pub dir: PathBuf,
    /// Where modules and providers are installed: the module's own `.terraform`, as without `stack`.
    pub data_dir: PathBuf,
    pub tree: ModuleTree,
    pub location: Location,
    pub inputs: Inputs,
    /// Known once the module is installed.
    pub version: Option<Version>,
    pub is_initialised: bool,
    /// Takes the place of `data_dir` for a backend that is this instance's own, and may have secrets.
    pub remote: Option<Remote>,
    pub commit: Option<String>,
    /// The ledger names this very place, perhaps in other words.
    pub is_where_recorded: bool,
    /// The state as it was last read.
    state: Mutex<Option<Arc<State>>>,
    /// `None` while the stage's `env`, `cluster` or `var_files` are unknown.
    environment: Option<(BTreeMap<String, String>, Option<Access>)>,
}

impl Site {
    /// Starts no tool. `None` if the module or its state cannot be located yet.
    pub(crate) async fn open(request: &Request) -> Result<Option<Self>, Failure> {
        let Request { step, config, .. } = request;
        let Some(source) = config.source.known() else {
            return Ok(None);
        };
        let checkout = git::checkout(step, source, config.source.span()).await?;
        let dir = fs_err::canonicalize(&checkout.dir).map_err(|error| {
            Diagnostic::error(error.to_string()).at(config.source.span(), "this module")
        })?;
        let engine = engine::choose_engine(config.engine, Some(&dir), step.host());
        let Some(steering) = Steering::of(request)? else {
            return Ok(None);
        };
        let data_dir = steering.data_dir(request, &dir);
        let tree = read_tree(step, &dir, engine, &data_dir);
        let inputs = Inputs::new(request, &tree)?;
        let location = Location::of(request, &steering, (&dir, &data_dir), &tree, &inputs.values);
        let Some(location) = location.await? else {
            return Ok(None);
        };
        let is_where_recorded = location.is_recorded_as(request, &dir, &tree).await?;

        let cluster = config.cluster.as_ref().map(|cluster| cluster.known());
        let environment = match (request.common.env.known(), cluster) {
            (Some(env), None) => Some((env.clone(), None)),
            (Some(env), Some(Some(cluster))) => {
                Some((env.clone(), Some(Access::new(step, Some(cluster), env)?)))
            }
            _ => None,
        };
        let environment = environment.filter(|_| config.var_files.known().is_some());
        let (step, commit) = (step.clone(), checkout.commit);
        let (version, remote) = (None, None);
        Ok(Some(Self {
            step,
            engine,
            dir,
            data_dir,
            tree,
            location,
            inputs,
            version,
            is_initialised: false,
            remote,
            commit,
            is_where_recorded,
            state: Mutex::default(),
            environment,
        }))
    }

    pub(crate) fn reread_tree(&mut self) {
        self.tree = read_tree(&self.step, &self.dir, self.engine, &self.data_dir);
    }

    pub(crate) fn can_run(&self) -> bool {
        self.environment.is_some()
    }

    pub(crate) fn can_read_state(&self) -> bool {
        self.can_run() || self.location.file.is_some()
    }

    pub(crate) fn last_state(&self) -> Option<Arc<State>> {
        locked(&self.state).clone()
    }

    pub(crate) fn note_state(&self, state: State) -> State {
        let state = state.remembered_by(self.step.secrets());
        *locked(&self.state) = Some(Arc::new(state.clone()));
        state
    }

    pub(crate) fn forget_state(&self) {
        *locked(&self.state) = None;
    }

    /// The engine, the commit and the state, for a plan's heading.
    pub(crate) fn describe(&self) -> String {
        let version = self
            .version
            .as_ref()
            .map(|version| format!(" {}", version.text))
            .unwrap_or_default();
        let commit = self
            .commit
            .as_ref()
            .map(|commit| format!(", commit {commit}"))
            .unwrap_or_default();
        format!(
            "{}{version}{commit}, {}",
            self.engine.program(),
            self.location.describe()
        )
    }

    /// A command in `dir`, in the default workspace and with no data folder named.
    pub(crate) fn bare_command(&self, dir: &Path) -> Command {
        let command = engine::base_command(&self.step, self.engine, dir);
        let command = match &self.environment {
            Some((env, Some(access))) => access.apply_to(command.envs(env)),
            Some((env, None)) => command.envs(env),
            None => command,
        };
        command
            .env_remove(env_vars::WORKSPACE)
            .env_remove(env_vars::DATA_DIR)
    }

    /// A command on this instance's state. It must run under [`Site::overlay`].
    pub(crate) fn command(&self) -> Command {
        let command = self.with_workspace(self.bare_command(&self.dir));
        match &self.remote {
            Some(remote) => command.env("TF_DATA_DIR", remote.data_dir()),
            None => self.with_data_dir(command),
        }
    }

    pub(crate) fn with_workspace(&self, command: Command) -> Command {
        command.envs(
            self.location
                .workspace
                .iter()
                .map(|name| ("TF_WORKSPACE", name)),
        )
    }

    /// Relative, because an absolute one would end up in the `path.module` of fetched modules.
    pub(crate) fn with_data_dir(&self, command: Command) -> Command {
        command.env(
            "TF_DATA_DIR",
            self.data_dir
                .strip_prefix(&self.dir)
                .unwrap_or(&self.data_dir),
        )
    }

    /// OpenTofu reads variables in backends, module sources and encryption, so all its commands take them.
    pub(crate) fn takes_early_variables(&self) -> bool {
        self.engine == Engine::Tofu
            && self
                .version
                .as_ref()
                .is_some_and(|version| version.release >= (1, 8))
    }

    pub(crate) fn early_variables(&self) -> Vec<OsString> {
        if self.takes_early_variables() {
            self.inputs.flags()
        } else {
            Vec::new()
        }
    }

    /// Holds the folder with the override that names the stack's backend, plus `extra`.
    pub(crate) async fn overlay(&self, extra: &str) -> Result<Overlay, Failure> {
        let backend = self.location.backend.as_ref();
        let block =
            backend.map(|backend| format!("terraform {{\n  backend {:?} {{}}\n}}\n", backend.kind));
        Overlay::hold(&self.step, &self.dir, &(block.unwrap_or_default() + extra)).await
    }

    /// Reads a local state from its file, which saves a process and an `init`.
    pub(crate) async fn read_state(&mut self, request: &Request) -> Result<State, Failure> {
        if let Some(state) = self.location.file.as_deref().and_then(State::from_file) {
            return Ok(self.note_state(state));
        }
        init::ensure(request, self).await?;
        let _overlay = self.overlay("").await?;
        let output = self
            .command()
            .args(["state", "pull"])
            .args(self.early_variables())
            .secret_stdout()
            .run()
            .await?;
        if !output.success() {
            return Err(problem::tool_failure(
                &output,
                format!("{} could not read the state", self.engine.program()),
            ));
        }
        Ok(self.note_state(State::parse(&output.stdout)?))
    }

    /// How to run the engine by hand on this instance's state.
    pub(crate) fn by_hand(&self, request: &Request) -> String {
        let program = self.engine.program();
        let is_usual = request.passthrough && storage::instance_name(request).is_none();
        if self.location.has_private_backend() || self.location.workspace.is_some() && !is_usual {
            let environment = match self.step.shared().environment.as_str() {
                DEFAULT_WORKSPACE => String::new(),
                name => format!("--env {} ", shell_word(name)),
            };
            return format!(
                "stack exec {environment}{} -- {program}",
                shell_word(&request.common.address.to_string())
            );
        }
        match relative(&self.dir, &self.step.shared().root).as_str() {
            "." => program.to_owned(),
            dir => format!("{program} -chdir={}", shell_word(dir)),
        }
    }
}

fn read_tree(step: &Step, dir: &Path, engine: Engine, data_dir: &Path) -> ModuleTree {
    ModuleTree::read(dir, engine, Some(data_dir), &step.shared().root)
}
