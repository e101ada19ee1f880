//! Writes docs/reference/commands.md from the definition of the command line.

use std::fmt::Write;
use std::path::Path;

use clap::{Arg, Command, CommandFactory};

use super::cli::Cli;

const INTRODUCTION: &str = "\
# Commands

<!-- Generated from crates/cli/src/args. To update: UPDATE_DOCS=1 cargo test --workspace --bins reference -->

Results go to stdout, and progress and errors to stderr. Options may stand before or after the
command. Terraform's single-dash spellings work too: `-auto-approve`, `-var-file=x`, `-chdir=x`.
[JSON](json.md) describes what `--json` prints.

`apply` and `destroy` go ahead on `yes`, typed at a terminal. With no terminal they show the plan
and exit with 3. `exec` exits with the code of the program that it ran.

The first SIGINT or SIGTERM starts nothing new and waits for the running tools. The second is passed
on to them, and the third kills them. A closed stdout, a lost terminal or SIGHUP does not stop a run.

## Reading a plan

| Sign | Means |
|---|---|
| `+` `~` `±` `-` | create, update, replace, delete |
| `←` `→` `/` | import, move, forget (leave as it is, and stop managing) |
| `▸` | a task that will run, or a Terraform action that will be invoked |
| `≤` | a data source that will be read during the apply |
| `?` | deferred: it can be planned once what it waits for is applied |
| `=` | no changes |
| `!` | on a stage, orphaned: applied before, and no longer in the stack file; beside the totals, a warning; in `drift`, changed outside |
| `✗` | a step that failed, or a refusal |
";

fn reference() -> String {
    let cli = Cli::command();
    let mut page = format!("{INTRODUCTION}\n## Exit codes\n\n| Code | Means |\n|---|---|\n");
    let after_help = cli.get_after_help().unwrap().to_string();
    for line in after_help.split_once("Exit codes:\n").unwrap().1.lines() {
        let (code, meaning) = line.trim().split_once(' ').unwrap();
        writeln!(page, "| {code} | {} |", meaning.trim()).unwrap();
    }
    write!(
        page,
        "\n## Shared options\n\nEvery command takes these.\n{}",
        table(cli.get_arguments())
    )
    .unwrap();

    let is_run_option = |argument: &&Arg| argument.get_help_heading() == Some("Run options");
    let runs: Vec<&Command> = cli
        .get_subcommands()
        .filter(|command| command.get_arguments().any(|a| is_run_option(&a)))
        .collect();
    let names: Vec<String> = runs
        .iter()
        .map(|command| format!("`{}`", command.get_name()))
        .collect();
    let options = table(runs[0].get_arguments().filter(is_run_option));
    write!(
        page,
        "\n## Run options\n\nFor {}.\n{options}",
        names.join(", ")
    )
    .unwrap();

    for command in cli.get_subcommands() {
        let (name, about) = (command.get_name(), command.get_about().unwrap());
        let examples = command.get_after_help().unwrap().to_string();
        let examples: Vec<&str> = examples.lines().skip(1).map(str::trim).collect();
        let options = table(
            command
                .get_arguments()
                .filter(|argument| !is_run_option(argument)),
        );
        write!(
            page,
            "\n## stack {name}\n\n{about}.\n\n```sh\n{}\n```\n{options}",
            examples.join("\n")
        )
        .unwrap();
    }
    page
}

fn table<'a>(arguments: impl Iterator<Item = &'a Arg>) -> String {
    let rows: String = arguments
        .filter(|argument| !argument.is_hide_set())
        .map(row)
        .collect();
    if rows.is_empty() {
        rows
    } else {
        format!("\n| Argument | Does |\n|---|---|\n{rows}")
    }
}

fn row(argument: &Arg) -> String {
    let named = argument
        .get_value_names()
        .and_then(<[_]>::first)
        .map(ToString::to_string);
    let value = argument
        .get_action()
        .takes_values()
        .then(|| named.unwrap_or_else(|| argument.get_id().as_str().to_uppercase()));
    let short = argument.get_short().map(|letter| format!("-{letter},"));
    let long = argument.get_long().map(|name| format!("--{name}"));
    let mut help = argument.get_help().unwrap().to_string();
    let choices: Vec<String> = argument
        .get_possible_values()
        .iter()
        .map(|choice| format!("`{}`", choice.get_name()))
        .collect();
    if value.is_some() && !choices.is_empty() {
        write!(help, " ({})", choices.join(", ")).unwrap();
    }
    if let Some(variable) = argument.get_env() {
        write!(help, " (or `{}`)", variable.display()).unwrap();
    }
    let spelling: Vec<String> = [short, long, value].into_iter().flatten().collect();
    format!("| `{}` | {help} |\n", spelling.join(" "))
}

#[test]
fn the_reference_is_up_to_date() {
    let path = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../docs/reference/commands.md");
    if std::env::var_os("UPDATE_DOCS").is_some() {
        std::fs::write(&path, reference()).unwrap();
    }
    let written = std::fs::read_to_string(&path).unwrap_or_default();
    assert!(
        written == reference(),
        "docs/reference/commands.md is stale; run this test with UPDATE_DOCS=1"
    );
}
