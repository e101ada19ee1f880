//! A test's files, and running `stack` among them.

use std::ffi::OsStr;
use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::Context;
use serde_json::Value;
use walkdir::WalkDir;
use xtask::sandbox::files;
use xtask::workspace_root;

use crate::{Invocation, Run, Test, must};

/// Files. Paths are relative to the project.
impl Test {
    pub fn path(&self, path: impl AsRef<Path>) -> PathBuf {
        self.dir().join(path)
    }

    /// Writes a file, and the folders above it. One that starts with `#!` is made executable.
    #[track_caller]
    pub fn write(&self, path: impl AsRef<Path>, content: impl AsRef<[u8]>) -> &Self {
        let path = self.path(path);
        must(fs::create_dir_all(path.parent().unwrap()));
        must(fs::write(&path, &content));
        if content.as_ref().starts_with(b"#!") {
            must(fs::set_permissions(
                &path,
                fs::Permissions::from_mode(0o755),
            ));
        }
        self
    }

    #[track_caller]
    pub fn read(&self, path: impl AsRef<Path>) -> String {
        let path = self.path(path);
        must(fs::read_to_string(&path).with_context(|| format!("cannot read {}", path.display())))
    }

    /// Replaces text that the file must hold.
    #[track_caller]
    pub fn edit(&self, path: impl AsRef<Path>, from: &str, to: &str) -> &Self {
        let text = self.read(&path);
        assert!(text.contains(from), "no {from:?} in:\n{text}");
        self.write(path, text.replace(from, to))
    }

    pub fn exists(&self, path: impl AsRef<Path>) -> bool {
        self.path(path).exists()
    }

    /// Copies the contents of a folder of `tests/e2e`, such as `fixtures/charts/web`, into `to`.
    #[track_caller]
    pub fn copy(&self, from: &str, to: impl AsRef<Path>) -> &Self {
        let from = workspace_root().join("tests/e2e").join(from);
        must(files::copy_sources(&from, &self.path(to)));
        self
    }

    /// Makes the project a copy of one of `stacks/examples`.
    #[track_caller]
    pub fn copy_example(&self, name: &str) -> &Self {
        let from = workspace_root().join("stacks/examples").join(name);
        must(files::copy_sources(&from, self.dir()));
        self
    }

    /// The files under `dir` that hold `text`: for proving that a secret was not stored.
    #[track_caller]
    pub fn files_containing(&self, dir: impl AsRef<Path>, text: &str) -> Vec<PathBuf> {
        let holds_text = |path: &PathBuf| {
            let is_file = path.is_file() && !path.is_symlink();
            is_file && String::from_utf8_lossy(&must(fs::read(path))).contains(text)
        };
        let entries = WalkDir::new(self.path(dir)).into_iter();
        let paths = entries.map(|entry| must(entry).path().to_owned());
        paths.filter(holds_text).collect()
    }
}

/// Running things, in the project and with the test's environment.
impl Test {
    /// Sets a variable for every later command.
    pub fn set_env(&self, name: &str, value: impl AsRef<OsStr>) -> &Self {
        let value = Some(value.as_ref().to_owned());
        self.env.lock().unwrap().insert(name.to_owned(), value);
        self
    }

    pub fn unset_env(&self, name: &str) -> &Self {
        self.env.lock().unwrap().insert(name.to_owned(), None);
        self
    }

    /// Makes `command` run in the project, with the test's variables. Its output goes to `scratch`.
    pub(crate) fn invocation(
        &self,
        mut command: Command,
        args: &[&str],
        scratch: &Path,
    ) -> Invocation {
        command.args(args).current_dir(self.dir());
        for (name, value) in &*self.env.lock().unwrap() {
            match value {
                Some(value) => command.env(name, value),
                None => command.env_remove(name),
            };
        }
        Invocation::new(command, scratch)
    }

    /// Runs `stack` to its end, with no terminal and an empty standard input.
    #[track_caller]
    pub fn stack(&self, args: &[&str]) -> Run {
        self.stack_command(args).run()
    }

    /// `stack`, to be given a folder, variables or input, or to be run in the background.
    pub fn stack_command(&self, args: &[&str]) -> Invocation {
        self.command(self.stack_binary(), args)
    }

    /// `stack apply --auto-approve`, which must succeed.
    #[track_caller]
    pub fn apply(&self) -> Run {
        self.stack(&["apply", "--auto-approve"]).success()
    }

    /// `stack destroy --auto-approve`, which must succeed.
    #[track_caller]
    pub fn destroy(&self) -> Run {
        self.stack(&["destroy", "--auto-approve"]).success()
    }

    /// The document of `stack plan --json`, which must succeed.
    #[track_caller]
    pub fn plan(&self) -> Value {
        self.stack(&["plan", "--json"]).success().json()
    }

    /// Runs any program to its end. It is not recorded as a call.
    #[track_caller]
    pub fn run(&self, program: impl AsRef<OsStr>, args: &[&str]) -> Run {
        self.command(program, args).run()
    }
}
