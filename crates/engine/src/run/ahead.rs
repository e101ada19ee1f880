//! Uses spare slots on Terraform stages whose turn has not come: initialises them, and plans them
//! against their upstreams' current outputs.
//!
//! Only Terraform stages and plain values are guessed. All behind a task, a data source, a tunnel,
//! a release, a job or a `ready` check waits until that has really finished.

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::sync::Arc;

use futures::FutureExt;
use stack_hcl_parse::eval::{Value, View};
use stack_hcl_parse::stack::{BlockAddress, Instances, StageKind, ToolConfig, Via};

use super::Run;
use super::expand::{Expansion, declared};
use super::first_plan::Earlier;
use super::forward::stage_values;
use super::select::Role;
use super::stage::StageWork;
use super::values::{Values, Wake};
use super::walk::{Errand, Sighting};
use crate::kinds::Observed;
use crate::plan::Goal;
use crate::system::sync::locked;

/// The arguments that may be made of a guess. The others say where a tool connects to.
const MAY_BE_GUESSED: [&str; 4] = ["depends_on", "enabled", "inputs", "ready"];

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Progress {
    Waiting,
    /// The real walk has made its jobs.
    Expanded,
    Closed,
}

pub(super) struct Ahead<'a> {
    run: &'a Arc<Run>,
    preview: bool,
    guesses: bool,
    /// The Terraform stages that the walk acts on.
    stages: BTreeSet<usize>,
    /// The nodes that one of those waits for, however indirectly.
    wanted: BTreeSet<usize>,
    progress: Vec<Progress>,
    dependents: Vec<Vec<usize>>,
    /// For each node, how many of its dependencies have neither a value nor a guess.
    missing: Vec<usize>,
    given: Vec<bool>,
    /// Real where the node is closed, and guessed elsewhere.
    values: Values,
    /// Behind a stage that is known to change, where a guess is of no use.
    moving: Vec<bool>,
    /// The nodes that have all they need for a guess.
    free: BTreeSet<usize>,
    /// The stages whose states are being read, with the values found so far.
    looks: BTreeMap<usize, (Instances, BTreeMap<usize, Value>)>,
    queue: VecDeque<(usize, Chore)>,
    unprepared: BTreeSet<usize>,
}

enum Chore {
    Look(StageWork, usize),
    Plan(StageWork, BTreeSet<String>),
    Prepare(StageWork),
}

impl<'a> Ahead<'a> {
    pub(super) fn new(run: &'a Arc<Run>, roles: &[Role], preview: bool) -> Self {
        let nodes = &run.analysis.graph.nodes;
        let stages: BTreeSet<usize> = (0..nodes.len())
            .filter(|node| roles[*node] == Role::Act)
            .filter(|node| {
                let address = run.block(*node).address();
                matches!(address, BlockAddress::Stage(StageKind::Terraform, _))
            })
            .collect();
        let before = stages.iter().flat_map(|node| nodes[*node].dependencies());
        let (mut dependents, mut missing) = (vec![Vec::new(); nodes.len()], Vec::new());
        for (position, node) in nodes.iter().enumerate() {
            let dependencies = node.dependencies();
            missing.push(dependencies.len());
            for dependency in dependencies {
                dependents[dependency].push(position);
            }
        }
        // A task may write files that `init` reads.
        let tasks = (0..nodes.len()).filter(|node| {
            matches!(
                run.block(*node).address(),
                BlockAddress::Stage(StageKind::Task, _)
            )
        });
        // A preview has planned all that could be guessed.
        let is_previewed = locked(&run.previews).values().any(Earlier::is_fresh);
        Self {
            run,
            preview,
            guesses: !is_previewed && !run.choice.migrate_state,
            wanted: run.analysis.graph.upstream(before.collect()),
            unprepared: &stages - &run.analysis.graph.downstream(tasks.collect()),
            stages,
            progress: vec![Progress::Waiting; nodes.len()],
            free: (0..nodes.len())
                .filter(|node| missing[*node] == 0)
                .collect(),
            dependents,
            missing,
            given: vec![false; nodes.len()],
            values: Values::default(),
            moving: vec![false; nodes.len()],
            looks: BTreeMap::new(),
            queue: VecDeque::new(),
        }
    }

    pub(super) fn expanded(&mut self, node: usize) {
        self.progress[node] = Progress::Expanded;
    }

    /// `value` is `None` if the node gave none.
    pub(super) fn closed(&mut self, node: usize, value: Option<Value>, is_moving: bool) {
        self.progress[node] = Progress::Closed;
        self.looks.remove(&node);
        if self.stages.contains(&node) && self.run.analysis.graph.nodes[node].early.is_none() {
            let block = self.run.block(node).address();
            locked(&self.run.head_starts).retain(|stage, _| stage.block() != *block);
        }
        let mut next = Vec::from_iter(is_moving.then_some(node));
        while let Some(node) = next.pop() {
            if !std::mem::replace(&mut self.moving[node], true) {
                next.extend(&self.dependents[node]);
            }
        }
        self.give(node, value.unwrap_or_else(Value::unknown));
    }

    pub(super) fn sighted(&mut self, sighting: Sighting) {
        let Sighting { node, job, value } = sighting;
        let Some((instances, mut found)) = self.looks.remove(&node) else {
            return;
        };
        let Some(value) = value else { return };
        found.insert(job, value);
        if found.len() < declared(&instances).len() {
            self.looks.insert(node, (instances, found));
            return;
        }
        let addresses = declared(&instances).iter().map(|one| one.address.clone());
        let (value, _) = stage_values(&instances, addresses.zip(found.into_values()).collect());
        self.give(node, value);
    }

    /// The next thing worth doing with a spare slot. `real` has the values of the walk itself.
    pub(super) fn errand(&mut self, real: &Values) -> Option<Errand> {
        loop {
            if let Some((node, chore)) = self.queue.pop_front() {
                if let Some(errand) = self.start(node, chore) {
                    return Some(errand);
                }
            } else if let Some(node) = self.free.pop_first() {
                self.guess(node);
            } else {
                // What the states show may make a plan possible, which initialises too.
                let node = self
                    .looks
                    .is_empty()
                    .then(|| self.unprepared.pop_first())??;
                if self.progress[node] == Progress::Waiting {
                    let (_, works) = self
                        .works(node, real)
                        .unwrap_or((Instances::Unknown, vec![]));
                    // The instances of a block nearly always share a folder.
                    let first = works.into_iter().find(|work| self.acts_on(node, work));
                    self.queue
                        .extend(first.map(|work| (node, Chore::Prepare(work))));
                }
            }
        }
    }

    fn give(&mut self, node: usize, value: Value) {
        self.values.set(node, value, None, Wake::default());
        if std::mem::replace(&mut self.given[node], true) {
            return;
        }
        for &dependent in &self.dependents[node] {
            self.missing[dependent] -= 1;
            if self.missing[dependent] == 0 {
                self.free.insert(dependent);
            }
        }
    }

    fn guess(&mut self, node: usize) {
        if !self.guesses || self.moving[node] || self.progress[node] == Progress::Closed {
            return;
        }
        let (run, block) = (self.run, self.run.block(node));
        match block.address() {
            BlockAddress::Local(_) if self.wanted.contains(&node) => {
                let value = run
                    .analysis
                    .context
                    .value(block, &self.values.seen_by(run, node));
                if let Ok(value) = value {
                    self.give(node, value);
                }
            }
            _ if self.stages.contains(&node) => drop(self.guess_stage(node)),
            _ => {}
        }
    }

    fn guess_stage(&mut self, node: usize) -> Option<()> {
        let run = self.run;
        let graph_node = &run.analysis.graph.nodes[node];
        let is_guess = |answer: &Option<usize>| {
            answer.is_none_or(|before| self.progress[before] != Progress::Closed)
        };
        let guessed: Vec<_> = (run.block(node).references().iter().zip(&graph_node.answers))
            .filter_map(|(reference, answer)| is_guess(answer).then_some(reference))
            .collect();
        if !(guessed.iter()).all(|reference| MAY_BE_GUESSED.contains(&reference.argument.as_str()))
        {
            return None;
        }
        let (instances, works) = self.works(node, &self.values)?;
        let stands = |work: &StageWork| {
            let record = run.record(&work.config.address);
            record.is_some_and(|it| it.applied_at.is_some() && !it.failed && !it.in_flight)
                && work.config.arguments.is_wholly_known()
                && work.scope.replace.is_empty()
                && !work.interleaved
        };
        if self.wanted.contains(&node)
            && (works.iter()).all(|work| stands(work) && work.config.ready.is_empty())
        {
            if works.is_empty() {
                self.give(node, stage_values(&instances, Vec::new()).0);
            } else {
                let (_, looks) = self.works(node, &self.values)?;
                let looks = looks.into_iter().enumerate();
                self.queue
                    .extend(looks.map(|(job, work)| (node, Chore::Look(work, job))));
                self.looks.insert(node, (instances, BTreeMap::new()));
            }
        }
        for work in works {
            if stands(&work) && work.can_use_an_earlier_plan() && self.acts_on(node, &work) {
                let of_inputs = guessed.iter().filter(|it| it.argument == "inputs");
                let inputs = of_inputs.flat_map(|reference| match &reference.via {
                    Via::Input(name) => vec![name.clone()],
                    _ => input_names(&work),
                });
                let inputs = inputs.collect();
                self.queue.push_back((node, Chore::Plan(work, inputs)));
            }
        }
        Some(())
    }

    /// `None` if the stage cannot be worked out from `values`; the real walk will say why.
    fn works(&self, node: usize, values: &Values) -> Option<(Instances, Vec<StageWork>)> {
        let expansion = Expansion {
            run: self.run,
            node,
            values,
            tunnels: Vec::new(),
            preview: self.preview,
        };
        let instances = expansion.instances().ok()?;
        if matches!(instances, Instances::Unknown) {
            return None;
        }
        let works = declared(&instances).iter();
        let works = works.map(|instance| expansion.work(instance, Goal::Apply).ok());
        let works = works.collect::<Option<_>>()?;
        Some((instances, works))
    }

    fn acts_on(&self, node: usize, work: &StageWork) -> bool {
        (self.run.selection).has_instance(self.run, node, &work.config.address)
    }

    /// `None` if the real walk has made the chore pointless since it was queued.
    fn start(&mut self, node: usize, chore: Chore) -> Option<Errand> {
        let is_waiting = self.progress[node] == Progress::Waiting;
        let (work, guessed) = match chore {
            Chore::Look(..) if self.moving[node] || !self.looks.contains_key(&node) => {
                self.looks.remove(&node);
                return None;
            }
            Chore::Look(work, job) => return Some(look(&work, node, job)),
            Chore::Plan(work, guessed) if is_waiting && !self.moving[node] => (work, Some(guessed)),
            Chore::Prepare(work) if is_waiting => (work, None),
            _ => return None,
        };
        self.unprepared.remove(&node);
        let stage = Some(work.config.address.clone());
        let work = match guessed {
            Some(guessed) => work.plan_ahead(guessed),
            None => work.prepare_ahead(),
        };
        Some(Errand {
            stage,
            work: Box::pin(work.map(|()| None)),
        })
    }
}

fn look(work: &StageWork, node: usize, job: usize) -> Errand {
    let mut driver = work.driver(work.step.speculative());
    let look = async move {
        let value = match driver.observe().await {
            Ok(Observed::Present(value)) => Some(value),
            _ => None,
        };
        Some(Sighting { node, job, value })
    };
    Errand {
        stage: None,
        work: Box::pin(look),
    }
}

fn input_names(work: &StageWork) -> Vec<String> {
    let ToolConfig::Terraform(config) = &work.config.tool else {
        return Vec::new();
    };
    match config.inputs.value.expose() {
        View::Mapping(entries) => entries.keys().cloned().collect(),
        _ => Vec::new(),
    }
}
