//! `stack exec`.

use std::ffi::OsString;
use std::io;
use std::os::unix::process::ExitStatusExt;
use std::process::ExitStatus;

use rustix::process::{Pid, Signal, kill_process};
use stack_engine::{Failure, Workplace};
use stack_hcl_parse::syntax::Diagnostic;
use tokio::signal::unix::{SignalKind, signal};

use crate::args::ExecArgs;
use crate::exit::Exit;
use crate::session::Session;

pub(super) fn run(session: &mut Session, args: &ExecArgs) -> Result<Exit, Failure> {
    let project = session.load(None)?;
    let status = session.run_quietly(async |reporter| {
        let progress = reporter.clone();
        let work = async |workplace| {
            progress.hide_board();
            in_foreground(&args.command, workplace).await
        };
        project.exec(&args.stage, reporter, work).await
    })?;
    let program = args.command.first().cloned().unwrap_or_default();
    let program = program.display();
    let status = status.map_err(|error| {
        let problem = Diagnostic::error(format!("cannot run `{program}`: {error}"));
        match error.kind() {
            io::ErrorKind::NotFound => problem.with_help(
                "the first word after `--` is a program on PATH, as in `-- terraform state list`; a path starts from the stage's folder",
            ),
            _ => problem,
        }
    })?;
    let byte = |number: i32| u8::try_from(number).unwrap_or(1);
    Ok(status.signal().map_or_else(
        || Exit::Passed(status.code().map_or(1, byte)),
        |number| Exit::Signal(byte(number)),
    ))
}

/// Runs the command and forwards SIGTERM to it. Ctrl-C needs no forwarding, because the command
/// shares the terminal.
async fn in_foreground(command: &[OsString], workplace: Workplace) -> io::Result<ExitStatus> {
    let (program, arguments) = command.split_first().ok_or(io::ErrorKind::InvalidInput)?;
    let mut terminate = signal(SignalKind::terminate())?;
    let mut command = tokio::process::Command::new(program);
    let mut child = command
        .args(arguments)
        .current_dir(workplace.dir)
        .env_clear()
        .envs(workplace.env)
        .spawn()?;
    let pid = child.id().and_then(|id| Pid::from_raw(id.try_into().ok()?));
    loop {
        tokio::select! {
            status = child.wait() => return status,
            _ = terminate.recv() => pid.into_iter().try_for_each(|pid| kill_process(pid, Signal::TERM))?,
        }
    }
}
