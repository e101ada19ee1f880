//! The servers that fake stages act on, and the faults that they can be given.

use std::collections::BTreeMap;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::sync::Arc;
use std::time::Duration;

use stack_hcl_parse::stack::StageAddress;
use tokio::sync::Notify;

use crate::plan::{ChangeAction, Goal};
use crate::system::host::Interrupts;

/// What is in a place, as a state or a release would be.
#[derive(Clone, Debug)]
pub(crate) struct Thing {
    pub id: u64,
    pub serial: u64,
    pub resources: BTreeMap<String, String>,
}

impl Thing {
    pub(crate) fn token(&self) -> Option<String> {
        Some(format!("{}-{}", self.id, self.resources.get("v")?))
    }

    pub(crate) fn keys(&self) -> Option<&'static [&'static str]> {
        let v: u32 = self.resources.get("v")?.parse().ok()?;
        Some(if v % 2 == 1 { &["a", "b"] } else { &["a"] })
    }
}

/// A resource, what is done to it, and its new value.
pub(crate) type ResourceChange = (String, ChangeAction, Option<String>);

/// One round's changes to one place.
#[derive(Clone, Debug)]
pub(crate) struct Write {
    pub stage: StageAddress,
    pub place: String,
    pub goal: Goal,
    pub changes: Vec<ResourceChange>,
    /// Nothing is left in the place.
    pub empties: bool,
}

/// An apply that meets a fault has made the first half of its changes.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Fault {
    Error,
    Unreachable,
    /// SIGINT.
    Interrupt,
    /// SIGKILL. The call never returns, and whoever waits for [`Servers::killed`] drops the run.
    Kill,
}

#[derive(Default)]
pub(crate) struct Servers {
    pub things: BTreeMap<String, Thing>,
    pub writes: Vec<Write>,
    /// The fault, and how many calls succeed before it.
    pub fault: Option<(Fault, usize)>,
    pub interrupts: Interrupts,
    pub killed: Arc<Notify>,
    /// Decides how long each call takes, and so the order of stages that run side by side.
    pub seed: u64,
    last_id: u64,
    calls: BTreeMap<StageAddress, u64>,
}

impl Servers {
    /// It does not depend on other stages' calls, so that a seed always gives the same order.
    pub(super) fn latency(&mut self, stage: &StageAddress) -> Duration {
        let calls = self.calls.entry(stage.clone()).or_default();
        *calls += 1;
        let mut hasher = DefaultHasher::new();
        (self.seed, stage, *calls).hash(&mut hasher);
        Duration::from_millis(1 + hasher.finish() % 10_000)
    }

    pub(super) fn next_fault(&mut self) -> Option<Fault> {
        let (_, calls_left) = self.fault.as_mut()?;
        match calls_left.checked_sub(1) {
            Some(left) => *calls_left = left,
            None => return self.fault.take().map(|(fault, _)| fault),
        }
        None
    }

    pub(super) fn write(&mut self, mut write: Write) {
        if write.changes.is_empty() {
            return;
        }
        self.last_id += 1;
        let thing = self.things.entry(write.place.clone()).or_insert(Thing {
            id: self.last_id,
            serial: 0,
            resources: BTreeMap::new(),
        });
        thing.serial += 1;
        for (name, _, value) in write.changes.clone() {
            match value {
                Some(value) => thing.resources.insert(name, value),
                None => thing.resources.remove(&name),
            };
        }
        write.empties = thing.resources.is_empty();
        if write.empties {
            self.things.remove(&write.place);
        }
        self.writes.push(write);
    }
}
