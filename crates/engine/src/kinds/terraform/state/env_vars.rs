//! The variables by which a stage's `env`, or the shell, leads the engine to another state.

use std::path::{Path, PathBuf};

use stack_hcl_parse::eval::{Value, View};
use stack_hcl_parse::stack::{Source, StageConfig, TerraformConfig, ToolConfig};
use stack_hcl_parse::syntax::Diagnostic;
use stack_hcl_parse::terraform::{Engine, ModuleTree};

use super::names::{self, DEFAULT_WORKSPACE};
use crate::kinds::terraform::instance::engine::choose_engine;
use crate::kinds::terraform::instance::request::Request;
use crate::system::host::Host;

pub(crate) const WORKSPACE: &str = "TF_WORKSPACE";
pub(crate) const DATA_DIR: &str = "TF_DATA_DIR";
const FLAGS: &str = "TF_CLI_ARGS";

/// What a stage's `env` says of where its state is.
#[derive(Default)]
pub(crate) struct EnvOverrides {
    pub workspace: Option<String>,
    data_dir: Option<String>,
    /// `init` gets `-backend-config`.
    pub configures_backend: bool,
    pub has_secret_flags: bool,
}

impl EnvOverrides {
    /// `None` while one of those variables is unknown. A form that cannot be followed is refused.
    pub(crate) fn of(request: &Request) -> Result<Option<Self>, Diagnostic> {
        for gate in &request.config.gates {
            let mut variables = gate.env.known().into_iter().flatten();
            if let Some((name, _)) = variables.find(|(name, text)| {
                [WORKSPACE, DATA_DIR].contains(&name.as_str())
                    || has_flag(name, text, &["backend-config", "state", "state-out"])
            }) {
                return Err(Diagnostic::error(format!(
                    "a gate cannot set {name}: the state would change from one round to the next"
                ))
                .at(gate.env.span(), "")
                .with_help("use the stage's `workspace` or `backend`"));
            }
        }
        let env = request
            .common
            .arguments
            .get("env")
            .unwrap_or_else(Value::null);
        let matters = |name: &&String| {
            name.starts_with(FLAGS) || [WORKSPACE, DATA_DIR].contains(&name.as_str())
        };
        let mut overrides = Self::default();
        let View::Mapping(entries) = env.expose() else {
            return Ok(Some(overrides));
        };
        for (name, value) in entries.iter().filter(|(name, _)| matters(name)) {
            let is_secret = env.is_sensitive() || value.is_sensitive();
            let text = match value.expose() {
                View::Unknown => return Ok(None),
                View::String(text) if !text.is_empty() => text,
                _ => continue,
            };
            let refuse = |why: &str, help: &str| {
                Err(Diagnostic::error(format!("{name} in `env` {why}"))
                    .at(request.common.env.span(), "")
                    .with_help(help))
            };
            match name.as_str() {
                WORKSPACE if is_secret => {
                    return refuse(
                        "is sensitive, and would be kept in the ledger",
                        "if it is no secret, set `workspace = nonsensitive(…)`",
                    );
                }
                WORKSPACE => overrides.workspace = Some(text.to_owned()),
                DATA_DIR => overrides.data_dir = Some(text.to_owned()),
                _ if has_flag(name, text, &["state", "state-out"]) => {
                    return refuse(
                        "has `-state`, which only some commands follow",
                        "give the stage `backend \"local\" { path = … }`",
                    );
                }
                _ if has_flag(name, text, &["backend-config"]) => {
                    overrides.configures_backend = true;
                    overrides.has_secret_flags |= is_secret;
                }
                _ => {}
            }
        }
        Ok(Some(overrides))
    }

    /// Where modules and providers are installed.
    pub(crate) fn data_dir(&self, request: &Request, dir: &Path) -> PathBuf {
        let inherited = request
            .step
            .host()
            .var(DATA_DIR)
            .filter(|_| request.passthrough);
        dir.join(
            self.data_dir
                .as_deref()
                .or(inherited)
                .unwrap_or(".terraform"),
        )
    }
}

fn has_flag(variable: &str, text: &str, flags: &[&str]) -> bool {
    let words = text.split(|c: char| c.is_whitespace() || "'\"".contains(c));
    let mut names = words.filter_map(|word| {
        word.strip_prefix('-')?
            .trim_start_matches('-')
            .split('=')
            .next()
    });
    variable.starts_with(FLAGS) && names.any(|name| flags.contains(&name))
}

pub(super) fn selected_workspace(data_dir: &Path) -> Option<String> {
    let name = std::fs::read_to_string(data_dir.join("environment")).ok()?;
    Some(name.trim().to_owned()).filter(|name| !name.is_empty() && name != DEFAULT_WORKSPACE)
}

/// The one that plain Terraform would use in `dir`.
pub(crate) fn usual_workspace(dir: &Path, host: &Host) -> String {
    let selected = || selected_workspace(&dir.join(host.var(DATA_DIR).unwrap_or(".terraform")));
    let named = host.var(WORKSPACE).map(str::to_owned).or_else(selected);
    named.unwrap_or_else(|| DEFAULT_WORKSPACE.to_owned())
}

/// False only if the stack file shows that the stage's state is none of those in its module's folder.
pub(crate) fn may_use_workspace(
    stage: &StageConfig,
    has_for_each: bool,
    environment: &str,
    workspaces: &[&str],
) -> bool {
    // Each instance's workspace starts with the environment's name, and its key may be unknown.
    let is_keyed = has_for_each
        && matches!(&stage.tool, ToolConfig::Terraform(config) if config.workspace.is_none());
    if is_keyed && workspaces.iter().any(|name| name.starts_with(environment)) {
        return true;
    }
    let has_backend = matches!(&stage.tool, ToolConfig::Terraform(config) if config.backend.is_some() && config.workspace.is_none());
    has_backend
        || declared_workspace(stage, environment)
            .is_none_or(|name| workspaces.contains(&name.as_str()))
}

/// `None` if the stack file alone does not tell.
pub(crate) fn declared_workspace(stage: &StageConfig, environment: &str) -> Option<String> {
    let ToolConfig::Terraform(config) = &stage.tool else {
        return None;
    };
    if let Some(setting) = &config.workspace {
        return setting.known().cloned();
    }
    let automatic = names::workspace_of(environment, &stage.address);
    match stage.env.known()?.get(WORKSPACE).cloned() {
        None if config.backend.is_some() && automatic.is_some() => None,
        in_env => in_env.or(automatic).or(Some(DEFAULT_WORKSPACE.to_owned())),
    }
}

/// Whether the stage's state can only be found with its inputs, as OpenTofu lets a backend read
/// variables, and Terraform does nothing without those that are `const`.
pub(crate) fn backend_may_read_inputs(config: &TerraformConfig, host: &Host) -> bool {
    let dir = match config.source.known() {
        Some(Source::Local(dir)) => Some(dir.as_path()),
        _ => None,
    };
    let reads = |dir| {
        let tree = ModuleTree::read_with(dir, Engine::Tofu, None, dir, &config.additions.files);
        let mut generated = config.additions.files.iter();
        !tree.backend_reads().is_empty() || generated.any(|it| !it.contents.is_known())
    };
    let has_const = |dir| {
        let tree =
            ModuleTree::read_with(dir, Engine::Terraform, None, dir, &config.additions.files);
        tree.root_variables().iter().any(|it| it.is_const)
    };
    if !config.inputs.value.is_wholly_known() && dir.is_some_and(has_const) {
        return true;
    }
    choose_engine(config.engine, dir, host) == Engine::Tofu
        && config
            .backend
            .as_ref()
            .is_none_or(|backend| !backend.in_stage)
        && dir.map_or(config.backend.is_none(), reads)
}

#[test]
fn a_flag_is_found_however_it_is_written() {
    let has = |text| has_flag("TF_CLI_ARGS_plan", text, &["state"]);
    for text in ["-state=a", "-lock=false --state a", "'-state=a b'"] {
        assert!(has(text), "{text}");
    }
    assert!(!has("-var state=a -statement") && !has_flag("OTHER", "-state=a", &["state"]));
}
