//! Running a command and checking what it did.

use std::ffi::OsStr;
use std::fs::{self, File};
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::{fmt, thread};

use anyhow::Context;
use rustix::process::{Pid, Signal, kill_process, kill_process_group};
use serde_json::Value;
use tempfile::TempDir;

use crate::{must, wait_until};

/// A command that has not started yet.
#[must_use]
pub struct Invocation {
    command: Command,
    /// Its streams are files, which a daemon that it leaves behind cannot hold open against us.
    streams: TempDir,
}

impl Invocation {
    pub(crate) fn new(mut command: Command, scratch: &Path) -> Self {
        command.stdin(Stdio::null()).process_group(0);
        let streams = must(tempfile::tempdir_in(scratch));
        Self { command, streams }
    }

    /// Runs in a folder of the project.
    pub fn dir(mut self, dir: impl AsRef<Path>) -> Self {
        let dir = self.command.get_current_dir().unwrap().join(dir);
        self.command.current_dir(dir);
        self
    }

    pub fn arg(mut self, arg: impl AsRef<OsStr>) -> Self {
        self.command.arg(arg);
        self
    }

    pub fn env(mut self, name: &str, value: impl AsRef<OsStr>) -> Self {
        self.command.env(name, value);
        self
    }

    pub fn env_remove(mut self, name: &str) -> Self {
        self.command.env_remove(name);
        self
    }

    pub fn stdin(mut self, input: impl AsRef<[u8]>) -> Self {
        let path = self.streams.path().join("stdin");
        must(fs::write(&path, input));
        self.command.stdin(must(File::open(path)));
        self
    }

    #[track_caller]
    pub fn run(self) -> Run {
        self.spawn().wait()
    }

    /// Starts it in the background, as the leader of a process group.
    #[track_caller]
    pub fn spawn(self) -> Running {
        let Self {
            mut command,
            streams,
        } = self;
        let program = PathBuf::from(command.get_program());
        let words = program.file_name().into_iter().chain(command.get_args());
        let line = words
            .map(OsStr::to_string_lossy)
            .collect::<Vec<_>>()
            .join(" ");
        command.stdout(must(File::create(streams.path().join("stdout"))));
        command.stderr(must(File::create(streams.path().join("stderr"))));
        let child = must(
            command
                .spawn()
                .with_context(|| format!("cannot run {line}")),
        );
        Running {
            line,
            child,
            streams,
            is_reported: false,
        }
    }

    /// The command itself, with the test's folder and environment, for streams of your own.
    pub fn into_command(self) -> Command {
        self.command
    }
}

/// A command in the background. It is killed when dropped.
pub struct Running {
    line: String,
    child: Child,
    streams: TempDir,
    is_reported: bool,
}

impl Running {
    pub fn pid(&self) -> u32 {
        self.child.id()
    }

    /// Signals the process alone, as `kill` does.
    pub fn signal(&self, signal: Signal) {
        must(kill_process(Pid::from_child(&self.child), signal));
    }

    /// Signals its process group, as a terminal does on Ctrl-C.
    pub fn signal_group(&self, signal: Signal) {
        must(kill_process_group(Pid::from_child(&self.child), signal));
    }

    pub fn is_running(&mut self) -> bool {
        must(self.child.try_wait()).is_none()
    }

    /// Both streams so far.
    pub fn output(&self) -> String {
        self.stream("stdout") + &self.stream("stderr")
    }

    /// Waits until `done`, and fails if the command ends first.
    #[track_caller]
    pub fn wait_until(&mut self, what: &str, mut done: impl FnMut() -> bool) {
        let mut is_done = false;
        wait_until(what, || {
            let has_ended = !self.is_running();
            is_done = done();
            is_done || has_ended
        });
        assert!(is_done, "`{}` ended before {what}", self.line);
    }

    /// Waits until either stream holds `text`.
    #[track_caller]
    pub fn wait_for_output(&mut self, text: &str) {
        let streams = ["stdout", "stderr"].map(|name| self.streams.path().join(name));
        self.wait_until(&format!("the output {text:?}"), || {
            streams.iter().any(|path| holds(&read_lossy(path), text))
        });
    }

    #[track_caller]
    pub fn wait(mut self) -> Run {
        wait_until(&format!("`{}` to end", self.line), || !self.is_running());
        let status = must(self.child.wait());
        let run = Run {
            line: self.line.clone(),
            code: status.code().or(status.signal().map(|n| -n)).unwrap(),
            stdout: self.stream("stdout"),
            stderr: self.stream("stderr"),
        };
        // Shown only if the test fails.
        println!("{run}");
        self.is_reported = true;
        // `stack` holds each of its plans against the tool's own, so every test checks this.
        run.never_says("has changes that are not shown here");
        run.never_says("the plan file and `show` disagree");
        run
    }

    fn stream(&self, name: &str) -> String {
        read_lossy(&self.streams.path().join(name))
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
        if thread::panicking() && !self.is_reported {
            println!("$ {} (not waited for)\n{}", self.line, self.output());
        }
    }
}

/// A command that has ended. A failing test prints every one that it ran.
#[derive(Debug)]
pub struct Run {
    line: String,
    /// The exit code, or the negated number of the signal that killed it.
    pub code: i32,
    pub stdout: String,
    pub stderr: String,
}

impl Run {
    #[track_caller]
    pub fn success(self) -> Self {
        self.exits(0)
    }

    #[track_caller]
    pub fn exits(self, code: i32) -> Self {
        assert_eq!(self.code, code, "the exit code of `{}`", self.line);
        self
    }

    /// Both streams.
    pub fn output(&self) -> String {
        format!("{}{}", self.stdout, self.stderr)
    }

    /// Asserts that either stream holds `text`, however it was wrapped or indented.
    #[track_caller]
    pub fn says(&self, text: &str) -> &Self {
        assert!(
            holds(&self.output(), text),
            "`{}` did not say {text:?}",
            self.line
        );
        self
    }

    #[track_caller]
    pub fn never_says(&self, text: &str) -> &Self {
        assert!(
            !holds(&self.output(), text),
            "`{}` said {text:?}",
            self.line
        );
        self
    }

    /// Stdout, which must be one JSON document.
    #[track_caller]
    pub fn json(&self) -> Value {
        self.parse(&self.stdout)
    }

    /// Stdout, which must be one JSON document a line.
    #[track_caller]
    pub fn events(&self) -> Vec<Value> {
        self.stdout.lines().map(|line| self.parse(line)).collect()
    }

    #[track_caller]
    fn parse(&self, text: &str) -> Value {
        let parsed = serde_json::from_str(text);
        must(parsed.with_context(|| format!("`{}` did not print JSON", self.line)))
    }
}

impl fmt::Display for Run {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(f, "$ {}  (exit {})", self.line, self.code)?;
        for (name, text) in [("stdout", &self.stdout), ("stderr", &self.stderr)] {
            if !text.is_empty() {
                writeln!(f, "--- {name}\n{}", text.trim_end())?;
            }
        }
        Ok(())
    }
}

fn read_lossy(path: &Path) -> String {
    String::from_utf8_lossy(&must(fs::read(path))).into_owned()
}

/// Ignores white space, and the bar that a wrapped diagnostic has in its margin.
fn holds(output: &str, text: &str) -> bool {
    let squeeze = |text: &str| text.replace(|c: char| c.is_whitespace() || c == '│', "");
    squeeze(output).contains(&squeeze(text))
}
