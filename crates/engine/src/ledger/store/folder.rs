//! A ledger in a folder. Each run that holds its lock has a file there, locked by the system, which
//! frees it when the run dies.

use std::fs::{File, TryLockError};
use std::io::{self, Read, Write};
use std::path::{Path, PathBuf};

use object_store::UpdateVersion as Version;
use stack_hcl_parse::syntax::Diagnostic;

use crate::failure::Failure;
use crate::ledger::holder::{Cleanup, Liveness, LockAttempt, LockHolder};
use crate::system::folders::{file_name, open_dot_stack};

#[derive(Clone)]
pub(crate) struct Folder {
    dir: PathBuf,
    environment: String,
    /// The stack's folder, if the ledger is in its `.stack/`.
    root: Option<PathBuf>,
}

impl Folder {
    pub(crate) fn in_dot_stack(root: &Path, environment: &str) -> Self {
        Self {
            root: Some(root.to_owned()),
            ..Self::shared(&root.join(".stack/ledger"), environment)
        }
    }

    pub(crate) fn shared(dir: &Path, environment: &str) -> Self {
        Self {
            dir: dir.to_owned(),
            environment: environment.to_owned(),
            root: None,
        }
    }

    /// Another stack's ledger is shown by its whole path, not by the one from its own folder.
    pub(crate) fn with_absolute_location(self) -> Self {
        Self { root: None, ..self }
    }

    pub(crate) fn is_in_dot_stack(&self) -> bool {
        self.root.is_some()
    }

    pub(crate) fn location(&self) -> String {
        let path = self.path("json");
        let relative = (self.root.as_ref()).and_then(|root| path.strip_prefix(root).ok());
        relative.unwrap_or(&path).display().to_string()
    }

    pub(crate) fn read(&self) -> Result<Option<(Vec<u8>, Version)>, Failure> {
        match std::fs::read(self.path("json")) {
            Ok(bytes) => {
                let version = version_of(&bytes);
                Ok(Some((bytes, version)))
            }
            Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
            Err(error) => Err(self.cannot("read", &error)),
        }
    }

    pub(crate) fn write(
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

    /// Renames the ledger, so that no run reads it again.
    pub(crate) fn retire(&self) -> Result<(), Failure> {
        match std::fs::rename(self.path("json"), self.path("json.moved")) {
            Err(error) if error.kind() != io::ErrorKind::NotFound => {
                Err(self.cannot("rename", &error))
            }
            _ => Ok(()),
        }
    }

    pub(crate) fn add_to_journal(&self, id: &str, mut entry: Vec<u8>) -> Result<(), Failure> {
        entry.push(b'\n');
        let mut options = File::options();
        (options.append(true).create(true).open(self.journal(id)))
            .and_then(|mut file| file.write_all(&entry).and_then(|()| file.sync_data()))
            .map_err(|error| self.cannot("write", &error))
    }

    /// A last line with no newline is left out: its write was cut short, or has not finished.
    pub(crate) fn journal_entries(&self, id: &str, first: usize) -> Result<Vec<Vec<u8>>, Failure> {
        let bytes = match std::fs::read(self.journal(id)) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => Vec::new(),
            bytes => bytes.map_err(|error| self.cannot("read", &error))?,
        };
        let lines = bytes.split_inclusive(|byte| *byte == b'\n');
        let whole = lines.filter(|line| line.ends_with(b"\n"));
        Ok(whole.skip(first).map(<[u8]>::to_vec).collect())
    }

    pub(crate) fn discard_journal(&self, id: &str) {
        let _ = std::fs::remove_file(self.journal(id));
    }

    fn journal(&self, id: &str) -> PathBuf {
        self.path(&format!("journal@{}", file_name(id)))
    }

    /// A shared folder has one subfolder for each stack.
    pub(crate) fn neighbours(&self) -> Vec<(Option<String>, String, Self)> {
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

    pub(crate) fn try_lock(
        &self,
        this_run: &LockHolder,
    ) -> Result<LockAttempt<FolderLock>, Failure> {
        let guard = self.open("lock")?;
        let attempt = || {
            guard.lock()?;
            let HolderFiles { alive, dead } = self.holder_files()?;
            let rival = alive.into_iter().find(|one| {
                one.as_ref()
                    .is_none_or(|one| one.scope.excludes(&this_run.scope))
            });
            if let Some(rival) = rival {
                return Ok(LockAttempt::Busy(rival.map(Box::new), Liveness::Alive));
            }
            let path = self
                .dir
                .join(format!("{}{}", self.holder_prefix(), this_run.id));
            let file = File::create_new(&path)?;
            let mut lock = FolderLock { file, path };
            lock.file.lock()?;
            lock.file.write_all(&this_run.to_bytes()?)?;
            Ok(LockAttempt::Taken(lock, remove_dead(dead)))
        };
        let attempt = attempt();
        // A child that is being started shares the file for a moment, so closing it is not enough.
        let _ = guard.unlock();
        attempt.map_err(|error| self.cannot("lock", &error))
    }

    pub(crate) fn clear_dead_holders(&self) -> Result<Cleanup, Failure> {
        let guard = self.open("lock")?;
        let files = guard.lock().and_then(|()| self.holder_files());
        let HolderFiles { alive, dead } = files.map_err(|error| self.cannot("lock", &error))?;
        let dead = remove_dead(dead).into_iter().map(Some).collect();
        Ok(Cleanup { dead, alive })
    }

    /// The caller holds the `.lock` file, so no holder's file is seen before it has been locked.
    fn holder_files(&self) -> io::Result<HolderFiles> {
        let mut files = HolderFiles::default();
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
                files.alive.push(LockHolder::parse(&bytes));
            } else {
                files.dead.push((entry.path(), LockHolder::parse(&bytes)));
            }
        }
        Ok(files)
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
        let mut options = File::options();
        options.write(true).create(true).truncate(false);
        std::fs::create_dir_all(&self.dir)
            .and_then(|()| options.open(self.path(extension)))
            .map_err(|error| self.cannot("write", &error))
    }

    fn cannot(&self, verb: &str, error: &io::Error) -> Failure {
        let location = self.location();
        Diagnostic::error(format!("cannot {verb} the ledger {location}: {error}")).into()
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
struct HolderFiles {
    alive: Vec<Option<LockHolder>>,
    dead: Vec<(PathBuf, Option<LockHolder>)>,
}

/// Removes the files, and gives the holders that died without releasing the lock.
fn remove_dead(dead: Vec<(PathBuf, Option<LockHolder>)>) -> Vec<LockHolder> {
    let remove =
        |(path, holder): (PathBuf, Option<LockHolder>)| std::fs::remove_file(path).ok().and(holder);
    dead.into_iter().filter_map(remove).collect()
}

/// A holder's file. It is emptied before it is removed, so that a run which already has it open
/// does not report its holder as dead.
pub(crate) struct FolderLock {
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
