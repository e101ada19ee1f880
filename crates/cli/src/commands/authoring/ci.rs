//! `stack ci`.

use std::io::Write;
use std::path::Path;

use serde_json::json;
use stack_engine::{Failure, ToolVersions};
use stack_hcl_parse::syntax::Diagnostic;

use crate::args::CiArgs;
use crate::exit::Exit;
use crate::pipeline::{self, Spec};
use crate::session::Session;
use crate::view::json;
use crate::view::results::authoring;
use crate::view::text::words;

pub(crate) fn run(session: &mut Session, args: &CiArgs) -> Result<Exit, Failure> {
    if let Some(top) = &args.pinned_in {
        let dir = session.folder(None)?;
        for (tool, versions) in pipeline::installed(args) {
            let version = ToolVersions::in_folder(tool, &versions, &dir, top)?;
            session.screen.out_exact(format!("{version}\n"));
        }
        return Ok(Exit::Done);
    }
    let project = session.load(None)?;
    let facts = project.pipeline(&args.environments)?;
    if let Some(expected) = &args.check {
        if *expected != facts.digest(args.fan_out) {
            if *expected != facts.declared_digest(args.fan_out) {
                return Err(pipeline::outdated().into());
            }
            let warning = session.problems.diagnostics(&[pipeline::unordered()]);
            session.screen.err(&warning);
        }
        pipeline::check_versions(&facts, args)?;
        if session.json() {
            session.screen.document(&json::document([]));
        }
        return Ok(Exit::Done);
    }
    let spec = Spec::new(&facts, args, session.shared(), project.root())?;
    let (text, screen) = (pipeline::text(&spec), &session.screen);
    let to_do = pipeline::to_do(&spec);
    let path = spec.destination();
    let is_written = (path.as_ref().map(|path| write(path, &text, args.force))).transpose()?;

    if session.json() {
        screen.document(&json::document([json!({
            "path": path.as_ref().map(|path| path.to_string_lossy()),
            "written": is_written == Some(true),
            "text": text,
            "to_do": to_do,
            "diagnostics": json::diagnostics(&spec.warnings, session.secrets()),
        })]));
        return Ok(Exit::Done);
    }
    screen.err(&session.problems.diagnostics(&spec.warnings));
    screen.blank_line();
    match path.zip(is_written) {
        Some((path, is_written)) => {
            let path = words::path(&path, &session.problems.shell_dir);
            screen.out(&authoring::pipeline(&path, is_written, &to_do));
        }
        None => screen.out_exact(text),
    }
    Ok(Exit::Done)
}

/// Returns `false`, and writes nothing, if the file already holds `text`.
fn write(path: &Path, text: &str, force: bool) -> Result<bool, Diagnostic> {
    if std::fs::read(path).is_ok_and(|old| old == text.as_bytes()) {
        return Ok(false);
    }
    let write = || {
        path.parent().map(std::fs::create_dir_all).transpose()?;
        let mut options = std::fs::File::options();
        let options = options.write(true).create(true).truncate(true);
        options
            .create_new(!force)
            .open(path)?
            .write_all(text.as_bytes())
    };
    let name = path.display();
    match write() {
        Ok(()) => Ok(true),
        Err(_) if !force && path.is_file() => Err(Diagnostic::error(format!(
            "{name} exists, and differs from this pipeline"
        ))
        .with_help("compare it with `--out -`, replace it with `--force`, or choose another with `--out FILE`")),
        Err(error) => Err(Diagnostic::error(format!("cannot write {name}: {error}"))),
    }
}
