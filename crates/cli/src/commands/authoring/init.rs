//! `stack init`.

use std::path::Path;

use serde_json::json;
use stack_engine::{Failure, Starter};
use stack_hcl_parse::stack::STACK_FILE;

use crate::args::InitArgs;
use crate::exit::Exit;
use crate::session::Session;
use crate::view::json;
use crate::view::results::authoring;

pub(crate) fn run(session: &mut Session, args: &InitArgs) -> Result<Exit, Failure> {
    let dir = session.folder(None)?;
    let name = session
        .shared()
        .file
        .as_deref()
        .unwrap_or(Path::new(STACK_FILE));
    let file = dir.join(name);
    let starter = Starter::scan(&dir, &file)?;
    if !args.stdout {
        starter.write(&file)?;
    }
    if session.json() {
        let written = (!args.stdout).then(|| name.to_string_lossy());
        let parts = [json!({ "file": written }), json::of(&starter)];
        session.screen.document(&json::document(parts));
    } else if args.stdout {
        session.screen.out_exact(starter.text);
    } else {
        session.screen.out(&authoring::started(&starter, name));
    }
    Ok(Exit::Done)
}
