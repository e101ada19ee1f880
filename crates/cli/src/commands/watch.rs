//! `stack watch`.

use std::path::Path;
use std::sync::Arc;

use stack_engine::Failure;
use stack_engine::plan::Goal;
use stack_engine::watch::{Approve, Watch};

use crate::args::{ApprovePolicy, WatchArgs};
use crate::exit::Exit;
use crate::session::Session;
use crate::view::progress::CycleLog;

const GIT_DIR: &str = "stack-watch";

pub(super) fn run(session: &mut Session, args: &WatchArgs) -> Result<Exit, Failure> {
    session.stream_goal = Some(Goal::Apply);
    let (mut dir, file, assignments, host) = session.project_inputs(None)?;
    if args.git.is_some() {
        dir.push(args.dir.as_deref().unwrap_or(Path::new(GIT_DIR)));
    }
    let mut watch = Watch::new(dir, file, assignments, host);
    watch.options = args.run.options(None);
    watch.interval = args.interval;
    watch.git.clone_from(&args.git);
    watch.reference.clone_from(&args.reference);
    watch.approve = match args.approve {
        ApprovePolicy::Never => Approve::Never,
        ApprovePolicy::Safe => Approve::Safe,
        ApprovePolicy::Auto => Approve::Auto,
    };
    let cycles = CycleLog::new(
        Arc::clone(&session.screen),
        session.problems.clone(),
        session.detail(),
        session.json(),
        &watch,
    );
    session.run_quietly(async |reporter| {
        // Each cycle shows a board of its own, so this one is not needed.
        reporter.hide_board();
        watch.run(&cycles).await
    })?;
    Ok(Exit::Done)
}
