//! Writes what a run produces besides its output: the `--report` file, and a CI job's annotations
//! and summary.

use std::io::Read;
use std::path::Path;

use stack_engine::event::{Status, Summary};
use stack_engine::plan::Goal;
use stack_engine::{Failure, Preview};
use stack_hcl_parse::syntax::Diagnostic;

use crate::session::Session;
use crate::view::progress::Reporter;
use crate::view::run::history::History;
use crate::view::run::summary;
use crate::view::text::{Line, Page};
use crate::view::{ci_job, html, markdown};

/// How much of a file is searched for [`html::GENERATOR`], to tell whether it is a report.
const HEAD_BYTES: u64 = 512;

/// Writes a placeholder report before the run starts. A bad path then stops the run before it
/// changes anything, and a killed run does not leave an earlier run's report behind.
pub(crate) fn begin(session: &mut Session, goal: Goal, path: &Path) -> Result<(), Diagnostic> {
    if path.is_dir() || (path.is_file() && !may_be_replaced(path)) {
        let error = Diagnostic::error(format!("{} exists, and is not a report", path.display()));
        return Err(error.with_help("give --report another name, or delete it"));
    }
    // A pipe gets no placeholder, because the final report could not overwrite it.
    if path.is_file() || !path.exists() {
        let page = stopped(session, goal, summary::unfinished(), Page::new());
        write(path, page)?;
    }
    session.report_file = Some(path.to_owned());
    Ok(())
}

pub(crate) fn of_plan(session: &Session, preview: &Preview, reporter: &Reporter) {
    let notices = reporter.notices();
    let notices = notices.iter().map(|notice| (None, notice));
    session.annotate(ci_job::failures(&preview.failures).chain(notices));
    session.summarise(|problems| {
        markdown::comment(&preview.plan, &preview.failures, problems, session.detail())
    });
}

pub(crate) fn of_apply(
    session: &Session,
    ended: &Summary,
    reporter: &Reporter,
) -> Result<(), Diagnostic> {
    let (notices, history) = (reporter.notices(), reporter.history());
    let without_step = notices.iter().map(|notice| (None, notice));
    session.annotate(ci_job::failures(&ended.steps).chain(without_step));
    session.summarise(|problems| {
        markdown::outcome(ended, &history, &notices, problems, session.detail())
    });
    let Some(path) = &session.report_file else {
        return Ok(());
    };
    let context = html_context(session, &history);
    write(path, html::report(&context, ended, &notices))
}

/// Reports a command that failed before it had a result.
pub(crate) fn of_failure(session: &Session, failure: &Failure, status: Status) {
    // A script may expect a command such as `stack output` to fail. Outside a plan, an apply or a
    // destroy, only the errors that point at a source line are annotated.
    let matters = |found: &&Diagnostic| session.run_name.is_some() || !found.labels().is_empty();
    let found = failure.diagnostics.iter().filter(matters);
    session.annotate(found.map(|found| (None, found)));
    let Some(name) = session.run_name else { return };
    let verdict = summary::stopped(name, status);
    let errors = session.problems.plain().failure(failure);
    session.summarise(|_| markdown::stopped(&verdict, &errors));
    if let Some((path, goal)) = session.report_file.as_ref().zip(session.stream_goal)
        && let Err(error) = write(path, stopped(session, goal, verdict, errors))
    {
        session.screen.err(&session.problems.diagnostic(&error));
    }
}

pub(crate) fn html_context<'a>(session: &Session, history: &'a History) -> html::Context<'a> {
    html::Context {
        history,
        problems: session.problems.plain(),
        detail: session.detail(),
    }
}

fn stopped(session: &Session, goal: Goal, verdict: Line, errors: Page) -> String {
    let history = History::default();
    html::stopped(&html_context(session, &history), goal, verdict, errors)
}

fn may_be_replaced(path: &Path) -> bool {
    let mut head = Vec::new();
    let read =
        std::fs::File::open(path).and_then(|file| file.take(HEAD_BYTES).read_to_end(&mut head));
    read.is_ok_and(|bytes| bytes == 0 || String::from_utf8_lossy(&head).contains(html::GENERATOR))
}

fn write(path: &Path, page: String) -> Result<(), Diagnostic> {
    std::fs::write(path, page).map_err(|error| {
        Diagnostic::error(format!(
            "cannot write the report {}: {error}",
            path.display()
        ))
    })
}
