//! The only place that starts a process.
//!
//! Each tool has its own process group, so a Ctrl-C reaches it once, from us. It writes to files
//! and not to pipes, so it finishes by itself if `stack` is killed.

mod capture;
mod child;
mod lock;
mod survivor;
#[cfg(test)]
mod tests;

use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use stack_hcl_parse::syntax::Diagnostic;

use super::env_changes::EnvChanges;
use super::host::find_program;
use crate::failure::{Failure, FailureKind};
use crate::step::Step;
pub(crate) use lock::FileLock;
pub(crate) use survivor::{ProcessId, surviving_tool};

const STDOUT_LIMIT: u64 = 256 << 20;

#[must_use]
pub(crate) struct Command {
    step: Step,
    program: OsString,
    args: Vec<OsString>,
    env: BTreeMap<OsString, OsString>,
    dir: Option<PathBuf>,
    stdin: Option<Vec<u8>>,
    logged: Logged,
    stdout_limit: u64,
    signal_group: bool,
    read_only: bool,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Logged {
    CommandLine,
    Stderr,
    Everything,
}

/// What becomes of a tool's stdout.
enum Stdout<'a> {
    Keep,
    Lines(&'a mut (dyn FnMut(&str) + Send)),
    WithStderr,
}

impl Command {
    pub(crate) fn new(step: Step, program: &OsStr) -> Self {
        Self {
            env: step.host().env.clone(),
            step,
            program: program.to_owned(),
            args: Vec::new(),
            dir: None,
            stdin: None,
            logged: Logged::Everything,
            stdout_limit: STDOUT_LIMIT,
            signal_group: false,
            read_only: false,
        }
    }

    /// A command that the stack file gives. It is often a script, so its whole group is signalled.
    pub(crate) fn from_list(step: &Step, list: &[String]) -> Self {
        let program = list.first().map_or("", String::as_str);
        step.command(program)
            .args(list.iter().skip(1))
            .signal_group()
    }

    /// The folder and the environment that it would run in.
    pub(crate) fn into_surroundings(self) -> (PathBuf, BTreeMap<OsString, OsString>) {
        (
            self.dir.unwrap_or_else(|| self.step.shared().root.clone()),
            self.env,
        )
    }

    pub(crate) fn arg(mut self, arg: impl AsRef<OsStr>) -> Self {
        self.args.push(arg.as_ref().to_owned());
        self
    }

    pub(crate) fn args(self, args: impl IntoIterator<Item = impl AsRef<OsStr>>) -> Self {
        args.into_iter().fold(self, Self::arg)
    }

    pub(crate) fn env(mut self, name: impl AsRef<OsStr>, value: impl AsRef<OsStr>) -> Self {
        self.env
            .insert(name.as_ref().to_owned(), value.as_ref().to_owned());
        self
    }

    pub(crate) fn envs(
        self,
        vars: impl IntoIterator<Item = (impl AsRef<OsStr>, impl AsRef<OsStr>)>,
    ) -> Self {
        vars.into_iter()
            .fold(self, |command, (name, value)| command.env(name, value))
    }

    pub(crate) fn env_changes(self, changes: &EnvChanges) -> Self {
        (changes.unset.iter().fold(self, Self::env_remove)).envs(&changes.set)
    }

    /// Adds `words` to a variable that lists them with spaces between.
    pub(crate) fn env_words(mut self, name: &str, words: impl Iterator<Item = String>) -> Self {
        for word in words {
            let list = self.env.entry(name.into()).or_default();
            list.push(" ");
            list.push(word);
        }
        self
    }

    pub(crate) fn env_remove(mut self, name: impl AsRef<OsStr>) -> Self {
        self.env.remove(name.as_ref());
        self
    }

    /// The folder to run in, and that a relative program starts from. The default is the stack's.
    pub(crate) fn dir(mut self, dir: impl AsRef<Path>) -> Self {
        self.dir = Some(dir.as_ref().to_owned());
        self
    }

    /// Given from a file that has no name. Without it, stdin is empty.
    pub(crate) fn stdin(mut self, content: Vec<u8>) -> Self {
        self.stdin = Some(content);
        self
    }

    /// Keeps stdout out of the log.
    pub(crate) fn secret_stdout(mut self) -> Self {
        self.logged = self.logged.min(Logged::Stderr);
        self
    }

    /// Keeps stdout and stderr out of the log, for a caller that learns secrets from them first.
    pub(crate) fn secret_output(mut self) -> Self {
        self.logged = Logged::CommandLine;
        self
    }

    pub(crate) fn stdout_limit(mut self, bytes: u64) -> Self {
        self.stdout_limit = bytes;
        self
    }

    /// Sends interrupts to the tool's children too, as a terminal would. Terraform must not have
    /// this: it stops its providers itself.
    pub(crate) fn signal_group(mut self) -> Self {
        self.signal_group = true;
        self
    }

    /// The command changes nothing, so it need not outlive `stack`: it writes to pipes, which a
    /// script's `> /dev/stdout` cannot truncate, and no later run waits for it.
    pub(crate) fn read_only(mut self) -> Self {
        self.read_only = true;
        self
    }

    /// Runs the command and keeps its stdout. Any exit code is `Ok`.
    pub(crate) async fn run(self) -> Result<Output, Failure> {
        child::run(self, Stdout::Keep).await
    }

    /// Passes on each line of stdout as it comes. Those lines are neither kept nor logged.
    pub(crate) async fn stream(
        self,
        mut on_line: impl FnMut(&str) + Send,
    ) -> Result<Output, Failure> {
        child::run(self, Stdout::Lines(&mut on_line)).await
    }

    /// Logs both streams as they come. [`Output::stderr`] has the end of both.
    pub(crate) async fn run_logged(self) -> Result<Output, Failure> {
        child::run(self, Stdout::WithStderr).await
    }

    fn name(&self) -> String {
        self.step.secrets().mask(&self.program.to_string_lossy())
    }

    fn working_dir(&self) -> &Path {
        self.dir.as_deref().unwrap_or(&self.step.shared().root)
    }

    fn locate(&self) -> Result<PathBuf, Failure> {
        let dir = self.working_dir();
        if !dir.is_dir() {
            let message = format!(
                "cannot run `{}`: {} is not a folder",
                self.name(),
                dir.display()
            );
            return Err(Diagnostic::error(message).into());
        }
        if self.program.as_bytes().contains(&b'/') {
            return Ok(std::path::absolute(dir.join(&self.program))?);
        }
        find_program(&self.env, &self.program).ok_or_else(|| {
            let name = self.name();
            let help = if name.contains(' ') {
                "a command is a list, not shell text: give each argument by itself, or use [\"sh\", \"-c\", \"…\"]".to_owned()
            } else if dir.join(&self.program).is_file() {
                format!("write `./{name}` to run the file in {}", dir.display())
            } else {
                format!("install {name}, or add its folder to PATH")
            };
            Diagnostic::error(format!("`{name}` was not found on the PATH")).with_help(help).into()
        })
    }

    /// For the log. Each word is masked before it is quoted, as quoting could hide a secret.
    fn line(&self) -> String {
        let is_bare = |c: char| c.is_alphanumeric() || "-_=+./:,@%".contains(c);
        let words = std::iter::once(&self.program)
            .chain(&self.args)
            .map(|word| {
                let word = self.step.secrets().mask(&word.to_string_lossy());
                if !word.is_empty() && word.chars().all(is_bare) {
                    word
                } else {
                    format!("'{}'", word.replace('\'', r"'\''"))
                }
            });
        format!("$ {}", words.collect::<Vec<_>>().join(" "))
    }
}

pub(crate) struct Output {
    /// `None` if a signal ended the tool.
    pub code: Option<i32>,
    pub stdout: Vec<u8>,
    /// The last lines, not masked.
    pub stderr: String,
    /// The tool was sent an interrupt that `stack` had got.
    pub interrupted: bool,
    signal: Option<i32>,
    step: Step,
}

impl Output {
    pub(crate) fn success(&self) -> bool {
        self.code == Some(0)
    }

    /// Such as `exit code 2`.
    pub(crate) fn ending(&self) -> String {
        match (self.code, self.signal) {
            (Some(code), _) => format!("exit code {code}"),
            (None, Some(signal)) => format!("signal {signal}"),
            (None, None) => "no exit code".to_owned(),
        }
    }

    /// An error with the end of stderr as its detail.
    pub(crate) fn failure(&self, message: impl Into<String>) -> Failure {
        self.failure_from(Diagnostic::error(message))
    }

    pub(crate) fn failure_from(&self, diagnostic: Diagnostic) -> Failure {
        let detail = match self.stderr.trim() {
            "" => format!("it ended with {} and printed no error", self.ending()),
            _ => self.stderr.trim_matches('\n').to_owned(),
        };
        let diagnostic = diagnostic
            .with_detail(detail)
            .map_text(|text| self.step.secrets().mask(text));
        let kind = if self.interrupted {
            FailureKind::Interrupted
        } else {
            FailureKind::Error
        };
        Failure {
            diagnostics: diagnostic.into(),
            log: self.step.log_path(),
            kind,
        }
    }
}
