//! Paths as they are stored and shown: the same in every clone.

use std::path::{Component, Path, PathBuf};

/// Resolves each `..` without asking the file system. One that leads above the path's start is dropped.
pub(crate) fn normalize(path: &Path) -> PathBuf {
    let mut normal = PathBuf::new();
    for component in path.components() {
        match component {
            Component::ParentDir => drop(normal.pop()),
            other => normal.push(other),
        }
    }
    normal
}

pub(crate) use stack_hcl_parse::syntax::relative_name as relative;
