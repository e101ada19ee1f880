//! Runs a task's `command` or `destroy`, and records the outcome.

use std::time::{Duration, SystemTime};

use stack_hcl_parse::stack::CommandSetting;
use stack_hcl_parse::syntax::Diagnostic;

use super::fingerprint;
use super::instance::{MEMO, Memo, Task};
use crate::failure::Failure;

/// The clock that dates files may be this far behind.
const FILE_CLOCK_LAG: Duration = Duration::from_millis(10);

pub(super) async fn run(task: &Task) -> Result<(), Failure> {
    let fingerprints = match &task.config.unless {
        // The plan may be minutes old, and a task such as an initialisation must not run twice.
        Some(unless) if task.is_done(unless).await? => return Ok(()),
        Some(_) => Vec::new(),
        None => {
            fingerprint::fingerprints(task, fingerprint::argument_texts(task).unwrap_or_default())
                .await?
        }
    };
    forget_arguments(task).await?;
    let began = SystemTime::now() - FILE_CLOCK_LAG;
    change(task, &task.config.command, "failed").await?;
    let ran = Some(began..SystemTime::now());
    let memo = Memo { fingerprints, ran };
    let recorded = task.step.set_memo(MEMO, Some(&memo)).await;
    recorded.map_err(|mut failure| {
        let message = format!(
            "{} succeeded, but that may not be recorded, so it may run again",
            task.address
        );
        failure.diagnostics.push(Diagnostic::warning(message));
        failure
    })
}

pub(super) async fn destroy(task: &Task) -> Result<(), Failure> {
    if let Some(destroy) = &task.config.destroy {
        forget_arguments(task).await?;
        change(task, destroy, "could not be destroyed").await?;
    }
    task.step.set_memo::<Memo>(MEMO, None).await
}

/// If the command then stops half way, the task must run again even with its old arguments.
async fn forget_arguments(task: &Task) -> Result<(), Failure> {
    task.step.may_start()?;
    task.step
        .set_memo(MEMO, task.memo().map(|_| Memo::default()).as_ref())
        .await
}

async fn change(task: &Task, command: &CommandSetting, failed: &str) -> Result<(), Failure> {
    let program = command.known().and_then(|list| list.first());
    let program = program.map_or("", String::as_str);
    task.step.status(format!("running the command `{program}`"));
    let output = task.execute(command, false).await?;
    // After an interrupt, a script's trap may exit 0 with the work undone.
    if output.success() && !output.interrupted {
        return Ok(());
    }
    let outcome = if output.interrupted {
        "was interrupted"
    } else {
        failed
    };
    let (address, ending) = (&task.address, output.ending());
    let message = format!("{address} {outcome}: `{program}` ended with {ending}");
    Err(output.failure_from(Diagnostic::error(message).at(command.span(), "")))
}
