//! What a walk has to do with each node, so that the stages that it acts on have their values.

use std::collections::HashSet;

use stack_hcl_parse::stack::{BlockAddress, Purpose};
use stack_hcl_parse::syntax::Diagnostics;

use crate::failure::Failure;
use crate::graph::{NodeId, NodeMap};
use crate::kinds;
use crate::run::context::run::Run;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Role {
    Skip,
    /// Read only to learn which parts of its value are sensitive.
    Trace,
    /// Evaluated, or read as it stands.
    Read,
    Act,
}

pub(crate) type Roles = NodeMap<Role>;

/// The roles for a preview or an apply.
pub(crate) fn of_selection(run: &Run) -> Roles {
    let graph = run.graph();
    let role = |node| match graph.address(node) {
        BlockAddress::Output(_) if run.selection.is_everything() => Role::Read,
        _ if run.selection.has_block(node) => Role::Act,
        _ => Role::Skip,
    };
    with_reads(run, graph.map(role))
}

/// `role` for the nodes that are `wanted`, and all that has to be read for those.
pub(crate) fn of_nodes(run: &Run, role: Role, wanted: impl Fn(NodeId) -> bool) -> Roles {
    with_reads(
        run,
        run.graph()
            .map(|node| if wanted(node) { role } else { Role::Skip }),
    )
}

/// Adds all that has to be read for the given roles.
pub(crate) fn with_reads(run: &Run, mut roles: Roles) -> Roles {
    for node in run.graph().ids().rev() {
        for (reference, answer) in run.graph().references(node) {
            if let Some(before) = answer {
                roles[before] =
                    roles[before].max(needed(run, node, roles[node], reference.purpose()));
            }
        }
    }
    roles
}

/// Fails if the nodes need, in these roles, a variable that has no value.
pub(crate) fn check_variables(run: &Run, roles: &Roles) -> Result<(), Failure> {
    let (graph, analysis) = (run.graph(), &run.analysis);
    // An unknown value can hide that a secret goes into an input.
    let may_hide_a_secret = analysis.context.may_have_secrets()
        || (analysis.checked.stages.iter()).any(|it| it.arguments.has_sensitive());
    let (mut missing, mut seen) = (Diagnostics::new(), HashSet::new());
    for node in graph.ids() {
        for (purpose, error) in analysis.context.missing_variables(graph.block(node)) {
            let is_needed = match needed(run, node, roles[node], purpose) {
                Role::Skip => false,
                Role::Trace => may_hide_a_secret,
                Role::Read | Role::Act => true,
            };
            if is_needed && seen.insert(error.message().to_owned()) {
                missing.push(error);
            }
        }
    }
    Ok(missing.or(())?)
}

/// What a node in `role` needs of the values that an argument of that purpose reads.
fn needed(run: &Run, node: NodeId, role: Role, purpose: Purpose) -> Role {
    match role {
        Role::Skip => return Role::Skip,
        Role::Act => return Role::Read,
        Role::Trace | Role::Read if !run.graph().declares_a_stage(node) => return role,
        Role::Trace | Role::Read => {}
    }
    // A stage that is only read can be found without its contents.
    let is_found_by_its_contents = || {
        let config = run.analysis.config(node);
        config.is_some_and(|config| kinds::of(config).is_found_by_its_contents(&run.shared.host))
    };
    let is_content = matches!(purpose, Purpose::Inputs | Purpose::InputFiles);
    match purpose {
        Purpose::Order | Purpose::Readiness => Role::Skip,
        _ if !is_content || is_found_by_its_contents() => role,
        _ if lacks_a_memo_of_its_secrets(run, node) => Role::Trace,
        _ => Role::Skip,
    }
}

/// The ledger says which outputs of a stage are made of secrets. Without it, the inputs tell.
fn lacks_a_memo_of_its_secrets(run: &Run, node: NodeId) -> bool {
    let records = run.records_at(node);
    (run.graph().stage(node)).is_some_and(|stage| kinds::traits(stage.kind).has_outputs)
        && (records.is_empty() || records.values().any(|record| record.applied_at.is_none()))
}
