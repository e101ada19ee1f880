//! Follows what a tool prints, in bounded memory.

use std::collections::VecDeque;
use std::fs::File;
use std::io::{self, PipeReader, Read};
use std::os::fd::OwnedFd;
use std::os::unix::fs::FileExt;

use rustix::fs::OFlags;

const CHUNK: u64 = 64 << 10;
const COMPARED_BYTES: usize = 64;

pub(super) struct Capture {
    source: Source,
    offset: u64,
    /// Where reading stops, once the tool has ended.
    end: Option<u64>,
}

enum Source {
    /// `last` is the bytes just before the offset, by which a truncation is noticed.
    File {
        file: File,
        last: Vec<u8>,
    },
    Pipe(PipeReader),
}

impl Capture {
    /// Follows `file`, and returns the end for the tool to write to.
    pub(super) fn file(file: File) -> io::Result<(Self, OwnedFd)> {
        rustix::fs::fcntl_setfl(&file, OFlags::APPEND)?;
        let end = file.try_clone()?.into();
        let last = Vec::new();
        Ok((Self::of(Source::File { file, last }), end))
    }

    pub(super) fn pipe() -> io::Result<(Self, OwnedFd)> {
        let (reader, writer) = io::pipe()?;
        rustix::fs::fcntl_setfl(&reader, OFlags::NONBLOCK)?;
        Ok((Self::of(Source::Pipe(reader)), writer.into()))
    }

    fn of(source: Source) -> Self {
        Self {
            source,
            offset: 0,
            end: None,
        }
    }

    /// How much the tool is known to have printed.
    pub(super) fn size(&self) -> u64 {
        match &self.source {
            Source::File { file, .. } => self
                .end
                .or_else(|| Some(file.metadata().ok()?.len()))
                .unwrap_or(0),
            Source::Pipe(_) => self.offset,
        }
    }

    pub(super) fn end(&mut self) -> io::Result<()> {
        self.end = Some(match &self.source {
            Source::File { file, .. } => file.metadata()?.len(),
            Source::Pipe(pipe) => self.offset + rustix::io::ioctl_fionread(pipe)?,
        });
        Ok(())
    }

    /// The next bytes; none if there are none yet.
    pub(super) fn read(&mut self) -> io::Result<Vec<u8>> {
        let size = self.size();
        let mut chunk = Vec::new();
        match &mut self.source {
            Source::Pipe(pipe) => {
                let wanted = self
                    .end
                    .map_or(CHUNK, |end| end.saturating_sub(self.offset).min(CHUNK));
                match pipe.take(wanted).read_to_end(&mut chunk) {
                    Err(error) if error.kind() != io::ErrorKind::WouldBlock => return Err(error),
                    _ => {}
                }
            }
            Source::File { file, last } => {
                // On Linux, a script's `> /dev/stderr` opens the file anew and truncates it.
                let before = self.offset.saturating_sub(last.len() as u64);
                if size < self.offset || read_at(file, before, last.len() as u64)? != *last {
                    self.offset = 0;
                    last.clear();
                }
                let length = size.saturating_sub(self.offset).min(CHUNK);
                chunk = read_at(file, self.offset, length)?;
                let start = chunk.len().saturating_sub(COMPARED_BYTES);
                last.extend(chunk.iter().skip(start));
                last.drain(..last.len().saturating_sub(COMPARED_BYTES));
                if !chunk.is_empty() {
                    free_disk(file, self.offset);
                }
            }
        }
        self.offset += chunk.len() as u64;
        Ok(chunk)
    }

    /// Leaves all but the last `bytes` of a file unread, and says whether that skipped any.
    pub(super) fn skip_to_last(&mut self, bytes: usize) -> io::Result<bool> {
        let start = self.size().saturating_sub(bytes as u64);
        match &mut self.source {
            Source::File { last, .. } if start > self.offset => {
                self.offset = start;
                last.clear();
                Ok(true)
            }
            _ => Ok(false),
        }
    }

    pub(super) fn whole_file(&self) -> io::Result<Vec<u8>> {
        match &self.source {
            Source::File { file, .. } => read_at(file, 0, self.size()),
            Source::Pipe(_) => Ok(Vec::new()),
        }
    }
}

/// A file for a tool's stdout, in memory where possible: if the disk is full, Terraform prints the
/// state that it could not save.
pub(super) fn file_off_disk() -> io::Result<File> {
    #[cfg(target_os = "linux")]
    return Ok(rustix::fs::memfd_create("stdout", rustix::fs::MemfdFlags::CLOEXEC)?.into());
    #[cfg(not(target_os = "linux"))]
    tempfile::tempfile()
}

fn read_at(file: &File, offset: u64, length: u64) -> io::Result<Vec<u8>> {
    let mut bytes = vec![0; usize::try_from(length).map_err(io::Error::other)?];
    let mut filled = 0;
    while let Some(rest) = bytes.get_mut(filled..).filter(|rest| !rest.is_empty()) {
        match file.read_at(rest, offset + filled as u64) {
            Ok(0) => break,
            Ok(count) => filled += count,
            Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
            Err(error) => return Err(error),
        }
    }
    bytes.truncate(filled);
    Ok(bytes)
}

/// Gives back the space of what was read long ago, where the file system can.
fn free_disk(file: &File, read: u64) {
    const KEPT: u64 = 16 << 20;
    #[cfg(target_os = "linux")]
    if read > KEPT {
        use rustix::fs::FallocateFlags as Flags;
        let _ = rustix::fs::fallocate(file, Flags::PUNCH_HOLE | Flags::KEEP_SIZE, 0, read - KEPT);
    }
    #[cfg(not(target_os = "linux"))]
    let _ = (file, read, KEPT);
}

/// Splits bytes into lines. What a line has beyond `longest` is dropped.
pub(super) struct Lines {
    partial: Vec<u8>,
    longest: usize,
    skipping: bool,
}

impl Lines {
    pub(super) fn new(longest: usize) -> Self {
        Self {
            partial: Vec::new(),
            longest,
            skipping: false,
        }
    }

    pub(super) fn push(&mut self, mut bytes: &[u8], on_line: &mut impl FnMut(&str)) {
        use std::io::BufRead;
        // Reading from a slice cannot fail.
        while bytes
            .read_until(b'\n', &mut self.partial)
            .is_ok_and(|count| count > 0)
        {
            let is_whole = self.partial.pop_if(|last| *last == b'\n').is_some();
            self.partial.truncate(self.longest);
            if is_whole {
                self.emit(on_line);
            }
        }
    }

    /// Drops the current line, whose start was not read: it might begin inside a secret.
    pub(super) fn skip_line(&mut self) {
        self.skipping = true;
    }

    pub(super) fn flush(&mut self, on_line: &mut impl FnMut(&str)) {
        if !self.partial.is_empty() {
            self.emit(on_line);
        }
    }

    fn emit(&mut self, on_line: &mut impl FnMut(&str)) {
        if !std::mem::take(&mut self.skipping) {
            let line = self.partial.strip_suffix(b"\r").unwrap_or(&self.partial);
            on_line(&String::from_utf8_lossy(line));
        }
        self.partial.clear();
    }
}

/// The last lines of a stream. Lines are kept whole, so that no secret is cut before it is masked.
#[derive(Default)]
pub(super) struct Tail {
    lines: VecDeque<String>,
    bytes: usize,
}

impl Tail {
    pub(super) const BYTES: usize = 32 << 10;
    const LINES: usize = 200;

    pub(super) fn push(&mut self, line: &str) {
        self.bytes += line.len();
        self.lines.push_back(line.to_owned());
        while self.lines.len() > Self::LINES || (self.bytes > Self::BYTES && self.lines.len() > 1) {
            self.bytes -= self.lines.pop_front().map_or(0, |line| line.len());
        }
    }

    pub(super) fn into_text(self) -> String {
        Vec::from(self.lines).join("\n")
    }
}
