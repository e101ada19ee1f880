//! Runs `plan`, in the module's folder or in a scratch copy, and applies a plan file.

mod show;

use std::ffi::OsString;

use stack_hcl_parse::terraform::InstanceAddress;
use tempfile::TempPath;

use self::show::Written;
use super::scratch::Scratch;
use super::stream::{self, Streamed};
use super::unsaved::{self, SaveErrors};
use super::workdir::Workdir;
use super::{failure, files};
use crate::failure::Failure;
use crate::kinds::terraform::formats::outcome::PlanOutcome;
use crate::kinds::terraform::formats::plan_archive;
use crate::kinds::terraform::formats::plan_file::PlanFile;
use crate::kinds::terraform::instance::inputs::Placeholders;
use crate::kinds::terraform::instance::module::Module;
use crate::kinds::terraform::instance::request::Request;
use crate::kinds::terraform::secrets::sensitivity::Sensitivity;
use crate::plan::Sends;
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
    /// The environment variables of the gates that are open.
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
        let targets = self.targets.iter().map(|it| format!("-target={it}"));
        let mut flags: Vec<String> = targets.chain(self.flags.clone()).collect();
        if request.situation.skips_refresh && !flags.iter().any(|it| it.starts_with("-refresh")) {
            flags.push("-refresh=false".to_owned());
        }
        let (secret, flags) = split_secret_flags(&workdir.module, flags);
        self.command(workdir)
            .args(["plan", "-json", "-input=false"])
            .arg(lock_timeout(request))
            .args(workdir.module.inputs.flags())
            .args(self.placeholders())
            .args(flags)
            .env_words("TF_CLI_ARGS_plan", secret.iter().map(|it| shell_word(it)))
    }

    /// Errors that the engine reports are part of the outcome, and no failure.
    pub(crate) async fn run(
        &self,
        request: &Request,
        workdir: &Workdir,
    ) -> Result<PlanOutcome, Failure> {
        let module = &workdir.module;
        let _override = match self.folder {
            Folder::Real(placeholders) => {
                files::check_state_dir(module, &workdir.storage)?;
                Some(workdir.hold_override(&placeholders.overrides).await?)
            }
            Folder::Scratch(_) => None,
        };
        let file = module.step.private_file(".tfplan", &[])?;
        let mut out = OsString::from("-out=");
        out.push(&file);
        let command = self.plan_command(request, workdir);
        let streamed = stream::follow(module, command.arg("-detailed-exitcode").arg(out)).await?;
        let (output, errors, warnings) = (streamed.output, streamed.errors, streamed.warnings);
        if errors.is_empty() && !matches!(output.code, Some(0 | 2)) {
            return Err(failure::of_command(module.engine, "plan", &output));
        }
        let unchanged = output.code == Some(0);
        let is_written = fs_err::metadata(&file)?.len() > 0;
        let (plan, sends) = match (unchanged, is_written) {
            (true, _) => (PlanFile::default(), Sends::Nothing),
            (false, false) => (PlanFile::default(), Sends::Unknown),
            (false, true) => {
                let written = Written {
                    file: &file,
                    show: &|| self.show_command(workdir),
                    scratch: self.scratch(),
                    is_targeted: !self.targets.is_empty(),
                    has_errors: !errors.is_empty(),
                    refreshed: &streamed.refreshed,
                };
                written.read(request, module).await?
            }
        };
        learn_secrets(module, &plan);
        // A plan shows a provider's warnings, and errors as the reasons for a round. They may quote
        // what a data source has read.
        let may_quote = !errors.is_empty() || warnings.iter().any(|it| it.address.is_some());
        let state = may_quote.then(|| plan_archive::state_inside(&file));
        if let Some(state) = state.flatten() {
            for object in state.objects().iter().filter(|it| !it.is_managed()) {
                module.step.secrets().add_value(&state.attributes(object));
            }
        }
        if workdir.last_state().is_none() && matches!(self.folder, Folder::Real(_)) {
            plan_archive::state_inside(&file).map(|state| workdir.set_last_state(state));
        }
        Ok(PlanOutcome {
            is_invalid: !errors.is_empty() && !is_written,
            errors,
            warnings,
            announced: [streamed.planned, streamed.invoked].concat(),
            plan,
            unchanged,
            file: Some(file),
            sends,
        })
    }

    fn show_command(&self, workdir: &Workdir) -> Command {
        let show = self.command(workdir).args(["show", "-json"]);
        match workdir.takes_early_variables() {
            true => (show.args(workdir.module.inputs.flags())).args(self.placeholders()),
            false => show,
        }
    }

    fn scratch(&self) -> Option<&Scratch> {
        match self.folder {
            Folder::Real(_) => None,
            Folder::Scratch(scratch) => Some(scratch),
        }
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

/// Masks the plan's sensitive values from here on, as the apply's output may quote them.
fn learn_secrets(module: &Module, plan: &PlanFile) {
    let (secrets, sensitivity) = (module.step.secrets(), Sensitivity::new(module));
    for change in &plan.resources {
        for side in [change.sides.before(), change.sides.after()] {
            secrets.add_value(&sensitivity.mark(change.node, side));
        }
    }
    for invocation in &plan.invocations {
        secrets.add_value(&invocation.config());
    }
    for sides in plan.outputs.values() {
        secrets.add_value(&sides.before());
        secrets.add_value(&sides.after());
    }
}

fn lock_timeout(request: &Request) -> String {
    let millis = request.situation.lock_timeout.as_millis();
    format!("-lock-timeout={millis}ms")
}

/// Applies a plan file that was made in the real folder.
pub(crate) async fn apply(
    request: &Request,
    workdir: &Workdir,
    file: &TempPath,
    placeholders: &Placeholders,
    env: &EnvChanges,
) -> Result<Streamed, Failure> {
    let module = &workdir.module;
    files::check_module_dir(module)?;
    let held = workdir.hold_to_write(&placeholders.overrides).await?;
    let mut command = workdir
        .command()
        .env_changes(env)
        .args(["apply", "-json", "-input=false"])
        .arg(lock_timeout(request));
    // Ephemeral variables are not in the plan file.
    let has_ephemeral = module.tree.root_variables().iter().any(|it| it.ephemeral);
    if workdir.takes_early_variables() || has_ephemeral {
        command = command
            .args(module.inputs.flags())
            .args(placeholders.flags());
    }
    let mut save_errors = SaveErrors::default();
    let streamed = stream::follow_into(module, command.arg(file), &mut save_errors).await;
    // A mirror hands its `errored.tfstate` back to the module's folder.
    drop(held);
    unsaved::keep(request, workdir, save_errors)?;
    streamed
}
