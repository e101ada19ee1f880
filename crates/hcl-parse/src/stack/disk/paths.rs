//! Paths as a stack file gives them, and as messages show them.

use std::path::{Component, Path, PathBuf};

pub const STACK_FILE: &str = "stack.hcl";

/// `path` from `dir`, which holds no links. A later `..` is kept, since it may follow one.
pub(crate) fn resolve(dir: &Path, path: &Path) -> PathBuf {
    let mut resolved = dir.to_path_buf();
    let mut leading = true;
    for component in path.components() {
        match component {
            Component::CurDir => {}
            Component::ParentDir if leading => drop(resolved.pop()),
            other => {
                leading = false;
                resolved.push(other);
            }
        }
    }
    crate::syntax::drafts::look_at(&resolved);
    resolved
}

/// `path` relative to `root`, unless the two have nothing in common.
pub(crate) fn shown(root: &Path, path: &Path) -> String {
    let mut ancestors = root
        .ancestors()
        .enumerate()
        .filter(|(up, base)| *up == 0 || base.parent().is_some());
    match ancestors.find_map(|(up, base)| Some((up, path.strip_prefix(base).ok()?))) {
        Some((0, rest)) if rest.as_os_str().is_empty() => ".".to_owned(),
        Some((up, rest)) => format!("{}{}", "../".repeat(up), rest.display()),
        None => path.display().to_string(),
    }
}

/// The names in a folder, sorted; none if it cannot be read.
pub(crate) fn names_in(dir: &Path) -> Vec<String> {
    let entries = std::fs::read_dir(dir).into_iter().flatten().flatten();
    let mut names: Vec<_> = entries
        .map(|entry| entry.file_name().to_string_lossy().into_owned())
        .collect();
    names.sort();
    names
}
