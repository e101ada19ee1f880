//! The machine's providers, each under its checksum, so that two builds of a version are kept apart.
//!
//! ```text
//! providers/HOST/NAMESPACE/TYPE/VERSION/PLATFORM/DIGEST/
//!   package/          its files, which are never written again
//!   checksum          their `h1:` checksum
//!   archives-DIGEST   `zh:` checksums, one of which is that of its archive
//!   origin-DIGEST     the checksums that the engine locks when it installs it from that origin
//! ```

use std::io;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use sha2::{Digest, Sha256};

use super::lock_file::Hashes;
use super::package::{checksum, copy_tree, packages, symlink};
use crate::system::context::CacheDir;
use crate::system::folders::{create_private_dir, entries};

const ARCHIVES: &str = "archives-";

#[derive(Clone)]
pub(super) struct Store(pub CacheDir);

pub(super) struct Stored {
    cache: CacheDir,
    dir: PathBuf,
    pub checksum: String,
}

impl Store {
    fn dir(&self) -> PathBuf {
        self.0.join("providers")
    }

    pub(super) fn packages(&self) -> Vec<PathBuf> {
        packages(&self.dir())
    }

    /// Each build of `package` that can be run. A copy of the cache may have lost its modes.
    pub(super) fn builds(&self, package: &Path) -> impl Iterator<Item = Stored> {
        let builds = entries(&self.dir().join(package)).into_iter();
        builds
            .filter_map(|dir| self.open(dir))
            .filter(Stored::can_run)
    }

    fn open(&self, dir: PathBuf) -> Option<Stored> {
        Some(Stored {
            cache: self.0.clone(),
            checksum: std::fs::read_to_string(dir.join("checksum")).ok()?,
            dir,
        })
    }

    /// Takes over `unpacked`, which is on the cache's file system. It may hash a whole package.
    pub(super) fn add(&self, package: &Path, unpacked: &Path, sum: String) -> io::Result<Stored> {
        let new = Stored {
            cache: self.0.clone(),
            dir: self.dir().join(package).join(short_digest(&sum)),
            checksum: sum,
        };
        // The engine may have downloaded it because the stored one is damaged.
        let is_whole = |old: Stored| {
            old.checksum == new.checksum
                && old.can_run()
                && checksum(&old.files()).is_ok_and(|it| it == new.checksum)
        };
        if new.dir.exists() {
            if self.open(new.dir.clone()).is_some_and(is_whole) {
                return Ok(new);
            }
            new.discard()?;
        }
        let staging = self.0.stage()?;
        let whole = staging.path().join("whole");
        create_private_dir(&whole)?;
        fs_err::rename(unpacked, whole.join("package"))?;
        fs_err::write(whole.join("checksum"), &new.checksum)?;
        create_private_dir(&self.dir().join(package))?;
        match fs_err::rename(whole, &new.dir) {
            // Another run may have just stored the same.
            Err(error) if !new.dir.is_dir() => Err(error),
            _ => Ok(new),
        }
    }
}

impl Stored {
    pub(super) fn files(&self) -> PathBuf {
        self.dir.join("package")
    }

    fn can_run(&self) -> bool {
        let is_program =
            |it: std::fs::Metadata| it.is_file() && it.permissions().mode() & 0o100 != 0;
        (entries(&self.files()).iter()).any(|file| file.metadata().is_ok_and(is_program))
    }

    /// Whether the engine would accept its archive under a lock file with these hashes.
    pub(super) fn is_allowed_by(&self, hashes: &Hashes) -> bool {
        let lists = entries(&self.dir).into_iter().filter(|file| {
            (file.file_name()).is_some_and(|name| name.to_string_lossy().starts_with(ARCHIVES))
        });
        let mut lists = lists.filter_map(|file| read_list(&file));
        hashes.contains(&self.checksum) || lists.any(|archives| archives.is_subset(hashes))
    }

    /// The caller knows that its archive has one of these checksums.
    pub(super) fn note_archives(&self, archives: &Hashes) -> io::Result<()> {
        let name = format!("{ARCHIVES}{}", short_digest(&lines(archives)));
        self.write_list(&name, archives)
    }

    pub(super) fn locked_from(&self, origin: &str) -> Option<Hashes> {
        read_list(&self.dir.join(format!("origin-{origin}")))
    }

    pub(super) fn note_origin(&self, origin: &str, locked: &Hashes) -> io::Result<()> {
        self.write_list(&format!("origin-{origin}"), locked)
    }

    fn write_list(&self, name: &str, hashes: &Hashes) -> io::Result<()> {
        match hashes.is_empty() {
            true => Ok(()),
            false => (self.cache).write(&self.dir.join(name), lines(hashes).as_bytes()),
        }
    }

    /// Hard links outlive the cache, but cannot lead to another file system.
    pub(super) fn link_to(&self, to: &Path) -> io::Result<()> {
        if copy_tree(&self.files(), to, |from, to| std::fs::hard_link(from, to)).is_ok() {
            return Ok(());
        }
        let _ = std::fs::remove_dir_all(to);
        symlink(&self.files(), to)
    }

    /// It is moved first, so that half of it is never taken for the whole.
    pub(super) fn discard(&self) -> io::Result<()> {
        let aside = self.cache.stage()?;
        match fs_err::rename(&self.dir, aside.path().join("damaged")) {
            Err(error) if error.kind() != io::ErrorKind::NotFound => Err(error),
            _ => Ok(()),
        }
    }
}

pub(super) fn short_digest(text: &str) -> String {
    format!("{:.32}", hex::encode(Sha256::digest(text)))
}

fn lines(hashes: &Hashes) -> String {
    hashes.iter().map(|hash| format!("{hash}\n")).collect()
}

/// `None` if it is missing or empty.
fn read_list(file: &Path) -> Option<Hashes> {
    let text = std::fs::read_to_string(file).ok()?;
    Some(text.lines().map(String::from).collect()).filter(|it: &Hashes| !it.is_empty())
}
