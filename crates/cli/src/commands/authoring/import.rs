//! `stack import`.

use stack_hcl_parse::syntax::Diagnostic;
use std::path::Path;

use serde_json::json;
use stack_engine::event::Status;
use stack_engine::{Failure, Import, ImportOptions, ImportedTool, Options, Project};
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
    let has_flags = args.from.is_some() || args.allow_exec;
    if has_flags && tool != ImportedTool::Helmfile {
        return Err(Diagnostic::error("`--from` and `--allow-exec` are only for Helmfile").into());
    }
    let mut options = ImportOptions::default();
    (options.from, options.allow_exec) = (args.from.clone(), args.allow_exec);
    let import = Import::read(tool, &dir, &file, &assignments, &options)?;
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
        session.screen.out(&import::next_step(tool, has_flags));
    }
    Ok(exit)
}

fn verify(
    session: &mut Session,
    import: &Import,
    document: &mut Vec<serde_json::Value>,
) -> Result<Exit, Failure> {
    let (dir, file, mut assignments, host) = session.project_inputs(None)?;
    let environments = match assignments.environment.is_some() || import.environments.is_empty() {
        true => vec![assignments.environment.clone()],
        false => import.environments.iter().cloned().map(Some).collect(),
    };
    let (mut verdicts, mut plans, mut status) = (Vec::new(), Vec::new(), Status::Succeeded);
    for environment in environments {
        assignments.environment = environment;
        let project = Project::load(&dir, file.as_deref(), assignments.clone(), host.clone())?;
        session.problems.secrets = project.secrets().clone();
        let (found, reporter) =
            session.run_engine(ProgressMode::Text, false, async |reporter| {
                (project.verify_import(import, &Options::default(), reporter)).await
            })?;
        let (preview, screen) = (&found.preview, &session.screen);
        let (plan, failures) = (&preview.plan, &preview.failures);
        if session.json() {
            let notices = reporter.notices();
            plans.push(json::plan(
                plan,
                preview.status,
                failures,
                &notices,
                session.secrets(),
            ));
        } else {
            screen.blank_line();
            if plan.has_changes() {
                screen.out(&plan::page(plan, failures, session.detail()));
            }
            screen.err(&session.problems.failed_steps(failures).spaced());
        }
        if preview.status != Status::Succeeded {
            status = preview.status;
        }
        verdicts.extend(found.verdicts);
        if host.interrupts.count() > 0 {
            break;
        }
    }
    match (session.json(), &plans[..]) {
        (false, _) => session.screen.out(&import::verdicts(&verdicts)),
        (true, [plan]) => document.push(json!({ "verdicts": verdicts, "plan": plan })),
        (true, _) => document.push(json!({ "verdicts": verdicts, "plans": plans })),
    }
    Ok(match status {
        Status::Succeeded if verdicts.iter().all(|it| it.is_proven) => Exit::Done,
        Status::Succeeded => Exit::Changes,
        other => other.into(),
    })
}
