//! The ledger's records, under the names that `moved` blocks give them.

use std::sync::{Arc, Mutex};

use stack_hcl_parse::eval::Value;
use stack_hcl_parse::stack::{Instance, Moved, StageAddress};

use crate::failure::Failure;
use crate::ledger::{Ledger, Record, Records};
use crate::system::sync::locked;

/// The memo that keeps `each.value`, so that an instance can be destroyed once its key is dropped.
pub(crate) const EACH_VALUE: &str = "each_value";

pub(crate) struct MovedRecords {
    ledger: Ledger,
    moves: Vec<Moved>,
    state: Mutex<Moves>,
}

enum Moves {
    /// The ledger has the new names, or there are none.
    Stored,
    /// The ledger has the old names. `renamed` was made from `stored`.
    Pending {
        stored: Arc<Records>,
        renamed: Arc<Records>,
    },
}

impl MovedRecords {
    pub(super) fn new(ledger: Ledger, moves: Vec<Moved>) -> Self {
        let state = Mutex::new(match moves.is_empty() {
            true => Moves::Stored,
            false => Moves::Pending {
                stored: Arc::default(),
                renamed: Arc::default(),
            },
        });
        Self {
            ledger,
            moves,
            state,
        }
    }

    pub(crate) fn all(&self) -> Arc<Records> {
        let now = self.ledger.records();
        let Moves::Pending { stored, renamed } = &mut *locked(&self.state) else {
            return now;
        };
        // Until the moves are stored, the records only change when a lock is taken.
        if !Arc::ptr_eq(stored, &now) {
            let mut records = Records::clone(&now);
            rename(&self.moves, &mut records);
            (*stored, *renamed) = (now, Arc::new(records));
        }
        Arc::clone(renamed)
    }

    pub(crate) fn get(&self, stage: &StageAddress) -> Option<Record> {
        let is_stored = matches!(*locked(&self.state), Moves::Stored);
        match is_stored {
            true => self.ledger.record(stage),
            false => self.all().get(stage).cloned(),
        }
    }

    pub(crate) fn has(&self, stage: &StageAddress) -> bool {
        self.get(stage).is_some()
    }

    /// The records of all the instances of `stage`'s block.
    pub(crate) fn of_block(&self, stage: &StageAddress) -> Records {
        let first = StageAddress {
            key: None,
            ..stage.clone()
        };
        (self.all().range(first..))
            .take_while(|(other, _)| other.kind == stage.kind && other.name == stage.name)
            .map(|(stage, record)| (stage.clone(), record.clone()))
            .collect()
    }

    /// The name that the ledger has for `stage` until its move is stored.
    pub(crate) fn stored_name(&self, stage: &StageAddress) -> StageAddress {
        if self.ledger.record(stage).is_some() || !self.has(stage) {
            return stage.clone();
        }
        let stored = self.ledger.records();
        let old = stored
            .keys()
            .find(|old| new_name(&self.moves, old) == *stage);
        old.unwrap_or(stage).clone()
    }

    /// The name that the stack file gives to a stage that some ledger has as `stored`.
    pub(crate) fn current_name(&self, stored: &StageAddress) -> StageAddress {
        new_name(&self.moves, stored)
    }

    pub(crate) fn has_moves_to_store(&self) -> bool {
        !self.all().keys().eq(self.ledger.records().keys())
    }

    pub(crate) async fn store_moves(&self) -> Result<(), Failure> {
        if self.has_moves_to_store() {
            self.ledger
                .change_all(|records| rename(&self.moves, records))
                .await?;
        }
        *locked(&self.state) = Moves::Stored;
        Ok(())
    }

    pub(crate) async fn remove(&self, stage: &StageAddress) -> Result<(), Failure> {
        self.ledger.change(stage, |record| *record = None).await
    }
}

/// The instance that a record was made for.
pub(crate) fn instance(address: &StageAddress, record: &Record) -> Instance {
    match record.memo.get(EACH_VALUE) {
        Some(value) => Instance::with_value(address.clone(), Value::from_json(value)),
        None => Instance::bare(address.clone()),
    }
}

fn new_name(moves: &[Moved], old: &StageAddress) -> StageAddress {
    let next = |name: &StageAddress| {
        moves
            .iter()
            .find_map(|moved| match (&moved.from.key, &moved.to.key) {
                _ if moved.from == *name => Some(moved.to.clone()),
                (None, None) if moved.from.block() == name.block() => Some(StageAddress {
                    key: name.key.clone(),
                    ..moved.to.clone()
                }),
                _ => None,
            })
    };
    let names = std::iter::successors(Some(old.clone()), next);
    names
        .take(moves.len() + 1)
        .last()
        .unwrap_or_else(|| old.clone())
}

/// A record whose new name is taken keeps its old one, and is reported as an orphan.
fn rename(moves: &[Moved], records: &mut Records) {
    for old in Vec::from_iter(records.keys().cloned()) {
        let new = new_name(moves, &old);
        if !records.contains_key(&new)
            && let Some(record) = records.remove(&old)
        {
            records.insert(new, record);
        }
    }
    for before in records
        .values_mut()
        .flat_map(|record| &mut record.depends_on)
    {
        *before = StageAddress {
            key: None,
            ..new_name(moves, before)
        };
    }
}
