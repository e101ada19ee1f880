//! The files by which a version manager's shim chooses a tool's version, in each folder.

use std::io;
use std::path::{Path, PathBuf};

use fs_err::os::unix::fs::symlink;
use sha2::{Digest, Sha256};

/// Those of tfenv, tofuenv, tenv, asdf and mise.
pub(crate) const PIN_FILES: [&str; 11] = [
    ".config/mise.toml",
    ".config/mise/config.toml",
    ".mise.local.toml",
    ".mise.toml",
    ".mise/config.toml",
    ".opentofu-version",
    ".terraform-version",
    ".tool-versions",
    "mise.local.toml",
    "mise.toml",
    "mise/config.toml",
];

/// What a folder has pinned, beyond what the stack's folder has.
pub(crate) struct Pins {
    /// The nearest folder that holds both.
    base: PathBuf,
    is_inside_the_stack: bool,
    /// The folders below `base` that have pin files, outermost first, each with their names.
    folders: Vec<(PathBuf, Vec<&'static str>)>,
}

impl Pins {
    /// `root` is the stack's folder.
    pub(crate) fn of(dir: &Path, root: &Path) -> Self {
        let base = dir
            .ancestors()
            .find(|it| root.starts_with(it))
            .unwrap_or(root);
        let pinned = |folder: &Path| {
            let names = PIN_FILES.into_iter().filter(|it| folder.join(it).is_file());
            Some((folder.to_owned(), Vec::from_iter(names))).filter(|it| !it.1.is_empty())
        };
        let below = dir.ancestors().take_while(|it| *it != base);
        let mut folders = Vec::from_iter(below.filter_map(pinned));
        folders.reverse();
        Self {
            base: base.to_owned(),
            is_inside_the_stack: base == root,
            folders,
        }
    }

    /// A folder in which the tool has that version.
    pub(crate) fn dir(&self) -> &Path {
        self.folders.last().map_or(&self.base, |(folder, _)| folder)
    }

    /// The same for all folders with the same pins, and empty for those of the stack's folder.
    pub(crate) fn identity(&self) -> String {
        if self.is_inside_the_stack && self.folders.is_empty() {
            return String::new();
        }
        let mut digest = Sha256::new_with_prefix(self.base.as_os_str().as_encoded_bytes());
        for (folder, names) in &self.folders {
            for name in names {
                digest.update(name);
                digest.update(Sha256::digest(
                    std::fs::read(folder.join(name)).unwrap_or_default(),
                ));
            }
        }
        hex::encode(digest.finalize())
    }

    /// Gives a folder in `temp` that has these pins. They are nested as they were, since a file
    /// that does not name the tool leaves the choice to the next one up.
    pub(crate) fn repeat_in(&self, temp: &Path) -> io::Result<PathBuf> {
        let mut dir = temp.to_owned();
        for (folder, names) in &self.folders {
            dir.push("pinned");
            for name in names {
                let link = dir.join(name);
                fs_err::create_dir_all(link.parent().unwrap_or(&dir))?;
                symlink(folder.join(name), link)?;
            }
        }
        Ok(dir)
    }
}
