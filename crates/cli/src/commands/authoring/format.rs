//! `stack fmt`.

use std::io::Read;
use std::path::Path;

use serde_json::json;
use stack_engine::{Failure, Formatting};
use stack_hcl_parse::syntax::{self, Diagnostic, MAX_FILE_BYTES};

use crate::args::FmtArgs;
use crate::exit::Exit;
use crate::session::Session;
use crate::view::json;
use crate::view::results::authoring;

pub(crate) fn run(session: &mut Session, args: &FmtArgs) -> Result<Exit, Failure> {
    let dir = session.folder(None)?;
    let done = match args.files.as_slice() {
        [] if args.recursive => Formatting::of_paths(&[".".into()], true, !args.check),
        [] => Formatting::of_stack(&dir, session.shared().file.as_deref(), !args.check)?,
        [only] if only == Path::new("-") => return format_stdin(session, args),
        files => Formatting::of_paths(files, args.recursive, !args.check),
    };
    let changed = authoring::names(&done.changed, &dir);
    let fails_check = args.check && !changed.is_empty();
    let screen = &session.screen;
    if session.json() {
        let problems = json::diagnostics(&done.diagnostics, session.secrets());
        screen.document(&json::document([
            json!({ "changed": changed, "diagnostics": problems }),
        ]));
    } else {
        screen.out(&authoring::list(&changed));
        screen.err(&session.problems.diagnostics(&done.diagnostics));
        if fails_check {
            screen.err(&authoring::unformatted(changed.len()).into());
        }
    }
    Ok(Exit::error_if(done.diagnostics.has_errors() || fails_check))
}

/// Formats stdin to stdout, for editors.
fn format_stdin(session: &Session, args: &FmtArgs) -> Result<Exit, Failure> {
    if session.json() {
        return Err(Diagnostic::error("--json cannot be used with `fmt -`").into());
    }
    let mut before = Vec::new();
    std::io::stdin()
        .take(MAX_FILE_BYTES + 1)
        .read_to_end(&mut before)
        .map_err(|error| Diagnostic::error(format!("cannot read stdin: {error}")))?;
    if before.len() as u64 > MAX_FILE_BYTES {
        let limit = MAX_FILE_BYTES >> 20;
        let message = format!("stdin is larger than the limit of {limit} MiB");
        return Err(Diagnostic::error(message).into());
    }
    let after = syntax::format(&before, "stdin").map_err(Diagnostic::without_text)?;
    if args.check {
        return Ok(Exit::error_if(after != before));
    }
    let text = String::from_utf8(after).map_err(|_| {
        Diagnostic::error("stdin is not UTF-8").with_help("name the file instead: stack fmt FILE")
    })?;
    session.screen.out_exact(text);
    Ok(Exit::Done)
}
