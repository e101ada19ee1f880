//! Refuses to destroy what an orphan, or a stage that is not selected, stands on.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use stack_hcl_parse::stack::{BlockAddress, StageAddress};
use stack_hcl_parse::syntax::{Diagnostic, Diagnostics};

use super::Run;
use super::expand::stage_of;
use super::forward::{Forward, Pass};
use super::removal::{self, Leaving};
use super::select::{Role, with_reads};

/// An instance that exists, and that the run will not touch.
struct Bystander {
    address: StageAddress,
    /// `None` for an orphan.
    node: Option<usize>,
    depends_on: Vec<StageAddress>,
}

/// For `destroy`. The dependents are also asked themselves, as the ledger may be missing.
pub(super) async fn check_destroy(
    run: &Arc<Run>,
    doomed: &BTreeSet<usize>,
) -> Result<(), Diagnostics> {
    let mut asked = after(run, doomed);
    asked.retain(|node| !doomed.contains(node) || run.selection.names_keys(run, *node));
    let mut bystanders = recorded_bystanders(run);
    for (node, address) in standing(run, &asked, true).await {
        if !run.selection.has_instance(run, node, &address) {
            bystanders.push(Bystander {
                address,
                node: Some(node),
                depends_on: Vec::new(),
            });
        }
    }
    check(run, doomed, &bystanders, |node, twin, bystander| {
        let goes = |stage: &StageAddress| run.selection.has_instance(run, node, stage);
        let records = run.records_at(node);
        let keeps_its_twin = twin.key.is_some() && !goes(twin);
        if records.is_empty() {
            bystander.node.is_some() && !keeps_its_twin
        } else {
            records.keys().any(goes) && !(keeps_its_twin && records.contains_key(twin))
        }
    })
}

/// For `apply`, where a dependent may well outlive some instances of a stage, but not all or its twin.
pub(super) fn check_removal(run: &Run, leaving: &Leaving) -> Result<(), Diagnostics> {
    let doomed = leaving.keys().copied().collect();
    check(run, &doomed, &recorded_bystanders(run), |node, twin, _| {
        let goes = |stage: &StageAddress| {
            leaving
                .get(&node)
                .into_iter()
                .flatten()
                .any(|one| one.address == *stage)
        };
        let records = run.records_at(node);
        !records.is_empty() && (records.keys().all(goes) || goes(twin))
    })
}

/// `endangers` gets a doomed node, its instance with a dependent's key (the twin), and that dependent.
fn check(
    run: &Run,
    doomed: &BTreeSet<usize>,
    bystanders: &[Bystander],
    endangers: impl Fn(usize, &StageAddress, &Bystander) -> bool,
) -> Result<(), Diagnostics> {
    let mut refusals = BTreeMap::new();
    for &node in doomed.iter().filter(|_| !bystanders.is_empty()) {
        let block = run.block(node);
        let Some(stage) =
            stage_of(block.address()).filter(|_| block.removal_destroys() != Some(false))
        else {
            continue;
        };
        let downstream = run.analysis.graph.downstream(BTreeSet::from([node]));
        for bystander in bystanders {
            let depends = bystander.depends_on.contains(&stage)
                || bystander
                    .node
                    .is_some_and(|node| downstream.contains(&node));
            let twin = StageAddress {
                key: bystander.address.key.clone(),
                ..stage.clone()
            };
            if depends && twin != bystander.address && endangers(node, &twin, bystander) {
                refusals.insert(&bystander.address, refusal(run, bystander, &stage));
            }
        }
    }
    refusals.into_values().collect::<Diagnostics>().or(())
}

fn refusal(
    run: &Run,
    Bystander { address, node, .. }: &Bystander,
    doomed: &StageAddress,
) -> Diagnostic {
    let error = |what: &str| {
        Diagnostic::error(format!(
            "{address} is {what}, and depends on {doomed}, which would be destroyed"
        ))
    };
    match node {
        Some(node) => error("not selected")
            .at(run.block(*node).span(), "")
            .with_help("select it too, or add --with-dependents"),
        None => error("orphaned").with_help(removal::how_to_decide(address)),
    }
}

fn recorded_bystanders(run: &Run) -> Vec<Bystander> {
    let nodes = removal::last_nodes(run);
    (run.records().iter())
        .map(|(address, record)| Bystander {
            node: nodes.get(&address.block()).copied(),
            address: address.clone(),
            depends_on: record.depends_on.clone(),
        })
        .filter(|one| {
            one.node
                .is_none_or(|node| !run.selection.has_instance(run, node, &one.address))
        })
        .collect()
}

/// The nodes of the stages that read from one of `nodes`, however indirectly.
pub(super) fn after(run: &Run, nodes: &BTreeSet<usize>) -> BTreeSet<usize> {
    let graph = &run.analysis.graph;
    let readers = (0..graph.nodes.len()).filter(|node| {
        graph.nodes[*node]
            .answers
            .iter()
            .flatten()
            .any(|before| nodes.contains(before))
    });
    let mut after = graph.downstream(readers.collect());
    after.retain(|node| stage_of(run.block(*node).address()).is_some());
    after
}

/// Asks the stages at `nodes` for the instances that exist, or may. One that cannot be asked as what
/// it comes from is absent counts as absent too, if `absence_spreads`.
pub(super) async fn standing(
    run: &Arc<Run>,
    nodes: &BTreeSet<usize>,
    absence_spreads: bool,
) -> Vec<(usize, StageAddress)> {
    let mut roles = vec![Role::Skip; run.analysis.graph.nodes.len()];
    let mut nodes = nodes.clone();
    nodes.retain(|node| matches!(run.block(*node).address(), BlockAddress::Stage(..)));
    if nodes.is_empty() {
        return Vec::new();
    }
    nodes.iter().for_each(|node| roles[*node] = Role::Read);
    let pass = Pass::BeforeDestroy { preview: true };
    let (mut reached, _) = Forward::new(run, pass, with_reads(run, roles)).walk().await;
    let mut standing = Vec::new();
    for node in nodes {
        if !(absence_spreads && reached.values.wake([node]).absent) {
            let whole_block = || stage_of(run.block(node).address()).into_iter().collect();
            let found = reached.found.remove(&node).unwrap_or_else(whole_block);
            standing.extend(found.into_iter().map(|stage| (node, stage)));
        }
    }
    standing
}
