//! Destroys stages: reads what they need in the usual order, then walks the graph backwards.

use std::collections::BTreeSet;
use std::sync::Arc;

use stack_hcl_parse::stack::{
    BlockAddress, Instance, Instances, StageAddress, StageKind, ToolConfig,
};
use stack_hcl_parse::syntax::{Diagnostic, Diagnostics};

use super::expand::{Expansion, declared, stage_of};
use super::forward::{Forward, Pass, Reached};
use super::merge::merge_reports;
use super::removal::Leaving;
use super::select::{Role, with_reads};
use super::walk::{Finding, Job, Walked, Walker, walk};
use super::{Run, dependents, removal};
use crate::event::Outcome;
use crate::failure::Failure;
use crate::plan::Goal;

#[derive(Clone, Copy)]
enum Extent<'a> {
    /// Every selected stage.
    Everything,
    /// Only what the stack file no longer wants.
    Only(&'a Leaving),
}

struct Teardown<'a> {
    run: &'a Arc<Run>,
    extent: Extent<'a>,
    preview: bool,
    doomed: BTreeSet<usize>,
    reached: Reached,
}

pub(super) async fn of_selection(run: &Arc<Run>, preview: bool) -> Result<Walked, Failure> {
    let doomed = (0..run.analysis.graph.nodes.len())
        .filter(|node| run.selection.has_block(run, *node))
        .collect();
    dependents::check_destroy(run, &without_forgotten(run, &doomed)).await?;
    Ok(tear_down(run, doomed, Extent::Everything, preview).await)
}

/// A stage that is only forgotten stays as it is, so nothing has to run or go before it.
fn without_forgotten(run: &Run, doomed: &BTreeSet<usize>) -> BTreeSet<usize> {
    let is_destroyed = |node: &usize| !run.selection.only_forgets(run, *node);
    doomed.iter().copied().filter(is_destroyed).collect()
}

pub(super) async fn of_leaving(run: &Arc<Run>, leaving: &Leaving, preview: bool) -> Walked {
    let doomed = leaving.keys().copied().collect();
    tear_down(run, doomed, Extent::Only(leaving), preview).await
}

async fn tear_down(
    run: &Arc<Run>,
    doomed: BTreeSet<usize>,
    extent: Extent<'_>,
    preview: bool,
) -> Walked {
    let roles = roles(run, &doomed, extent).await;
    let (reached, mut before) = Forward::new(run, Pass::BeforeDestroy { preview }, roles)
        .walk()
        .await;
    before.plans.retain(|plan| plan.action.is_pending());
    before
        .reports
        .retain(|report| !matches!(report.outcome, Outcome::Unchanged));
    if before
        .reports
        .iter()
        .any(|report| !matches!(report.outcome, Outcome::Done))
    {
        return before;
    }
    let mut teardown = Teardown {
        run,
        extent,
        preview,
        doomed,
        reached,
    };
    let mut walked = walk(run, &reversed(run), &mut teardown).await;
    // A disabled stage that was only looked for, and not found, needs no entry.
    let nodes = removal::last_nodes(run);
    let was_sought = |stage: &StageAddress| {
        nodes
            .get(&stage.block())
            .is_some_and(|node| removal::may_be_left_over(run, *node))
    };
    walked
        .plans
        .retain(|plan| plan.action.is_pending() || !was_sought(&plan.address));
    walked.reports.retain(|report| {
        !(matches!(report.outcome, Outcome::Unchanged)
            && report.stage.as_ref().is_some_and(was_sought))
    });
    before.plans.extend(walked.plans);
    Walked {
        plans: before.plans,
        reports: merge_reports(before.reports.into_iter().chain(walked.reports)),
    }
}

/// What has to be read, or run, before `doomed` can be destroyed.
async fn roles(run: &Arc<Run>, doomed: &BTreeSet<usize>, extent: Extent<'_>) -> Vec<Role> {
    let mut roles = vec![Role::Skip; run.analysis.graph.nodes.len()];
    for &node in doomed {
        let block = run.block(node);
        let uninstalls = matches!(block.address(), BlockAddress::Stage(StageKind::Helm, _));
        for (reference, answer) in block
            .references()
            .iter()
            .zip(&run.analysis.graph.nodes[node].answers)
        {
            if let Some(before) = answer.filter(|_| !(uninstalls && reference.argument == "values"))
            {
                roles[before] = Role::Read;
            }
        }
    }
    let destroyed = without_forgotten(run, doomed);
    for node in run.analysis.graph.upstream(destroyed.clone()) {
        if runs_first(run, node, &destroyed, extent).await {
            roles[node] = Role::Act;
        }
    }
    with_reads(run, roles)
}

/// Whether `node` is a `before_destroy` task, and there is something to run it for.
async fn runs_first(
    run: &Arc<Run>,
    node: usize,
    doomed: &BTreeSet<usize>,
    extent: Extent<'_>,
) -> bool {
    let config = run.analysis.checked.stage_of(run.block(node).address());
    let task = match config.map(|config| &config.tool) {
        Some(ToolConfig::Task(task)) if task.before_destroy => task,
        _ => return false,
    };
    let served = &dependents::after(run, &BTreeSet::from([node])) & doomed;
    let is_recorded = served.iter().any(|node| !run.records_at(*node).is_empty());
    let has_ledger = run.shared.ledger.existed();
    match extent {
        // New arguments or triggers are for the apply that follows, after the task's own upstreams.
        Extent::Only(_) => {
            task.unless.is_some() && !served.is_empty() && (is_recorded || !has_ledger)
        }
        Extent::Everything if is_recorded || !run.records_at(node).is_empty() => true,
        Extent::Everything => !dependents::standing(run, &served, has_ledger)
            .await
            .is_empty(),
    }
}

/// The graph backwards. A `removed` block may have lost its references, so the ledger adds its own.
pub(super) fn reversed(run: &Run) -> Vec<Vec<usize>> {
    let mut after = vec![Vec::new(); run.analysis.graph.nodes.len()];
    for (position, node) in run.analysis.graph.nodes.iter().enumerate() {
        node.dependencies()
            .into_iter()
            .for_each(|before| after[before].push(position));
    }
    for (removed, dependency) in removal::recorded_edges(run) {
        if !reaches(&after, removed, dependency) {
            after[dependency].push(removed);
        }
    }
    after
}

pub(super) fn reaches(edges: &[Vec<usize>], from: usize, to: usize) -> bool {
    let (mut seen, mut next) = (BTreeSet::from([from]), vec![from]);
    while let Some(node) = next.pop() {
        next.extend(edges[node].iter().filter(|onward| seen.insert(**onward)));
    }
    seen.contains(&to)
}

impl Teardown<'_> {
    /// Keys that cannot be read do not show that a block has no instances.
    fn without_keys(&self, node: usize) -> Result<Option<Job>, Failure> {
        let (run, block) = (self.run, self.run.block(node));
        let wake = self
            .reached
            .values
            .wake(run.analysis.graph.nodes[node].dependencies());
        let is_lost = !wake.troubles.is_empty() && !wake.absent && run.records_at(node).is_empty();
        let Some(stage) = stage_of(block.address()).filter(|_| is_lost) else {
            return Ok(None);
        };
        if run.selection.forgets(run, node, &stage) {
            return Ok(Some(removal::forget(run, &stage, self.preview, true)));
        }
        let error = Diagnostic::error(format!(
            "the instances of {stage} are not known, and the ledger has none"
        ))
        .at(block.span(), "")
        .with_help(format!(
            "restore what its keys come from, or give it up with `{}`",
            run.forget_command(&stage)
        ));
        let mut diagnostics = Diagnostics::from(error);
        diagnostics.extend(
            wake.troubles
                .into_values()
                .flat_map(|trouble| trouble.diagnostics),
        );
        Err(diagnostics.into())
    }
}

impl Walker for Teardown<'_> {
    fn expand(&mut self, node: usize) -> Result<Vec<Job>, Failure> {
        let Self { run, preview, .. } = *self;
        // A preview shows all of a stage at its last part.
        if !self.doomed.contains(&node)
            || (preview && run.analysis.graph.nodes[node].early.is_some())
        {
            return Ok(Vec::new());
        }
        let block = run.analysis.graph.nodes[node].block;
        let last = (node..run.analysis.graph.nodes.len())
            .find(|later| {
                run.analysis.graph.nodes[*later].block == block
                    && run.analysis.graph.nodes[*later].early.is_none()
            })
            .unwrap_or(node);
        let tunnels = self.reached.tunnels.addresses();
        let expansion = Expansion {
            run,
            node: last,
            values: &self.reached.values,
            tunnels,
            preview,
        };
        let mut jobs = Vec::new();
        if let Extent::Only(leaving) = self.extent {
            for instance in leaving.get(&node).into_iter().flatten() {
                jobs.extend(removal::job(&expansion, instance)?);
            }
            return Ok(jobs);
        }
        let instances = expansion.instances()?;
        let selected =
            |instance: &&Instance| run.selection.has_instance(run, node, &instance.address);

        let is_live = matches!(run.block(node).address(), BlockAddress::Stage(..));
        if is_live {
            for instance in declared(&instances).iter().filter(selected) {
                if run.selection.forgets(run, node, &instance.address) {
                    jobs.extend(
                        (node == last)
                            .then(|| removal::forget(run, &instance.address, preview, true)),
                    );
                    continue;
                }
                let mut work = expansion.work(instance, Goal::Destroy)?;
                let previous = run.analysis.graph.nodes[node].previous.filter(|_| !preview);
                work.scope.destroy_only =
                    previous.map(|part| run.analysis.graph.nodes[part].late_links(run.block(node)));
                jobs.push(work.converge(preview));
            }
        }
        if node == last {
            if matches!(instances, Instances::Unknown) {
                jobs.extend(self.without_keys(node)?);
            }
            for instance in removal::instances_to_remove(run, node, &instances)
                .iter()
                .filter(selected)
            {
                jobs.extend(removal::job(&expansion, instance)?);
            }
        }
        Ok(jobs)
    }

    fn close(&mut self, node: usize, _: Option<Vec<Finding>>) {
        self.reached.tunnels.release(node);
    }

    fn acts_on(&self, node: usize) -> bool {
        self.doomed.contains(&node)
    }

    fn position(&self, node: usize) -> usize {
        self.run.analysis.graph.nodes.len() - node
    }
}
