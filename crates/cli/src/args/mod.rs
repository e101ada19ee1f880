//! Defines the command line and parses it.

mod ci;
mod cli;
mod commands;
pub(crate) mod completion;
pub(crate) mod habits;
#[cfg(test)]
mod reference;
mod spelling;
mod typed;
mod watch;

use std::ffi::OsString;

use clap::error::ErrorKind;
use clap::{CommandFactory, Parser};

pub(crate) use ci::{CiArgs, CiSystem, ON_THE_RUNNER, TOOL_VERSIONS, branch};
pub(crate) use cli::{Cli, Command, SharedArgs};
pub(crate) use commands::*;
pub(crate) use typed::{Item, Typed};
pub(crate) use watch::{ApprovePolicy, WatchArgs};

/// A command line that runs nothing: a mistake, or a request for help or the version.
pub(crate) struct EarlyExit {
    pub reason: clap::Error,
    pub typed: Typed,
    pub json: bool,
    pub no_color: bool,
}

pub(crate) fn parse(arguments: impl IntoIterator<Item = OsString>) -> Result<Cli, EarlyExit> {
    let words = spelling::normalise(&Cli::command(), arguments);
    let stop = |reason: clap::Error| EarlyExit {
        reason,
        typed: words.typed.clone(),
        json: words.has("json", None) || words.has("format", Some("json")),
        no_color: words.has("no-color", None),
    };
    let mut cli = Cli::try_parse_from(&words.arguments).map_err(stop)?;
    cli.shared.typed = words.typed.clone();
    let conflict = |other| {
        let message = format!("--json cannot be used with {other}\n");
        Err(stop(clap::Error::raw(ErrorKind::ArgumentConflict, message)))
    };
    let format_is_json = match &cli.command {
        Command::Plan(plan) => plan.format.map(|format| format == PlanFormat::Json),
        Command::Graph(graph) => graph.format.map(|format| format == GraphFormat::Json),
        Command::Output(output) if output.raw && cli.shared.json => return conflict("--raw"),
        Command::Exec(_) if cli.shared.json => return conflict("exec"),
        Command::Completions(_) if cli.shared.json => return conflict("completions"),
        _ => None,
    };
    match format_is_json {
        Some(false) if cli.shared.json => return conflict("another --format"),
        Some(true) => cli.shared.json = true,
        _ => {}
    }
    Ok(cli)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parsed(line: &str) -> Result<Cli, EarlyExit> {
        parse(
            std::iter::once("stack")
                .chain(line.split(' '))
                .map(OsString::from),
        )
    }

    #[test]
    fn the_definition_is_sound_and_every_command_has_an_example() {
        Cli::command().debug_assert();
        for command in Cli::command().get_subcommands() {
            let help = command
                .get_after_help()
                .map(ToString::to_string)
                .unwrap_or_default();
            assert!(
                help.contains(&format!("stack {}", command.get_name())),
                "{}",
                command.get_name()
            );
        }
    }

    #[test]
    fn flags_before_and_after_the_command_add_up() {
        let cli = parsed("--var a=1 -auto-approve -e plan apply -var b=2 -parallelism=3")
            .ok()
            .unwrap();
        assert_eq!(cli.shared.var, ["a=1", "b=2"]);
        assert_eq!(cli.shared.env.as_deref(), Some("plan"));
        let Command::Apply(apply) = cli.command else {
            panic!("not an apply")
        };
        assert!(apply.change.auto_approve);
        assert_eq!(apply.run.parallelism.map(usize::from), Some(3));
    }

    #[test]
    fn a_mistake_knows_whether_json_was_asked_for() {
        for (line, json) in [
            ("plan --nope -json", true),
            ("plan --format json --nope", true),
            ("plan --json --format text", true),
            ("plan --nope -- --json", false),
            ("plan --with-dependents", false),
        ] {
            assert_eq!(parsed(line).err().unwrap().json, json, "{line}");
        }
    }
}
