//! A log file whose size is limited, however much the tools print.

use std::borrow::Cow;
use std::io::{self, Write};
use std::os::unix::fs::OpenOptionsExt;
use std::path::PathBuf;
use std::sync::{LazyLock, Mutex, MutexGuard};

use regex::Regex;

use crate::system::folders::create_private_dir;
use crate::system::sync::locked;

const MAX_BYTES: usize = 64 << 20;
const MAX_LINES: usize = 200_000;
const MAX_LINE: usize = 64 << 10;

pub(super) struct Log {
    path: PathBuf,
    size: Mutex<Size>,
}

#[derive(Default)]
struct Size {
    bytes: usize,
    lines: usize,
    on_disk: bool,
}

impl Size {
    fn is_full(&self) -> bool {
        self.bytes >= MAX_BYTES || self.lines >= MAX_LINES
    }
}

impl Log {
    pub(super) fn new(path: PathBuf) -> Self {
        Self {
            path,
            size: Mutex::default(),
        }
    }

    pub(super) fn path(&self) -> Option<PathBuf> {
        self.size().on_disk.then(|| self.path.clone())
    }

    pub(super) fn is_full(&self) -> bool {
        self.size().is_full()
    }

    /// Adds a masked line and returns it as it was written, or `None` if the log is full.
    pub(super) fn append(&self, line: &str) -> Option<String> {
        let mut size = self.size();
        if size.is_full() {
            return None;
        }
        let mut line = match line.split_at_checked(line.floor_char_boundary(MAX_LINE)) {
            Some((start, rest)) if !rest.is_empty() => format!("{start}…"),
            _ => line.to_owned(),
        };
        size.bytes += line.len() + 1;
        size.lines += 1;
        if size.is_full() {
            line = "(the log is full: later output is left out)".to_owned();
        }
        // A log that cannot be written is no reason to stop an apply.
        size.on_disk |= self.write(&line, size.on_disk).is_ok();
        Some(line)
    }

    // The file is not kept open, as there may be more logs than the process may have open files.
    fn write(&self, line: &str, exists: bool) -> io::Result<()> {
        if let Some(dir) = self.path.parent().filter(|_| !exists) {
            create_private_dir(dir)?;
        }
        let mut file = std::fs::File::options()
            .append(true)
            .create(true)
            .mode(0o600)
            .open(&self.path)?;
        file.write_all(format!("{line}\n").as_bytes())
    }

    fn size(&self) -> MutexGuard<'_, Size> {
        locked(&self.size)
    }
}

/// `text` without colours and control characters, so that a log is safe to `cat`.
pub(super) fn plain(text: &str) -> Cow<'_, str> {
    static ESCAPES: LazyLock<Option<Regex>> =
        LazyLock::new(|| Regex::new(r"\x1b\[[0-?]*[ -/]*[@-~]|[\x00-\x08\x0b-\x1f\x7f-\x9f]").ok());
    match &*ESCAPES {
        Some(escapes) => escapes.replace_all(text, ""),
        None => text.into(),
    }
}
