//! One test's project and environment variables.

use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};
use std::fs;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::Mutex;

use tempfile::TempDir;
use xtask::tools::on_path;

use crate::Invocation;

/// An empty project folder, an empty `PATH`, and none of the user's environment variables.
pub struct Test {
    pub(crate) env: Mutex<BTreeMap<String, Option<OsString>>>,
    project: PathBuf,
    root: TempDir,
}

impl Test {
    pub(crate) fn new() -> Self {
        let root = tempfile::tempdir().unwrap();
        for folder in ["bin", "home", "project", "tmp"] {
            fs::create_dir(root.path().join(folder)).unwrap();
        }
        Self {
            env: Mutex::default(),
            project: root.path().join("project").canonicalize().unwrap(),
            root,
        }
    }

    /// A test whose `PATH` has these programs of the machine, for its tasks to run.
    pub(crate) fn with_programs(programs: &[&str]) -> Self {
        let test = Self::new();
        for program in programs {
            symlink(find(program), test.root.path().join("bin").join(program)).unwrap();
        }
        test
    }

    pub fn dir(&self) -> &Path {
        &self.project
    }

    pub fn stack_binary(&self) -> PathBuf {
        env!("CARGO_BIN_EXE_stack").into()
    }

    /// Any program of the machine.
    pub fn command(&self, program: impl AsRef<OsStr>, args: &[&str]) -> Invocation {
        let root = self.root.path();
        let folders = [("PATH", "bin"), ("HOME", "home"), ("TMPDIR", "tmp")];
        let mut command = Command::new(find(program.as_ref().to_str().unwrap()));
        command.env_clear().env("LANG", "C.UTF-8");
        command.envs(folders.map(|(name, folder)| (name, root.join(folder))));
        self.invocation(command, args, root)
    }
}

fn find(program: &str) -> PathBuf {
    on_path(program).unwrap_or_else(|| panic!("this test needs {program}"))
}
