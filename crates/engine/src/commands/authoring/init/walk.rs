//! Searches the folders of a repository for what may become a stage.

use std::collections::BTreeSet;
use std::path::Path;

use stack_hcl_parse::stack::{STACK_FILE, StageKind};

use crate::commands::authoring::tool::ImportedTool;
use crate::kinds;
use crate::kinds::starter::{Candidate, Folder, name_of};
use crate::system::git::Ignores;

/// Other people's code, and what tools make. Hidden folders are passed over too.
const JUNK: [&str; 7] = [
    "node_modules",
    "vendor",
    "venv",
    "site-packages",
    "__pycache__",
    "terraform.tfstate.d",
    "stack.tfstate.d",
];

/// Parents first. A link to a folder is not followed.
pub(super) fn candidates(
    root: &Path,
    leave: &mut dyn FnMut(&Path, &str),
) -> (Vec<Candidate>, BTreeSet<ImportedTool>) {
    let mut tools = BTreeSet::new();
    let rules = StageKind::ALL.map(|kind| kinds::traits(kind).starter);
    let rules = || rules.iter().flatten();
    let ignores = Ignores::of(root);
    let (mut found, mut pending) = (Vec::new(), vec![root.to_owned()]);
    while let Some(path) = pending.pop() {
        if path != root && path.join(STACK_FILE).exists() {
            leave(&path, "it is a stack of its own");
            continue;
        }
        let mut entries: Vec<_> = match path.read_dir() {
            Ok(entries) => entries.flatten().map(|entry| entry.path()).collect(),
            Err(error) => {
                leave(&path, &format!("it cannot be read: {error}"));
                continue;
            }
        };
        entries.retain(|entry| !name_of(entry).starts_with('.'));
        entries.retain(|entry| !ignores.as_ref().is_some_and(|it| it.covers(entry)));
        entries.sort();
        tools.extend(entries.iter().filter_map(|it| ImportedTool::owning(it)));

        let folders = entries.iter().filter(|it| it.is_dir() && !it.is_symlink());
        for inner in folders.rev() {
            match name_of(inner) {
                "" => leave(inner, "its name is not UTF-8"),
                _ if rules().any(|it| (it.is_inner_folder)(inner)) => {}
                name if JUNK.contains(&name) => {}
                _ => pending.push(inner.clone()),
            }
        }
        entries.retain(|entry| entry.is_file());
        let folder = Folder {
            root,
            path,
            files: entries,
        };
        found.extend(rules().flat_map(|it| (it.find)(&folder)));
    }
    (found, tools)
}
