//! Ends a command: reports its failure, if any, and chooses the exit code that scripts rely on.

use stack_engine::Failure;
use stack_engine::event::Status;
use stack_hcl_parse::syntax::Diagnostic;

use crate::reports;
use crate::session::Session;
use crate::view::json;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Exit {
    Done,
    Error,
    /// `plan --detailed-exitcode` found changes, or `drift` found drift.
    Changes,
    Unapproved,
    Signal(u8),
    /// The exit code of the program that `stack exec` ran.
    Passed(u8),
}

impl Exit {
    pub fn error_if(failed: bool) -> Self {
        if failed { Self::Error } else { Self::Done }
    }
}

impl From<Status> for Exit {
    fn from(status: Status) -> Self {
        match status {
            Status::Succeeded => Self::Done,
            Status::Unapproved => Self::Unapproved,
            _ => Self::Error,
        }
    }
}

impl From<Exit> for std::process::ExitCode {
    fn from(exit: Exit) -> Self {
        Self::from(match exit {
            Exit::Done => 0,
            Exit::Error => 1,
            Exit::Changes => 2,
            Exit::Unapproved => 3,
            Exit::Passed(code) => code,
            Exit::Signal(number) => number.saturating_add(128),
        })
    }
}

/// A signal decides the exit code, whatever the command's result.
pub(crate) fn finish(session: Session, result: Result<Exit, Failure>) -> Exit {
    let signal = session.signals.first();
    let mut exit = result.unwrap_or_else(|failure| {
        let status = signal.map_or(Status::Failed, |_| Status::Interrupted);
        print_failure(&session, &failure, status);
        reports::of_failure(&session, &failure, status);
        Exit::Error
    });
    if let Some(error) = session.screen.take_stdout_error() {
        let error = Diagnostic::error(format!("cannot write to stdout: {error}"));
        session.screen.err(&session.problems.diagnostic(&error));
        exit = Exit::Error;
    }
    signal.map_or(exit, Exit::Signal)
}

fn print_failure(session: &Session, failure: &Failure, status: Status) {
    let (screen, secrets) = (&session.screen, session.secrets());
    match (session.json(), session.stream_goal) {
        (false, _) => screen.err(&session.problems.failure(failure)),
        (true, None) => screen.document(&json::error(failure, status, secrets)),
        (true, Some(goal)) => {
            screen.json_line(&json::early_summary(goal, failure, status, secrets))
        }
    }
}
