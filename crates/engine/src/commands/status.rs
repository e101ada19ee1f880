//! What the ledger says of each stage, compared with the stack file. No tool is run.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use serde::Serialize;
use stack_hcl_parse::stack::{BlockAddress, StageAddress};

use crate::graph::analysis::Analysis;
use crate::ledger::Records;
use crate::run::Run;

#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct StackStatus {
    pub stack: String,
    pub environment: String,
    /// Where the ledger is; `None` if there is none yet.
    pub ledger: Option<String>,
    pub stages: Vec<StageStatus>,
}

#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct StageStatus {
    pub address: StageAddress,
    pub state: StageState,
    /// In RFC 3339 form.
    pub applied_at: Option<String>,
    pub commit: Option<String>,
    pub place: BTreeMap<String, String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum StageState {
    Applied,
    NotApplied,
    /// A run is changing it, or died while it was, or its last change or `ready` check failed.
    Unfinished,
    /// A dropped instance, or one that a `removed` block names.
    Leaving,
    Orphaned,
}

pub(super) fn of(run: &Run) -> StackStatus {
    let ledger = &run.shared.ledger;
    StackStatus {
        stack: run.shared.stack_name.clone(),
        environment: run.shared.environment.clone(),
        ledger: ledger.existed().then(|| ledger.location()),
        stages: stages(&run.analysis, Arc::unwrap_or_clone(run.records.all())),
    }
}

/// The stages in the order in which they run, then the orphans.
fn stages(analysis: &Analysis, mut records: Records) -> Vec<StageStatus> {
    let graph = &analysis.graph;
    let mut wanted: BTreeMap<BlockAddress, BTreeSet<StageAddress>> = BTreeMap::new();
    for stage in &analysis.checked.stages {
        wanted
            .entry(stage.address.block())
            .or_default()
            .insert(stage.address.clone());
    }
    let mut stages = Vec::new();
    for node in graph.filter(|node| graph[node].is_last_part()) {
        let Some(block) = graph.stage(node) else {
            continue;
        };
        let is_removal = graph.block(node).removal_destroys().is_some();
        let wanted = wanted
            .remove(&block.block())
            .filter(|_| !is_removal)
            .unwrap_or_default();
        let is_undecided = analysis.checked.undecided.contains(&block.block());
        let has_unknown_keys = !is_removal
            && wanted.is_empty()
            && (is_undecided || graph.reads_keys_at_run_time(node));
        let recorded = records.keys().filter(|it| it.block() == block.block());
        let mut addresses: BTreeSet<StageAddress> = recorded.chain(&wanted).cloned().collect();
        if has_unknown_keys && addresses.is_empty() {
            addresses.insert(block);
        }
        for address in addresses {
            let leaving =
                (!has_unknown_keys && !wanted.contains(&address)).then_some(StageState::Leaving);
            stages.push(status(address, &mut records, leaving));
        }
    }
    for address in records.keys().cloned().collect::<Vec<_>>() {
        stages.push(status(address, &mut records, Some(StageState::Orphaned)));
    }
    stages
}

fn status(
    address: StageAddress,
    records: &mut Records,
    unwanted: Option<StageState>,
) -> StageStatus {
    let record = records.remove(&address);
    let state = unwanted.unwrap_or(match &record {
        None => StageState::NotApplied,
        Some(record) if record.in_flight || record.failed || record.applied_at.is_none() => {
            StageState::Unfinished
        }
        Some(_) => StageState::Applied,
    });
    let record = record.unwrap_or_default();
    let applied_at = record.applied_at.map(|time| format!("{time:.0}"));
    StageStatus {
        address,
        state,
        applied_at,
        commit: record.commit,
        place: record.place.unwrap_or_default(),
    }
}
