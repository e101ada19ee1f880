//! Help, the version, and mistakes in the arguments.

use clap::error::ErrorKind;
use stack_engine::plan::Goal;
use stack_hcl_parse::syntax::Diagnostic;

use super::advice;
use crate::args::{EarlyExit, SharedArgs};
use crate::exit::{self, Exit};
use crate::session::Session;
use crate::view::outputs;
use crate::view::text::Line;

pub(crate) fn run(early_exit: &EarlyExit) -> Exit {
    let mut session = Session::new(SharedArgs {
        json: early_exit.json,
        no_color: early_exit.no_color,
        ..SharedArgs::default()
    });
    session.stream_goal = match early_exit.typed.command.as_deref() {
        Some("apply") => Some(Goal::Apply),
        Some("destroy") => Some(Goal::Destroy),
        _ => None,
    };
    let text = early_exit.reason.render();
    let result = match early_exit.reason.kind() {
        ErrorKind::DisplayHelp | ErrorKind::DisplayVersion => {
            session
                .screen
                .out_exact(match session.screen.out_appearance().color {
                    true => text.ansi().to_string(),
                    false => text.to_string(),
                });
            Ok(Exit::Done)
        }
        ErrorKind::DisplayHelpOnMissingArgumentOrSubcommand => {
            session
                .screen
                .err(&outputs::lines(Line::new(), &text.to_string()));
            Ok(Exit::Error)
        }
        kind => {
            let habit = advice::for_a_mistake(kind, &early_exit.typed, &session.problems.shell_dir);
            Err(habit
                .unwrap_or_else(|| mistake(early_exit, &text.to_string()))
                .into())
        }
    };
    exit::finish(session, result)
}

/// Turns clap's message and tip into a diagnostic, so that they look like every other error.
fn mistake(early_exit: &EarlyExit, text: &str) -> Diagnostic {
    let (message, rest) = text.split_once("\n\n").unwrap_or((text, ""));
    let message = message.strip_prefix("error: ").unwrap_or(message);
    let message: Vec<&str> = message.lines().map(str::trim).collect();
    let tip = rest
        .lines()
        .filter_map(|line| line.trim().strip_prefix("tip: "))
        .find(|tip| tip.contains("similar"));
    let help = match (tip, &early_exit.typed.command) {
        (Some(tip), _) => tip.to_owned(),
        (None, Some(command)) => format!("see `stack {command} --help`"),
        (None, None) => "see `stack --help`".to_owned(),
    };
    Diagnostic::error(message.join(" ")).with_help(help)
}
