//! Refuses to destroy what an orphan, or a stage that is not selected, stands on.

use std::collections::BTreeMap;
use std::sync::Arc;

use stack_hcl_parse::stack::StageAddress;
use stack_hcl_parse::syntax::{Diagnostic, Diagnostics};

use crate::graph::{NodeId, NodeSet};
use crate::run::context::removal::{self, Leaving};
use crate::run::context::run::Run;
use crate::run::job::carryover::Carryover;
use crate::run::job::mode::Mode;
use crate::run::walk::forward::{self, Pass};
use crate::run::walk::roles::{self, Role};

/// An instance that exists, and that the run will not touch.
struct Untouched {
    address: StageAddress,
    /// `None` for an orphan.
    node: Option<NodeId>,
    depends_on: Vec<StageAddress>,
}

/// For `destroy`. The dependents are also asked themselves, as the ledger may be missing.
pub(super) async fn check_destroy(
    run: &Arc<Run>,
    destroyed: &NodeSet,
    carryover: &mut Carryover,
) -> Result<(), Diagnostics> {
    let mut asked = stages_after(run, destroyed);
    asked.retain(|node| !destroyed.contains(node) || run.selection.names_keys(*node));
    let mut untouched = recorded_untouched(run);
    for (node, address) in standing(run, &asked, true, carryover).await {
        if !run.selection.has_instance(node, &address) {
            untouched.push(Untouched {
                address,
                node: Some(node),
                depends_on: Vec::new(),
            });
        }
    }
    check(run, destroyed, &untouched, |node, same_key, dependent| {
        let goes = |stage: &StageAddress| run.selection.has_instance(node, stage);
        let records = run.records_at(node);
        let same_key_stays = same_key.key.is_some() && !goes(same_key);
        if records.is_empty() {
            dependent.node.is_some() && !same_key_stays
        } else {
            records.keys().any(goes) && !(same_key_stays && records.contains_key(same_key))
        }
    })
}

/// For `apply`. A dependent may well outlive some instances of a stage, but not all of them, and not
/// the one with its own key.
pub(super) fn check_removal(run: &Run, leaving: &Leaving) -> Result<(), Diagnostics> {
    let nodes = leaving.keys().copied().collect();
    check(
        run,
        &nodes,
        &recorded_untouched(run),
        |node, same_key, _| {
            let goes = |stage: &StageAddress| removal::is_leaving(leaving, node, stage);
            let records = run.records_at(node);
            !records.is_empty() && (records.keys().all(goes) || goes(same_key))
        },
    )
}

/// `endangers` gets one of `nodes`, its instance that has a dependent's key, and that dependent.
fn check(
    run: &Run,
    nodes: &NodeSet,
    untouched: &[Untouched],
    endangers: impl Fn(NodeId, &StageAddress, &Untouched) -> bool,
) -> Result<(), Diagnostics> {
    let graph = run.graph();
    let mut refusals = BTreeMap::new();
    for &node in nodes.iter().filter(|_| !untouched.is_empty()) {
        let is_forgotten = graph.block(node).removal_destroys() == Some(false);
        let Some(stage) = graph.stage(node).filter(|_| !is_forgotten) else {
            continue;
        };
        let downstream = graph.downstream([node]);
        for other in untouched {
            let depends = other.depends_on.contains(&stage)
                || other.node.is_some_and(|node| downstream.contains(&node));
            let same_key = StageAddress {
                key: other.address.key.clone(),
                ..stage.clone()
            };
            if depends && same_key != other.address && endangers(node, &same_key, other) {
                refusals.insert(&other.address, refusal(run, other, &stage));
            }
        }
    }
    refusals.into_values().collect::<Diagnostics>().or(())
}

fn refusal(
    run: &Run,
    Untouched { address, node, .. }: &Untouched,
    destroyed: &StageAddress,
) -> Diagnostic {
    let error = |what: &str| {
        Diagnostic::error(format!(
            "{address} is {what}, and depends on {destroyed}, which would be destroyed"
        ))
    };
    match node {
        Some(node) => error("not selected")
            .at(run.graph().block(*node).span(), "")
            .with_help("select it too, or add --with-dependents"),
        None => error("orphaned").with_help(removal::how_to_decide(address)),
    }
}

fn recorded_untouched(run: &Run) -> Vec<Untouched> {
    let nodes = run.graph().last_parts();
    (run.records.all().iter())
        .filter(|(address, _)| !run.selection.forgets_orphan(address))
        .map(|(address, record)| Untouched {
            node: nodes.get(&address.block()).copied(),
            address: address.clone(),
            depends_on: record.depends_on.clone(),
        })
        .filter(|one| {
            one.node
                .is_none_or(|node| !run.selection.has_instance(node, &one.address))
        })
        .collect()
}

/// The nodes of the stages that read from one of `nodes`, however indirectly.
pub(super) fn stages_after(run: &Run, nodes: &NodeSet) -> NodeSet {
    let graph = run.graph();
    let readers = graph.filter(|node| graph[node].sources().any(|before| nodes.contains(&before)));
    let mut after = graph.downstream(readers);
    after.retain(|node| graph.stage(*node).is_some());
    after
}

/// Asks the stages at `nodes` for the instances that exist, or may. If `absence_spreads`, one that
/// cannot be asked because what it comes from is absent counts as absent too.
pub(super) async fn standing(
    run: &Arc<Run>,
    nodes: &NodeSet,
    absence_spreads: bool,
    carryover: &mut Carryover,
) -> Vec<(NodeId, StageAddress)> {
    let graph = run.graph();
    let mut nodes = nodes.clone();
    nodes.retain(|node| graph.declares_a_stage(*node));
    if nodes.is_empty() {
        return Vec::new();
    }
    let roles = roles::of_nodes(run, Role::Read, |node| nodes.contains(&node));
    let (mut reached, _) =
        forward::walk(run, Pass::BeforeDestroy(&Mode::Preview), roles, carryover).await;
    let mut standing = Vec::new();
    for node in nodes {
        if !(absence_spreads && reached.values.upstream([node]).absent) {
            let found = reached
                .found
                .remove(&node)
                .unwrap_or_else(|| Vec::from_iter(graph.stage(node)));
            standing.extend(found.into_iter().map(|stage| (node, stage)));
        }
    }
    standing
}
