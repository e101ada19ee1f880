//! Starts one tool and sees it to its end.

use std::io::{self, Seek, Write};
use std::os::unix::process::ExitStatusExt;
use std::path::Path;
use std::process::{ExitStatus, Stdio};
use std::time::Duration;

use rustix::process::{Pid, Signal, WaitId, WaitIdOptions};
use stack_hcl_parse::syntax::Diagnostic;

use super::capture::{self, Capture, Lines, Tail};
use super::command::{Command, Logged};
use super::output::Output;
use crate::failure::Failure;
use crate::system::context::RunningMarker;

const QUICKEST_POLL: Duration = Duration::from_millis(1);
const SLOWEST_POLL: Duration = Duration::from_millis(32);
/// The number of the interrupt that kills the tool.
const KILL: usize = 3;
const LONGEST_STREAMED_LINE: usize = 64 << 20;
const LONGEST_LOGGED_LINE: usize = 1 << 20;

/// Why we stopped a tool, if it was not for a signal.
enum Stopped {
    Deadline,
    TooMuchOutput,
    WantsTerminal,
}

/// What becomes of a tool's stdout.
enum Stdout<'a> {
    Keep,
    Lines(&'a mut (dyn FnMut(&str) + Send)),
    WithStderr,
}

impl Command {
    /// Runs the command and keeps its stdout. Any exit code is `Ok`.
    pub(crate) async fn run(self) -> Result<Output, Failure> {
        run(self, Stdout::Keep).await
    }

    /// Passes on each line of stdout as it comes. Those lines are neither kept nor logged.
    pub(crate) async fn stream(
        self,
        mut on_line: impl FnMut(&str) + Send,
    ) -> Result<Output, Failure> {
        run(self, Stdout::Lines(&mut on_line)).await
    }

    /// Logs both streams as they come. [`Output::stderr`] has the end of both.
    pub(crate) async fn run_logged(self) -> Result<Output, Failure> {
        run(self, Stdout::WithStderr).await
    }
}

async fn run(command: Command, stdout: Stdout<'_>) -> Result<Output, Failure> {
    let context = &command.context;
    context.may_start()?;
    context.shared().wait_for_dead_runs().await?;
    let program = command.locate()?;
    let _share = context.share_of_memory(command.memory).await?;
    context.may_start()?;
    context.log(&command.line());
    let (mut child, mut streams) = start(&command, &program, stdout)?;

    let interrupts = &context.host().interrupts;
    let mut stopped = None;
    let mut seen = 0;
    let mut pause = QUICKEST_POLL;
    let mut read_error = None;
    let status = loop {
        tokio::select! {
            biased;
            status = child.process.wait() => break status?,
            () = interrupts.exceeds(seen) => seen = interrupts.count(),
            () = pause_for(pause) => {}
        }
        // The tool is waited for even if its output cannot be read.
        pause = match streams.read(&command) {
            Ok(true) => Duration::ZERO,
            Ok(false) => (pause * 2).clamp(QUICKEST_POLL, SLOWEST_POLL),
            Err(error) => {
                read_error = Some(error);
                SLOWEST_POLL
            }
        };
        if stopped.is_none() && seen == 0 {
            if context.is_overdue() {
                context.status(format!("timed out; waiting for {} to stop", command.name()));
                stopped = Some(Stopped::Deadline);
            } else if streams.is_over_limit(&command) {
                stopped = Some(Stopped::TooMuchOutput);
            } else if pause == SLOWEST_POLL && child.wants_terminal() {
                stopped = Some(Stopped::WantsTerminal);
            }
        }
        // Our own interrupt counts as the user's first, because a second makes Terraform give up.
        child.escalate(seen.max(usize::from(stopped.is_some())));
    };
    child.marker = None;

    streams.end()?;
    while streams.read(&command)? {
        tokio::task::yield_now().await;
    }
    if streams.is_over_limit(&command) {
        stopped = Some(Stopped::TooMuchOutput);
    }
    if let Some(error) = read_error {
        return Err(error.into());
    }
    let (stdout, stderr) = streams.finish(&command)?;
    let output = Output {
        code: status.code(),
        signal: status.signal(),
        stdout,
        stderr,
        interrupted: seen > 0,
        context: context.clone(),
    };
    conclude(&command, output, status, stopped)
}

async fn pause_for(pause: Duration) {
    if pause.is_zero() {
        tokio::task::yield_now().await;
    } else {
        tokio::time::sleep(pause).await;
    }
}

fn conclude(
    command: &Command,
    output: Output,
    status: ExitStatus,
    stopped: Option<Stopped>,
) -> Result<Output, Failure> {
    let name = command.name();
    if !status.success() {
        command
            .context
            .log(&format!("({name} ended with {})", output.ending()));
    }
    // A script may exit 0 from a trap without having done its work, so the exit code is ignored.
    let problem = match stopped {
        None => return Ok(output),
        Some(Stopped::Deadline) => command.context.timed_out(),
        Some(Stopped::TooMuchOutput) => Diagnostic::error(format!(
            "`{name}` printed more than {} MiB, the most that is read from it",
            command.stdout_limit >> 20
        )),
        Some(Stopped::WantsTerminal) => Diagnostic::error(format!(
            "`{name}` tried to ask for something on the terminal"
        ))
        .with_help("tools run unattended: log in first, or pass the answer in `env`"),
    };
    if output.stderr.trim().is_empty() {
        // How it ended says nothing, as we ended it.
        return Err(problem.into());
    }
    Err(output.failure_from(problem))
}

fn start<'a>(
    command: &Command,
    program: &Path,
    stdout: Stdout<'a>,
) -> Result<(Child, Streams<'a>), Failure> {
    let temp = command.context.shared().work.temp();
    let open = || {
        if command.read_only {
            Capture::pipe()
        } else {
            Capture::file(capture::file_off_disk()?)
        }
    };
    let mut marker = None;
    let (errors, errors_end) = if command.read_only {
        open()?
    } else {
        Capture::file(marker.insert(RunningMarker::begin(temp)?).file()?)?
    };
    let (output, output_end) = match stdout {
        Stdout::WithStderr => (None, errors_end.try_clone()?),
        _ => open().map(|(capture, end)| (Some(capture), end))?,
    };
    let stdin = match &command.stdin {
        None => Stdio::null(),
        Some(content) => {
            let mut file = tempfile::tempfile_in(temp)?;
            file.write_all(content)?;
            file.rewind()?;
            file.into()
        }
    };
    let dir = std::path::absolute(command.working_dir())?;
    let process = tokio::process::Command::new(program)
        .args(&command.args)
        .env_clear()
        .envs(&command.env)
        .envs(command.fallback())
        .env("PWD", &dir)
        .current_dir(&dir)
        .process_group(0)
        .stdin(stdin)
        .stdout(output_end)
        .stderr(errors_end)
        .spawn()
        .map_err(|error| cannot_start(command, program, &error))?;
    let mut child = Child {
        process,
        signal_group: command.signal_group,
        sent: 0,
        marker,
    };
    if let Some((pid, marker)) = child.pid().zip(child.marker.as_mut()) {
        marker.started(pid, &command.name(), command.context.name());
    }
    let streams = Streams {
        stdout,
        output,
        output_lines: Lines::new(LONGEST_STREAMED_LINE),
        piped: Vec::new(),
        errors,
        error_lines: Lines::new(LONGEST_LOGGED_LINE),
        tail: Tail::default(),
    };
    Ok((child, streams))
}

fn cannot_start(command: &Command, program: &Path, error: &io::Error) -> Diagnostic {
    let name = command.name();
    let problem = Diagnostic::error(format!("cannot run `{name}`: {error}"));
    match error.kind() {
        io::ErrorKind::NotFound if program.exists() => Diagnostic::error(format!("cannot run `{name}`: its interpreter was not found"))
            .with_help("check its `#!` line, and that its lines end in LF, not CRLF"),
        io::ErrorKind::NotFound => Diagnostic::error(format!("cannot run `{name}`: there is no such file in {}", command.working_dir().display())),
        io::ErrorKind::PermissionDenied if program.is_file() => problem.with_help(format!("make it executable: chmod +x {name}")),
        io::ErrorKind::ArgumentListTooLong => problem.with_help("pass large values in a file, not as arguments or in `env`"),
        _ if error.raw_os_error() == Some(rustix::io::Errno::NOEXEC.raw_os_error()) => {
            problem.with_help("a script must begin with a line such as `#!/bin/sh`, with no byte order mark before it")
        }
        _ => problem,
    }
}

struct Child {
    process: tokio::process::Child,
    signal_group: bool,
    /// How many interrupts it has had.
    sent: usize,
    marker: Option<RunningMarker>,
}

impl Child {
    /// `None` once the process has been waited for, when its number may be another's.
    fn pid(&self) -> Option<Pid> {
        Pid::from_raw(i32::try_from(self.process.id()?).ok()?)
    }

    fn escalate(&mut self, level: usize) {
        let Some(pid) = self.pid() else { return };
        while self.sent < level.min(KILL) {
            self.sent += 1;
            // These only fail if the tool has just ended.
            let _ = match self.sent {
                KILL => rustix::process::kill_process_group(pid, Signal::KILL),
                _ if self.signal_group => rustix::process::kill_process_group(pid, Signal::INT),
                _ => rustix::process::kill_process(pid, Signal::INT),
            };
            // A stopped process would never see the interrupt.
            let _ = rustix::process::kill_process_group(pid, Signal::CONT);
        }
    }

    /// A background process group that touches the terminal is stopped, and would wait for ever.
    fn wants_terminal(&self) -> bool {
        let options = WaitIdOptions::STOPPED | WaitIdOptions::NOHANG | WaitIdOptions::NOWAIT;
        let status = self
            .pid()
            .and_then(|pid| rustix::process::waitid(WaitId::Pid(pid), options).ok()?);
        let signal = status.and_then(|status| status.stopping_signal());
        signal == Some(Signal::TTIN.as_raw()) || signal == Some(Signal::TTOU.as_raw())
    }
}

impl Drop for Child {
    fn drop(&mut self) {
        // Nobody wants the result any more. The marker stays, so that a later run waits for the end.
        self.escalate(1);
        if let Some(marker) = self.marker.take() {
            marker.keep();
        }
    }
}

struct Streams<'a> {
    stdout: Stdout<'a>,
    output: Option<Capture>,
    output_lines: Lines,
    /// Stdout that is to be kept, if it comes through a pipe. A file is read once, at the end.
    piped: Vec<u8>,
    errors: Capture,
    error_lines: Lines,
    tail: Tail,
}

impl Streams<'_> {
    /// Reads a bounded amount, and says whether there was any.
    fn read(&mut self, command: &Command) -> io::Result<bool> {
        if command.context.log_is_full() && self.errors.skip_to_last(Tail::BYTES)? {
            self.error_lines.skip_line();
        }
        let chunk = self.errors.read()?;
        let mut any = !chunk.is_empty();
        self.error_lines.push(&chunk, &mut |line| {
            take_error_line(command, &mut self.tail, line)
        });
        // A prompt may not end its line.
        if command.asker.is_some() && !any {
            self.error_lines
                .flush(&mut |line| take_error_line(command, &mut self.tail, line));
        }
        let Some(output) = &mut self.output else {
            return Ok(any);
        };
        match &mut self.stdout {
            Stdout::Lines(on_line) => {
                let chunk = output.read()?;
                any |= !chunk.is_empty();
                self.output_lines.push(&chunk, on_line);
            }
            Stdout::Keep if command.read_only => {
                let chunk = output.read()?;
                any |= !chunk.is_empty();
                if output.size() <= command.stdout_limit {
                    self.piped.extend(chunk);
                }
            }
            _ => {}
        }
        Ok(any)
    }

    fn is_over_limit(&self, command: &Command) -> bool {
        let is_too_big = |output: &Capture| output.size() > command.stdout_limit;
        matches!(self.stdout, Stdout::Keep) && self.output.as_ref().is_some_and(is_too_big)
    }

    /// The tool has ended: what a daemon of its prints from now on is not read.
    fn end(&mut self) -> io::Result<()> {
        self.output
            .iter_mut()
            .chain([&mut self.errors])
            .try_for_each(Capture::end)
    }

    fn finish(mut self, command: &Command) -> io::Result<(Vec<u8>, String)> {
        let is_over_limit = self.is_over_limit(command);
        let kept = match (&mut self.stdout, &self.output) {
            (Stdout::Lines(on_line), _) => {
                self.output_lines.flush(on_line);
                Vec::new()
            }
            _ if is_over_limit => Vec::new(),
            (Stdout::Keep, Some(output)) if !command.read_only => output.whole_file()?,
            _ => self.piped,
        };
        self.error_lines
            .flush(&mut |line| take_error_line(command, &mut self.tail, line));
        if command.logged == Logged::Everything {
            let text = String::from_utf8_lossy(&kept);
            text.lines()
                .take_while(|_| !command.context.log_is_full())
                .for_each(|line| command.context.log(line));
        }
        Ok((kept, self.tail.into_text()))
    }
}

fn take_error_line(command: &Command, tail: &mut Tail, line: &str) {
    if command.logged >= Logged::Stderr {
        command.context.log(line);
    }
    if let Some(asker) = command.asker.as_ref().filter(|_| !line.trim().is_empty()) {
        command.context.tell_user(&format!("{asker} says: {line}"));
    }
    tail.push(line);
}
