//! Walks the graph from dependents to dependencies, destroying stages.

use std::sync::Arc;

use petgraph::algo::has_path_connecting;
use stack_hcl_parse::stack::{Instance, Instances};
use stack_hcl_parse::syntax::{Diagnostic, Diagnostics};

use crate::failure::Failure;
use crate::graph::{Edges, NodeId, NodeSet};
use crate::plan::Goal;
use crate::run::context::removal::{self, Leaving, declared};
use crate::run::context::run::Run;
use crate::run::job::carryover::Carryover;
use crate::run::job::mode::Mode;
use crate::run::job::result::{Job, JobResult};
use crate::run::stage::expand::Expansion;
use crate::run::stage::jobs;
use crate::run::stage::speculative::Speculated;
use crate::run::walk::dispatch::{self, Observation, SpareWork, Walked, Walker};
use crate::run::walk::forward::Reached;

/// Which instances of the walk's nodes go.
#[derive(Clone, Copy)]
pub(super) enum Extent<'a> {
    Selection,
    Leaving(&'a Leaving),
}

struct Backward<'a> {
    run: &'a Arc<Run>,
    nodes: &'a NodeSet,
    extent: Extent<'a>,
    mode: &'a Mode,
    reached: Reached,
    carryover: &'a mut Carryover,
}

pub(super) async fn walk(
    run: &Arc<Run>,
    nodes: &NodeSet,
    extent: Extent<'_>,
    mode: &Mode,
    reached: Reached,
    carryover: &mut Carryover,
) -> Walked {
    let mut order = with_recorded_edges(run);
    order.reverse();
    dispatch::walk(
        run,
        &order,
        &mut Backward {
            run,
            nodes,
            extent,
            mode,
            reached,
            carryover,
        },
    )
    .await
}

/// The graph's edges. A `removed` block may have lost its references, so the ledger adds its own.
pub(crate) fn with_recorded_edges(run: &Run) -> Edges {
    let mut edges = run.graph().edges_to_destroy();
    for (node, dependency) in removal::recorded_edges(run) {
        if !has_path_connecting(&edges, node, dependency, None) {
            edges.add_edge(dependency, node, ());
        }
    }
    edges
}

/// The job for an instance that the stack file no longer wants.
fn remove(
    expansion: &Expansion<'_>,
    instance: &Instance,
    mode: &Mode,
    carryover: &mut Carryover,
) -> Result<Option<Job>, Failure> {
    let Expansion { run, node, .. } = *expansion;
    let given_up = run.selection.forgets(node, &instance.address);
    if given_up || run.graph().block(node).removal_destroys() == Some(false) {
        return Ok(Some(jobs::forget(run, &instance.address, mode, given_up)));
    }
    let stage = expansion.stage(instance, Goal::Destroy, carryover);
    let job = stage.map(|stage| jobs::converge(stage, mode, carryover, Speculated::default()));
    if removal::may_be_left_over(run, node) {
        // A stage that was never meant to run here need not be within reach.
        return Ok(job.ok().map(Job::tolerant));
    }
    job.map(Some)
}

/// Keys that cannot be read do not show that a block has no instances.
fn without_keys(expansion: &Expansion<'_>, mode: &Mode) -> Result<Option<Job>, Failure> {
    let Expansion { run, node, .. } = *expansion;
    let upstream = expansion.upstream();
    let is_lost =
        !upstream.tolerated.is_empty() && !upstream.absent && run.records_at(node).is_empty();
    let Some(stage) = run.graph().stage(node).filter(|_| is_lost) else {
        return Ok(None);
    };
    if run.selection.forgets(node, &stage) {
        return Ok(Some(jobs::forget(run, &stage, mode, true)));
    }
    let error = Diagnostic::error(format!(
        "the instances of {stage} are not known, and the ledger has none"
    ))
    .at(run.graph().block(node).span(), "")
    .with_help(format!(
        "restore what its keys come from, or give it up with `{}`",
        run.forget_command(&stage)
    ));
    let mut diagnostics = Diagnostics::from(error);
    diagnostics.extend(upstream.reasons());
    Err(diagnostics.into())
}

impl Walker for Backward<'_> {
    fn expand(&mut self, node: NodeId) -> Result<Vec<Job>, Failure> {
        let Self { run, mode, .. } = *self;
        let (graph, is_preview) = (run.graph(), mode.is_preview());
        let is_last_part = graph[node].is_last_part();
        // A preview shows all of a stage at its last part.
        if !self.nodes.contains(&node) || (is_preview && !is_last_part) {
            return Ok(Vec::new());
        }
        let expansion = self
            .reached
            .expansion(run, graph.last_part_of(node), is_preview);
        let mut jobs = Vec::new();
        if let Extent::Leaving(leaving) = self.extent {
            for instance in leaving.get(&node).into_iter().flatten() {
                jobs.extend(remove(&expansion, instance, mode, self.carryover)?);
            }
            return Ok(jobs);
        }
        let instances = expansion.instances()?;
        let is_selected = |one: &&Instance| run.selection.has_instance(node, &one.address);
        let live = declared(&instances)
            .iter()
            .filter(|_| graph.declares_a_stage(node));
        for instance in live.filter(is_selected) {
            if run.selection.forgets(node, &instance.address) {
                jobs.extend(is_last_part.then(|| jobs::forget(run, &instance.address, mode, true)));
                continue;
            }
            let mut stage = expansion.stage(instance, Goal::Destroy, self.carryover)?;
            let previous = graph[node].previous.filter(|_| !is_preview);
            stage.situation.destroy_only = previous.map(|part| graph.late_links(part));
            jobs.push(jobs::converge(
                stage,
                mode,
                self.carryover,
                Speculated::default(),
            ));
        }
        if is_last_part {
            if matches!(instances, Instances::Unknown) {
                jobs.extend(without_keys(&expansion, mode)?);
            }
            for instance in removal::instances_to_remove(run, node, &instances)
                .iter()
                .filter(is_selected)
            {
                jobs.extend(remove(&expansion, instance, mode, self.carryover)?);
            }
        }
        Ok(jobs)
    }

    fn close(&mut self, node: NodeId, _: bool, mut results: Vec<JobResult>) {
        (results.iter_mut()).for_each(|result| self.carryover.take_from(&mut result.carryover));
        self.reached.tunnels.release(node);
    }

    fn spare_work(&mut self) -> Option<SpareWork> {
        None
    }

    fn observed(&mut self, _: Observation) {}

    fn acts_on(&self, node: NodeId) -> bool {
        self.nodes.contains(&node)
    }

    fn rank(&self, node: NodeId) -> usize {
        usize::MAX - node.index()
    }
}
