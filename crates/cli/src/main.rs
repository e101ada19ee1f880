//! The `stack` command: arguments, signals and exit codes around the engine.

mod args;
mod commands;
mod exit;
mod lsp;
mod pipeline;
mod reports;
mod session;
mod signals;
mod sync;
mod view;

use commands::help::{completions, man_page, usage};

fn main() -> std::process::ExitCode {
    completions::answer_shell();
    if man_page::is_requested() {
        return man_page::run().into();
    }
    match args::parse(std::env::args_os()) {
        Ok(cli) => commands::run(cli),
        Err(early_exit) => usage::run(&early_exit),
    }
    .into()
}
