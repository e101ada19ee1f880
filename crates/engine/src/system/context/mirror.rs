//! A private view of the file system, made of links, in which some paths lead elsewhere.
//!
//! A tool runs there as it would in the real folder. What it writes through a link is in the real
//! place at once. What it makes or deletes beside the links is handed back when it has finished.
//! The tool's own folder has copies in place of links, so that `cp -r` and `tar` find files there.
//! Hard links would change the real files' `ctime`, by which a run notices an edit.

use fs_err::os::unix::fs::symlink;
use sha2::{Digest, Sha256};
use std::collections::{BTreeMap, BTreeSet};
use std::io;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use crate::system::folders::entries;

/// In a mirror's folder: the copy of `/`, the layout, and a twin for each file. That is a second
/// name for a link, or the stamp that a copy had at first.
const ROOT: &str = "root";
const LAYOUT: &str = "mirror.json";
const TWINS: &str = "twins";

/// A folder of links would look like a work tree in which every file has changed. And `.stack` holds
/// the mirror itself.
const LEFT_OUT: [&str; 2] = [".git", ".stack"];

/// A larger file stays a link, as each command would copy it again.
const LARGEST_COPY: u64 = 16 << 20;

#[derive(Serialize, Deserialize)]
pub(crate) struct Layout {
    /// Nothing beside this folder is mirrored.
    pub top: PathBuf,
    /// In this folder, the mirror has real folders and copies.
    pub solid: PathBuf,
    /// Where each of these paths leads instead. If nothing is there, the mirror has no such entry.
    pub redirects: BTreeMap<PathBuf, PathBuf>,
}

pub(crate) struct Mirror {
    home: PathBuf,
    layout: Layout,
    /// Each linked file, with the twin of its link.
    files: Vec<(Entry, PathBuf)>,
    /// The folders inside the solid one, each after those that it holds.
    folders: Vec<Entry>,
}

/// One entry of the mirror.
struct Entry {
    copy: PathBuf,
    /// The path that it stands for.
    path: PathBuf,
    /// Where it leads.
    source: PathBuf,
}

impl Layout {
    /// A folder that holds a redirected path cannot be a link.
    fn is_folder(&self, path: &Path) -> bool {
        self.below(path).next().is_some()
    }

    /// States and the tools' own folders are large, or shared with other runs, so they stay links.
    fn is_solid(&self, entry: &Entry) -> bool {
        let is_of_a_tool = |name: &std::ffi::OsStr| {
            let name = name.to_string_lossy();
            name.starts_with(".terra") || name.contains(".tfstate")
        };
        let inside = entry.path.strip_prefix(&self.solid);
        entry.source == entry.path && inside.is_ok_and(|it| !it.iter().any(is_of_a_tool))
    }

    fn below<'a>(&'a self, folder: &'a Path) -> impl Iterator<Item = &'a Path> {
        let after = self.redirects.range(folder.to_owned()..);
        let inside = after.map_while(move |(path, _)| path.strip_prefix(folder).ok());
        inside.filter(|rest| !rest.as_os_str().is_empty())
    }

    fn child(&self, folder: &Entry, name: &Path) -> Entry {
        let path = folder.path.join(name);
        let redirect = self.redirects.get(&path).cloned();
        Entry {
            copy: folder.copy.join(name),
            source: redirect.unwrap_or_else(|| folder.source.join(name)),
            path,
        }
    }

    /// Goes on after a failure, so that as little as possible is left behind.
    fn hand_back(&self, home: &Path, folder: &Entry, is_late: bool) -> io::Result<()> {
        let mut outcome = Ok(());
        for name in names_in(&folder.copy) {
            let entry = self.child(folder, &name);
            let moved = match entry.copy.read_link() {
                Ok(target) if target == entry.source => Ok(()),
                Err(_) if has_stamp(&entry.copy, &twin_of(home, &entry)) => Ok(()),
                Err(_)
                    if self.is_folder(&entry.path)
                        || (entry.copy.is_dir() && entry.source.is_dir()) =>
                {
                    self.hand_back(home, &entry, is_late)
                }
                _ => move_over(&entry.copy, &entry.source, is_late),
            };
            outcome = outcome.and(moved);
        }
        outcome
    }
}

impl Mirror {
    /// What comes before each real path in a mirror that is made in `home`.
    pub(crate) fn prefix(home: &Path) -> PathBuf {
        home.join(ROOT)
    }

    pub(crate) fn open(home: &Path, layout: Layout) -> io::Result<Self> {
        let mut mirror = Self {
            home: home.to_owned(),
            layout,
            files: Vec::new(),
            folders: Vec::new(),
        };
        mirror.remove()?;
        fs_err::create_dir(home.join(TWINS))?;
        mirror.fill(&root_of(home))?;
        fs_err::write(home.join(LAYOUT), serde_json::to_vec(&mirror.layout)?)?;
        Ok(mirror)
    }

    fn fill(&mut self, folder: &Entry) -> io::Result<()> {
        fs_err::create_dir(&folder.copy)?;
        let redirected = self.layout.below(&folder.path);
        let mut names: BTreeSet<PathBuf> =
            (redirected.filter_map(|rest| Some(rest.iter().next()?.into()))).collect();
        if folder.path.starts_with(&self.layout.top) {
            let is_mirrored = |name: &PathBuf| !LEFT_OUT.iter().any(|it| name.as_os_str() == *it);
            names.extend(names_in(&folder.source).filter(is_mirrored));
        }
        for name in names {
            let entry = self.layout.child(folder, &name);
            if self.layout.is_folder(&entry.path) {
                self.fill(&entry)?;
            } else if let Ok(real) = entry.source.symlink_metadata() {
                let is_solid = self.layout.is_solid(&entry);
                if is_solid && real.is_dir() {
                    self.fill(&entry)?;
                    self.folders.push(entry);
                    continue;
                }
                let twin = twin_of(&self.home, &entry);
                let is_copied = is_solid && real.is_file() && real.len() <= LARGEST_COPY;
                if is_copied && let Ok(mut source) = std::fs::File::open(&entry.source) {
                    let mut copy = std::fs::File::create_new(&entry.copy)?;
                    io::copy(&mut source, &mut copy)?;
                    copy.set_modified(real.modified()?)?;
                    copy.set_permissions(real.permissions())?;
                    fs_err::write(&twin, stamp(&copy.metadata()?))?;
                    self.files.push((entry, twin));
                    continue;
                }
                symlink(&entry.source, &entry.copy)?;
                if real.is_file() && std::fs::hard_link(&entry.copy, &twin).is_ok() {
                    self.files.push((entry, twin));
                }
            }
        }
        Ok(())
    }

    /// Does to the real folders what the tool did to these. After a failure, the mirror is kept.
    pub(crate) fn close(&self) -> io::Result<()> {
        let root = root_of(&self.home);
        // Whoever clears the mirror away does not mean the real files.
        let solid = self.layout.solid.strip_prefix(&root.path);
        let is_there = solid.is_ok_and(|solid| root.copy.join(solid).is_dir());
        for (file, twin) in self.files.iter().filter(|_| is_there) {
            let is_deleted = twin
                .symlink_metadata()
                .is_ok_and(|link| match link.is_symlink() {
                    // A link that was only moved still has two names, and still needs its file.
                    true => link.nlink() == 1 && file.copy.parent().is_some_and(Path::is_dir),
                    false => has_stamp(&file.source, twin),
                });
            // A new file takes its place in one step, so that nobody finds it missing.
            let is_replaced = file.copy.symlink_metadata().is_ok_and(|it| !it.is_dir());
            if is_deleted && !is_replaced {
                drop(std::fs::remove_file(&file.source));
            }
        }
        for folder in (self.folders.iter()).filter(|it| is_there && !it.copy.is_dir()) {
            drop(std::fs::remove_dir(&folder.source));
        }
        self.layout.hand_back(&self.home, &root, false)?;
        self.remove()
    }

    fn remove(&self) -> io::Result<()> {
        drop(std::fs::remove_file(self.home.join(LAYOUT)));
        let folders = [ROOT, TWINS].map(|name| self.home.join(name));
        (folders.iter().filter(|it| it.exists())).try_for_each(fs_err::remove_dir_all)
    }
}

/// Hands back what was made in the mirrors of a run that was killed, unless it has been made anew.
pub(super) fn hand_back_abandoned(run: &Path) -> io::Result<()> {
    for home in entries(run) {
        let layout = std::fs::read(home.join(LAYOUT)).unwrap_or_default();
        if let Ok(layout) = serde_json::from_slice::<Layout>(&layout) {
            layout.hand_back(&home, &root_of(&home), true)?;
        }
    }
    Ok(())
}

fn root_of(home: &Path) -> Entry {
    Entry {
        copy: Mirror::prefix(home),
        path: "/".into(),
        source: "/".into(),
    }
}

fn twin_of(home: &Path, entry: &Entry) -> PathBuf {
    let name = Sha256::digest(entry.path.as_os_str().as_encoded_bytes());
    home.join(TWINS).join(hex::encode(name))
}

fn stamp(file: &std::fs::Metadata) -> String {
    format!(
        "{} {}.{} {}",
        file.len(),
        file.mtime(),
        file.mtime_nsec(),
        file.mode()
    )
}

/// Whether the file is as it was when its copy was made.
fn has_stamp(file: &Path, twin: &Path) -> bool {
    let now = file.symlink_metadata().map(|it| stamp(&it));
    !twin.is_symlink()
        && std::fs::read_to_string(twin).is_ok_and(|then| now.is_ok_and(|now| now == then))
}

fn names_in(folder: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    let paths = entries(folder).into_iter();
    paths.filter_map(|path| Some(path.file_name()?.into()))
}

/// A folder is merged into one that is there, so nothing that the tool did not make is lost.
fn move_over(from: &Path, to: &Path, is_late: bool) -> io::Result<()> {
    let made = fs_err::symlink_metadata(from)?;
    let is_newer = |it: std::fs::Metadata| it.modified().ok() > made.modified().ok();
    if is_late && !made.is_dir() && to.symlink_metadata().is_ok_and(is_newer) {
        return Ok(());
    }
    fs_err::create_dir_all(to.parent().unwrap_or(to))?;
    match fs_err::rename(from, to) {
        Ok(()) => Ok(()),
        Err(_) if made.is_dir() => {
            fs_err::create_dir_all(to)?;
            names_in(from).try_for_each(|it| move_over(&from.join(&it), &to.join(&it), is_late))
        }
        Err(error) if error.kind() == io::ErrorKind::CrossesDevices => {
            drop(std::fs::remove_file(to));
            match from.read_link() {
                Ok(target) => symlink(target, to),
                Err(_) => fs_err::copy(from, to).map(drop),
            }
        }
        Err(error) => Err(error),
    }
}

#[cfg(test)]
mod tests {
    use std::fs::{read_to_string, write};

    use super::*;

    /// The real folder `repo/app`, its mirror, and the mirror's copy of it.
    fn mirrored(temp: &Path) -> (PathBuf, Mirror, PathBuf) {
        let (dir, home) = (temp.join("repo/app"), temp.join("run/mirror"));
        std::fs::create_dir_all(dir.join("files")).unwrap();
        std::fs::create_dir_all(&home).unwrap();
        for name in [
            "main.tf",
            "deleted",
            "moved",
            "replaced",
            "files/a",
            "../beside",
        ] {
            write(dir.join(name), "real").unwrap();
        }
        write(home.join("given"), "given").unwrap();
        let redirects = ["main.tf", "new/x.tf"].map(|name| (dir.join(name), home.join("given")));
        let layout = Layout {
            top: temp.join("repo"),
            solid: dir.clone(),
            redirects: redirects.into(),
        };
        let copy = Mirror::prefix(&home).join(dir.strip_prefix("/").unwrap());
        (dir, Mirror::open(&home, layout).unwrap(), copy)
    }

    #[test]
    fn what_a_tool_does_is_handed_back_and_what_was_given_is_not() {
        let temp = tempfile::tempdir().unwrap();
        let (dir, mirror, copy) = mirrored(temp.path());
        let read = |dir: &Path, name: &str| read_to_string(dir.join(name)).unwrap();
        assert_eq!(read(&copy, "main.tf"), "given");
        assert_eq!(read(&copy, "new/x.tf"), "given");
        assert_eq!(read(&copy, "../beside"), "real");

        std::fs::create_dir(copy.join("build")).unwrap();
        std::fs::rename(copy.join("moved"), copy.join("files/moved")).unwrap();
        for name in ["deleted", "replaced", "main.tf"] {
            std::fs::remove_file(copy.join(name)).unwrap();
        }
        for name in ["replaced", "main.tf", "made", "../made", "build/made"] {
            write(copy.join(name), "made").unwrap();
        }
        mirror.close().unwrap();

        for name in ["replaced", "made", "../made", "build/made"] {
            assert_eq!(read(&dir, name), "made");
        }
        assert_eq!(read(&dir, "main.tf"), "real");
        assert_eq!(read(&dir, "files/moved"), "real");
        assert!(!dir.join("deleted").exists() && !dir.join("new").exists() && !copy.exists());
    }

    #[test]
    fn a_copy_of_a_folder_is_a_copy_and_an_edit_of_the_real_file_stays() {
        let temp = tempfile::tempdir().unwrap();
        let (dir, mirror, copy) = mirrored(temp.path());
        let script = "cp -R files build && rm build/a && echo made > build/b && echo more >> moved";
        let mut shell = std::process::Command::new("sh");
        assert!(
            shell
                .args(["-c", script])
                .current_dir(&copy)
                .status()
                .unwrap()
                .success()
        );
        write(dir.join("saved"), "edited").unwrap();
        std::fs::rename(dir.join("saved"), dir.join("replaced")).unwrap();
        mirror.close().unwrap();

        assert_eq!(read_to_string(dir.join("moved")).unwrap(), "realmore\n");
        assert!(dir.join("files/a").exists() && !dir.join("files/b").exists());
        assert!(dir.join("build/b").exists() && !dir.join("build/a").exists());
        assert_eq!(read_to_string(dir.join("replaced")).unwrap(), "edited");
    }

    #[test]
    fn a_killed_runs_files_are_handed_back_by_the_next() {
        let temp = tempfile::tempdir().unwrap();
        let (dir, _mirror, copy) = mirrored(temp.path());
        write(copy.join("errored.tfstate"), "state").unwrap();
        hand_back_abandoned(&temp.path().join("run")).unwrap();
        assert_eq!(
            read_to_string(dir.join("errored.tfstate")).unwrap(),
            "state"
        );
        assert_eq!(read_to_string(dir.join("main.tf")).unwrap(), "real");
    }
}
