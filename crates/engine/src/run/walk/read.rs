//! Walks that only read, for the commands that neither plan nor apply.

use std::sync::Arc;

use super::forward::{self, Pass, Reached};
use super::roles::{self, Role, Roles};
use crate::event::{Event, Outcome, Phase};
use crate::failure::Failure;
use crate::graph::{NodeId, NodeSet};
use crate::run::context::run::Run;
use crate::run::job::carryover::Carryover;
use crate::run::job::values::Values;
use crate::run::stage::instance::StageRun;

/// How much of a stage's arguments a command needs.
#[derive(Clone, Copy)]
pub(crate) enum Need {
    /// Those that say where it is.
    Place,
    Everything,
}

/// The values of the `wanted` nodes as they stand.
pub(crate) async fn read(
    run: &Arc<Run>,
    wanted: impl Fn(NodeId) -> bool,
) -> Result<Values, Failure> {
    let roles = roles::of_nodes(run, Role::Read, wanted);
    roles::check_variables(run, &roles)?;
    let (reached, failure) = walk(run, roles).await;
    failure.map_or(Ok(reached.values), Err)
}

/// The values that some stages' arguments are made of. The tunnels stay open as long as this lives.
pub(crate) struct Arguments<'a> {
    run: &'a Arc<Run>,
    reached: Reached,
    /// Why some of them are missing.
    pub failure: Option<Failure>,
}

impl Arguments<'_> {
    pub(crate) fn stages(&self, node: NodeId) -> Result<Vec<StageRun>, Failure> {
        let expansion = self.reached.expansion(self.run, node, false);
        expansion.stages(&expansion.instances()?, &Carryover::default())
    }
}

/// Reads what the stages at `nodes` need, but not the stages themselves, unless one needs another.
pub(crate) async fn read_for<'a>(run: &'a Arc<Run>, nodes: &NodeSet, need: Need) -> Arguments<'a> {
    run.emit(Event::PhaseStarted { phase: Phase::Read });
    let role = match need {
        Need::Place => Role::Read,
        Need::Everything => Role::Act,
    };
    let mut roles = roles::of_nodes(run, role, |node| nodes.contains(&node));
    let graph = run.graph();
    if let Err(missing) = roles::check_variables(run, &roles) {
        return Arguments {
            run,
            reached: walk(run, graph.map(|_| Role::Skip)).await.0,
            failure: Some(missing),
        };
    }
    let needed = graph.upstream(nodes.iter().flat_map(|node| graph[*node].dependencies()));
    for node in nodes {
        roles[*node] = if needed.contains(node) {
            Role::Read
        } else {
            Role::Skip
        };
    }
    let (reached, failure) = walk(run, roles).await;
    Arguments {
        run,
        reached,
        failure,
    }
}

/// Such a walk has no summary of its own, so all that went wrong is one failure.
async fn walk(run: &Arc<Run>, roles: Roles) -> (Reached, Option<Failure>) {
    let (reached, walked) = forward::walk(run, Pass::Read, roles, &mut Carryover::default()).await;
    if run.is_interrupted() {
        return (reached, Some(Failure::interrupted()));
    }
    let failures = walked
        .reports
        .into_iter()
        .filter_map(|report| match report.outcome {
            Outcome::Failed(failure) => Some(failure),
            _ => None,
        });
    let failure = failures.reduce(|mut first, next| {
        first.diagnostics.extend(next.diagnostics);
        first
    });
    (reached, failure)
}
