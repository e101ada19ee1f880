//! Uses spare slots on stages whose turn has not come: prepares their tools, and plans them against
//! the current outputs of the stages before them.
//!
//! Only locals, and stages of a kind that can speculate, have their values guessed. All that is
//! behind any other block, or behind a `ready` check, waits until that has really finished.

use std::collections::{BTreeMap, VecDeque};
use std::sync::Arc;

use futures::FutureExt;
use petgraph::visit::{Dfs, VisitMap, Visitable};
use stack_hcl_parse::eval::Value;
use stack_hcl_parse::stack::{BlockAddress, Instances, Purpose, Reference, StageAddress, Via};

use super::dispatch::{JobId, Observation, SpareWork};
use super::roles::{Role, Roles};
use crate::graph::{Edges, NodeId, NodeMap, NodeSet};
use crate::kinds;
use crate::kinds::driver::Observed;
use crate::kinds::kind::Traits;
use crate::run::context::removal::declared;
use crate::run::context::run::Run;
use crate::run::job::carryover::{Carryover, HeldPlan};
use crate::run::job::values::{NodeValue, Upstream, Values};
use crate::run::stage::expand::Expansion;
use crate::run::stage::instance::StageRun;
use crate::run::stage::speculative::Speculated;

/// How far the real walk has got with a node.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Turn {
    Waiting,
    Expanded,
    Closed,
}

struct NodeState {
    turn: Turn,
    /// How many of its dependencies have neither a value nor a guess.
    missing: usize,
}

enum Work {
    /// Read one instance, by its position, to guess its value.
    Observe(usize),
    /// With how each guessed value enters the inputs.
    Plan(Vec<Via>),
    Prepare,
}

pub(super) struct Speculation<'a> {
    run: &'a Arc<Run>,
    is_preview: bool,
    /// Without this, tools are only prepared.
    may_guess: bool,
    /// The stages that the walk acts on, and whose kind can speculate.
    stages: NodeSet,
    /// The nodes that one of those waits for, however indirectly.
    wanted: NodeSet,
    nodes: NodeMap<NodeState>,
    /// The stages that are known to change, and all behind them, where a guess is of no use.
    changing: <Edges as Visitable>::Map,
    /// Real where the node is closed, and guessed elsewhere.
    values: Values,
    /// The nodes that have all they need for a guess.
    free: NodeSet,
    /// The stages that are being read, with the values found so far.
    observing: BTreeMap<NodeId, (Instances, BTreeMap<usize, Value>)>,
    queue: VecDeque<(StageRun, Work)>,
    unprepared: NodeSet,
    begun: BTreeMap<StageAddress, Speculated>,
}

impl<'a> Speculation<'a> {
    pub(super) fn new(
        run: &'a Arc<Run>,
        roles: &Roles,
        is_preview: bool,
        carryover: &Carryover,
    ) -> Self {
        let graph = run.graph();
        let has = |node, wanted: fn(&Traits) -> bool| matches!(graph.address(node), BlockAddress::Stage(kind, _) if wanted(kinds::traits(*kind)));
        let stages =
            graph.filter(|node| roles[node] == Role::Act && has(node, |it| it.can_speculate));
        let writers = graph.filter(|node| has(node, |it| it.may_write_files));
        let nodes = graph.map(|node| NodeState {
            turn: Turn::Waiting,
            missing: graph[node].dependencies().len(),
        });
        // A preview has planned all that could be guessed.
        let is_previewed = carryover.plans.values().any(HeldPlan::is_fresh);
        Self {
            run,
            is_preview,
            may_guess: !is_previewed && !run.choice.migrate_state,
            wanted: graph.upstream(stages.iter().flat_map(|node| graph[*node].dependencies())),
            unprepared: &stages - &graph.downstream(writers),
            stages,
            free: graph.filter(|node| nodes[node].missing == 0),
            nodes,
            changing: graph.edges().visit_map(),
            values: Values::default(),
            observing: BTreeMap::new(),
            queue: VecDeque::new(),
            begun: BTreeMap::new(),
        }
    }

    pub(super) fn expanded(&mut self, node: NodeId) {
        self.nodes[node].turn = Turn::Expanded;
    }

    /// What has been begun for `stage`, whose own job is being made.
    pub(super) fn hand_over(&mut self, stage: &StageAddress) -> Speculated {
        self.begun.remove(stage).unwrap_or_default()
    }

    /// `value` is `None` if the node gave none.
    pub(super) fn closed(&mut self, node: NodeId, value: Option<Value>, changes: bool) {
        let graph = self.run.graph();
        self.nodes[node].turn = Turn::Closed;
        self.observing.remove(&node);
        if self.stages.contains(&node) && graph[node].is_last_part() {
            self.begun
                .retain(|stage, _| stage.block() != *graph.address(node));
        }
        // Stopping at what is marked already keeps the whole walk linear.
        let mut search = Dfs::from_parts(
            Vec::from_iter(changes.then_some(node)),
            std::mem::take(&mut self.changing),
        );
        while search.next(graph.edges()).is_some() {}
        self.changing = search.discovered;
        self.give(node, value.unwrap_or_else(Value::unknown));
    }

    pub(super) fn observed(
        &mut self,
        Observation {
            job: (node, position),
            value,
        }: Observation,
    ) {
        let Some(((instances, mut found), value)) = self.observing.remove(&node).zip(value) else {
            return;
        };
        found.insert(position, value);
        if found.len() < declared(&instances).len() {
            self.observing.insert(node, (instances, found));
            return;
        }
        let addresses = declared(&instances).iter().map(|one| one.address.clone());
        let found = Vec::from_iter(addresses.zip(found.into_values()));
        self.give(node, NodeValue::of_stage(&instances, &found).value);
    }

    /// The next thing worth doing with a spare slot. `real` has the values of the walk itself.
    pub(super) fn next_work(&mut self, real: &Values, carryover: &Carryover) -> Option<SpareWork> {
        loop {
            if let Some((stage, work)) = self.queue.pop_front() {
                if let Some(work) = self.start(stage, work) {
                    return Some(work);
                }
            } else if let Some(node) = self.free.pop_first() {
                self.guess(node, carryover);
            } else if !self.observing.is_empty() {
                // What is being read may make a plan possible, which prepares the tool too.
                return None;
            } else {
                let node = self.unprepared.pop_first()?;
                let is_waiting = self.nodes[node].turn == Turn::Waiting;
                let expanded = is_waiting
                    .then(|| self.expand(node, real, carryover))
                    .flatten();
                let mut stages = expanded.into_iter().flat_map(|(_, stages)| stages);
                // The instances of a block nearly always share a folder.
                let first = stages.find(|stage| self.is_selected(stage));
                self.queue.extend(first.map(|stage| (stage, Work::Prepare)));
            }
        }
    }

    fn give(&mut self, node: NodeId, value: Value) {
        let is_new = self.values.value(node).is_none();
        (self.values).set(node, NodeValue::plain(value), Upstream::default());
        for dependent in self.run.graph().edges().neighbors(node).filter(|_| is_new) {
            self.nodes[dependent].missing -= 1;
            if self.nodes[dependent].missing == 0 {
                self.free.insert(dependent);
            }
        }
    }

    fn guess(&mut self, node: NodeId, carryover: &Carryover) {
        if !self.may_guess
            || self.changing.is_visited(&node)
            || self.nodes[node].turn == Turn::Closed
        {
            return;
        }
        let (context, graph) = (&self.run.analysis.context, self.run.graph());
        if self.stages.contains(&node) {
            self.guess_stage(node, carryover);
        } else if matches!(graph.address(node), BlockAddress::Local(_))
            && self.wanted.contains(&node)
            && let Ok(value) = context.value(graph.block(node), &self.values.seen_by(graph, node))
        {
            self.give(node, value);
        }
    }

    fn guess_stage(&mut self, node: NodeId, carryover: &Carryover) -> Option<()> {
        let guessed: Vec<&Reference> = (self.run.graph().references(node))
            .filter(|(_, answer)| {
                answer.is_none_or(|before| self.nodes[before].turn != Turn::Closed)
            })
            .map(|(reference, _)| reference)
            .collect();
        if !guessed.iter().all(|reference| may_be_guessed(reference)) {
            return None;
        }
        let (instances, stages) = self.expand(node, &self.values, carryover)?;
        let is_predictable = |stage: &StageRun| is_settled(stage) && stage.config.ready.is_empty();
        if self.wanted.contains(&node) && stages.iter().all(is_predictable) {
            if stages.is_empty() {
                self.give(node, NodeValue::of_stage(&instances, &[]).value);
            } else {
                let (_, copies) = self.expand(node, &self.values, carryover)?;
                self.queue
                    .extend(copies.into_iter().zip((0..).map(Work::Observe)));
                self.observing.insert(node, (instances, BTreeMap::new()));
            }
        }
        let inputs = guessed.iter().filter(|it| it.purpose() == Purpose::Inputs);
        let guesses: Vec<Via> = inputs.map(|reference| reference.via.clone()).collect();
        for stage in stages {
            if is_settled(&stage) && stage.can_use_an_earlier_plan() && self.is_selected(&stage) {
                self.queue.push_back((stage, Work::Plan(guesses.clone())));
            }
        }
        Some(())
    }

    /// `None` if the stage cannot be worked out from `values`; the real walk will say why.
    fn expand(
        &self,
        node: NodeId,
        values: &Values,
        carryover: &Carryover,
    ) -> Option<(Instances, Vec<StageRun>)> {
        let expansion = Expansion {
            run: self.run,
            node,
            values,
            tunnels: Vec::new(),
            is_preview: self.is_preview,
        };
        let instances = expansion
            .instances()
            .ok()
            .filter(|it| !matches!(it, Instances::Unknown))?;
        let stages = expansion.stages(&instances, carryover).ok()?;
        Some((instances, stages))
    }

    fn is_selected(&self, stage: &StageRun) -> bool {
        self.run.selection.has_instance(stage.node, stage.address())
    }

    /// `None` if the real walk has made the work pointless since it was queued.
    fn start(&mut self, stage: StageRun, work: Work) -> Option<SpareWork> {
        let (node, address) = (stage.node, stage.address().clone());
        let (turn, changes) = (self.nodes[node].turn, self.changing.is_visited(&node));
        let work = match work {
            Work::Observe(position) if !changes && self.observing.contains_key(&node) => {
                return Some(observe(&stage, (node, position)));
            }
            Work::Observe(_) => {
                self.observing.remove(&node);
                return None;
            }
            _ if turn != Turn::Waiting => return None,
            Work::Plan(_) if changes => return None,
            Work::Plan(guesses) => self
                .begun
                .entry(address.clone())
                .or_default()
                .plan(stage, guesses),
            Work::Prepare => self
                .begun
                .entry(address.clone())
                .or_default()
                .prepare(&stage),
        };
        self.unprepared.remove(&node);
        Some(SpareWork {
            stage: Some(address),
            work: Box::pin(work.map(|()| None)),
        })
    }
}

/// The other arguments say where a tool connects to, and that is never made of a guess.
fn may_be_guessed(reference: &Reference) -> bool {
    matches!(
        reference.purpose(),
        Purpose::Order | Purpose::Enabled | Purpose::Inputs | Purpose::Readiness
    )
}

/// Whether the stage was applied in full, and nothing that is known yet would change it.
fn is_settled(stage: &StageRun) -> bool {
    (stage.record()).is_some_and(|it| it.applied_at.is_some() && !it.failed && !it.in_flight)
        && stage.config.arguments.is_wholly_known()
        && stage.situation.replace.is_empty()
        && !stage.is_interleaved()
}

fn observe(stage: &StageRun, job: JobId) -> SpareWork {
    let mut driver = stage.driver(stage.step.speculative());
    let work = Box::pin(async move {
        let value = match driver.observe().await {
            Ok(Observed::Present(value)) => Some(value),
            _ => None,
        };
        Some(Observation { job, value })
    });
    SpareWork { stage: None, work }
}
