//! One instance of a `task` stage: its arguments, its memo, and how its commands are run.

use std::ops::Range;
use std::time::SystemTime;

use serde::{Deserialize, Serialize};
use stack_hcl_parse::stack::{CommandSetting, EnvSetting, StageAddress, TaskConfig};
use stack_hcl_parse::syntax::Diagnostic;

use crate::failure::Failure;
use crate::kinds::situation::Situation;
use crate::step::Step;
use crate::system::kube;
use crate::system::process::{Command, Output};

pub(super) const MEMO: &str = "task";

pub(crate) struct Task {
    pub step: Step,
    pub address: StageAddress,
    pub env: EnvSetting,
    pub config: TaskConfig,
    pub situation: Situation,
}

/// In the ledger from a task's first success until it is destroyed.
#[derive(Default, Serialize, Deserialize)]
pub(super) struct Memo {
    /// Of the arguments of its last run; none if that run did not finish, or `unless` decides.
    pub fingerprints: Vec<String>,
    /// When its last run began and ended.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub ran: Option<Range<SystemTime>>,
}

impl Task {
    pub(super) fn memo(&self) -> Option<Memo> {
        self.step.memo(MEMO)
    }

    pub(super) fn can_run(&self, command: &CommandSetting) -> bool {
        command.known().is_some()
            && self.env.known().is_some()
            && self.config.dir.known().is_some()
            && (self.config.cluster.as_ref()).is_none_or(|it| it.known().is_some())
    }

    /// While earlier stages have changes left, `unless` would not see what it will see after them.
    pub(super) fn can_ask(&self, unless: &CommandSetting) -> bool {
        self.can_run(unless) && self.situation.waits_for.is_empty()
    }

    pub(super) async fn execute(
        &self,
        setting: &CommandSetting,
        read_only: bool,
    ) -> Result<Output, Failure> {
        let (true, Some(list), Some(env), Some(dir)) = (
            self.can_run(setting),
            setting.known(),
            self.env.known(),
            self.config.dir.known(),
        ) else {
            let message = format!("{} has an argument that is still unknown", self.address);
            return Err(Diagnostic::error(message).at(setting.span(), "").into());
        };
        let cluster = self.config.cluster.as_ref().and_then(|it| it.known());
        // It owns the kubeconfig, so it must outlive the command.
        let access = cluster
            .map(|cluster| kube::Access::new(&self.step, Some(cluster), env))
            .transpose()?;
        let mut command = Command::from_list(&self.step, list).dir(dir).envs(env);
        if let Some(access) = &access {
            command = access.apply_to(command);
        }
        if read_only {
            command = command.read_only();
        }
        command
            .run_logged()
            .await
            .map_err(|failure| failure.or_at(setting.span()))
    }

    pub(super) async fn is_done(&self, unless: &CommandSetting) -> Result<bool, Failure> {
        self.step.status("checking whether it is done");
        let output = self.execute(unless, true).await?;
        match output.code {
            _ if output.interrupted => Err(Failure::interrupted()),
            Some(0) => Ok(true),
            Some(code) if self.config.run_on.contains(&code) => Ok(false),
            _ => Err(output.failure_from(
                Diagnostic::error(format!(
                    "cannot tell whether {} is done: `unless` ended with {}",
                    self.address,
                    output.ending()
                ))
                .at(unless.span(), "")
                .with_help(format!(
                    "0 means done, and a code in `run_on` ({:?}) means that the task must run",
                    self.config.run_on
                )),
            )),
        }
    }
}
