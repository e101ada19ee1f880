//! The man page for the release archive, made from the definition of the command line.

use std::io;

use clap::{Command, CommandFactory};
use clap_mangen::Man;
use clap_mangen::roff::{Roff, bold, roman};

use crate::args::{Cli, SharedArgs};
use crate::exit::{self, Exit};
use crate::session::Session;

/// clap is not told of this flag, so it appears in no help, completion or suggestion.
const FLAG: &str = "--generate-man-page";

pub(crate) fn is_requested() -> bool {
    std::env::args_os().skip(1).eq([FLAG])
}

pub(crate) fn run() -> Exit {
    let session = Session::new(SharedArgs::default());
    let printed = page().map(|page| session.screen.out_exact(page));
    exit::finish(session, printed.map(|()| Exit::Done).map_err(Into::into))
}

/// One page holds all commands, each in a section of its own.
fn page() -> io::Result<String> {
    let mut cli = Cli::command().disable_help_subcommand(true);
    cli.build();
    // clap_mangen leaves out an empty date, which would shift the title's other fields.
    let man = (Man::new(cli.clone()).title("STACK").date("\"\"")).manual("User Commands");
    let mut page = rendered(|out| {
        man.render_title(out)?;
        // Without hyphenation, a flag is never split across lines.
        out.write_all(b".nh\n.ad l\n")?;
        man.render_name_section(out)
    })?;
    let mut roff = Roff::new();
    roff.control("SH", ["SYNOPSIS"])
        .text([bold(usage(cli.clone()))]);
    roff.control("SH", ["COMMANDS"]);
    for command in cli.get_subcommands() {
        roff.control("TP", []).text([bold(command.get_name())]);
        roff.text([roman(about(command))]);
    }
    page += &(roff.render() + &options_and_examples(&cli)?);

    for command in cli.get_subcommands() {
        let name = format!("stack {}", command.get_name());

        let mut roff = Roff::new();
        roff.control("SH", [name.to_uppercase().as_str()]);
        roff.text([bold(usage(command.clone()))]);
        roff.control("PP", []).text([roman(about(command))]);
        page += &roff.render();
        // The options that every command takes are listed once, above.
        let command = command.clone().mut_args(|argument| {
            let is_shared = argument.is_global_set() || argument.get_id() == "help";
            argument.hide(is_shared)
        });
        page += &options_and_examples(&command)?.replace("\n.SH ", "\n.SS ");
    }
    Ok(page)
}

fn options_and_examples(command: &Command) -> io::Result<String> {
    let options = rendered(|out| Man::new(command.clone()).render_options_section(out))?;
    let after_help = command.get_after_help().cloned().unwrap_or_default();
    let mut roff = Roff::new();
    for section in after_help.to_string().split("\n\n") {
        let (title, body) = section.split_once(":\n").unwrap_or(("Notes", section));
        roff.control("SH", [title.to_uppercase().as_str()]);
        roff.control("nf", []);
        roff.extend(body.lines().map(str::trim));
        roff.control("fi", []);
    }
    Ok(options + &roff.render())
}

fn usage(mut command: Command) -> String {
    command.render_usage().to_string().replace("Usage: ", "")
}

fn about(command: &Command) -> String {
    command.get_about().cloned().unwrap_or_default().to_string()
}

fn rendered(render: impl FnOnce(&mut dyn io::Write) -> io::Result<()>) -> io::Result<String> {
    let mut bytes = Vec::new();
    render(&mut bytes)?;
    String::from_utf8(bytes).map_err(io::Error::other)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_command_has_a_section_with_its_flags_and_examples() {
        let page = page().unwrap().replace("\\-", "-");
        for command in Cli::command().get_subcommands() {
            let title = format!("\"STACK {}\"", command.get_name().to_uppercase());
            let mut sections = page.split("\n.SH ");
            let section = sections.find(|text| text.starts_with(&title)).unwrap();
            assert!(section.contains(".SS EXAMPLES"), "{section}");
            for flag in command.get_arguments().filter_map(clap::Arg::get_long) {
                assert!(section.contains(&format!("--{flag}")), "{section}");
            }
        }
        assert!(page.contains("\"SHARED OPTIONS\"") && page.contains("\"EXIT CODES\""));
    }
}
