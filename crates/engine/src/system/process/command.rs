//! A command line, with the environment variables and the folder that it runs in.

use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use stack_hcl_parse::syntax::Diagnostic;

use crate::failure::Failure;
use crate::system::context::{TOOL_MEMORY, ToolContext};
use crate::system::env_changes::EnvChanges;
use crate::system::host::{Host, find_program};

const STDOUT_LIMIT: u64 = 256 << 20;

#[must_use]
pub(crate) struct Command {
    pub(super) context: ToolContext,
    program: OsString,
    pub(super) args: Vec<OsString>,
    pub(super) env: BTreeMap<OsString, OsString>,
    /// A prefix of variables' names, and a variable to set if none has that prefix at the start.
    fallback: Option<(&'static str, (&'static str, &'static str))>,
    pub(super) dir: Option<PathBuf>,
    pub(super) stdin: Option<Vec<u8>>,
    pub(super) logged: Logged,
    pub(super) stdout_limit: u64,
    pub(super) signal_group: bool,
    pub(super) read_only: bool,
    /// The bytes that it is expected to take, or 0 if nothing is known of it.
    pub(super) memory: u64,
    /// What the command is called where its stderr is shown to the user.
    pub(super) asker: Option<String>,
}

/// How much of a call goes to the log.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Logged {
    CommandLine,
    Stderr,
    Everything,
}

impl Command {
    /// A command that inherits the host's environment variables.
    pub(crate) fn new(context: &ToolContext, program: impl AsRef<OsStr>) -> Self {
        Self {
            env: context.host().env.clone(),
            context: context.clone(),
            program: program.as_ref().to_owned(),
            args: Vec::new(),
            fallback: None,
            dir: None,
            stdin: None,
            logged: Logged::Everything,
            stdout_limit: STDOUT_LIMIT,
            signal_group: false,
            read_only: false,
            memory: 0,
            asker: None,
        }
    }

    /// A command that the stack file gives. It is often a script, so its whole group is signalled.
    pub(crate) fn from_list(context: &ToolContext, list: &[String]) -> Self {
        let program = list.first().map_or("", String::as_str);
        Self::new(context, program)
            .args(list.iter().skip(1))
            .signal_group()
    }

    /// The folder and the environment that it would run in.
    pub(crate) fn into_dir_and_env(self) -> (PathBuf, BTreeMap<OsString, OsString>) {
        (self.working_dir().to_owned(), self.env)
    }

    /// The machine as the command would see it, for doing its work in its place.
    pub(crate) fn into_host(self) -> Host {
        Host::new(self.env, self.context.host().interrupts.clone())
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

    /// Sets `var` for the tool, unless it ends up with a variable whose name starts with `prefix`.
    pub(crate) fn env_unless_any(
        mut self,
        prefix: &'static str,
        var: (&'static str, &'static str),
    ) -> Self {
        self.fallback = Some((prefix, var));
        self
    }

    /// The variable of [`Self::env_unless_any`], if it is to be set.
    pub(super) fn fallback(&self) -> Option<(&str, &str)> {
        let (prefix, var) = self.fallback?;
        let is_set = |(name, value): (&OsString, &OsString)| {
            name.as_bytes().starts_with(prefix.as_bytes()) && !value.is_empty()
        };
        (!self.env.iter().any(is_set)).then_some(var)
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

    /// The content reaches the tool through a file that has no name. By default, stdin is empty.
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

    /// It starts only when this many bytes are free for it, or no other such tool runs.
    pub(crate) fn needs_memory(mut self, bytes: u64) -> Self {
        self.memory = bytes;
        self
    }

    /// Terraform or Helm. Loading a schema is mostly garbage collection, so this trades memory for time.
    pub(crate) fn large_go_tool(mut self) -> Self {
        self.env.entry("GOGC".into()).or_insert("400".into());
        self.needs_memory(TOOL_MEMORY)
    }

    /// Shows its stderr as it comes, as from `name`: it may wait for the user to act on it.
    pub(crate) fn asks_user(mut self, name: String) -> Self {
        self.asker = Some(name);
        self
    }

    pub(crate) fn variables(&self) -> &BTreeMap<OsString, OsString> {
        &self.env
    }

    pub(super) fn name(&self) -> String {
        self.context.secrets().mask(&self.program.to_string_lossy())
    }

    pub(super) fn working_dir(&self) -> &Path {
        self.dir.as_deref().unwrap_or(&self.context.shared().root)
    }

    pub(super) fn locate(&self) -> Result<PathBuf, Failure> {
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
    pub(super) fn line(&self) -> String {
        let is_bare = |c: char| c.is_alphanumeric() || "-_=+./:,@%".contains(c);
        let words = std::iter::once(&self.program)
            .chain(&self.args)
            .map(|word| {
                let word = self.context.secrets().mask(&word.to_string_lossy());
                if !word.is_empty() && word.chars().all(is_bare) {
                    word
                } else {
                    format!("'{}'", word.replace('\'', r"'\''"))
                }
            });
        format!("$ {}", words.collect::<Vec<_>>().join(" "))
    }
}
