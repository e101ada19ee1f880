//! The command line itself, and the answers to other tools' habits.

mod advice;
mod command_line;
mod foreign_commands;
mod system_errors;

use crate::{Run, Test};

/// Runs a line as a shell reads it. It starts with `stack`.
fn typed(t: &Test, line: &str) -> Run {
    let script = format!("stack() {{ \"$0\" \"$@\"; }}; {line}");
    t.command("sh", &["-c", &script])
        .arg(t.stack_binary())
        .run()
}

/// The pieces in backquotes of a text.
fn quoted(text: &str) -> impl Iterator<Item = &str> {
    text.split('`').skip(1).step_by(2)
}

fn help(run: &Run) -> &str {
    let help = run
        .stderr
        .lines()
        .find_map(|it| it.strip_prefix("  help: "));
    help.unwrap_or_else(|| panic!("there is no help in:\n{}", run.stderr))
}
