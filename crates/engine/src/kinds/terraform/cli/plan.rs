//! One run of `plan`, in the module's folder or in a scratch copy.

use std::ffi::OsString;

use stack_hcl_parse::terraform::InstanceAddress;
use tempfile::TempPath;

use super::scratch::Scratch;
use super::unsaved::{self, Signs};
use super::workdir::Site;
use super::{files, stream};
use crate::failure::Failure;
use crate::kinds::terraform::Request;
use crate::kinds::terraform::formats::plan_file::{self, PlanFile};
use crate::kinds::terraform::formats::problem::{self, Problem};
use crate::kinds::terraform::formats::state::State;
use crate::kinds::terraform::instance::inputs::StandIns;
use crate::kinds::terraform::secrets::sensitivity::Taint;
use crate::system::env_changes::EnvChanges;
use crate::system::process::Command;
use crate::system::shell::shell_word;

/// Linux allows one environment variable 128 KiB.
const LONGEST_VARIABLE: usize = 100 << 10;

#[derive(Clone, Copy)]
pub(crate) enum Ground<'a> {
    Real(&'a StandIns),
    Scratch(&'a Scratch),
}

pub(crate) struct Question<'a> {
    pub ground: Ground<'a>,
    /// None means the whole module.
    pub targets: &'a [InstanceAddress],
    pub flags: Vec<String>,
    /// From the gates that are open.
    pub env: &'a EnvChanges,
}

#[derive(Default)]
pub(crate) struct Attempt {
    pub errors: Vec<Problem>,
    pub warnings: Vec<Problem>,
    /// As far as it got. It is empty if nothing changes.
    pub plan: PlanFile,
    pub unchanged: bool,
    /// It holds secrets, and goes when this is dropped.
    pub file: Option<TempPath>,
}

impl Attempt {
    /// The state as the plan's refresh found it.
    pub(crate) fn refreshed_state(&self) -> Option<State> {
        plan_file::state_inside(self.file.as_ref()?)
    }
}

impl Question<'_> {
    fn command(&self, site: &Site) -> Command {
        match self.ground {
            Ground::Real(_) => site.command(),
            Ground::Scratch(scratch) => scratch.command(site),
        }
        .env_changes(self.env)
    }

    fn stand_ins(&self) -> Option<OsString> {
        match self.ground {
            Ground::Real(stand_ins) => stand_ins.flags(),
            Ground::Scratch(_) => None,
        }
    }

    pub(crate) fn plan_command(&self, request: &Request, site: &Site) -> Command {
        let targets = self
            .targets
            .iter()
            .map(|target| format!("-target={target}"));
        let (secret, flags) = split_secret_flags(site, targets.chain(self.flags.clone()).collect());
        (self
            .command(site)
            .args(["plan", "-json", "-input=false"])
            .arg(lock_timeout(request)))
        .args(site.inputs.flags())
        .args(self.stand_ins())
        .args(flags)
        .env_words(
            "TF_CLI_ARGS_plan",
            secret.iter().map(|flag| shell_word(flag)),
        )
    }

    /// Errors that the engine reports are part of the answer.
    pub(crate) async fn ask(&self, request: &Request, site: &Site) -> Result<Attempt, Failure> {
        let _overlay = match self.ground {
            Ground::Real(stand_ins) => {
                files::check_state_dir(site)?;
                Some(site.overlay(&stand_ins.overlay).await?)
            }
            Ground::Scratch(_) => None,
        };
        let file = site.step.private_file(".tfplan", &[])?;
        let mut out = OsString::from("-out=");
        out.push(&file);
        let command = self
            .plan_command(request, site)
            .arg("-detailed-exitcode")
            .arg(out);
        let stream::Streamed {
            output,
            errors,
            warnings,
            ..
        } = stream::follow(site, command).await?;
        let program = site.engine.program();
        if errors.is_empty() && !matches!(output.code, Some(0 | 2)) {
            return Err(problem::tool_failure(
                &output,
                format!("`{program} plan` failed"),
            ));
        }
        let unchanged = output.code == Some(0);
        let mut plan = PlanFile::default();
        if !unchanged && fs_err::metadata(&file)?.len() > 0 {
            let command = self
                .command(site)
                .args(["show", "-json"])
                .args(site.early_variables());
            let stand_ins = self.stand_ins().filter(|_| site.takes_early_variables());
            let shown = command
                .args(stand_ins)
                .arg(&file)
                .secret_stdout()
                .run()
                .await?;
            if shown.success() {
                let json = match self.ground {
                    Ground::Real(_) => shown.stdout,
                    Ground::Scratch(scratch) => scratch.unmirror(site, shown.stdout),
                };
                plan = PlanFile::parse(&json, &site.tree)?;
            } else if errors.is_empty() || shown.interrupted {
                return Err(problem::tool_failure(
                    &shown,
                    format!("`{program} show` failed"),
                ));
            }
        }
        learn_secrets(site, &plan);
        if site.last_state().is_none() && matches!(self.ground, Ground::Real(_)) {
            plan_file::state_inside(&file).map(|state| site.note_state(state));
        }
        Ok(Attempt {
            errors,
            warnings,
            plan,
            unchanged,
            file: Some(file),
        })
    }
}

/// The flags whose address may have a secret for a key, and the rest. Other users can read a
/// command line, but not an environment.
fn split_secret_flags(site: &Site, flags: Vec<String>) -> (Vec<String>, Vec<String>) {
    let has_key = |flag: &&String| flag.contains("[\"");
    let size: usize = flags
        .iter()
        .filter(has_key)
        .map(|flag| flag.len() + 3)
        .sum();
    let may_be_derived = size < LONGEST_VARIABLE && site.inputs.has_secrets();
    (flags.into_iter()).partition(|flag| {
        has_key(&flag) && (may_be_derived || site.step.secrets().appears_in(flag))
    })
}

/// The apply's output may quote any of them.
fn learn_secrets(site: &Site, plan: &PlanFile) {
    let (secrets, taint) = (site.step.secrets(), Taint::new(site));
    for change in &plan.resources {
        for side in [change.sides.before(), change.sides.after()] {
            secrets.add_value(&taint.mark(change.node, side));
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
    site: &Site,
    file: &TempPath,
    stand_ins: &StandIns,
    env: &EnvChanges,
) -> Result<stream::Streamed, Failure> {
    files::check_module_dir(site)?;
    let _overlay = site.overlay(&stand_ins.overlay).await?;
    let mut command = site
        .command()
        .env_changes(env)
        .args(["apply", "-json", "-input=false"])
        .arg(lock_timeout(request));
    // Ephemeral variables are not in the plan file.
    if site.takes_early_variables()
        || site
            .tree
            .root_variables()
            .iter()
            .any(|variable| variable.ephemeral)
    {
        command = command.args(site.inputs.flags()).args(stand_ins.flags());
    }
    let mut signs = Signs::default();
    let streamed = stream::follow_noting(site, command.arg(file), &mut signs).await;
    unsaved::keep(request, site, signs)?;
    streamed
}
