//! An editor's unsaved texts, which stand in for their files while [`Drafts::during`] runs.
//!
//! It also notes which files were looked at, so that an editor can tell when to look again, and keeps
//! what was parsed from files that have not changed. Outside `during`, none of this does anything.

use std::any::{Any, TypeId};
use std::cell::RefCell;
use std::collections::HashMap;
use std::fs::Metadata;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, SystemTime};

/// A file's time moves in steps, so a second write this soon may leave it as it was.
const CLOCK_STEP: Duration = Duration::from_millis(50);

thread_local! {
    static CURRENT: RefCell<Option<Reading>> = const { RefCell::new(None) };
}

/// Clones share what they remember.
#[derive(Clone, Default)]
pub struct Drafts {
    texts: Vec<(PathBuf, Arc<str>)>,
    memory: Arc<Mutex<HashMap<(TypeId, String), Memory>>>,
}

type Memory = Arc<(Box<dyn Any + Send + Sync>, Seen)>;

/// The files and folders that were looked at, and what each was like then.
#[derive(Default)]
pub struct Seen(HashMap<PathBuf, Stamp>);

#[derive(Clone, PartialEq)]
enum Stamp {
    Missing,
    Draft(PathBuf, Arc<str>),
    Disk(Inode, u64, (i64, i64)),
    JustWritten,
}

type Inode = (u64, u64);

fn inode(metadata: &Metadata) -> Inode {
    (metadata.dev(), metadata.ino())
}

/// One call of [`Drafts::during`]. A clone of it serves another thread of the same work.
#[derive(Clone)]
pub(crate) struct Reading(Arc<Sitting>);

struct Sitting {
    drafts: Drafts,
    /// One for each draft, since a file may be reached through a link.
    inodes: Vec<Option<Inode>>,
    seen: Mutex<Seen>,
}

fn locked<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

impl Drafts {
    /// The same memory with other texts. Of two for one path, the first counts.
    #[must_use]
    pub fn with_texts(&self, texts: Vec<(PathBuf, Arc<str>)>) -> Self {
        let memory = Arc::clone(&self.memory);
        Self { texts, memory }
    }

    pub fn texts(&self) -> &[(PathBuf, Arc<str>)] {
        &self.texts
    }

    pub fn during<T>(&self, work: impl FnOnce() -> T) -> (T, Seen) {
        let reading = self.reading();
        let result = Reading::resume(Some(reading.clone()), work);
        (result, std::mem::take(&mut locked(&reading.0.seen)))
    }

    /// Whether anything that was seen is different now.
    pub fn outdate(&self, seen: &Seen) -> bool {
        let reading = self.reading();
        let differs = |(path, stamp): (&PathBuf, &Stamp)| !stamp.is(&reading.stamp(path));
        let mut drafts = (self.texts.iter()).filter_map(|(path, _)| seen.0.get_key_value(path));
        drafts.any(differs) || seen.0.iter().any(differs)
    }

    fn reading(&self) -> Reading {
        let metadata = self.texts.iter().map(|(path, _)| path.metadata().ok());
        Reading(Arc::new(Sitting {
            inodes: metadata.map(|it| it.as_ref().map(inode)).collect(),
            drafts: self.clone(),
            seen: Mutex::default(),
        }))
    }
}

impl Seen {
    pub fn paths(&self) -> impl Iterator<Item = &Path> {
        self.0.keys().map(PathBuf::as_path)
    }

    /// Whether the draft of this path stood in for a file, under whatever name.
    pub fn has_draft(&self, path: &Path) -> bool {
        (self.0.values()).any(|stamp| matches!(stamp, Stamp::Draft(seen, _) if seen == path))
    }
}

impl Stamp {
    fn is(&self, other: &Self) -> bool {
        *self != Self::JustWritten && self == other
    }
}

impl Reading {
    pub fn current() -> Option<Self> {
        CURRENT.with_borrow(Clone::clone)
    }

    /// Runs `work` on this thread as a part of `reading`.
    pub fn resume<T>(reading: Option<Self>, work: impl FnOnce() -> T) -> T {
        struct Outer(Option<Reading>);
        impl Drop for Outer {
            fn drop(&mut self) {
                CURRENT.set(self.0.take());
            }
        }
        let _outer = Outer(CURRENT.replace(reading));
        work()
    }

    fn stamp(&self, path: &Path) -> Stamp {
        let metadata = path.metadata().ok();
        let own = metadata.as_ref().map(inode);
        let mut drafts = self.0.drafts.texts.iter().zip(&self.0.inodes);
        let draft = drafts.find(|((at, _), it)| at == path || (own.is_some() && own == **it));
        let is_recent = |time| {
            let age = SystemTime::now().duration_since(time);
            age.is_ok_and(|age| age < CLOCK_STEP)
        };
        match (draft, metadata) {
            (Some(((path, text), _)), _) => Stamp::Draft(path.clone(), Arc::clone(text)),
            (None, None) => Stamp::Missing,
            (None, Some(it)) if it.modified().is_ok_and(is_recent) => Stamp::JustWritten,
            (None, Some(it)) => Stamp::Disk(inode(&it), it.len(), (it.ctime(), it.ctime_nsec())),
        }
    }

    fn note(&self, path: &Path) -> Stamp {
        let known = locked(&self.0.seen).0.get(path).cloned();
        known.unwrap_or_else(|| {
            let stamp = self.stamp(path);
            (locked(&self.0.seen).0).insert(path.to_owned(), stamp.clone());
            stamp
        })
    }
}

/// Notes that the work depends on this file or folder, and gives the file's unsaved text.
pub fn look_at(path: &Path) -> Option<Arc<str>> {
    match Reading::current()?.note(path) {
        Stamp::Draft(_, text) => Some(text),
        _ => None,
    }
}

/// What `read` gave for this `key` before, if nothing that it looked at has changed since.
pub fn remembered<T: Clone + Send + Sync + 'static>(
    key: impl FnOnce() -> String,
    read: impl FnOnce() -> T,
) -> T {
    let Some(reading) = Reading::current() else {
        return read();
    };
    let (drafts, key) = (&reading.0.drafts, (TypeId::of::<T>(), key()));
    let kept = locked(&drafts.memory).get(&key).cloned();
    let holds = |seen: &Seen| (seen.0.iter()).all(|(path, stamp)| stamp.is(&reading.note(path)));
    if let Some((value, seen)) = kept.as_deref()
        && holds(seen)
        && let Some(value) = value.downcast_ref::<T>()
    {
        return value.clone();
    }
    let (value, seen) = drafts.during(read);
    for (path, stamp) in &seen.0 {
        let mut outer = locked(&reading.0.seen);
        outer.0.entry(path.clone()).or_insert_with(|| stamp.clone());
    }
    locked(&drafts.memory).insert(key, Arc::new((Box::new(value.clone()), seen)));
    value
}
