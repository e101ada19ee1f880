//! `stack apply` and `stack destroy`.

use std::path::Path;

use stack_engine::event::{Answer, Status};
use stack_engine::plan::Goal;
use stack_engine::{Approval, Failure, Options, SavedPlan};

use super::help::advice;
use crate::args::{ApplyArgs, ChangeArgs, DestroyArgs, goal};
use crate::exit::Exit;
use crate::reports;
use crate::session::Session;
use crate::view::json;
use crate::view::progress::ProgressMode;
use crate::view::run::{summary, timings};

pub(super) fn apply(session: &mut Session, args: &ApplyArgs) -> Result<Exit, Failure> {
    let mut options = args.run.options(Some(&args.repair));
    options.part.clone_from(&args.part);
    options.skip_refresh = !args.change.refresh;
    let (goal, saved) = (goal(args.destroy), args.plan.as_deref());
    run(session, goal, saved, &args.change, args.run.input, &options)
}

pub(super) fn destroy(session: &mut Session, args: &DestroyArgs) -> Result<Exit, Failure> {
    let mut options = args.run.options(None);
    options.forget.clone_from(&args.forget);
    options.skip_refresh = !args.change.refresh;
    let goal = Goal::Destroy;
    run(session, goal, None, &args.change, args.run.input, &options)
}

fn run(
    session: &mut Session,
    goal: Goal,
    saved: Option<&Path>,
    args: &ChangeArgs,
    may_ask: bool,
    options: &Options,
) -> Result<Exit, Failure> {
    session.stream_goal = Some(goal);
    session.run_name = Some(summary::run_name(goal));
    session.enter()?;
    if let Some(path) = &args.report {
        reports::begin(session, goal, path)?;
    }
    if let Some(path) = saved.filter(|it| it.is_dir() || matches!(it.try_exists(), Ok(false))) {
        let (typed, shell_dir) = (&session.shared().typed, &session.problems.shell_dir);
        return Err(advice::no_saved_plan(&path.to_string_lossy(), typed, shell_dir).into());
    }
    if may_ask && saved.is_none() {
        session.ask_for_variables();
    }
    let project = session.load(None)?;
    let (goal, approval) = match saved.map(SavedPlan::read).transpose()? {
        Some(saved) => (saved.goal(), Approval::Saved(Box::new(saved))),
        None if args.auto_approve => (goal, Approval::Auto),
        None => (goal, Approval::Ask),
    };
    session.stream_goal = Some(goal);
    session.run_name = Some(summary::run_name(goal));
    let mode = if session.json() {
        ProgressMode::Events
    } else {
        ProgressMode::Text
    };
    let (mut ended, reporter) = session.run_engine(mode, may_ask, async |reporter| {
        project.apply(goal, approval, options, reporter).await
    })?;

    reporter.correct_summary(&mut ended);
    let screen = &session.screen;
    let timings = args.timings.then(|| reporter.history().timings());
    if session.json() {
        let summary = json::summary(&ended, session.secrets());
        screen.json_line(&timings::added_to(summary, timings.as_ref()));
    } else {
        screen.blank_line();
        screen.err(&session.problems.failed_steps(&ended.steps));
        screen.blank_line();
        screen.out(&summary::page(&ended));
        if let Some(timings) = &timings {
            screen.err(&timings::page(timings, session.detail()).spaced());
        }
    }
    if ended.status == Status::Unapproved && reporter.refusal() == Some(Answer::Nobody) {
        screen.err(&summary::no_terminal_advice(
            args.auto_approve,
            saved.is_some(),
        ));
    }
    if let Err(error) = reports::of_apply(session, &ended, &reporter) {
        // This goes to stderr even with `--json`, so that the summary stays the last line of
        // stdout.
        screen.err(&session.problems.diagnostic(&error));
        if ended.status == Status::Succeeded {
            return Ok(Exit::Error);
        }
    }
    Ok(ended.status.into())
}
