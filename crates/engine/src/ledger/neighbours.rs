//! The other ledgers that are kept beside this one: of other environments, and of other stacks.

use std::sync::Arc;

use super::{Ledger, Records};
use crate::failure::Failure;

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

impl Ledger {
    pub(crate) async fn neighbours(&self) -> Result<Neighbours, Failure> {
        let mut found = Neighbours::default();
        for (stack, name, store) in self.0.store.neighbours(&mut found.denied).await? {
            let ledger = Self::at(store, &self.0.root, self.0.interrupts.clone());
            match ledger.reload().await {
                Ok(()) => found.readable.push(Neighbour {
                    stack,
                    name,
                    location: ledger.location(),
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
