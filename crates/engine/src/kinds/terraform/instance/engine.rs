//! Which program runs a module, and what every one of its commands has in common.

use std::collections::BTreeMap;
use std::path::Path;

use stack_hcl_parse::syntax::Diagnostic;
use stack_hcl_parse::terraform::{Engine, LOCK_FILE};

use crate::failure::Failure;
use crate::step::Step;
use crate::step::pins::Pins;
use crate::system::host::Host;
use crate::system::process::Command;

/// The oldest release that has all that rounds rely on.
const OLDEST: (u64, u64) = (1, 5);

/// The one asked for, else the one that the module in `dir` was made for, else the one that is installed.
pub fn choose_engine(wanted: Option<Engine>, dir: Option<&Path>, host: &Host) -> Engine {
    let only_tofu = || host.which("terraform").is_none() && host.which("tofu").is_some();
    wanted.or_else(|| made_for(dir?)).unwrap_or_else(|| {
        if only_tofu() {
            Engine::Tofu
        } else {
            Engine::Terraform
        }
    })
}

fn made_for(dir: &Path) -> Option<Engine> {
    let lock = std::fs::read_to_string(dir.join(LOCK_FILE)).unwrap_or_default();
    let is_tofu_file = |entry: std::fs::DirEntry| {
        entry
            .file_name()
            .to_str()
            .is_some_and(|name| name.ends_with(".tofu") || name.ends_with(".tofu.json"))
    };
    if lock.contains("\"terraform init\"") {
        Some(Engine::Terraform)
    } else if lock.contains("\"tofu init\"")
        || std::fs::read_dir(dir).ok()?.flatten().any(is_tofu_file)
    {
        Some(Engine::Tofu)
    } else {
        None
    }
}

pub(crate) struct Version {
    pub text: String,
    pub release: (u64, u64),
    /// Such as `linux_amd64`. It need not be this program's own.
    pub platform: String,
}

/// The version that runs in `dir`, with the stage's `env`.
pub(crate) async fn version(
    step: &Step,
    engine: Engine,
    dir: &Path,
    env: Option<&BTreeMap<String, String>>,
) -> Result<Version, Failure> {
    let (program, pins) = (engine.program(), Pins::of(dir, &step.shared().root));
    let chooses = |name: &str| name == "PATH" || name.ends_with("_VERSION");
    let choices = Vec::from_iter(env.into_iter().flatten().filter(|(name, _)| chooses(name)));
    let mut identity = pins.identity();
    identity.extend(choices.iter().map(|choice| format!("{choice:?}")));
    let path = env.and_then(|env| env.get("PATH")).map(String::as_str);
    let command = base_command(step, engine, pins.dir()).envs(choices);
    let command = command.args(["version", "-json"]);
    let printed = step
        .pinned_version(program, path, &identity, command)
        .await?;
    let json: serde_json::Value = serde_json::from_str(&printed).unwrap_or_default();
    let text = json["terraform_version"]
        .as_str()
        .unwrap_or_default()
        .to_owned();
    let mut numbers = text.split('.').map(str::parse::<u64>);
    match (numbers.next(), numbers.next()) {
        (Some(Ok(major)), Some(Ok(minor))) if (major, minor) >= OLDEST => Ok(Version {
            text,
            release: (major, minor),
            platform: json["platform"].as_str().unwrap_or_default().to_owned(),
        }),
        _ => Err(Diagnostic::error(format!(
            "`{program}` is too old, or is not what its name says"
        ))
        .with_detail(printed.trim())
        .with_help("install Terraform 1.5 or later, or OpenTofu")
        .into()),
    }
}

/// The inherited variables that would add flags, or lead a command to another state.
pub(crate) fn redirecting_variables(host: &Host) -> Vec<&str> {
    let names = host.env.keys().filter_map(|name| name.to_str());
    names.filter(|name| is_redirecting(name)).collect()
}

pub(crate) fn is_redirecting(variable: &str) -> bool {
    variable.starts_with("TF_CLI_ARGS") || matches!(variable, "TF_WORKSPACE" | "TF_DATA_DIR")
}

pub(crate) fn base_command(step: &Step, engine: Engine, dir: &Path) -> Command {
    let command = step.command(engine.program()).dir(dir).large_go_tool();
    (redirecting_variables(step.host())
        .into_iter()
        .fold(command, |command, name| command.env_remove(name)))
    .envs([
        ("TF_IN_AUTOMATION", "1"),
        ("TF_INPUT", "0"),
        ("CHECKPOINT_DISABLE", "1"),
    ])
    // A provider writes its SDK's whole trace, which the engine parses and, with no log, drops.
    .env_unless_any("TF_LOG", ("TF_LOG_SDK", "off"))
    // Terraform trusts an inherited PWD, and would then make `path.cwd` a path of ours.
    .env("PWD", dir)
}
