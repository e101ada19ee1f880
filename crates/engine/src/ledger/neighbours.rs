//! The other ledgers that are kept beside this one: of other environments, and of other stacks.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use stack_hcl_parse::stack::STACK_FILE;
use walkdir::{DirEntry, WalkDir};

use super::format::Records;
use super::local_copy::LocalCopy;
use super::store::Store;
use super::store::folder::Folder;
use crate::failure::Failure;
use crate::system::paths::relative;

pub(crate) struct Neighbour {
    /// `None` for a ledger in the same folder as ours.
    pub stack: Option<String>,
    /// Its file's name, without `.json`.
    pub name: String,
    pub location: String,
    pub records: Arc<Records>,
}

#[derive(Default)]
pub(crate) struct Neighbours {
    pub readable: Vec<Neighbour>,
    /// What our credentials may not list or read.
    pub denied: Vec<String>,
}

impl Neighbours {
    /// `own` and `own_root` are the store and the folder of the stack that asks.
    pub(super) async fn find(
        own: &Store,
        own_root: &Path,
        around: Option<PathBuf>,
    ) -> Result<Self, Failure> {
        let mut found = Self::default();
        let mut stores = own.neighbours(&mut found.denied).await?;
        let roots = around.iter().flat_map(|top| stack_folders(top));
        for root in roots.filter(|root| root != own_root) {
            let ledgers = Folder::in_dot_stack(&root, "").neighbours().into_iter();
            let stack = Some(relative(&root, own_root));
            for (_, name, folder) in ledgers {
                let store = Store::Folder(folder.with_absolute_location());
                stores.push((stack.clone(), name, store));
            }
        }
        for (stack, name, store) in stores {
            let ledger = LocalCopy::new(store);
            match ledger.reload().await {
                Ok(()) => found.readable.push(Neighbour {
                    stack,
                    name,
                    location: ledger.store.location(),
                    records: ledger.records(),
                }),
                Err(failure) if stack.is_none() => return Err(failure),
                // Outside our own folder, a JSON file need not be a ledger.
                Err(_) => {}
            }
        }
        Ok(found)
    }
}

/// The folders below `top` that have a stack file. A nested git checkout is left out, as its stacks
/// are copies of ours and not other stacks.
fn stack_folders(top: &Path) -> impl Iterator<Item = PathBuf> {
    const DEEPEST: usize = 6;
    const MOST_FOLDERS: usize = 50_000;
    let is_searched = |entry: &DirEntry| {
        let name = entry.file_name().to_string_lossy();
        entry.depth() == 0
            || entry.file_type().is_dir()
                && !name.starts_with('.')
                && name != "node_modules"
                && !entry.path().join(".git").exists()
    };
    let folders = WalkDir::new(top).max_depth(DEEPEST).into_iter();
    let folders = folders.filter_entry(is_searched).take(MOST_FOLDERS);
    (folders.flatten().map(DirEntry::into_path)).filter(|dir| dir.join(STACK_FILE).is_file())
}
