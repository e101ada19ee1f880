//! The commands that only read source: `validate`, `graph` and `rounds`.

use serde_json::json;
use stack_engine::Failure;

use super::help::advice;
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
    Exit::error_if(found.has_errors())
}

pub(super) fn graph(session: &mut Session, args: &GraphArgs) -> Result<Exit, Failure> {
    let graph = session.load(None)?.graph()?;
    let page = match args.format {
        Some(GraphFormat::Dot) => graph::dot(&graph),
        Some(GraphFormat::Mermaid) => graph::mermaid(&graph),
        _ => graph::text(&graph),
    };
    session.print(json::of(&graph), &page);
    Ok(Exit::Done)
}

pub(super) fn rounds(session: &mut Session, args: &RoundsArgs) -> Result<Exit, Failure> {
    session.enter()?;
    let (typed, shell_dir) = (&session.shared().typed, &session.problems.shell_dir);
    let word = args.dir.as_deref().filter(|it| !it.is_dir());
    if let Some(problem) = word.and_then(|it| advice::no_folder(it.to_str()?, typed, shell_dir)) {
        return Err(problem.into());
    }
    let stages = session.load(args.dir.as_deref())?.rounds()?;
    let screen = &session.screen;
    for stage in &stages {
        screen.err(&session.problems.diagnostics(&stage.warnings));
        screen.blank_line();
    }
    let page = rounds::page(&stages, session.detail());
    session.print(json!({ "stages": json::of(&stages) }), &page);
    Ok(Exit::Done)
}
