//! Looks at the folders and paths that a stack names.

pub mod module_folder;
pub mod paths;
