//! `stack completions`. The script that it prints runs `stack` again to get the candidates.

use clap_complete::CompleteEnv;
use clap_complete::env::{Bash, Elvish, EnvCompleter, Fish, Zsh};
use stack_engine::Failure;

use crate::args::{CompletionsArgs, Shell, completion};
use crate::exit::Exit;
use crate::session::Session;

const VARIABLE: &str = "STACK_COMPLETE";

pub(crate) fn run(session: &mut Session, args: &CompletionsArgs) -> Result<Exit, Failure> {
    let shell: &dyn EnvCompleter = match args.shell {
        Shell::Bash => &Bash,
        Shell::Elvish => &Elvish,
        Shell::Fish => &Fish,
        Shell::Zsh => &Zsh,
    };
    let mut script = Vec::new();
    shell.write_registration(VARIABLE, "stack", "stack", "stack", &mut script)?;
    session
        .screen
        .out_exact(String::from_utf8_lossy(&script).into_owned());
    Ok(Exit::Done)
}

/// If a shell is asking for completions, answers it and ends the process.
pub(crate) fn answer_shell() {
    CompleteEnv::with_factory(completion::command)
        .var(VARIABLE)
        .complete();
}
