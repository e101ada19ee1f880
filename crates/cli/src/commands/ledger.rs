//! `stack status` and `stack unlock`.

use serde_json::json;
use stack_engine::{Failure, Options};

use crate::args::UnlockArgs;
use crate::exit::Exit;
use crate::session::Session;
use crate::view::json;
use crate::view::progress::ProgressMode;
use crate::view::results::status;

pub(super) fn status(session: &mut Session) -> Result<Exit, Failure> {
    let project = session.load(None)?;
    let (found, _) = session.run_engine(ProgressMode::Quiet, false, async |reporter| {
        project.status(reporter).await
    })?;
    if session.json() {
        session.screen.document(&json::document([json::of(&found)]));
    } else {
        session.screen.out(&status::page(&found));
    }
    Ok(Exit::Done)
}

pub(super) fn unlock(session: &mut Session, args: &UnlockArgs) -> Result<Exit, Failure> {
    let project = session.load(None)?;
    let mut options = Options::default();
    options.only.clone_from(&args.only);
    let (cleared, _) = session.run_engine(ProgressMode::Quiet, false, async |reporter| {
        project.unlock(&options, reporter).await
    })?;
    if session.json() {
        session
            .screen
            .document(&json::document([json!({ "cleared": cleared })]));
    } else {
        session.screen.out(&status::unlocked(&cleared));
    }
    Ok(Exit::Done)
}
