//! The folders of a repository that may hold a stage.

use std::path::{Path, PathBuf};

use stack_hcl_parse::stack::STACK_FILE;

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

pub(super) struct Folder {
    pub path: PathBuf,
    /// Sorted, without those that git ignores.
    pub files: Vec<PathBuf>,
}

impl Folder {
    pub fn files_named(&self, wanted: impl Fn(&str) -> bool) -> Vec<PathBuf> {
        let files = self.files.iter().filter(|file| wanted(name_of(file)));
        files.cloned().collect()
    }
}

pub(super) fn name_of(path: &Path) -> &str {
    path.file_name()
        .and_then(|name| name.to_str())
        .unwrap_or_default()
}

/// Parents first. A link to a folder is not followed.
pub(super) fn folders(root: &Path, leave: &mut dyn FnMut(&Path, &str)) -> Vec<Folder> {
    let ignores = Ignores::of(root);
    let (mut folders, mut pending) = (Vec::new(), vec![root.to_owned()]);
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
        let is_chart = path.join("Chart.yaml").is_file();
        for inner in entries
            .iter()
            .rev()
            .filter(|it| it.is_dir() && !it.is_symlink())
        {
            match name_of(inner) {
                "" => leave(inner, "its name is not UTF-8"),
                "charts" | "templates" if is_chart => {}
                name if JUNK.contains(&name) => {}
                _ => pending.push(inner.clone()),
            }
        }
        entries.retain(|entry| entry.is_file());
        folders.push(Folder {
            path,
            files: entries,
        });
    }
    folders
}
