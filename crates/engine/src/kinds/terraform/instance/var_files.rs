//! The var files in a module's folder.

use std::path::PathBuf;

use stack_hcl_parse::stack::is_automatic_var_file;
use stack_hcl_parse::terraform::{ModuleId, ModuleTree};

use crate::system::folders::entries;

/// The var files that the engine reads unasked. A later one overrides an earlier one.
pub(crate) fn automatic_var_files(tree: &ModuleTree) -> Vec<PathBuf> {
    let dir = &tree.module(ModuleId::ROOT).dir;
    let generated = tree.added_files().map(|(path, _)| path.clone());
    let mut paths = entries(dir);
    paths.extend(generated.filter(|path| path.parent() == Some(dir)));
    let name = |path: &PathBuf| {
        let name = path.file_name().unwrap_or_default();
        name.to_string_lossy().into_owned()
    };
    paths.retain(|path| is_automatic_var_file(&name(path)));
    paths.sort_by_key(|path| (name(path).contains(".auto."), name(path)));
    paths.dedup();
    paths
}
