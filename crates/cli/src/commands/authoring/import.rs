//! `stack import`.

use std::path::Path;

use serde_json::json;
use stack_engine::event::Status;
use stack_engine::{Failure, Import, ImportedTool, Options};
use stack_hcl_parse::stack::STACK_FILE;

use crate::args::{ImportArgs, OldTool};
use crate::exit::Exit;
use crate::session::Session;
use crate::view::progress::ProgressMode;
use crate::view::results::import;
use crate::view::{json, plan};

pub(crate) fn run(session: &mut Session, args: &ImportArgs) -> Result<Exit, Failure> {
    let (dir, name, assignments, _) = session.project_inputs(None)?;
    let file = dir.join(name.as_deref().unwrap_or(Path::new(STACK_FILE)));
    let tool = match args.tool {
        OldTool::Terragrunt => ImportedTool::Terragrunt,
        OldTool::Helmfile => ImportedTool::Helmfile,
    };
    let import = Import::read(tool, &dir, &file, &assignments)?;
    let writes = !(args.stdout || args.verify && file.exists());
    if writes {
        import.write()?;
    }
    let mut document = vec![json!({ "written": writes }), json::of(&import)];
    match (session.json(), args.stdout) {
        (true, _) => {}
        (false, true) => {
            session.screen.out_exact(import::files(&import, &dir));
            session.screen.err(&import::left_over(&import));
        }
        (false, false) if writes => session.screen.out(&import::written(&import, &dir)),
        (false, false) => session.screen.out(&import::left_over(&import)),
    }
    let exit = match args.verify {
        true => verify(session, &import, &mut document)?,
        false => Exit::Done,
    };
    if session.json() {
        session.screen.document(&json::document(document));
    } else if writes && !args.verify {
        session.screen.out(&import::next_step(tool));
    }
    Ok(exit)
}

fn verify(
    session: &mut Session,
    import: &Import,
    document: &mut Vec<serde_json::Value>,
) -> Result<Exit, Failure> {
    let project = session.load(None)?;
    let (found, reporter) = session.run_engine(ProgressMode::Text, false, async |reporter| {
        (project.verify_import(import, &Options::default(), reporter)).await
    })?;
    let (preview, screen) = (&found.preview, &session.screen);
    let (plan, failures) = (&preview.plan, &preview.failures);
    if session.json() {
        let notices = reporter.notices();
        let plan = json::plan(plan, preview.status, failures, &notices, session.secrets());
        document.push(json!({ "verdicts": found.verdicts, "plan": plan }));
    } else {
        screen.blank_line();
        if plan.has_changes() {
            screen.out(&plan::page(plan, failures, session.detail()));
        }
        screen.err(&session.problems.failed_steps(failures).spaced());
        screen.out(&import::verdicts(&found.verdicts));
    }
    Ok(match preview.status {
        Status::Succeeded if found.verdicts.iter().all(|it| it.is_proven) => Exit::Done,
        Status::Succeeded => Exit::Changes,
        other => other.into(),
    })
}
