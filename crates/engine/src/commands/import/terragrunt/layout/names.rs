//! Names for units.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use crate::commands::authoring::identifiers::Taken;

/// Each folder is named after the shortest end of its path that no other has. A word that is not
/// its own, as `gcp` in `network/gcp` and `dns/gcp`, is thereby never the whole name.
pub(super) fn of_folders<'a>(
    dirs: impl IntoIterator<Item = &'a PathBuf>,
) -> BTreeMap<PathBuf, String> {
    let dirs = Vec::from_iter(dirs);
    let mut taken = Taken::default();
    let name = |dir: &&PathBuf| {
        let parts = Vec::from_iter(dir.iter().skip(1));
        let mut ends =
            (1..=parts.len()).map(|length| PathBuf::from_iter(&parts[parts.len() - length..]));
        let is_alone = |end: &PathBuf| {
            dirs.iter()
                .all(|other| other == dir || !other.ends_with(end))
        };
        let end = ends.find(is_alone).unwrap_or_default();
        ((*dir).clone(), taken.take(&joined(&end)))
    };
    dirs.iter().map(name).collect()
}

fn joined(path: &Path) -> String {
    let parts = path.iter().map(|it| it.to_string_lossy());
    Vec::from_iter(parts.filter(|it| !it.starts_with('.'))).join("_")
}

/// The deepest folder that holds them all.
pub(super) fn shared_folder<'a>(mut folders: impl Iterator<Item = &'a Path>) -> Option<PathBuf> {
    let mut shared = folders.next()?.to_owned();
    for folder in folders {
        while !folder.starts_with(&shared) && shared.pop() {}
    }
    Some(shared)
}
