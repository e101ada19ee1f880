//! `stack status` and `stack unlock`.

use serde_json::json;
use stack_engine::{Failure, Options};

use crate::args::UnlockArgs;
use crate::exit::Exit;
use crate::session::Session;
use crate::view::json;
use crate::view::results::status;

pub(super) fn status(session: &mut Session) -> Result<Exit, Failure> {
    let project = session.load(None)?;
    let found = session.run_quietly(async |reporter| project.status(reporter).await)?;
    session.print(json::of(&found), &status::page(&found));
    Ok(Exit::Done)
}

pub(super) fn unlock(session: &mut Session, args: &UnlockArgs) -> Result<Exit, Failure> {
    let project = session.load(None)?;
    let mut options = Options::default();
    options.only.clone_from(&args.only);
    options.labels.clone_from(&args.label);
    let cleared = session.run_quietly(async |reporter| project.unlock(&options, reporter).await)?;
    session.print(json!({ "cleared": cleared }), &status::unlocked(&cleared));
    Ok(Exit::Done)
}
