//! Turns a stage's node into its instances, from the values of the nodes before it.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use stack_hcl_parse::eval::{Value, View};
use stack_hcl_parse::stack::{Instance, Instances, Purpose, StageAddress, Via};

use super::instance::StageRun;
use crate::failure::Failure;
use crate::graph::NodeId;
use crate::kinds;
use crate::kinds::situation::Situation;
use crate::plan::Goal;
use crate::run::context::policies;
use crate::run::context::removal::declared;
use crate::run::context::run::Run;
use crate::run::job::carryover::{Carryover, Progress};
use crate::run::job::values::{Upstream, Values};
use crate::step::Step;
use crate::system::env_changes::EnvChanges;

pub(crate) struct Expansion<'a> {
    pub run: &'a Arc<Run>,
    pub node: NodeId,
    pub values: &'a Values,
    /// The address of each open tunnel.
    pub tunnels: Vec<String>,
    pub is_preview: bool,
}

impl Expansion<'_> {
    pub(crate) fn instances(&self) -> Result<Instances, Failure> {
        let graph = self.run.graph();
        let seen = self.values.seen_by(graph, self.node);
        Ok((self.run.analysis.context).instances(graph.block(self.node), &seen)?)
    }

    pub(crate) fn upstream(&self) -> Upstream {
        self.values
            .upstream(self.run.graph()[self.node].dependencies())
    }

    /// Each of the declared `instances`, to be read or applied.
    pub(crate) fn stages(
        &self,
        instances: &Instances,
        carryover: &Carryover,
    ) -> Result<Vec<StageRun>, Failure> {
        let stage = |instance| self.stage(instance, Goal::Apply, carryover);
        declared(instances).iter().map(stage).collect()
    }

    pub(crate) fn stage(
        &self,
        instance: &Instance,
        goal: Goal,
        carryover: &Carryover,
    ) -> Result<StageRun, Failure> {
        let Self {
            run, node, values, ..
        } = *self;
        let (graph, address) = (run.graph(), &instance.address);
        let seen = if graph.removes_a_stage(node) || instance.is_leaving() {
            values.seen_when_leaving(graph, node)
        } else {
            values.seen_by(graph, node)
        };
        let config = run
            .analysis
            .context
            .stage(graph.block(node), instance, &seen)?;
        run.shared.secrets.add_value(&config.arguments);
        let progress = carryover.progress.get(address).cloned();
        let progress = progress.unwrap_or_else(|| Progress {
            rounds: 0,
            to_replace: run.replacements.get(address).cloned().unwrap_or_default(),
        });
        let stored_name = Some(run.records.stored_name(address));
        let step = Step::new(Arc::clone(&run.shared), address.to_string(), stored_name);
        let upstream = self.upstream();
        Ok(StageRun {
            run: Arc::clone(run),
            node,
            step: step.without_unset(&EnvChanges::of(&config.arguments)),
            situation: self.situation(address, &upstream, &progress),
            earlier_outputs: self.earlier_outputs(),
            each: instance.each_value().cloned(),
            rounds: progress.rounds,
            config,
            goal,
            upstream,
        })
    }

    fn situation(
        &self,
        address: &StageAddress,
        upstream: &Upstream,
        progress: &Progress,
    ) -> Situation {
        let (run, graph) = (self.run, self.run.graph());
        let mut input_waits: BTreeMap<String, BTreeSet<String>> = BTreeMap::new();
        let mut gate_waits: BTreeMap<usize, BTreeSet<String>> = BTreeMap::new();
        for (reference, answer) in graph.references(self.node) {
            let waits = match answer {
                Some(before) if self.is_preview => self.values.upstream([before]).pending_names(),
                Some(_) => continue,
                None => BTreeSet::from([reference.target.to_string()]),
            };
            match &reference.via {
                _ if waits.is_empty() => {}
                Via::Input(name) => input_waits.entry(name.clone()).or_default().extend(waits),
                Via::Gate(index) => gate_waits.entry(*index).or_default().extend(waits),
                Via::Stage => {}
            }
        }
        let mut waits_for = upstream.pending_names();
        waits_for.remove(&address.to_string());
        let pending = match self.is_preview && !waits_for.is_empty() {
            true => self.values.pending_before(graph, self.node),
            false => Vec::new(),
        };
        let record = run.records.get(address).unwrap_or_default();
        let early = graph[self.node].early.as_ref();
        Situation {
            analysis: Arc::clone(&run.analysis),
            preview: self.is_preview,
            waits_for: waits_for.into_iter().filter(|_| self.is_preview).collect(),
            pending: pending.into(),
            input_waits,
            gate_waits,
            tunnels: self.tunnels.clone(),
            removed_first: self.values.removed_first.before(graph, self.node),
            recorded: record.place,
            recorded_identity: record.identity,
            interrupted_before: record.in_flight,
            forget_command: run.forget_command(address),
            pins_versions: run.options.out.is_some()
                || run.options.reads_states
                || run.saved_at.is_some(),
            wants_document: match run.options.renders {
                true => kinds::traits(address.kind).can_be_rendered,
                false => policies::covering(run.analysis.stack(), address).count() > 0,
            },
            lock_timeout: run.options.lock_timeout,
            replace: progress.to_replace.clone(),
            migrate_state: run.choice.migrate_state,
            skips_refresh: run.choice.skip_refresh && kinds::traits(address.kind).keeps_a_state,
            has_earlier_rounds: progress.rounds > 0,
            early: early.map(|reads| reads.keys().cloned().collect()),
            destroy_only: None,
            guesses: None,
        }
    }

    fn earlier_outputs(&self) -> Value {
        let graph = self.run.graph();
        let mut stages: Vec<NodeId> = (graph.references(self.node))
            .filter(|(reference, _)| reference.purpose() == Purpose::Order)
            .filter_map(|(_, answer)| answer.filter(|before| graph.declares_a_stage(*before)))
            .collect();
        let found = graph.states_read(self.node);
        stages.extend(Vec::from_iter(found.filter(|it| !stages.contains(it))));
        let outputs = stages.into_iter().filter_map(|before| {
            let has_outputs = kinds::traits(graph.stage(before)?.kind).has_outputs;
            let stage = self.values.value(before).filter(|_| has_outputs)?;
            let of = |one: &Value| one.get("outputs").unwrap_or_else(|| one.clone());
            Some(match stage.expose() {
                View::Mapping(all) if graph.block(before).has_for_each() => {
                    Value::tuple(all.values().map(of).collect())
                }
                _ => of(stage),
            })
        });
        Value::tuple(outputs.collect())
    }
}
