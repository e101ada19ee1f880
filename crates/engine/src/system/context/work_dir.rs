//! The `.stack/` folder beside the stack file.
//!
//! ```text
//! tmp/ENV/RUN/          one run's temporary files, locked for as long as the run lives
//! logs/ENV/RUN/STEP.log
//! modules/ENV/STAGE/    the data folder of a Terraform stage with generated code
//! git/URL/COMMIT/       the files of a git source
//! cache/                downloads, if the machine's cache cannot be used
//! ledger/  versions/
//! ```

use super::mirror;
use std::fs::File;
use std::io;
use std::path::{Path, PathBuf};

use super::survivor::surviving_tool;
use crate::failure::Failure;
use crate::system::folders::entries;
use crate::system::folders::{create_private_dir, file_name, open_dot_stack};

const RUNS_WITH_LOGS: usize = 20;

pub(crate) struct WorkDir {
    root: PathBuf,
    dot_stack: PathBuf,
    environment: String,
    run: String,
    temp: PathBuf,
    _alive: File,
}

impl WorkDir {
    /// Makes this run's temporary folder, and removes those of dead runs whose tools have ended.
    pub(crate) fn open(root: &Path, environment: &str) -> Result<Self, Failure> {
        let dot_stack = open_dot_stack(root)?;
        let environment = file_name(environment);
        let time = jiff::Timestamp::now().strftime("%Y%m%dT%H%M%S");
        let run = format!("{time}-{:08x}", uuid::Uuid::new_v4().as_fields().0);
        let temp = dot_stack.join("tmp").join(&environment).join(&run);

        let listing = lock_listing(&dot_stack)?;
        create_private_dir(&temp)?;
        let alive = locked(&temp)?;

        let work = Self {
            root: root.to_owned(),
            dot_stack,
            environment,
            run,
            temp,
            _alive: alive,
        };
        work.remove_unlocked_folders();
        drop(listing);
        work.remove_old_logs();
        Ok(work)
    }

    pub(crate) fn root(&self) -> &Path {
        &self.root
    }

    /// `.stack/` itself.
    pub(crate) fn path(&self) -> &Path {
        &self.dot_stack
    }

    /// This run's private folder, which is removed on drop.
    pub(crate) fn temp(&self) -> &Path {
        &self.temp
    }

    pub(super) fn log_path(&self, name: &str) -> PathBuf {
        self.logs()
            .join(&self.run)
            .join(format!("{}.log", file_name(name)))
    }

    /// Removes what dead runs left, unless a tool of theirs still runs. Names such a tool, if one
    /// belongs to this environment.
    pub(super) fn clean_up_dead_runs(&self) -> io::Result<Option<String>> {
        let _listing = lock_listing(&self.dot_stack)?;
        Ok(self.remove_unlocked_folders())
    }

    /// The caller holds the lock of [`lock_listing`].
    fn remove_unlocked_folders(&self) -> Option<String> {
        let mut running = None;
        for environment in entries(&self.dot_stack.join("tmp")) {
            for run in entries(&environment) {
                if run == self.temp
                    || !File::open(&run).is_ok_and(|dir| dir.try_lock_shared().is_ok())
                {
                    continue;
                }
                match surviving_tool(&run) {
                    // A mirror may hold the only copy of a state. The next run tries again.
                    None if mirror::hand_back_abandoned(&run).is_err() => {}
                    None => drop(std::fs::remove_dir_all(&run)),
                    tool if environment.ends_with(&self.environment) => running = tool,
                    Some(_) => {}
                }
            }
        }
        running
    }

    fn logs(&self) -> PathBuf {
        self.dot_stack.join("logs").join(&self.environment)
    }

    fn remove_old_logs(&self) {
        for logs in entries(&self.logs()).iter().rev().skip(RUNS_WITH_LOGS) {
            let is_running = logs
                .file_name()
                .is_some_and(|run| self.temp.with_file_name(run).exists());
            if !is_running {
                let _ = std::fs::remove_dir_all(logs);
            }
        }
    }
}

impl Drop for WorkDir {
    fn drop(&mut self) {
        // If a tool is still running, or this fails, a later run removes the folder.
        if surviving_tool(&self.temp).is_none() {
            let _ = std::fs::remove_dir_all(&self.temp);
        }
    }
}

/// Keeps a clean-up from seeing a run's new folder before that run has locked it.
fn lock_listing(dot_stack: &Path) -> io::Result<File> {
    let dir = dot_stack.join("tmp");
    create_private_dir(&dir)?;
    locked(&dir)
}

/// Some network file systems refuse locks, so the error names the folder.
fn locked(dir: &Path) -> io::Result<File> {
    let lock = || {
        let file = File::open(dir)?;
        file.lock()?;
        io::Result::Ok(file)
    };
    lock().map_err(|error| {
        let message = format!("cannot lock {}: {error}", dir.display());
        io::Error::new(error.kind(), message)
    })
}

#[cfg(test)]
mod tests {
    use std::os::unix::fs::PermissionsExt;

    use super::*;

    #[test]
    fn only_the_folders_of_dead_runs_are_removed() {
        let root = tempfile::tempdir().unwrap();
        let live = WorkDir::open(root.path(), "dev").unwrap();
        let dead = live.temp().with_file_name("dead");
        create_private_dir(&dead).unwrap();
        let next = WorkDir::open(root.path(), "prod").unwrap();
        assert!(live.temp().exists() && !dead.exists());
        assert_eq!(
            next.path().metadata().unwrap().permissions().mode() & 0o777,
            0o700
        );
        let temp = next.temp().to_owned();
        drop(next);
        assert!(!temp.exists());
    }
}
