//! A ledger in a folder. Each run that holds its lock has a file there, locked by the system, which
//! frees it when the run dies.

use std::fs::{File, TryLockError};
use std::io::{self, Read, Write};
use std::path::{Path, PathBuf};

use stack_hcl_parse::syntax::Diagnostic;

use super::Holder;
use super::lock::{Attempt, Life, Swept};
use super::store::Version;
use crate::failure::Failure;
use crate::system::folders::file_name;
use crate::system::folders::open_dot_stack;

#[derive(Clone)]
pub(super) struct Folder {
    dir: PathBuf,
    environment: String,
    /// The stack's folder, if the ledger is in its `.stack/`.
    root: Option<PathBuf>,
}

impl Folder {
    pub(super) fn in_dot_stack(root: &Path, environment: &str) -> Self {
        Self {
            root: Some(root.to_owned()),
            ..Self::shared(&root.join(".stack/ledger"), environment)
        }
    }

    pub(super) fn shared(dir: &Path, environment: &str) -> Self {
        Self {
            dir: dir.to_owned(),
            environment: environment.to_owned(),
            root: None,
        }
    }

    /// For a ledger that is not this stack's.
    pub(super) fn named_in_full(self) -> Self {
        Self { root: None, ..self }
    }

    pub(super) fn location(&self) -> String {
        let path = self.path("json");
        let relative = self
            .root
            .as_ref()
            .and_then(|root| path.strip_prefix(root).ok());
        relative.unwrap_or(&path).display().to_string()
    }

    pub(super) fn read(&self) -> Result<Option<(Vec<u8>, Version)>, Failure> {
        match std::fs::read(self.path("json")) {
            Ok(bytes) => {
                let version = version_of(&bytes);
                Ok(Some((bytes, version)))
            }
            Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
            Err(error) => Err(self.cannot("read", &error)),
        }
    }

    pub(super) fn write(
        &self,
        bytes: &[u8],
        expected: Option<&Version>,
    ) -> Result<Option<Version>, Failure> {
        let guard = self.open("write-lock")?;
        guard.lock().map_err(|error| self.cannot("write", &error))?;
        if self.read()?.map(|(_, version)| version).as_ref() != expected {
            return Ok(None);
        }
        let new = self.path("json-new");
        let replace = || {
            let mut file = File::create(&new)?;
            file.write_all(bytes)?;
            file.sync_all()?;
            std::fs::rename(&new, self.path("json"))?;
            // Not every file system can sync a folder.
            let _ = File::open(&self.dir).and_then(|dir| dir.sync_all());
            Ok(Some(version_of(bytes)))
        };
        replace().map_err(|error| {
            let _ = std::fs::remove_file(&new);
            self.cannot("write", &error)
        })
    }

    pub(super) fn add_to_journal(&self, id: &str, mut entry: Vec<u8>) -> Result<(), Failure> {
        entry.push(b'\n');
        let mut options = File::options();
        (options.append(true).create(true).open(self.journal(id)))
            .and_then(|mut file| file.write_all(&entry).and_then(|()| file.sync_data()))
            .map_err(|error| self.cannot("write", &error))
    }

    /// A last line with no end was torn, or is being written.
    pub(super) fn journal_entries(&self, id: &str, first: usize) -> Result<Vec<Vec<u8>>, Failure> {
        let bytes = match std::fs::read(self.journal(id)) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => Vec::new(),
            bytes => bytes.map_err(|error| self.cannot("read", &error))?,
        };
        let lines = bytes.split_inclusive(|byte| *byte == b'\n');
        let whole = lines.filter(|line| line.ends_with(b"\n"));
        Ok(whole.skip(first).map(<[u8]>::to_vec).collect())
    }

    pub(super) fn discard_journal(&self, id: &str) {
        let _ = std::fs::remove_file(self.journal(id));
    }

    fn journal(&self, id: &str) -> PathBuf {
        self.path(&format!("journal@{}", file_name(id)))
    }

    /// A shared folder has one subfolder for each stack.
    pub(super) fn neighbours(&self) -> Vec<(Option<String>, String, Self)> {
        let (top, depth) = match self.dir.parent().filter(|_| self.root.is_none()) {
            Some(shared) => (shared, 2),
            None => (self.dir.as_path(), 1),
        };
        let entries = walkdir::WalkDir::new(top).min_depth(depth).max_depth(depth);
        let neighbour = |entry: walkdir::DirEntry| {
            let name = entry.file_name().to_str()?.strip_suffix(".json")?;
            let dir = entry.path().parent()?;
            let stack = (dir != self.dir).then_some(dir.file_name()?.to_str()?.to_owned());
            let folder = Self {
                root: self.root.clone(),
                ..Self::shared(dir, name)
            };
            (stack.is_some() || name != self.environment).then(|| (stack, name.to_owned(), folder))
        };
        entries
            .sort_by_file_name()
            .into_iter()
            .flatten()
            .filter_map(neighbour)
            .collect()
    }

    pub(super) fn try_lock(&self, us: &Holder) -> Result<Attempt<FolderLock>, Failure> {
        let guard = self.open("lock")?;
        let attempt = || {
            guard.lock()?;
            let Survey { alive, dead } = self.survey()?;
            let rival = alive
                .into_iter()
                .find(|one| one.as_ref().is_none_or(|one| one.scope.excludes(&us.scope)));
            if let Some(rival) = rival {
                return Ok(Attempt::Busy(rival.map(Box::new), Life::Alive));
            }
            let path = self.dir.join(format!("{}{}", self.holder_prefix(), us.id));
            let file = File::create_new(&path)?;
            let mut lock = FolderLock { file, path };
            lock.file.lock()?;
            lock.file.write_all(&us.to_bytes()?)?;
            Ok(Attempt::Taken(lock, bury(dead)))
        };
        let attempt = attempt();
        // A child that is being started shares the file for a moment, so closing it is not enough.
        let _ = guard.unlock();
        attempt.map_err(|error| self.cannot("lock", &error))
    }

    pub(super) fn sweep(&self) -> Result<Swept, Failure> {
        let guard = self.open("lock")?;
        let survey = guard.lock().and_then(|()| self.survey());
        let Survey { alive, dead } = survey.map_err(|error| self.cannot("lock", &error))?;
        let dead = bury(dead).into_iter().map(Some).collect();
        Ok(Swept { dead, alive })
    }

    /// Only under the guard, which keeps it from seeing a file that is not locked yet.
    fn survey(&self) -> io::Result<Survey> {
        let mut survey = Survey::default();
        for entry in std::fs::read_dir(&self.dir)? {
            let entry = entry?;
            let name = entry.file_name();
            if !name.to_string_lossy().starts_with(&self.holder_prefix()) {
                continue;
            }
            let mut file = match File::open(entry.path()) {
                Err(error) if error.kind() == io::ErrorKind::NotFound => continue,
                file => file?,
            };
            let is_alive = match file.try_lock_shared() {
                Ok(()) => false,
                Err(TryLockError::WouldBlock) => true,
                Err(TryLockError::Error(error)) => return Err(error),
            };
            let mut bytes = Vec::new();
            file.read_to_end(&mut bytes)?;
            if is_alive && !bytes.is_empty() {
                survey.alive.push(Holder::parse(&bytes));
            } else {
                survey.dead.push((entry.path(), Holder::parse(&bytes)));
            }
        }
        Ok(survey)
    }

    /// No environment's file name has an `@`.
    fn holder_prefix(&self) -> String {
        format!("{}.lock@", self.environment)
    }

    fn path(&self, extension: &str) -> PathBuf {
        self.dir.join(format!("{}.{extension}", self.environment))
    }

    fn open(&self, extension: &str) -> Result<File, Failure> {
        if let Some(root) = &self.root {
            open_dot_stack(root)?;
        }
        std::fs::create_dir_all(&self.dir)
            .and_then(|()| {
                File::options()
                    .write(true)
                    .create(true)
                    .truncate(false)
                    .open(self.path(extension))
            })
            .map_err(|error| self.cannot("write", &error))
    }

    fn cannot(&self, verb: &str, error: &io::Error) -> Failure {
        Diagnostic::error(format!(
            "cannot {verb} the ledger {}: {error}",
            self.location()
        ))
        .into()
    }
}

fn version_of(bytes: &[u8]) -> Version {
    Version {
        e_tag: Some(String::from_utf8_lossy(bytes).into_owned()),
        version: None,
    }
}

/// The holders' files. A holder is `None` if its file does not name it.
#[derive(Default)]
struct Survey {
    alive: Vec<Option<Holder>>,
    dead: Vec<(PathBuf, Option<Holder>)>,
}

/// Removes the files, and gives the holders that died without releasing the lock.
fn bury(dead: Vec<(PathBuf, Option<Holder>)>) -> Vec<Holder> {
    let remove =
        |(path, holder): (PathBuf, Option<Holder>)| std::fs::remove_file(path).ok().and(holder);
    dead.into_iter().filter_map(remove).collect()
}

/// The file names its holder. It is emptied first, for a run that has it open when it is removed.
pub(super) struct FolderLock {
    file: File,
    path: PathBuf,
}

impl Drop for FolderLock {
    fn drop(&mut self) {
        let _ = self.file.set_len(0);
        let _ = std::fs::remove_file(&self.path);
        let _ = self.file.unlock();
    }
}
