//! Puts rewritten files into a copy that is made of links, and never through a link into the original.

use std::collections::BTreeMap;
use std::io;
use std::path::{Component, Path, PathBuf};

use fs_err::os::unix::fs::symlink;

use super::files::write_private;

/// The new texts, by the paths of the original files.
type Texts = BTreeMap<PathBuf, String>;

pub(super) fn has_files_in(original: &Path, texts: &Texts) -> bool {
    texts.keys().any(|path| path.parent() == Some(original))
}

/// Writes those of the folder `original` to `copy`, which must be no link.
pub(super) fn write(copy: &Path, original: &Path, texts: &Texts) -> io::Result<()> {
    for (path, text) in texts.iter().filter(|it| it.0.parent() == Some(original)) {
        let file = copy.join(path.file_name().unwrap_or_default());
        if file.symlink_metadata().is_ok() {
            fs_err::remove_file(&file)?;
        }
        write_private(&file, text)?;
    }
    Ok(())
}

/// Follows `path` from `start`, turning each link on the way into a folder of links. A module then
/// keeps its `path.module`. `None` if the path leaves the copy, which is below `top`.
pub(super) fn own_folder(top: &Path, start: &Path, path: &Path) -> io::Result<Option<PathBuf>> {
    let mut folder = start.to_owned();
    for component in path.components() {
        match component {
            Component::CurDir => {}
            Component::ParentDir if folder.parent() != Some(top) => drop(folder.pop()),
            Component::Normal(name) if folder.join(name).is_dir() => folder.push(name),
            _ => return Ok(None),
        }
        if folder.is_symlink() {
            let original = fs_err::canonicalize(&folder)?;
            fs_err::remove_file(&folder)?;
            fs_err::create_dir(&folder)?;
            for entry in fs_err::read_dir(original)? {
                let entry = entry?;
                symlink(entry.path(), folder.join(entry.file_name()))?;
            }
        }
    }
    Ok(Some(folder))
}

#[test]
fn the_original_is_never_written_to() {
    let temp = tempfile::TempDir::new().unwrap();
    let (original, top) = (temp.path().join("modules/a"), temp.path().join("copy"));
    let (file, start) = (original.join("main.tf"), top.join("root/app"));
    std::fs::create_dir_all(&original).unwrap();
    std::fs::create_dir_all(&start).unwrap();
    std::fs::write(&file, "old").unwrap();
    symlink(temp.path().join("modules"), top.join("root/modules")).unwrap();

    let folder = |path: &str| own_folder(&top, &start, Path::new(path)).unwrap();
    let copy = folder("../modules/a").unwrap();
    write(&copy, &original, &[(file.clone(), "new".to_owned())].into()).unwrap();
    let read = |file: &Path| std::fs::read_to_string(file).unwrap();
    assert_eq!(read(&start.join("../modules/a/main.tf")), "new");
    assert_eq!(read(&file), "old");
    assert_eq!(folder("../../../modules/a"), None);
    assert_eq!(folder(original.to_str().unwrap()), None);
}
