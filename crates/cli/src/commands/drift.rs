//! `stack drift`.

use stack_engine::Failure;
use stack_engine::event::Status;

use crate::args::RunArgs;
use crate::exit::Exit;
use crate::session::Session;
use crate::view::ci_job;
use crate::view::progress::ProgressMode;
use crate::view::results::drift;

pub(super) fn run(session: &mut Session, args: &RunArgs) -> Result<Exit, Failure> {
    let project = session.load(None)?;
    let options = args.options(None);
    let (report, reporter) = session.run_engine(ProgressMode::Text, false, async |reporter| {
        project.drift(&options, reporter).await
    })?;

    let screen = &session.screen;
    if session.json() {
        screen.document(&drift::document(
            &report,
            &reporter.notices(),
            session.secrets(),
        ));
    } else {
        screen.blank_line();
        screen.out(&drift::page(&report, session.detail()));
        screen.err(&session.problems.failed_steps(&report.failures).spaced());
    }
    session.annotate(ci_job::failures(&report.failures));
    Ok(match report.status {
        Status::Succeeded if report.has_drift() => Exit::Changes,
        Status::Succeeded if !report.is_complete() => Exit::Error,
        status => status.into(),
    })
}
