//! The commands that only read source: `validate`, `graph` and `rounds`.

use serde_json::json;
use stack_engine::Failure;

use crate::args::{GraphArgs, GraphFormat, RoundsArgs};
use crate::exit::Exit;
use crate::session::Session;
use crate::view::json;
use crate::view::results::{graph, rounds, validation};

pub(super) fn validate(session: &mut Session) -> Exit {
    let found = session
        .load(None)
        .map_or_else(|problems| problems, |project| project.validate());
    let screen = &session.screen;
    if session.json() {
        screen.document(&json::validation(&found, session.secrets()));
    } else {
        screen.err(&session.problems.diagnostics(&found));
        screen.blank_line();
        let verdict = validation::verdict(&found).into();
        if found.has_errors() {
            screen.err(&verdict)
        } else {
            screen.out(&verdict)
        }
    }
    session.annotate(found.iter().map(|one| (None, one)));
    if found.has_errors() {
        Exit::Error
    } else {
        Exit::Done
    }
}

pub(super) fn graph(session: &mut Session, args: &GraphArgs) -> Result<Exit, Failure> {
    let graph = session.load(None)?.graph()?;
    match args.format {
        _ if session.json() => session.screen.document(&json::document([json::of(&graph)])),
        Some(GraphFormat::Dot) => session.screen.out(&graph::dot(&graph)),
        Some(GraphFormat::Mermaid) => session.screen.out(&graph::mermaid(&graph)),
        _ => session.screen.out(&graph::text(&graph)),
    }
    Ok(Exit::Done)
}

pub(super) fn rounds(session: &mut Session, args: &RoundsArgs) -> Result<Exit, Failure> {
    let stages = session.load(args.dir.as_deref())?.rounds()?;
    for stage in &stages {
        session
            .screen
            .err(&session.problems.diagnostics(&stage.warnings));
        session.screen.blank_line();
    }
    if session.json() {
        session
            .screen
            .document(&json::document([json!({ "stages": json::of(&stages) })]));
    } else {
        session.screen.out(&rounds::page(&stages, session.detail()));
    }
    Ok(Exit::Done)
}
