//! The `helm` program, and what differs between its versions 3 and 4.

use std::collections::BTreeMap;

use stack_hcl_parse::syntax::Diagnostic;

use crate::failure::Failure;
use crate::step::Step;
use crate::system::host::find_program;
use crate::system::process::Command;

/// The first version with `--take-ownership`.
const OLDEST: (u32, u32) = (3, 17);

#[derive(Clone)]
pub(super) struct Cli {
    pub step: Step,
    env: BTreeMap<String, String>,
    pub version: String,
    major: u32,
}

impl Cli {
    pub(super) async fn find(step: &Step, env: &BTreeMap<String, String>) -> Result<Self, Failure> {
        let mut cli = Self {
            step: step.clone(),
            env: env.clone(),
            version: String::new(),
            major: 0,
        };
        let arguments = ["version", "--template", "{{.Version}}"];
        // Helm opens its storage even to say its version.
        let command = cli.command().args(arguments).env_remove("HELM_DRIVER");
        let command = command.read_only();
        let answer = step.version_from("helm", cli.var("PATH"), command).await?;
        let version = answer.trim().trim_start_matches('v').split('+').next();
        cli.version = version.unwrap_or_default().to_owned();
        let mut numbers = cli.version.split('.').map(|it| it.parse().unwrap_or(0));
        let found = (numbers.next().unwrap_or(0), numbers.next().unwrap_or(0));
        if found < OLDEST {
            let (major, minor) = OLDEST;
            return Err(
                Diagnostic::error(format!("Helm `{}` is too old", cli.version))
                    .with_help(format!("install Helm {major}.{minor} or later"))
                    .into(),
            );
        }
        cli.major = found.0;
        Ok(cli)
    }

    /// With the stage's `env`. Debug output is off, as it prints values.
    pub(super) fn command(&self) -> Command {
        let command = self.step.command("helm").large_go_tool();
        command
            .envs(&self.env)
            .env_remove("HELM_DEBUG")
            .env_remove("HELM_NAMESPACE")
    }

    /// Another program, with the stage's `env`. `None` if it is not installed.
    pub(super) fn program(&self, name: &str) -> Option<Command> {
        let path = self.var("PATH").map(|path| ("PATH".into(), path.into()));
        find_program(&BTreeMap::from_iter(path), name.as_ref())?;
        Some(self.step.command(name).envs(&self.env))
    }

    /// A variable as Helm will see it.
    pub(super) fn var(&self, name: &str) -> Option<&str> {
        let own = self.env.get(name).map(String::as_str);
        own.or_else(|| self.step.host().var(name))
            .filter(|value| !value.is_empty())
    }

    pub(super) fn applies_server_side(&self) -> bool {
        self.major >= 4
    }

    pub(super) fn replace_flag(&self) -> &'static str {
        if self.major >= 4 {
            "--force-replace"
        } else {
            "--force"
        }
    }

    pub(super) fn rollback_flag(&self) -> &'static str {
        if self.major >= 4 {
            "--rollback-on-failure"
        } else {
            "--atomic"
        }
    }
}
