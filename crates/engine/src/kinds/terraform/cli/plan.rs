//! Runs `plan`, in the module's folder or in a scratch copy, and applies a plan file.

use std::ffi::OsString;

use stack_hcl_parse::terraform::InstanceAddress;
use tempfile::TempPath;

use super::scratch::Scratch;
use super::stream::{self, Streamed};
use super::unsaved::{self, SaveErrors};
use super::workdir::Workdir;
use super::{failure, files};
use crate::failure::Failure;
use crate::kinds::terraform::formats::outcome::PlanOutcome;
use crate::kinds::terraform::formats::plan_file::{self, PlanFile};
use crate::kinds::terraform::instance::inputs::Placeholders;
use crate::kinds::terraform::instance::module::Module;
use crate::kinds::terraform::instance::request::Request;
use crate::kinds::terraform::secrets::sensitivity::Sensitivity;
use crate::system::env_changes::EnvChanges;
use crate::system::process::Command;
use crate::system::shell::shell_word;

/// Linux allows one environment variable 128 KiB.
const LONGEST_VARIABLE: usize = 100 << 10;

#[derive(Clone, Copy)]
pub(crate) enum Folder<'a> {
    Real(&'a Placeholders),
    Scratch(&'a Scratch),
}

pub(crate) struct PlanCommand<'a> {
    pub folder: Folder<'a>,
    /// With no targets, the whole module is planned.
    pub targets: &'a [InstanceAddress],
    pub flags: Vec<String>,
    /// From the gates that are open.
    pub env: &'a EnvChanges,
}

impl PlanCommand<'_> {
    fn command(&self, workdir: &Workdir) -> Command {
        match self.folder {
            Folder::Real(_) => workdir.command(),
            Folder::Scratch(scratch) => scratch.command(workdir),
        }
        .env_changes(self.env)
    }

    fn placeholders(&self) -> Option<OsString> {
        match self.folder {
            Folder::Real(placeholders) => placeholders.flags(),
            Folder::Scratch(_) => None,
        }
    }

    pub(crate) fn plan_command(&self, request: &Request, workdir: &Workdir) -> Command {
        let targets = self
            .targets
            .iter()
            .map(|target| format!("-target={target}"));
        let (secret, flags) =
            split_secret_flags(&workdir.module, targets.chain(self.flags.clone()).collect());
        (self
            .command(workdir)
            .args(["plan", "-json", "-input=false"])
            .arg(lock_timeout(request)))
        .args(workdir.module.inputs.flags())
        .args(self.placeholders())
        .args(flags)
        .env_words(
            "TF_CLI_ARGS_plan",
            secret.iter().map(|flag| shell_word(flag)),
        )
    }

    /// Errors that the engine reports are part of the outcome, and no failure.
    pub(crate) async fn run(
        &self,
        request: &Request,
        workdir: &Workdir,
    ) -> Result<PlanOutcome, Failure> {
        let _override = match self.folder {
            Folder::Real(placeholders) => {
                files::check_state_dir(&workdir.module, &workdir.storage)?;
                Some(workdir.hold_override(&placeholders.overrides).await?)
            }
            Folder::Scratch(_) => None,
        };
        let file = workdir.module.step.private_file(".tfplan", &[])?;
        let mut out = OsString::from("-out=");
        out.push(&file);
        let command = self
            .plan_command(request, workdir)
            .arg("-detailed-exitcode")
            .arg(out);
        let Streamed {
            output,
            errors,
            warnings,
            ..
        } = stream::follow(&workdir.module, command).await?;
        let program = workdir.module.engine.program();
        if errors.is_empty() && !matches!(output.code, Some(0 | 2)) {
            return Err(failure::tool_failure(
                &output,
                format!("`{program} plan` failed"),
            ));
        }
        let unchanged = output.code == Some(0);
        let mut plan = PlanFile::default();
        if !unchanged && fs_err::metadata(&file)?.len() > 0 {
            let command = self
                .command(workdir)
                .args(["show", "-json"])
                .args(workdir.early_variables());
            let placeholders = self
                .placeholders()
                .filter(|_| workdir.takes_early_variables());
            let shown = command
                .args(placeholders)
                .arg(&file)
                .secret_stdout()
                .run()
                .await?;
            if shown.success() {
                let json = match self.folder {
                    Folder::Real(_) => shown.stdout,
                    Folder::Scratch(scratch) => scratch.with_real_paths(workdir, shown.stdout),
                };
                plan = PlanFile::parse(&json, &workdir.module.tree)?;
            } else if errors.is_empty() || shown.interrupted {
                return Err(failure::tool_failure(
                    &shown,
                    format!("`{program} show` failed"),
                ));
            }
        }
        learn_secrets(&workdir.module, &plan);
        if workdir.last_state().is_none() && matches!(self.folder, Folder::Real(_)) {
            plan_file::state_inside(&file).map(|state| workdir.set_last_state(state));
        }
        Ok(PlanOutcome {
            errors,
            warnings,
            plan,
            unchanged,
            file: Some(file),
        })
    }
}

/// The flags whose address may have a secret for a key, and the rest. Other users can read a
/// command line, but not environment variables.
fn split_secret_flags(module: &Module, flags: Vec<String>) -> (Vec<String>, Vec<String>) {
    let has_key = |flag: &&String| flag.contains("[\"");
    let size: usize = flags
        .iter()
        .filter(has_key)
        .map(|flag| flag.len() + 3)
        .sum();
    let may_be_derived = size < LONGEST_VARIABLE && module.inputs.has_secrets();
    (flags.into_iter()).partition(|flag| {
        has_key(&flag) && (may_be_derived || module.step.secrets().appears_in(flag))
    })
}

/// The apply's output may quote any of them.
fn learn_secrets(module: &Module, plan: &PlanFile) {
    let (secrets, sensitivity) = (module.step.secrets(), Sensitivity::new(module));
    for change in &plan.resources {
        for side in [change.sides.before(), change.sides.after()] {
            secrets.add_value(&sensitivity.mark(change.node, side));
        }
    }
    for sides in plan.outputs.values() {
        secrets.add_value(&sides.before());
        secrets.add_value(&sides.after());
    }
}

fn lock_timeout(request: &Request) -> String {
    format!(
        "-lock-timeout={}ms",
        request.situation.lock_timeout.as_millis()
    )
}

/// Applies a plan file that was made in the real folder.
pub(crate) async fn apply(
    request: &Request,
    workdir: &Workdir,
    file: &TempPath,
    placeholders: &Placeholders,
    env: &EnvChanges,
) -> Result<Streamed, Failure> {
    files::check_module_dir(&workdir.module)?;
    let _override = workdir.hold_override(&placeholders.overrides).await?;
    let mut command = workdir
        .command()
        .env_changes(env)
        .args(["apply", "-json", "-input=false"])
        .arg(lock_timeout(request));
    // Ephemeral variables are not in the plan file.
    if workdir.takes_early_variables()
        || workdir
            .module
            .tree
            .root_variables()
            .iter()
            .any(|variable| variable.ephemeral)
    {
        command = command
            .args(workdir.module.inputs.flags())
            .args(placeholders.flags());
    }
    let mut save_errors = SaveErrors::default();
    let streamed = stream::follow_into(&workdir.module, command.arg(file), &mut save_errors).await;
    unsaved::keep(request, workdir, save_errors)?;
    streamed
}
