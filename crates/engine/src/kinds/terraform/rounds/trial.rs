//! Works out how much of a module can be planned now, without configuring a provider too early.
//!
//! Every gate starts closed. A plan that leaves out the users of the closed gates shows whose
//! dependencies have no changes left. Those gates open, and the module is planned again.

use super::dependencies::Settings;
use std::collections::BTreeSet;

use stack_hcl_parse::eval::Value;
use stack_hcl_parse::terraform::{Edge, InstanceAddress, Mode, ModuleTree, NodeId, NodeSet};

use super::errors::{self, PlanError, Verdict};
use super::facts::{Facts, PendingRead, Scope, UnknownInput, input_label};
use super::gates::gate::{self, Gate};
use super::gates::links;
use super::wait::{Cause, Stuck, Wait};
use super::{dependencies, targets};
use crate::kinds::terraform::formats::outcome::PlanOutcome;
use crate::kinds::terraform::formats::{moves, plan_file};
use crate::plan::{GateKind, Reason};

/// A plan of all that is not blocked.
#[derive(Default)]
pub(crate) struct TrialPlan {
    pub outcome: PlanOutcome,
    /// `None` if the whole module is planned.
    pub targets: Option<Vec<InstanceAddress>>,
    pub waits: Vec<Wait>,
    /// All that one of `waits` blocks.
    pub blocked: NodeSet,
    /// The resources that only the state has, and whose provider is blocked.
    pub blocked_undeclared: Vec<InstanceAddress>,
    /// It is planned in a scratch copy, so it cannot be applied.
    pub is_scratch: bool,
    /// It holds changes that are made of the old contents of a file, so it cannot be applied.
    pub has_misread: bool,
    /// The moves into what is blocked, which no targeted round can get past.
    pub stuck_moves: Vec<InstanceAddress>,
}

/// The gates that open before any plan, and those that a plan has to open. A gate that waits for
/// other blocks of the stack is in neither list.
pub(crate) fn first_gates(facts: Facts<'_>) -> (Vec<&Gate>, Vec<&Gate>) {
    (facts.gates.iter())
        .filter(|gate| awaited_blocks(facts.scope, gate).is_none())
        .partition(|gate| gate.dependencies.is_empty())
}

impl TrialPlan {
    /// The plan to make while `closed` are closed. The caller sets its targets and its outcome.
    pub(crate) fn new(facts: Facts<'_>, closed: &[&Gate]) -> Self {
        let Facts { tree, scope, .. } = facts;
        let outside = facts.gates.iter().filter_map(|gate| {
            let blocks = awaited_blocks(scope, gate)?.clone();
            Some(wait_at(facts, gate, Cause::Outside(blocks)))
        });
        let inputs = (scope.unknown_inputs.iter()).filter_map(|input| wait_for_input(facts, input));
        let gates =
            (closed.iter()).map(|gate| wait_at(facts, gate, Cause::Changes(Vec::new(), None)));
        let reads = (scope.pending_reads.iter()).filter_map(|read| wait_for_read(facts, read));
        let waits: Vec<Wait> = outside.chain(inputs).chain(reads).chain(gates).collect();
        let blocked: NodeSet = waits
            .iter()
            .flat_map(|wait| &wait.blocked)
            .copied()
            .collect();
        let blocked_undeclared = facts.state.managed().filter(|object| {
            let provider = tree.provider_in_state(&object.provider);
            tree.resource(&object.address).is_none()
                && provider.is_some_and(|it| blocked.contains(&it))
        });
        Self {
            blocked_undeclared: blocked_undeclared.map(|it| it.address.clone()).collect(),
            waits,
            blocked,
            is_scratch: (scope.preview && !scope.unknown_inputs.is_empty())
                || !scope.pending_reads.is_empty(),
            ..Self::default()
        }
    }

    /// The blocks to target, without the keys of their modules. `None` asks for the whole module.
    pub(crate) fn keyless_targets(
        &self,
        facts: Facts<'_>,
        closed: &[&Gate],
    ) -> Option<Vec<InstanceAddress>> {
        let mut blocked = self.blocked.iter().map(|node| facts.tree.node(*node));
        let is_partial = blocked.any(|node| node.mode().is_some() || node.is_applied())
            || !self.blocked_undeclared.is_empty()
            || !closed.is_empty()
            || facts.scope.early.is_some();
        is_partial.then(|| targets::frontier(facts.tree, &self.blocked, &self.blocked_undeclared))
    }

    /// Targets `declared`, and the undeclared resources too, as no block's target takes them in.
    pub(crate) fn set_targets(&mut self, facts: Facts<'_>, mut declared: Vec<InstanceAddress>) {
        let undeclared: BTreeSet<InstanceAddress> = (facts.state.managed())
            .map(|object| &object.address)
            .filter(|it| {
                moves::block_of(facts.tree, it).is_none() && !self.blocked_undeclared.contains(it)
            })
            .map(moves::without_last_key)
            .collect();
        declared.extend(undeclared);
        self.targets = Some(declared);
    }

    /// Takes in the ends of pending moves that the engine asked for, and says whether to plan again.
    pub(crate) fn add_moves(&mut self, facts: Facts<'_>) -> bool {
        let targets = self.targets.as_deref().unwrap_or_default();
        let mut moved = moves::missing_targets(&self.outcome.errors, targets);
        moved.retain(|address| !self.stuck_moves.contains(address));
        if moved.is_empty() {
            return false;
        }
        let (stuck, free): (Vec<_>, Vec<_>) =
            (moved.into_iter()).partition(|address| facts.is_among(address, &self.blocked));
        // A copy whose state lacks those resources can still tell whether the gates may open.
        self.is_scratch |= !stuck.is_empty();
        self.stuck_moves.extend(stuck);
        self.targets.get_or_insert_default().extend(free);
        true
    }

    /// Turns each error that a round may cure into a wait, and fails if there is any other.
    pub(crate) fn add_errors(
        &mut self,
        facts: Facts<'_>,
        errors: Vec<PlanError>,
    ) -> Result<(), Stuck> {
        let failed = facts.behind(errors.iter().flat_map(|error| &error.nodes).copied());
        let skipped = &self.blocked | &failed;
        let (mut problems, mut waiting) = (Vec::new(), BTreeSet::new());
        for error in errors {
            match errors::classify(facts, &error, &self.outcome, &skipped) {
                Verdict::Mistake => problems.push(error.problem),
                Verdict::NeverKnown => return Err(Stuck::NeverKnown(error.problem.into())),
                Verdict::NotYet(wait) => {
                    let is_first = (error.problem.address).is_none_or(|it| waiting.insert(it));
                    self.blocked.extend(&wait.blocked);
                    if is_first && !self.waits.iter().any(|it| it.reason == wait.reason) {
                        self.waits.push(*wait);
                    }
                }
            }
        }
        // A provider may follow one error with others that give its details.
        problems.retain(|it| it.address.as_ref().is_none_or(|at| !waiting.contains(at)));
        let plan = &mut self.outcome.plan;
        for wait in errors::old_files(facts, plan) {
            self.has_misread = true;
            self.blocked.extend(&wait.blocked);
            self.waits.push(wait);
        }
        if problems.is_empty() {
            let misread = &self.blocked - &skipped;
            plan.resources.retain(|change| !change.is_in(&misread));
            return Ok(());
        }
        let pending = plan_file::addresses(plan.constructive());
        Err(Stuck::Mistakes { problems, pending })
    }

    /// Takes the gates that open out of `closed`, and records which changes each waits for.
    pub(crate) fn open_gates<'g>(
        &mut self,
        facts: Facts<'_>,
        closed: &mut Vec<&'g Gate>,
        settings: impl Fn(NodeId, &PlanOutcome) -> Settings,
    ) -> Vec<&'g Gate> {
        let (tree, plan) = (facts.tree, &self.outcome.plan);
        let settings = |provider| settings(provider, &self.outcome);
        // `new` put the waits of the closed gates right after those for other blocks.
        let mut waits = self.waits.iter_mut().skip_while(|wait| wait.is_outside());
        let opens = |gate: &mut &Gate| {
            let pending = dependencies::pending(facts, gate, plan, settings);
            let opens = pending.is_empty()
                && gate.dependencies.is_disjoint(&self.blocked)
                && dependencies::unknown_reads(tree, gate.subject, plan).is_empty();
            if let Some(wait) = waits.next() {
                let blocks = pending.iter().filter_map(|change| change.node).collect();
                wait.reason = gate.explanation(tree, &blocks).reason(tree);
                wait.cause = Cause::Changes(plan_file::addresses(pending), None);
            }
            opens
        };
        closed.extract_if(.., opens).collect()
    }

    /// Whether it is a plan of the whole module.
    pub(crate) fn is_whole(&self) -> bool {
        self.targets.is_none() && self.is_sound()
    }

    /// Whether all that it was asked to plan was planned rightly.
    pub(crate) fn is_sound(&self) -> bool {
        self.outcome.errors.is_empty() && !self.has_misread
    }

    /// Whether its plan file may be applied.
    pub(crate) fn can_be_applied(&self, scope: &Scope) -> bool {
        !self.is_scratch
            && self.is_sound()
            && !(scope.preview && self.waits.iter().any(Wait::is_outside))
    }
}

/// `None` unless `gate` waits for other blocks of the stack.
fn awaited_blocks<'s>(scope: &'s Scope, gate: &Gate) -> Option<&'s Vec<String>> {
    let index = gate.declared?;
    let for_env = scope.gates_without_env.contains(&index);
    (scope.gate_waits.get(&index)).or(for_env.then_some(&scope.waits_for))
}

fn wait_at(facts: Facts<'_>, gate: &Gate, cause: Cause) -> Wait {
    let mut blocked = facts.behind(gate.users.iter().copied());
    blocked.extend(
        facts
            .tree
            .node(gate.subject)
            .provider_type()
            .map(|_| gate.subject),
    );
    Wait::new(gate::reason(facts.tree, gate), blocked, cause)
}

/// An early part leaves out all that reads `input`. A preview plans resources with the value
/// unknown, and leaves out only the providers that it reaches.
fn wait_for_input(facts: Facts<'_>, input: &UnknownInput) -> Option<Wait> {
    let variable = facts.tree.variable(&input.name)?;
    let seeds = match facts.scope.early {
        Some(_) => NodeSet::from([variable]),
        None => providers_reached(facts.tree, variable, &input.value),
    };
    let reason = Reason {
        kind: GateKind::Input,
        message: format!("{} is not known yet", input_label(&input.name)),
        location: input.location.clone(),
    };
    let cause = Cause::Outside(input.waits_for.clone());
    (!seeds.is_empty()).then(|| Wait::new(reason, facts.behind(seeds), cause))
}

/// As with an input, only the providers that an unknown value reaches are left out.
fn wait_for_read(facts: Facts<'_>, read: &PendingRead) -> Option<Wait> {
    let tree = facts.tree;
    let seeds = providers_behind(tree, read.unknown_in.clone());
    let reason = Reason {
        kind: GateKind::Data,
        message: format!("what {} reads is not known yet", tree.label(read.node)),
        location: Some((&tree.node(read.node).span).into()),
    };
    let cause = Cause::Outside(read.waits_for.clone());
    (!seeds.is_empty()).then(|| Wait::new(reason, facts.behind(seeds), cause))
}

/// The providers that an unknown part of `value` reaches. One beyond a managed resource has a gate.
fn providers_reached(tree: &ModuleTree, variable: NodeId, value: &Value) -> NodeSet {
    let is_unknown = |edge: &Edge| {
        let part = edge.attribute.as_deref().and_then(|name| value.get(name));
        edge.to == variable && part.is_none_or(|part| !part.is_wholly_known())
    };
    let readers = tree.dependents(variable).iter().copied();
    let readers = readers.filter(|reader| tree.node(*reader).edges.iter().any(is_unknown));
    providers_behind(tree, readers)
}

fn providers_behind(tree: &ModuleTree, readers: impl IntoIterator<Item = NodeId>) -> NodeSet {
    let reached = links::reach(readers, |node| {
        let passes_on = tree.node(node).mode() != Some(Mode::Managed);
        (tree.dependents(node).iter().copied()).filter(move |_| passes_on)
    });
    (reached.into_iter())
        .filter(|node| tree.node(*node).provider_type().is_some())
        .collect()
}
