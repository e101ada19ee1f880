//! Plans as much of a module as can be planned now, without configuring a provider too early.
//!
//! Every gate starts closed. A plan that leaves out all that is behind the closed gates shows which
//! of them are at rest; those open, and the module is planned again.

use std::collections::BTreeSet;

use stack_hcl_parse::terraform::{InstanceAddress, Mode, NodeId, NodeSet};

use super::keys;
use super::settings::{self, Against};
use crate::failure::Failure;
use crate::kinds::terraform::Request;
use crate::kinds::terraform::cli::plan::{Attempt, Ground, Question};
use crate::kinds::terraform::cli::scratch::Scratch;
use crate::kinds::terraform::cli::workdir::Site;
use crate::kinds::terraform::formats::moves;
use crate::kinds::terraform::formats::plan_file::ResourceChange;
use crate::kinds::terraform::formats::problem::Problem;
use crate::kinds::terraform::formats::state::State;
use crate::kinds::terraform::instance::inputs::StandIns;
use crate::kinds::terraform::report::diagnosis;
use crate::kinds::terraform::rounds::errors::Stall;
use crate::kinds::terraform::rounds::reads;
use crate::kinds::terraform::rounds::{self, Gate};
use crate::plan::{GateKind, Reason};
use crate::step::ready;
use crate::system::env_changes::EnvChanges;

/// Something that keeps a part of the module from being planned.
#[derive(Clone)]
pub(crate) struct Hold {
    pub reason: Reason,
    pub behind: NodeSet,
    pub cause: Cause,
}

#[derive(Clone)]
pub(crate) enum Cause {
    /// Other blocks of the stack.
    Outside(Vec<String>),
    /// Changes in this module, none if it is itself behind another hold; and the engine's error, if any.
    Changes(Vec<InstanceAddress>, Option<Problem>),
}

pub(crate) struct Survey {
    pub attempt: Attempt,
    /// `None` if the whole module was planned.
    pub targets: Option<Vec<InstanceAddress>>,
    pub holds: Vec<Hold>,
    /// All that is behind a hold.
    pub unexamined: NodeSet,
    /// Resources that are only in the state, and whose provider is behind a hold.
    pub orphans: Vec<InstanceAddress>,
    /// From the gates that are open.
    pub env: EnvChanges,
    /// It was planned in a scratch copy, so it cannot be applied.
    pub is_scratch: bool,
    /// Moves into what is unexamined, which no targeted round can get past.
    pub stuck_moves: Vec<InstanceAddress>,
}

pub(crate) struct Surveyor<'a> {
    pub request: &'a Request,
    pub site: &'a Site,
    pub state: &'a State,
    pub gates: &'a [Gate],
    pub stand_ins: &'a StandIns,
    /// What this run has applied so far.
    pub applied: &'a BTreeSet<InstanceAddress>,
    pub replace: &'a BTreeSet<InstanceAddress>,
    /// Stop once every gate is open, and wait for none: a destroy has no use for more.
    pub gates_only: bool,
}

impl Surveyor<'_> {
    pub(crate) async fn survey(&self) -> Result<Survey, Failure> {
        let outside = self.outside_holds();
        let mut closed: Vec<&Gate> = self
            .gates
            .iter()
            .filter(|gate| !self.waits_outside(gate))
            .collect();
        let mut env = EnvChanges::default();
        let mut opening: Vec<&Gate> = closed
            .extract_if(.., |gate| gate.feeders.is_empty())
            .collect();
        loop {
            for gate in opening {
                self.open(gate, &mut env).await?;
            }
            let mut holds = outside.clone();
            holds.extend(
                closed
                    .iter()
                    .map(|gate| self.hold_at(gate, Cause::Changes(Vec::new(), None))),
            );
            let mut survey = self.plan_around(holds, &closed, env.clone()).await?;

            let plan = &survey.attempt.plan;
            let unsettled =
                |gate: &Gate| reads::unsettled(&self.site.tree, gate, plan, self.applied);
            for (gate, hold) in closed
                .iter()
                .zip(survey.holds.iter_mut().skip(outside.len()))
            {
                hold.cause = Cause::Changes(addresses(&unsettled(gate)), None);
            }
            let tree = &self.site.tree;
            let at_rest = |gate: &mut &Gate| {
                gate.feeders.is_disjoint(&survey.unexamined)
                    && unsettled(gate).is_empty()
                    && reads::unknown_reads(tree, gate.subject, plan).is_empty()
            };
            opening = closed.extract_if(.., at_rest).collect();
            let waiting = closed.iter().map(|gate| gate.subject).collect();
            let against = Against::Planned {
                attempt: &survey.attempt,
                waiting,
            };
            settings::check(self.request, self.site, self.state, against)?;
            if opening.is_empty() {
                return Ok(survey);
            }
        }
    }

    fn waits_outside(&self, gate: &Gate) -> bool {
        gate.declared.is_some_and(|index| {
            let is_unknown = self
                .request
                .config
                .gates
                .get(index)
                .is_some_and(|config| config.env.known().is_none());
            is_unknown || self.request.situation.gate_waits.contains_key(&index)
        })
    }

    async fn open(&self, gate: &Gate, env: &mut EnvChanges) -> Result<(), Failure> {
        let Some((index, config)) = gate
            .declared
            .and_then(|index| Some((index, self.request.config.gates.get(index)?)))
        else {
            return Ok(());
        };
        env.extend(self.request.env_of_gate(index));
        // In a preview, an earlier stage may have yet to start the server.
        if self.gates_only || !self.request.situation.waits_for.is_empty() {
            return Ok(());
        }
        let mut all = EnvChanges::of(&self.request.common.arguments);
        all.extend(env.clone());
        ready::wait(
            &self.site.step.clone().without_unset(&all),
            &config.ready,
            &all.set,
        )
        .await
    }

    fn hold_at(&self, gate: &Gate, cause: Cause) -> Hold {
        let mut behind = rounds::behind(&self.site.tree, self.gates, gate.behind.iter().copied());
        behind.extend(
            self.site
                .tree
                .node(gate.subject)
                .provider_type()
                .map(|_| gate.subject),
        );
        Hold {
            reason: rounds::reason(&self.site.tree, gate),
            behind,
            cause,
        }
    }

    /// What waits for other blocks: gates, and whatever must not see an unknown input.
    fn outside_holds(&self) -> Vec<Hold> {
        let Self { request, site, .. } = self;
        let (tree, scope) = (&site.tree, &request.situation);
        let blocks = |waits: Option<&BTreeSet<String>>| {
            Cause::Outside(waits.map_or_else(
                || request.situation.waits_for.clone(),
                |waits| waits.iter().cloned().collect(),
            ))
        };
        let mut holds: Vec<Hold> = (self.gates.iter().filter(|gate| self.waits_outside(gate)))
            .map(|gate| {
                self.hold_at(
                    gate,
                    blocks(gate.declared.and_then(|index| scope.gate_waits.get(&index))),
                )
            })
            .collect();
        for (name, value) in site.inputs.unknown() {
            let Some(variable) = tree.variable(name) else {
                continue;
            };
            let mut seeds = NodeSet::from([variable]);
            // A preview plans resources with the value unknown, but no provider.
            if scope.early.is_none() {
                let is_open = |part: Option<&str>| {
                    part.and_then(|part| value.get(part))
                        .is_none_or(|part| !part.is_wholly_known())
                };
                let reads_unknown = |reader: &NodeId| {
                    tree.node(*reader)
                        .edges
                        .iter()
                        .any(|edge| edge.to == variable && is_open(edge.attribute.as_deref()))
                };
                seeds = self.reached_by_value(
                    tree.dependents(variable)
                        .iter()
                        .copied()
                        .filter(reads_unknown),
                );
            }
            if !seeds.is_empty() {
                let message = format!("var.{name} is not known yet");
                let reason = Reason {
                    kind: GateKind::Input,
                    message,
                    location: Some(request.config.inputs.span_of(name).into()),
                };
                holds.push(Hold {
                    reason,
                    behind: rounds::behind(tree, self.gates, seeds),
                    cause: blocks(scope.input_waits.get(name)),
                });
            }
        }
        holds
    }

    /// The providers that `readers` reach. Those beyond a managed resource are its gate's concern.
    fn reached_by_value(&self, readers: impl Iterator<Item = NodeId>) -> NodeSet {
        let tree = &self.site.tree;
        let mut next: Vec<NodeId> = readers.collect();
        let mut seen: NodeSet = next.iter().copied().collect();
        while let Some(node) = next.pop() {
            if tree.node(node).mode() != Some(Mode::Managed) {
                next.extend(
                    tree.dependents(node)
                        .iter()
                        .filter(|dependent| seen.insert(**dependent)),
                );
            }
        }
        seen.retain(|node| tree.node(*node).provider_type().is_some());
        seen
    }

    /// One plan of all that is not behind `holds`. Errors that a round would cure become holds too.
    async fn plan_around(
        &self,
        holds: Vec<Hold>,
        closed: &[&Gate],
        env: EnvChanges,
    ) -> Result<Survey, Failure> {
        let tree = &self.site.tree;
        let unexamined: NodeSet = holds
            .iter()
            .flat_map(|hold| hold.behind.iter().copied())
            .collect();
        let orphans = self.orphans_behind(&unexamined);
        let is_scratch =
            self.request.situation.preview && self.site.inputs.unknown().next().is_some();
        let (attempt, stuck_moves) = Default::default();
        let mut survey = Survey {
            attempt,
            targets: None,
            holds,
            unexamined,
            orphans,
            env,
            is_scratch,
            stuck_moves,
        };
        if self.gates_only && closed.is_empty() {
            return Ok(survey);
        }
        let leaves_out =
            |node: &NodeId| tree.node(*node).mode().is_some() || tree.node(*node).is_applied();
        if survey.unexamined.iter().any(leaves_out)
            || !survey.orphans.is_empty()
            || !closed.is_empty()
            || self.request.situation.early.is_some()
        {
            let frontier = rounds::frontier(tree, &survey.unexamined, &survey.orphans);
            let keyed =
                keys::with_keys(self.request, self.site, self.state, &survey.env, frontier).await?;
            survey.targets = Some(
                keyed
                    .targets
                    .into_iter()
                    .chain(self.free_orphans(&survey.orphans))
                    .collect(),
            );
            self.plan(&mut survey).await?;
            survey.attempt.errors.extend(keyed.errors);
        } else {
            self.plan(&mut survey).await?;
        }
        self.hold_stalls(&mut survey)?;
        Ok(survey)
    }

    fn orphans_behind(&self, blocked: &NodeSet) -> Vec<InstanceAddress> {
        let tree = &self.site.tree;
        let is_blocked = |provider: &str| {
            tree.provider_in_state(provider)
                .is_some_and(|provider| blocked.contains(&provider))
        };
        (self.state.managed().filter(|object| {
            tree.resource(&object.address).is_none() && is_blocked(&object.provider)
        }))
        .map(|object| object.address.clone())
        .collect()
    }

    /// What has left the module is only planned if a target names it.
    fn free_orphans(&self, blocked: &[InstanceAddress]) -> BTreeSet<InstanceAddress> {
        let addresses = self.state.managed().map(|object| object.address.clone());
        let gone = addresses.filter(|address| {
            moves::home(&self.site.tree, address).is_none() && !blocked.contains(address)
        });
        gone.map(|mut address| {
            moves::set_last_key(&mut address, None);
            address
        })
        .collect()
    }

    /// Plans `survey.targets`, and adds the ends of pending moves to them until the engine is content.
    pub(crate) async fn plan(&self, survey: &mut Survey) -> Result<(), Failure> {
        let tree = &self.site.tree;
        // With no target at all, the engine would plan everything.
        while survey
            .targets
            .as_ref()
            .is_none_or(|targets| !targets.is_empty())
        {
            let is_out = |address: &InstanceAddress| {
                moves::home(tree, address).is_some_and(|node| survey.unexamined.contains(&node))
            };
            let scratch = || {
                Scratch::new(
                    self.site,
                    &self.state.copy_with(|object| !is_out(&object.address)),
                    &[],
                    &[],
                )
            };
            let scratch = survey.is_scratch.then(scratch).transpose()?;
            let ground = scratch
                .as_ref()
                .map_or(Ground::Real(self.stand_ins), Ground::Scratch);
            let targets = survey.targets.as_deref().unwrap_or_default();
            let is_covered = |address: &&InstanceAddress| targets.is_empty() || !is_out(address);
            let flags = self
                .replace
                .iter()
                .filter(is_covered)
                .map(|address| format!("-replace={address}"))
                .collect();
            survey.attempt = Question {
                ground,
                targets,
                flags,
                env: &survey.env,
            }
            .ask(self.request, self.site)
            .await?;

            let mut moved: Vec<InstanceAddress> = survey
                .attempt
                .errors
                .iter()
                .filter_map(moves::excluded)
                .flatten()
                .collect();
            moved.retain(|address| {
                !targets.contains(address) && !survey.stuck_moves.contains(address)
            });
            if moved.is_empty() {
                break;
            }
            let (stuck, free): (Vec<_>, Vec<_>) = moved.into_iter().partition(is_out);
            // Without those resources in its state, a copy can still tell whether the gates are at rest.
            survey.is_scratch |= !stuck.is_empty();
            survey.stuck_moves.extend(stuck);
            survey.targets.get_or_insert_default().extend(free);
        }
        Ok(())
    }

    /// Fails unless every error is one that applying something else first may cure.
    fn hold_stalls(&self, survey: &mut Survey) -> Result<(), Failure> {
        let Self {
            request,
            site,
            gates,
            ..
        } = *self;
        let unknown_inputs = site.tree.downstream(site.inputs.unknown_nodes(&site.tree));
        let mut mistakes = Vec::new();
        for problem in &survey.attempt.errors {
            let Some(stall) = Stall::of(problem, site, gates, &survey.attempt.plan) else {
                mistakes.push(problem.clone());
                continue;
            };
            let by_input = stall.nodes.iter().any(|node| unknown_inputs.contains(node));
            let by_server = matches!(
                stall.kind,
                GateKind::Provider | GateKind::Data | GateKind::Crd
            );
            let cause = if stall.cures.is_empty()
                && !request.situation.waits_for.is_empty()
                && (by_input || by_server)
            {
                Cause::Outside(request.situation.waits_for.clone())
            } else if !stall.cures.is_empty()
                || (stall.kind == GateKind::Crd && !self.applied.is_empty())
            {
                Cause::Changes(addresses(&stall.cures), Some(problem.clone()))
            } else if by_server {
                mistakes.push(problem.clone());
                continue;
            } else {
                return Err(diagnosis::never_known(request, site, problem).into());
            };
            let behind = rounds::behind(&site.tree, gates, stall.nodes.iter().copied());
            survey.unexamined.extend(&behind);
            let reason = stall.reason(problem, site);
            if !survey.holds.iter().any(|hold| hold.reason == reason) {
                survey.holds.push(Hold {
                    reason,
                    behind,
                    cause,
                });
            }
        }
        if mistakes.is_empty() {
            return Ok(());
        }
        let pending: Vec<InstanceAddress> = survey
            .attempt
            .plan
            .constructive()
            .map(|change| change.address.clone())
            .collect();
        Err(diagnosis::failure(
            request, site, self.state, gates, &mistakes, &pending,
        ))
    }
}

fn addresses(changes: &[&ResourceChange]) -> Vec<InstanceAddress> {
    changes
        .iter()
        .map(|change| change.address.clone())
        .collect()
}
