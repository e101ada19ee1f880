//! Holds a stage's plan against the policies that cover it.

use std::sync::LazyLock;

use regex::Regex;
use stack_hcl_parse::stack::Policy;
use stack_hcl_parse::syntax::{Diagnostic, Diagnostics};

use super::instance::StageRun;
use crate::failure::{Failure, FailureKind};
use crate::kinds::driver::Planned;
use crate::plan::{Document, Goal, PolicyCheck, PolicyOutcome, Sends, StagePlan};
use crate::run::context::policies::covering;
use crate::run::context::run::Run;
use crate::system::process::Command;

const OUTPUT_LIMIT: u64 = 64 << 20;
/// How much of a command's output a plan keeps.
const KEPT_BYTES: usize = 64 << 10;

/// For a preview, which goes on after a refusal so that it shows them all.
pub(super) async fn preview(stage: &StageRun, planned: &mut Planned<()>) -> Result<(), Failure> {
    if planned.plan.action.is_pending() {
        planned.plan.policies = checks(stage, planned).await?;
    }
    Ok(())
}

/// For a plan that is about to be applied. Fails if a policy refuses it.
pub(super) async fn enforce(stage: &StageRun, planned: &mut Planned<()>) -> Result<(), Failure> {
    if planned.ticket.is_none() {
        return Ok(());
    }
    planned.plan.policies = checks(stage, planned).await?;
    let warnings = objections(&stage.run, &planned.plan, PolicyOutcome::Warned);
    warnings.into_iter().for_each(|it| stage.step.notice(it));
    refusal(&stage.run, &planned.plan).map_or(Ok(()), Err)
}

pub(crate) fn refusal(run: &Run, plan: &StagePlan) -> Option<Failure> {
    plan.is_refused().then(|| Failure {
        kind: FailureKind::Refused,
        ..objections(run, plan, PolicyOutcome::Refused).into()
    })
}

/// For a block whose instances are not known, and which therefore has no driver.
pub(crate) fn defer(run: &Run, plan: &mut StagePlan) {
    let policies = covering(run.analysis.stack(), &plan.address);
    plan.policies = policies.map(deferred).collect();
}

fn deferred(policy: &Policy) -> PolicyCheck {
    PolicyCheck {
        name: policy.name.clone(),
        outcome: PolicyOutcome::Deferred,
        output: String::new(),
        unchecked: Vec::new(),
    }
}

fn objections(run: &Run, plan: &StagePlan, outcome: PolicyOutcome) -> Diagnostics {
    let objection = |check: &PolicyCheck| {
        let mut policies = run.analysis.stack().policies().iter();
        let policy = policies.find(|policy| policy.name == check.name)?;
        let (name, stage) = (&policy.name, &plan.address);
        let problem = match policy.is_advisory {
            true => Diagnostic::warning(format!(
                "policy `{name}` advises against the plan of {stage}"
            )),
            false => Diagnostic::error(format!("policy `{name}` refuses the plan of {stage}")),
        };
        Some(problem.at(&policy.span, "").with_detail(&check.output))
    };
    let checks = plan.policies.iter().filter(|it| it.outcome == outcome);
    checks.filter_map(objection).collect()
}

async fn checks(stage: &StageRun, planned: &Planned<()>) -> Result<Vec<PolicyCheck>, Failure> {
    let mut checks = Vec::new();
    for policy in covering(stage.run.analysis.stack(), stage.address()) {
        let mut check = deferred(policy);
        let has_passed;
        (has_passed, check.output) = match &planned.sends {
            Sends::Nothing if planned.plan.deferred.is_empty() || planned.ticket.is_some() => {
                continue;
            }
            Sends::Unknown if planned.ticket.is_some() => {
                let why = "it could not run: what the stage would send cannot be read".to_owned();
                (
                    false,
                    [vec![why], planned.plan.notes.clone()].concat().join("\n"),
                )
            }
            Sends::Nothing | Sends::Unknown | Sends::Later => {
                checks.push(check);
                continue;
            }
            Sends::Document(document) => {
                check.unchecked = unchecked(&planned.plan, document);
                ask_of_each_part(stage, policy, document).await?
            }
        };
        check.outcome = match (has_passed, policy.is_advisory) {
            (true, _) => PolicyOutcome::Passed,
            (false, true) => PolicyOutcome::Warned,
            (false, false) => PolicyOutcome::Refused,
        };
        checks.push(check);
    }
    Ok(checks)
}

fn unchecked(plan: &StagePlan, document: &Document) -> Vec<String> {
    let deferred = plan.deferred.iter().map(|it| it.address.clone());
    deferred.chain(document.gaps.clone()).collect()
}

async fn ask_of_each_part(
    stage: &StageRun,
    policy: &Policy,
    document: &Document,
) -> Result<(bool, String), Failure> {
    let whole = document.parts.is_empty().then_some(&document.text);
    let (mut all_pass, mut all_said) = (true, Vec::new());
    for text in document.parts.iter().chain(whole) {
        let (has_passed, said) = ask(stage, policy, document, text).await?;
        all_pass &= has_passed;
        all_said.extend(Some(said).filter(|said| !said.is_empty()));
    }
    Ok((all_pass, all_said.join("\n")))
}

/// Whether the policy passes `text`, and what it said. Only a signal is a failure.
async fn ask(
    stage: &StageRun,
    policy: &Policy,
    document: &Document,
    text: &str,
) -> Result<(bool, String), Failure> {
    let step = stage.step.with_deadline(Some(policy.timeout));
    step.status(format!("checking policy {}", policy.name));
    let goal = match stage.goal {
        Goal::Apply => "apply",
        Goal::Destroy => "destroy",
    };
    let command = Command::from_list(&step, &policy.command)
        .dir(policy.span.file().dir())
        .env("STACK_ENV", &stage.run.shared.environment)
        .env("STACK_STAGE", stage.address().to_string())
        .env("STACK_GOAL", goal)
        .env("NO_COLOR", "1")
        .stdin(text.as_bytes().to_vec())
        .read_only()
        .stdout_limit(OUTPUT_LIMIT)
        // It may quote secrets that only the document knows.
        .secret_output();
    let (has_passed, said) = match command.run().await {
        _ if stage.run.is_interrupted() => return Err(Failure::interrupted()),
        Ok(output) => {
            let stdout = String::from_utf8_lossy(&output.stdout);
            let said = format!("{}\n{}", stdout.trim_end(), output.stderr);
            match said.trim().is_empty() && !output.success() {
                true => (
                    false,
                    format!("it ended with {} and printed nothing", output.ending()),
                ),
                false => (output.success(), said),
            }
        }
        Err(_) if step.is_overdue() => (false, "it did not end within its `timeout`".to_owned()),
        Err(failure) => (false, format!("it could not run: {}", failure.text())),
    };
    let said = step
        .secrets()
        .mask(&document.secrets.mask(&without_colours(&said)));
    let said = shortened(said.trim_start_matches('\n').trim_end());
    said.lines().for_each(|line| step.log(line));
    Ok((has_passed, said))
}

fn without_colours(text: &str) -> String {
    static COLOUR: LazyLock<Option<Regex>> = LazyLock::new(|| Regex::new("\x1b\\[[0-9;]*m").ok());
    let plain = COLOUR.as_ref().map(|colour| colour.replace_all(text, ""));
    plain.unwrap_or(text.into()).into_owned()
}

fn shortened(text: &str) -> String {
    match text.split_at(text.floor_char_boundary(KEPT_BYTES)) {
        (all, "") => all.to_owned(),
        (head, rest) => format!("{head}\n… and {} more bytes", rest.len()),
    }
}
