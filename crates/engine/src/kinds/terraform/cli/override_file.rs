//! The temporary override file in a module's folder, and the lock that goes with it.
//!
//! Commands that want the same override, or none, share the folder. The others wait their turn.

use std::fs::{File, TryLockError};
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};
use std::time::Duration;

use stack_hcl_parse::syntax::Diagnostic;
use stack_hcl_parse::terraform::OVERRIDE_FILE;

use crate::failure::Failure;
use crate::step::Step;

const HEADER: &str =
    "# Written by stack while it runs, and removed afterwards. Do not commit it.\n";
const POLL: Duration = Duration::from_millis(50);

pub(crate) struct OverrideFile {
    folder: File,
    path: PathBuf,
}

impl OverrideFile {
    /// Waits until the folder holds exactly `content` as its override, which may be none.
    pub(crate) async fn hold(step: &Step, dir: &Path, content: &str) -> Result<Self, Failure> {
        step.shared().wait_for_dead_runs().await?;
        let held = Self {
            folder: fs_err::File::open(dir)?.into(),
            path: dir.join(OVERRIDE_FILE),
        };
        let wanted = (!content.is_empty()).then(|| format!("{HEADER}{content}"));
        let mut announced = false;
        loop {
            if acquired(held.folder.try_lock_shared())? && held.read()? == wanted {
                return Ok(held);
            }
            held.folder.unlock()?;
            if acquired(held.folder.try_lock())? {
                held.write(wanted.as_deref())?;
                held.folder.unlock()?;
                continue;
            }
            if !std::mem::replace(&mut announced, true) {
                step.status("waiting for another stage in the same folder");
            }
            step.sleep(POLL).await?;
        }
    }

    fn read(&self) -> io::Result<Option<String>> {
        match fs_err::read(&self.path) {
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
            bytes => Ok(Some(String::from_utf8_lossy(&bytes?).into_owned())),
        }
    }

    fn write(&self, content: Option<&str>) -> Result<(), Failure> {
        let present = self.read()?;
        // An empty file is what a crash in the middle of a write leaves.
        if present
            .as_ref()
            .is_some_and(|text| !text.is_empty() && !text.starts_with(HEADER))
        {
            let error =
                Diagnostic::error(format!("{} was not written by stack", self.path.display()));
            return Err(error
                .with_help("rename it: stack keeps that name for a temporary file of its own")
                .into());
        }
        let written = match content {
            Some(content) => fs_err::write(&self.path, content),
            None if present.is_some() => fs_err::remove_file(&self.path),
            None => Ok(()),
        };
        written.map_err(|error| {
            Diagnostic::error(error.to_string())
                .with_help("the module's folder must be writable")
                .into()
        })
    }
}

/// The last one out removes the file. If that fails, the next run does.
impl Drop for OverrideFile {
    fn drop(&mut self) {
        if self.path.exists() && self.folder.unlock().is_ok() && self.folder.try_lock().is_ok() {
            drop(self.write(None));
        }
        // A child that is being started may hold a copy of the descriptor for a moment.
        drop(self.folder.unlock());
    }
}

fn acquired(attempt: Result<(), TryLockError>) -> io::Result<bool> {
    match attempt {
        Ok(()) => Ok(true),
        Err(TryLockError::WouldBlock) => Ok(false),
        Err(TryLockError::Error(error)) => Err(error),
    }
}
