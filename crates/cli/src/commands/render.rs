//! `stack render`.

use std::fs::{self, File};
use std::io::{self, Write};
use std::os::unix::fs::OpenOptionsExt;
use std::path::Path;

use serde_json::json;
use stack_engine::{Failure, Options, RenderedStage};
use stack_hcl_parse::syntax::Diagnostic;

use crate::args::RenderArgs;
use crate::exit::Exit;
use crate::session::Session;
use crate::view::results::render;
use crate::view::text::{Line, Page};

pub(super) fn run(session: &mut Session, args: &RenderArgs) -> Result<Exit, Failure> {
    let project = session.load(None)?;
    let mut options = Options::default();
    options.only.extend(args.stage.clone());
    options.labels.clone_from(&args.label);
    options.with_dependencies = args.with_dependencies;
    let stages = session.run_quietly(async |reporter| project.render(&options, reporter).await)?;

    let text = |stage: &RenderedStage| match args.show_sensitive {
        true => stage.expose_text().to_owned(),
        false => stage.text.clone(),
    };
    if args.out.is_none() && !session.json() {
        let texts = Vec::from_iter(stages.iter().map(|it| (&it.address, text(it))));
        session.screen.out_exact(render::stream(&texts));
        return Ok(Exit::Done);
    }
    let (mut entries, mut page) = (Vec::new(), Page::new());
    for stage in &stages {
        let mut entry = json!({ "address": stage.address, "format": stage.format });
        if let Some(dir) = &args.out {
            let path = dir.join(render::file_name(&stage.address, stage.format));
            let name = path.display().to_string();
            fs::create_dir_all(dir)
                .and_then(|()| write(&path, &text(stage), args.show_sensitive))
                .map_err(|error| Diagnostic::error(format!("cannot write {name}: {error}")))?;
            page.push(Line::new().plain(&name));
            entry["path"] = name.into();
        } else {
            entry["text"] = text(stage).into();
        }
        entries.push(entry);
    }
    session.print(json!({ "stages": entries }), &page);
    Ok(Exit::Done)
}

/// An earlier file is replaced, not rewritten: it may be one that others can read.
fn write(path: &Path, text: &str, is_private: bool) -> io::Result<()> {
    if path.symlink_metadata().is_ok() {
        fs::remove_file(path)?;
    }
    let mode = if is_private { 0o600 } else { 0o666 };
    let mut options = File::options();
    let mut file = options.write(true).create_new(true).mode(mode).open(path)?;
    file.write_all(text.as_bytes())
}
