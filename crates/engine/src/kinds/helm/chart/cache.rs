//! The machine's chart archives. One is used only while its repository's index or its registry's
//! manifest lists its digest, so a version that was pushed again is downloaded again.

use std::io::{self, Read};
use std::path::{Path, PathBuf};

use sha2::{Digest, Sha256};

use crate::step::Step;
use crate::system::context::CacheDir;

/// The place of the archives that one request to Helm gives.
pub(super) struct Slot {
    cache: CacheDir,
    file: PathBuf,
    /// The text of the indexes or the manifest, as this run fetched them.
    listed: String,
}

impl Slot {
    /// `request` is all that chooses the archives. With `may_move`, the indexes choose too.
    pub(super) fn new(
        step: &Step,
        request: &[&str],
        indexes: &[PathBuf],
        may_move: bool,
    ) -> io::Result<Self> {
        let mut listed = String::new();
        for index in indexes {
            listed += &String::from_utf8_lossy(&fs_err::read(index)?);
        }
        let mut key = Sha256::new_with_prefix(format!("{request:?}"));
        if may_move {
            // Some servers write the time into each answer.
            let lines = listed.lines().filter(|it| !it.starts_with("generated:"));
            lines.for_each(|line| key.update(line));
        }
        let cache = step.shared().cache().clone();
        Ok(Self {
            file: cache.join(format!("charts/{}.tar", hex::encode(key.finalize()))),
            cache,
            listed,
        })
    }

    fn is_listed(&self, archive: &[u8]) -> bool {
        self.listed.contains(&hex::encode(Sha256::digest(archive)))
    }

    /// The name and content of each archive. `None` unless all are there, and still listed.
    pub(super) fn read(&self) -> Option<Vec<(PathBuf, Vec<u8>)>> {
        let mut bundle = tar::Archive::new(std::fs::File::open(&self.file).ok()?);
        let archives = bundle.entries().ok()?.map(|entry| {
            let (mut entry, mut content) = (entry.ok()?, Vec::new());
            entry.read_to_end(&mut content).ok()?;
            let name = PathBuf::from(entry.path().ok()?.file_name()?);
            self.is_listed(&content).then_some((name, content))
        });
        archives
            .collect::<Option<Vec<_>>>()
            .filter(|it| !it.is_empty())
    }

    /// Keeps `archives` if all are listed. A run does not need that to succeed.
    pub(super) fn keep(&self, archives: &[PathBuf]) {
        let bundle = || {
            let mut bundle = tar::Builder::new(Vec::new());
            for archive in archives {
                std::fs::read(archive)
                    .ok()
                    .filter(|it| self.is_listed(it))?;
                let name = Path::new(archive.file_name()?);
                bundle.append_path_with_name(archive, name).ok()?;
            }
            bundle.into_inner().ok()
        };
        if let Some(bundle) = bundle() {
            let _ = self.cache.write(&self.file, &bundle);
        }
    }
}
