//! A lock between tasks and between processes, which frees itself when its holder dies.

use std::fs::{File, TryLockError};
use std::path::Path;
use std::time::Duration;

use stack_hcl_parse::syntax::Diagnostic;

use crate::failure::Failure;
use crate::system::context::ToolContext;

/// Held until it is dropped.
pub(crate) struct FileLock(File);

impl FileLock {
    /// Locks a folder or a file, which is created if it is missing.
    pub(crate) async fn acquire(path: &Path, context: &ToolContext) -> Result<Self, Failure> {
        context.shared().wait_for_dead_runs().await?;
        let file = if path.is_dir() {
            fs_err::File::open(path)?
        } else {
            fs_err::OpenOptions::new()
                .append(true)
                .create(true)
                .open(path)?
        };
        let (file, _) = file.into_parts();
        let mut tries = 0_u64;
        loop {
            match file.try_lock() {
                Ok(()) => return Ok(Self(file)),
                Err(TryLockError::WouldBlock) => {}
                Err(TryLockError::Error(error)) => {
                    let message = format!("cannot lock {}: {error}", path.display());
                    return Err(Diagnostic::error(message).into());
                }
            }
            tries += 1;
            // Most waits are over too soon to be worth a message.
            if tries == 40 {
                let shown = path.strip_prefix(&context.shared().root).unwrap_or(path);
                let shown = if shown.as_os_str().is_empty() {
                    path
                } else {
                    shown
                };
                context.status(format!(
                    "waiting for another step or run to finish with {}",
                    shown.display()
                ));
            }
            context.sleep(Duration::from_millis(tries.min(25))).await?;
        }
    }
}

impl Drop for FileLock {
    fn drop(&mut self) {
        // Closing is not enough while another thread's child is between fork and exec.
        let _ = self.0.unlock();
    }
}
