//! The other ledgers that are kept beside this one: of other environments, and of other stacks.

use crate::system::host::Host;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use stack_hcl_parse::stack::{STACK_FILE, Stack};
use stack_hcl_parse::syntax::Span;

use super::format::Records;
use super::local_copy::LocalCopy;
use super::store::Store;
use super::store::folder::Folder;
use crate::failure::Failure;
use crate::system::folders::{file_name, project_folders};
use crate::system::paths::relative;

pub(crate) struct Neighbour {
    /// Another stack's name in a shared store, or else the path to its folder. `None` for ours.
    pub stack: Option<String>,
    /// For a ledger in `.stack/`, the name of its stack file, which may be gone.
    pub file: Option<String>,
    /// As far as the ledger's name tells: capital letters are lost.
    pub environment: String,
    /// Its file's name, without `.json`.
    name: String,
    pub location: String,
    pub records: Arc<Records>,
}

impl Neighbour {
    /// The name of its environment, as the stack file spells it if it does.
    pub(crate) fn environment_in<'a>(&'a self, stack: &'a Stack) -> &'a str {
        let mut declared = stack.environments().iter().map(|it| it.pattern());
        (declared.find(|it| self.is_of(stack, it))).unwrap_or(&self.environment)
    }
    /// Whether it is, or was before the stack shared its ledger, that of `environment` of `stack`.
    pub(crate) fn is_of(&self, stack: &Stack, environment: &str) -> bool {
        let name = match self.file {
            Some(_) => &local_name(stack, environment),
            None => environment,
        };
        self.stack.is_none() && self.name == file_name(name)
    }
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
        let is_local = matches!(own, Store::Folder(folder) if folder.is_in_dot_stack());
        for (stack, name, store) in own.neighbours(&mut found.denied).await? {
            // Outside our own folder, a JSON file need not be a ledger.
            let must_be_one = stack.is_none();
            match read(stack, name, is_local.then_some(own_root), store).await {
                Ok(neighbour) => found.readable.push(neighbour),
                Err(failure) if must_be_one => return Err(failure),
                Err(_) => {}
            }
        }
        let others = around.iter().flat_map(|top| project_folders(top));
        let others = others.filter(|root| root != own_root);
        let roots = Vec::from_iter(others.chain((!is_local).then(|| own_root.to_owned())));
        for root in roots {
            for (_, name, folder) in Folder::in_dot_stack(&root, "").neighbours() {
                let stack = (root != own_root).then(|| relative(&root, own_root));
                // What was applied in a module's own folder may well be a part of this stack now.
                if stack.is_none() || root.join(split_local_name(&root, &name).0).is_file() {
                    let store = Store::Folder(folder.with_absolute_location());
                    found
                        .readable
                        .extend(read(stack, name, Some(&root), store).await);
                }
            }
        }
        Ok(found)
    }

    /// Where environments have ledgers of their own, adds those that are kept apart from that of
    /// `ours`, and drops what an environment has left behind in another store.
    pub(super) async fn follow_environments(&mut self, stack: &Stack, ours: &str, host: &Host) {
        let url_of = |environment: &str| stack.ledger_of(environment).map(|(url, _)| url);
        let declared = stack.environments().iter().filter_map(|it| it.ledger());
        let mut stores = Vec::from_iter(declared.chain(stack.ledger()));
        stores.retain(|(url, _)| Some(*url) != url_of(ours));
        stores.sort_by_key(|(url, _)| *url);
        stores.dedup_by_key(|(url, _)| *url);
        for (url, span) in stores {
            match in_store((url, span), stack, host, &mut self.denied).await {
                Ok(all) => {
                    for found in all {
                        let environment = found.environment_in(stack);
                        if url_of(environment) == Some(url) {
                            (self.readable)
                                .retain(|it| it.file.is_some() || !it.is_of(stack, environment));
                            self.readable.push(found);
                        }
                    }
                }
                Err(_) => self.denied.push(url.to_owned()),
            }
        }
    }
}

/// The ledgers that the stack has at `url`.
async fn in_store(
    url: (&str, &Span),
    stack: &Stack,
    host: &Host,
    denied: &mut Vec<String>,
) -> Result<Vec<Neighbour>, Failure> {
    // No environment has this name, so each is a neighbour of it.
    let store = Store::open(Some(url), stack.root(), stack.name(), "_", host)?;
    let mut all = Vec::new();
    for (other_stack, name, store) in store.neighbours(denied).await? {
        if other_stack.is_none() {
            all.push(read(None, name, None, store).await?);
        }
    }
    Ok(all)
}

/// `root` is the folder in whose `.stack/` the ledger is, if it is in one.
async fn read(
    stack: Option<String>,
    name: String,
    root: Option<&Path>,
    store: Store,
) -> Result<Neighbour, Failure> {
    let ledger = LocalCopy::new(store);
    ledger.reload().await?;
    // A name that is not plain is stored with a digest after it.
    let plain = name.split('+').next().unwrap_or_default();
    let parts = root.map(|root| split_local_name(root, plain));
    Ok(Neighbour {
        stack,
        file: parts.map(|(file, _)| file.to_owned()),
        environment: parts.map_or(plain, |(_, rest)| rest).to_owned(),
        name,
        location: ledger.store.location(),
        records: ledger.records(),
    })
}

/// What an environment's ledger is called in `.stack/`. The stack files of one folder share that,
/// so the name includes that of the file, unless it is `stack.hcl`.
pub(super) fn local_name(stack: &Stack, environment: &str) -> String {
    let file = stack.files().first().and_then(|it| it.path().file_name());
    match file.filter(|file| *file != STACK_FILE) {
        Some(file) => format!("{}.{environment}", file.to_string_lossy()),
        None => environment.to_owned(),
    }
}

/// The stack file and the environment that [`local_name`] has joined.
fn split_local_name<'a>(root: &Path, name: &'a str) -> (&'a str, &'a str) {
    let dots = name.match_indices('.');
    dots.filter_map(|(at, _)| Some((name.get(..at)?, name.get(at + 1..)?)))
        .find(|(file, _)| file.ends_with(".hcl") || root.join(file).is_file())
        .unwrap_or((STACK_FILE, name))
}
