//! Walks the graph from dependencies to dependents, handing values on.

use std::collections::BTreeMap;
use std::sync::Arc;

use stack_hcl_parse::eval::Value;
use stack_hcl_parse::stack::{BlockAddress, Instance, Instances, StageAddress};
use stack_hcl_parse::syntax::Diagnostic;

use super::data;
use super::dispatch::{self, Observation, SpareWork, Walked, Walker};
use super::roles::{Role, Roles};
use super::speculation::Speculation;
use super::tunnels::Tunnels;
use crate::data::source::declares_its_sensitivity;
use crate::failure::Failure;
use crate::graph::NodeId;
use crate::kinds;
use crate::kinds::kind::BeforeDestroy;
use crate::plan::{Deferred, Goal, StageAction, StagePlan};
use crate::run::context::removal::{self, Leaving, declared};
use crate::run::context::run::Run;
use crate::run::job::carryover::Carryover;
use crate::run::job::mode::Mode;
use crate::run::job::removed_first::RemovedFirst;
use crate::run::job::result::{Job, JobResult};
use crate::run::job::values::{NodeValue, Upstream, Values};
use crate::run::stage::expand::Expansion;
use crate::run::stage::instance::StageRun;
use crate::run::stage::{jobs, policy};

/// What a forward walk is for.
#[derive(Clone, Copy)]
pub(crate) enum Pass<'a> {
    /// Brings the selected stages up to date, or plans that.
    Converge(&'a Mode),
    /// Reads stages as they stand. What does not exist is unknown.
    Read,
    /// Reads what a destroy needs, and runs what has to come before it. A failure to read only
    /// matters to a stage that turns out to need the value.
    BeforeDestroy(&'a Mode),
}

/// What a forward walk found out.
#[derive(Default)]
pub(crate) struct Reached {
    pub values: Values,
    pub tunnels: Tunnels,
    /// The selected instances that have to go. No forward walk destroys them.
    pub leaving: Leaving,
    /// For each stage whose keys are known, the instances that were not found to be absent.
    pub found: BTreeMap<NodeId, Vec<StageAddress>>,
}

impl Reached {
    pub(crate) fn expansion<'a>(
        &'a self,
        run: &'a Arc<Run>,
        node: NodeId,
        is_preview: bool,
    ) -> Expansion<'a> {
        Expansion {
            run,
            node,
            values: &self.values,
            tunnels: self.tunnels.addresses(),
            is_preview,
        }
    }
}

/// How the results of a node's jobs make up its value.
enum Recipe {
    /// The value needs no job.
    Known(NodeValue),
    /// The value is that of the node's one job.
    OfJob,
    /// The jobs are those of `instances`, then those of `dropped`.
    Stage {
        instances: Instances,
        dropped: Vec<StageAddress>,
        leaving: Vec<Instance>,
    },
}

type Expanded = Result<(Recipe, Vec<Job>), Failure>;

fn known(value: Value) -> (Recipe, Vec<Job>) {
    (Recipe::Known(NodeValue::plain(value)), Vec::new())
}

struct Forward<'a> {
    run: &'a Arc<Run>,
    pass: Pass<'a>,
    roles: Roles,
    carryover: &'a mut Carryover,
    reached: Reached,
    /// The nodes whose jobs have not all ended.
    open: BTreeMap<NodeId, (Recipe, Upstream)>,
    speculation: Option<Speculation<'a>>,
}

pub(crate) async fn walk(
    run: &Arc<Run>,
    pass: Pass<'_>,
    roles: Roles,
    carryover: &mut Carryover,
) -> (Reached, Walked) {
    let edges = run.graph().edges();
    let is_waited_for = |edge| {
        edges
            .edge_endpoints(edge)
            .filter(|(_, node)| roles[*node] != Role::Skip)
    };
    let order = edges.filter_map(|_, ()| Some(()), |edge, ()| is_waited_for(edge).map(drop));
    let speculation = match pass {
        // `--changed` is there to start no tool for most stages.
        Pass::Converge(mode) if !run.choice.changed && run.selection.applies_stages() => {
            Some(Speculation::new(run, &roles, mode.is_preview(), carryover))
        }
        _ => None,
    };
    let (mut reached, open): (Reached, _) = Default::default();
    if matches!(pass, Pass::Converge(Mode::Preview)) {
        reached.values.removed_first = RemovedFirst::settled(run);
    }
    let mut forward = Forward {
        run,
        pass,
        roles,
        carryover,
        reached,
        open,
        speculation,
    };
    let walked = dispatch::walk(run, &order, &mut forward).await;
    (forward.reached, walked)
}

impl Forward<'_> {
    fn is_preview(&self) -> bool {
        matches!(self.pass, Pass::Converge(mode) | Pass::BeforeDestroy(mode) if mode.is_preview())
    }

    fn is_converge_pass(&self) -> bool {
        matches!(self.pass, Pass::Converge(_))
    }

    fn is_before_destroy(&self) -> bool {
        matches!(self.pass, Pass::BeforeDestroy(_))
    }

    fn jobs(&mut self, node: NodeId, upstream: &Upstream) -> Expanded {
        let (run, graph, values) = (self.run, self.run.graph(), &self.reached.values);
        let (context, secrets) = (&run.analysis.context, &run.shared.secrets);
        let (block, seen) = (graph.block(node), values.seen_by(graph, node));
        let waits = self.is_preview() && !upstream.pending.is_empty();
        let can_read = |arguments: &Value| {
            secrets.add_value(arguments);
            arguments.is_wholly_known() && !upstream.absent && !waits
        };
        // Nothing is run just to learn what is known without it.
        let is_traced = self.roles[node] == Role::Trace;
        let job = match block.address() {
            BlockAddress::Stage(kind, _) if is_traced && !kinds::traits(*kind).has_outputs => None,
            BlockAddress::Tunnel(_) if is_traced => None,
            BlockAddress::Data(kind, _) if is_traced && declares_its_sensitivity(*kind) => {
                return Ok(known(context.data(block, &seen)?.unread_value()));
            }
            BlockAddress::Stage(..) | BlockAddress::Removed(..) => {
                return self.stage_jobs(node, upstream);
            }
            address @ BlockAddress::Data(..) => {
                let config = context.data(block, &seen)?;
                can_read(&config.arguments).then(|| {
                    let earlier = self.carryover.readings.remove(address);
                    data::read(
                        run,
                        address.clone(),
                        config,
                        earlier.filter(|_| upstream.pending.is_empty()),
                    )
                })
            }
            address @ BlockAddress::Tunnel(_) => {
                let config = context.tunnel(block, &seen)?;
                can_read(&config.arguments).then(|| data::open(run, address, config))
            }
            _ => {
                let value = context.value(block, &seen)?;
                let with_dropped = || {
                    context
                        .value(block, &values.seen_when_leaving(graph, node))
                        .ok()
                };
                let with_dropped = values.has_dropped().then(with_dropped).flatten();
                (with_dropped.iter().chain([&value])).for_each(|value| secrets.add_value(value));
                return Ok((
                    Recipe::Known(NodeValue {
                        value,
                        with_dropped,
                    }),
                    Vec::new(),
                ));
            }
        };
        Ok(job.map_or_else(|| known(Value::unknown()), |job| (Recipe::OfJob, vec![job])))
    }

    fn stage_jobs(&mut self, node: NodeId, upstream: &Upstream) -> Expanded {
        let (run, graph) = (self.run, self.run.graph());
        let expansion = self.reached.expansion(run, node, self.is_preview());
        let instances = expansion.instances()?;
        let acts = self.acts_on(node);
        let mut leaving = Vec::new();
        if acts && run.selection.removes() && graph[node].is_last_part() {
            leaving = removal::instances_to_remove(run, node, &instances);
            leaving.retain(|one| run.selection.has_instance(node, &one.address));
        }
        let instances = match instances {
            _ if graph.removes_a_stage(node) => Instances::Disabled,
            Instances::Unknown if acts => {
                let unknown = Recipe::Known(NodeValue::plain(Value::unknown()));
                return Ok((unknown, vec![self.defer_block(node, upstream)?]));
            }
            instances => instances,
        };
        let live = expansion.stages(&instances, self.carryover)?;
        let mut dropped = Vec::new();
        if self.is_before_destroy() && graph.declares_a_stage(node) {
            let undeclared = removal::undeclared(run, node, &instances).into_iter();
            dropped.extend(
                undeclared.flat_map(|one| expansion.stage(&one, Goal::Apply, self.carryover)),
            );
        }
        let mut jobs = Vec::new();
        for stage in live {
            jobs.push(self.instance_job(stage)?);
        }
        if acts && run.selection.removes() && graph[node].is_last_part() && leaving.is_empty() {
            self.check_keys_match(node, &instances)?;
        }
        let addresses = dropped.iter().map(|it| it.address().clone()).collect();
        jobs.extend(dropped.into_iter().map(|it| jobs::observe(it, false)));
        Ok((
            Recipe::Stage {
                instances,
                dropped: addresses,
                leaving,
            },
            jobs,
        ))
    }

    fn instance_job(&mut self, stage: StageRun) -> Result<Job, Diagnostic> {
        let (selection, node, address) = (&self.run.selection, stage.node, stage.address());
        let mode = match self.pass {
            _ if self.roles[node] != Role::Act => None,
            Pass::Converge(_) if !selection.has_instance(node, address) => None,
            Pass::Converge(_) if !selection.applies_stages() => {
                check_part_is_done(&stage)?;
                None
            }
            Pass::Converge(mode) => Some(mode),
            Pass::BeforeDestroy(mode) => Some(mode).filter(|_| {
                kinds::of(&stage.config).before_destroy() != BeforeDestroy::Never
                    && !stage.upstream.absent
                    && !selection.forgets(node, address)
            }),
            Pass::Read => None,
        };
        let Some(mode) = mode else {
            // Instances that are left out of a selection may well not exist yet.
            let must_exist = self.is_converge_pass() && self.roles[node] == Role::Read;
            return Ok(jobs::observe(stage, must_exist));
        };
        let speculated = self.speculation.as_mut().map(|it| it.hand_over(address));
        Ok(jobs::converge(
            stage,
            mode,
            self.carryover,
            speculated.unwrap_or_default(),
        ))
    }

    /// A mistyped key must not pass for success. After a preview, what it matched may have gone.
    fn check_keys_match(&self, node: NodeId, instances: &Instances) -> Result<(), Diagnostic> {
        let (selection, block) = (&self.run.selection, self.run.graph().block(node));
        let is_selected = |one: &Instance| selection.has_instance(node, &one.address);
        let is_due = self.is_preview() || !self.carryover.keys_are_checked;
        if is_due && selection.names_keys(node) && !declared(instances).iter().any(is_selected) {
            let message = format!("`--only` matches no instance of {}", block.address());
            return Err(Diagnostic::error(message).at(block.span(), ""));
        }
        Ok(())
    }

    /// An unknown `for_each` or `enabled` is one deferred entry, and existing instances are left alone.
    fn defer_block(&self, node: NodeId, upstream: &Upstream) -> Result<Job, Diagnostic> {
        let (run, block) = (self.run, self.run.graph().block(node));
        let Some(stage) = run.graph().stage(node).filter(|_| self.is_preview()) else {
            let error = Diagnostic::error(format!(
                "the instances of {} are not known",
                block.address()
            ));
            return Err(error
                .at(block.span(), "")
                .with_help("apply the stages that it reads from first"));
        };
        let mut plan = StagePlan {
            depends_on: run.depends_on(node),
            deferred: vec![Deferred {
                address: stage.to_string(),
                waits_for: Vec::from_iter(upstream.pending_names()),
            }],
            notes: vec![
                "its instances are not known yet; those that exist are left as they are".to_owned(),
            ],
            ..StagePlan::new(stage.clone(), StageAction::Deferred)
        };
        plan.facts.coverage = kinds::traits(stage.kind).coverage;
        policy::defer(run, &mut plan);
        let result = JobResult {
            plan: Some(plan),
            pending: true,
            ..JobResult::of(Value::unknown())
        };
        Ok(Job::acting(run.step(&stage), stage, async { result }))
    }

    /// Turns what a stage was told by those before it into what it tells those after it.
    fn hand_on(
        &self,
        stage: StageAddress,
        recipe: &Recipe,
        results: &[JobResult],
        upstream: &mut Upstream,
    ) {
        let (has_instances, leaving) = match recipe {
            Recipe::Stage {
                instances, leaving, ..
            } => (!declared(instances).is_empty(), &leaving[..]),
            Recipe::Known(_) | Recipe::OfJob => (false, &[][..]),
        };
        // A look for drift sees each stage as it stands, so there a dropped instance changes nothing.
        let will_shrink = matches!(self.pass, Pass::Converge(Mode::Preview))
            && leaving.iter().any(|one| self.run.records.has(&one.address));
        if will_shrink || results.iter().any(|result| result.pending) {
            upstream.pending = [stage].into();
        }

        if !self.is_converge_pass() {
            let all_absent = has_instances && results.iter().all(|result| result.absent);
            let unreached = results.iter().all(|result| !result.value.is_known());
            upstream.absent = all_absent || (upstream.absent && unreached);
        }
    }

    fn set_value(
        &mut self,
        node: NodeId,
        recipe: Recipe,
        mut upstream: Upstream,
        mut results: Vec<JobResult>,
    ) {
        let graph = self.run.graph();
        if let Some(stage) = graph.stage(node) {
            self.hand_on(stage, &recipe, &results, &mut upstream);
            let pending = results.iter_mut().filter_map(|it| it.foreseen.take());
            self.reached.values.set_pending(node, pending.collect());
        }
        for result in &mut results {
            if let Some(failure) = result.tolerated.take() {
                upstream
                    .tolerated
                    .insert(graph.address(node).clone(), failure);
            }
            if let Some(tunnel) = result.tunnel.take() {
                self.reached.tunnels.hold(tunnel, graph.downstream([node]));
            }
        }
        let given = match recipe {
            Recipe::Known(given) => given,
            Recipe::OfJob => {
                NodeValue::plain(results.pop().map_or_else(Value::unknown, |it| it.value))
            }
            Recipe::Stage {
                instances,
                dropped,
                leaving,
            } => {
                if matches!(self.pass, Pass::Converge(Mode::Preview)) {
                    let removed = &mut self.reached.values.removed_first;
                    (leaving.iter()).for_each(|one| removed.add(self.run, node, &one.address));
                }
                (self.reached.leaving).extend((!leaving.is_empty()).then_some((node, leaving)));
                let live = declared(&instances).iter().map(|one| one.address.clone());
                let results: Vec<_> = live.chain(dropped).zip(results).collect();
                if !matches!(instances, Instances::Unknown) {
                    let there = results.iter().filter(|(_, result)| !result.absent);
                    (self.reached.found)
                        .insert(node, there.map(|(stage, _)| stage.clone()).collect());
                }
                let values = results
                    .into_iter()
                    .map(|(stage, result)| (stage, result.value));
                NodeValue::of_stage(&instances, &Vec::from_iter(values))
            }
        };
        if self.roles[node] == Role::Trace {
            // What could not be read may hold a secret anywhere.
            let value = given.value.sensitive_if(!upstream.tolerated.is_empty());
            (self.reached.values).set(node, NodeValue::plain(value), Upstream::default());
        } else {
            self.reached.values.set(node, given, upstream);
        }
    }
}

/// For the part `end` of a saved plan, whose success says that all of the plan is applied.
fn check_part_is_done(stage: &StageRun) -> Result<(), Diagnostic> {
    let record = stage.record().filter(|it| !it.failed && !it.in_flight);
    if record.is_some_and(|record| record.planned_at >= stage.run.saved_at) {
        return Ok(());
    }
    let address = stage.address();
    Err(
        Diagnostic::error(format!("{address} has not had its part of this plan")).with_help(
            format!("run `--part {}` before `--part end`", address.block()),
        ),
    )
}

impl Walker for Forward<'_> {
    fn expand(&mut self, node: NodeId) -> Result<Vec<Job>, Failure> {
        self.speculation.iter_mut().for_each(|it| it.expanded(node));
        if self.roles[node] == Role::Skip {
            return Ok(Vec::new());
        }
        let graph = self.run.graph();
        let mut upstream = self.reached.values.upstream(graph[node].dependencies());
        let is_tolerant = self.is_before_destroy() || self.roles[node] == Role::Trace;
        let (recipe, jobs) = match self.jobs(node, &upstream) {
            Err(failure) if is_tolerant => {
                upstream
                    .tolerated
                    .insert(graph.address(node).clone(), failure);
                known(Value::unknown())
            }
            expanded => expanded?,
        };
        self.open.insert(node, (recipe, upstream));
        Ok(match is_tolerant {
            true => jobs.into_iter().map(Job::tolerant).collect(),
            false => jobs,
        })
    }

    fn close(&mut self, node: NodeId, succeeded: bool, mut results: Vec<JobResult>) {
        (results.iter_mut()).for_each(|result| self.carryover.take_from(&mut result.carryover));
        if let Some((recipe, upstream)) = self.open.remove(&node).filter(|_| succeeded) {
            self.set_value(node, recipe, upstream, results);
        }
        let values = &self.reached.values;
        if let Some(speculation) = &mut self.speculation {
            let changes = !succeeded || !values.upstream([node]).pending.is_empty();
            speculation.closed(node, values.value(node).cloned(), changes);
        }
        // After the other passes, the tunnels are still needed.
        if self.is_converge_pass() {
            self.reached.tunnels.release(node);
        }
    }

    fn spare_work(&mut self) -> Option<SpareWork> {
        (self.speculation.as_mut()?).next_work(&self.reached.values, self.carryover)
    }

    fn observed(&mut self, observation: Observation) {
        if let Some(speculation) = &mut self.speculation {
            speculation.observed(observation);
        }
    }

    fn acts_on(&self, node: NodeId) -> bool {
        self.roles[node] == Role::Act && !self.is_before_destroy()
    }

    fn rank(&self, node: NodeId) -> usize {
        node.index()
    }
}
