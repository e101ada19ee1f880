//! Turns a stage's node into the work for each of its instances.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use stack_hcl_parse::eval::{Value, View};
use stack_hcl_parse::stack::{BlockAddress, Instance, Instances, StageAddress, StageKind, Via};

use super::Run;
use super::stage::StageWork;
use super::values::Values;
use crate::failure::Failure;
use crate::graph::Export;
use crate::kinds::Situation;
use crate::kinds::terraform::Scope;
use crate::plan::Goal;
use crate::step::Step;
use crate::system::env_changes::EnvChanges;
use crate::system::sync::locked;

/// The stage that a block declares or removes, with no key.
pub(super) fn stage_of(block: &BlockAddress) -> Option<StageAddress> {
    match block {
        BlockAddress::Stage(kind, name) | BlockAddress::Removed(kind, name) => Some(StageAddress {
            kind: *kind,
            name: name.clone(),
            key: None,
        }),
        _ => None,
    }
}

pub(super) fn declared(instances: &Instances) -> &[Instance] {
    match instances {
        Instances::Single(instance) => std::slice::from_ref(instance),
        Instances::Keyed(instances) => instances,
        _ => &[],
    }
}

/// A stage's node, with the values that its arguments are evaluated from.
pub(super) struct Expansion<'a> {
    pub run: &'a Arc<Run>,
    pub node: usize,
    pub values: &'a Values,
    pub tunnels: Vec<String>,
    pub preview: bool,
}

impl Expansion<'_> {
    pub(super) fn instances(&self) -> Result<Instances, Failure> {
        let seen = self.values.seen_by(self.run, self.node);
        Ok(self
            .run
            .analysis
            .context
            .instances(self.run.block(self.node), &seen)?)
    }

    pub(super) fn work(&self, instance: &Instance, goal: Goal) -> Result<StageWork, Failure> {
        let Self {
            run,
            node,
            values,
            preview,
            ..
        } = *self;
        let block = run.block(node);
        let removed = matches!(block.address(), BlockAddress::Removed(..));
        let seen = if removed || instance.is_leaving() {
            values.seen_when_leaving(run, node)
        } else {
            values.seen_by(run, node)
        };
        let config = run.analysis.context.stage(block, instance, &seen)?;
        run.shared.secrets.add_value(&config.arguments);
        let address = &instance.address;
        let record = run.record(address);
        let wake = values.wake(run.analysis.graph.nodes[node].dependencies());
        let own_name = address.to_string();
        let leads = if record.as_ref().is_some_and(|record| record.place.is_some()) {
            Default::default()
        } else {
            super::place::leads(run, &config)
        };
        let situation = Situation {
            waits_for: wake
                .pending
                .iter()
                .filter(|stage| preview && **stage != own_name)
                .cloned()
                .collect(),
            recorded: record.as_ref().and_then(|record| record.place.clone()),
            recorded_identity: record.as_ref().and_then(|record| record.identity.clone()),
            declared_stack_name: run
                .analysis
                .context
                .stack()
                .declared_name()
                .map(str::to_owned),
            forget_command: run.forget_command(address),
            interrupted_before: record.is_some_and(|record| record.in_flight),
            tunnels: self.tunnels.clone(),
        };
        Ok(StageWork {
            run: Arc::clone(run),
            step: Step::new(
                Arc::clone(&run.shared),
                own_name,
                Some(run.recorded_as(address)),
            )
            .without_unset(&EnvChanges::of(&config.arguments)),
            scope: Scope {
                leads,
                ..self.scope(address)
            },
            depends_on: self.depends_on(),
            earlier_outputs: self.earlier_outputs(),
            each: instance.each_value().cloned(),
            removed,
            interleaved: run.analysis.graph.nodes[node].early.is_some()
                || run.analysis.graph.nodes[node].previous.is_some(),
            notes: self.early_reads(),
            memos: Vec::new(),
            identity: None,
            config,
            goal,
            situation,
            wake,
        })
    }

    pub(super) fn depends_on(&self) -> Vec<StageAddress> {
        let before = self.run.stages_before[self.node].iter();
        let stages: BTreeSet<_> = before
            .filter_map(|node| stage_of(self.run.block(*node).address()))
            .collect();
        stages.into_iter().collect()
    }

    fn earlier_outputs(&self) -> Value {
        let answers = &self.run.analysis.graph.nodes[self.node].answers;
        let references = self.run.block(self.node).references().iter().zip(answers);
        let outputs = references.filter_map(|(reference, answer)| {
            let is_terraform = matches!(
                reference.target,
                BlockAddress::Stage(StageKind::Terraform, _)
            );
            let before = answer.filter(|_| is_terraform && reference.argument == "depends_on")?;
            let stage = self.values.value(before)?;
            let of = |one: &Value| one.get("outputs").unwrap_or_else(|| one.clone());
            Some(match stage.expose() {
                View::Mapping(all) if self.run.block(before).has_for_each() => {
                    Value::tuple(all.values().map(of).collect())
                }
                _ => of(stage),
            })
        });
        Value::tuple(outputs.collect())
    }

    fn scope(&self, address: &StageAddress) -> Scope {
        let Self {
            run,
            node,
            values,
            preview,
            ..
        } = *self;
        let mut input_waits: BTreeMap<String, BTreeSet<String>> = BTreeMap::new();
        let mut gate_waits: BTreeMap<usize, BTreeSet<String>> = BTreeMap::new();
        for (reference, answer) in run
            .block(node)
            .references()
            .iter()
            .zip(&run.analysis.graph.nodes[node].answers)
        {
            let waits = match answer {
                Some(before) if preview => values.wake([*before]).pending,
                Some(_) => continue,
                None => BTreeSet::from([reference.target.to_string()]),
            };
            match &reference.via {
                _ if waits.is_empty() => {}
                Via::Input(name) => input_waits.entry(name.clone()).or_default().extend(waits),
                Via::Gate(index) => gate_waits.entry(*index).or_default().extend(waits),
                _ => {}
            }
        }
        Scope {
            preview,
            implicit: run.analysis.context.stack().is_implicit(),
            passthrough: run
                .analysis
                .context
                .stack()
                .passes_through_to(&address.block()),
            stack_file: run
                .analysis
                .context
                .stack()
                .files()
                .first()
                .map(|file| file.path().to_owned()),
            pins_versions: run.options.out.is_some() || run.saved_at.get().is_some(),
            lock_timeout: run.options.lock_timeout,
            replace: locked(&run.replacements)
                .get(address)
                .cloned()
                .unwrap_or_default(),
            early: run.analysis.graph.nodes[node]
                .early
                .as_ref()
                .map(|reads| reads.keys().cloned().collect()),
            migrate_state: run.choice.migrate_state,
            leads: Default::default(),
            destroy_only: None,
            guessed_inputs: None,
            input_waits,
            gate_waits,
        }
    }

    fn early_reads(&self) -> Vec<String> {
        let reads = self.run.analysis.graph.nodes[self.node]
            .early
            .iter()
            .flatten();
        let note = |(export, readers): (&Export, &BTreeSet<BlockAddress>)| {
            let readers: Vec<String> = readers.iter().map(ToString::to_string).collect();
            let what = match export {
                Export::Output(name) => format!("outputs.{name}"),
                Export::Resource(address) => format!("resources[{address:?}]"),
            };
            format!(
                "{what} is read early by {}, before the rest of this stage is applied",
                readers.join(" and ")
            )
        };
        reads.map(note).collect()
    }
}
