//! `stack plan`.

use stack_engine::event::Status;
use stack_engine::{Failure, Preview, SavedPlan};

use super::help::advice;
use crate::args::{PlanArgs, PlanFormat, goal};
use crate::exit::Exit;
use crate::reports;
use crate::session::Session;
use crate::view::progress::ProgressMode;
use crate::view::run::timings;
use crate::view::{html, json, markdown, plan};

pub(super) fn run(session: &mut Session, args: &PlanArgs) -> Result<Exit, Failure> {
    session.run_name = Some("Plan");
    if args.run.input {
        session.ask_for_variables();
    }
    let project = session.load(None)?;
    let goal = goal(args.destroy);
    let mut options = args.run.options(Some(&args.repair));
    options.out.clone_from(&args.out);
    options.skip_refresh = !args.refresh;
    options.forget.clone_from(&args.forget);
    let (preview, reporter) = session.run_engine(ProgressMode::Text, false, async |reporter| {
        project.plan(goal, &options, reporter).await
    })?;

    let Preview { plan, failures, .. } = &preview;
    let (screen, problems, detail) = (&session.screen, &session.problems, session.detail());
    let timings = args.timings.then(|| reporter.history().timings());
    if session.json() {
        let notices = reporter.notices();
        let document = json::plan(plan, preview.status, failures, &notices, session.secrets());
        screen.document(&timings::added_to(document, timings.as_ref()));
    } else {
        screen.blank_line();
        match args.format {
            Some(PlanFormat::Markdown) => {
                screen.out_markup(markdown::comment(plan, failures, &problems.plain(), detail));
            }
            Some(PlanFormat::Html) => {
                let history = reporter.history();
                let context = reports::html_context(session, &history);
                screen.out_markup(html::plan(&context, plan, failures, timings.as_ref()));
            }
            _ => screen.out(&plan::page(plan, failures, detail)),
        }
        screen.err(&problems.failed_steps(failures).spaced());
        if let Some(timings) = &timings {
            screen.err(&timings::page(timings, detail).spaced());
        }
        // A pipe or a device cannot be read back, and is no file to apply.
        if let (Some(file), Status::Succeeded) = (&args.out, preview.status)
            && file.is_file()
            && let Ok(saved) = SavedPlan::read(file)
        {
            let again = saved.to_give_again();
            let command = advice::to_apply(&session.shared().typed, file, &again);
            screen.err(&plan::saved(file, &command, &again).spaced());
        }
    }
    reports::of_plan(session, &preview, &reporter);
    let changes =
        args.detailed_exitcode && preview.status == Status::Succeeded && preview.plan.has_changes();
    Ok(if changes {
        Exit::Changes
    } else {
        preview.status.into()
    })
}
