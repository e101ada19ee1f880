//! Destroys a module by running its gates backwards, also when it is half built.

use std::collections::{BTreeMap, BTreeSet};

use stack_hcl_parse::eval::Value;
use stack_hcl_parse::syntax::Diagnostic;
use stack_hcl_parse::terraform::{InstanceAddress, Mode, NodeId, NodeSet};

use crate::kinds::terraform::Ticket;
use crate::kinds::terraform::cli::plan::{Attempt, Ground, Question};
use crate::kinds::terraform::instance::inputs::StandIns;

use super::apply::{self, History, SavedRound};
use crate::kinds::terraform::cli::workdir::Site;
use crate::kinds::terraform::formats::state::{Object, State};

use super::settings;
use crate::failure::Failure;
use crate::kinds::driver::Planned;
use crate::kinds::terraform::Request;
use crate::kinds::terraform::cli::init;
use crate::kinds::terraform::formats::moves;
use crate::kinds::terraform::report::{changes, diagnosis, stage_plan};
use crate::kinds::terraform::rounds::{self, Gate};
use crate::plan::{Change, ChangeAction, Reason, Round, StageAction, StagePlan};

pub(crate) struct Demolition<'a> {
    pub request: &'a Request,
    pub site: &'a Site,
    pub state: &'a State,
    pub gates: Vec<Gate>,
}

pub(crate) async fn plan(
    request: &Request,
    site: &mut Site,
    history: &History,
) -> Result<Planned<Ticket>, Failure> {
    let mut state = site.read_state(request).await?;
    if state.is_empty() {
        return Ok(stage_plan::unchanged(request, site, Value::unknown()));
    }
    if site.can_run() {
        init::ensure(request, site).await?;
    }
    site.step.status("planning");
    let mut is_fresh = false;
    loop {
        let demolition = Demolition {
            request,
            site,
            state: &state,
            gates: apply::gates(request, site, &state)?,
        };
        if let Some(planned) = demolition.plan(history, is_fresh).await? {
            return Ok(planned);
        }
        (state, is_fresh) = (site.read_state(request).await?, true);
    }
}

impl Demolition<'_> {
    /// `None` if it refreshed a part of the state first, which it only does until that `is_fresh`.
    async fn plan(
        &self,
        history: &History,
        is_fresh: bool,
    ) -> Result<Option<Planned<Ticket>>, Failure> {
        let Self {
            request,
            site,
            state,
            ..
        } = *self;
        let doomed = self.doomed();
        if request.situation.destroy_only.is_some() && doomed.is_empty() {
            return Ok(Some(stage_plan::unchanged(request, site, Value::unknown())));
        }
        let mut plan = StagePlan::new(request.common.address.clone(), StageAction::Delete);
        plan.changes = doomed
            .iter()
            .map(|object| Change::new(object.address.to_string(), ChangeAction::Delete))
            .collect();
        plan.changes.dedup();
        plan.rounds = self.rounds(doomed);
        if let Some(missing) = self.what_is_missing() {
            plan.notes.push(missing);
            return Ok(Some(stage_plan::planned(
                Some(site),
                plan,
                Value::unknown(),
            )));
        }

        settings::check(request, site, state, settings::Against::Stored(state))?;
        let stand_ins = StandIns::new(request, site)?;
        let env = request.env_of_all_gates();
        let targets: Vec<InstanceAddress> = plan
            .rounds
            .first()
            .into_iter()
            .flat_map(|round| &round.targets)
            .filter_map(|target| target.parse().ok())
            .collect();
        let ask = async |refresh: bool, targets: &[InstanceAddress]| {
            let flags = vec!["-destroy".to_owned(), format!("-refresh={refresh}")];
            Question {
                ground: Ground::Real(&stand_ins),
                targets,
                flags,
                env: &env,
            }
            .ask(request, site)
            .await
        };
        // A destroy first runs a normal plan to refresh, which has all the troubles of one.
        let mut refreshed = None;
        if history.rounds == 0 && !is_fresh && self.may_refresh(&stand_ins).await? {
            refreshed =
                Some(ask(true, &targets).await?).filter(|attempt| attempt.errors.is_empty());
        }
        let refresh = refreshed.is_some();
        let mut attempt = match refreshed {
            Some(attempt) => attempt,
            None => {
                self.check_providers(Mode::Managed)?;
                let stale = self.stale(!targets.is_empty());
                if !stale.is_empty() && request.situation.preview {
                    let planned = stage_plan::planned(Some(site), plan, Value::unknown());
                    return Ok(Some(Planned {
                        ticket: Some(Ticket::PlanAgain),
                        ..planned
                    }));
                } else if !stale.is_empty() && !is_fresh {
                    return self
                        .refresh_only(&stale, &stand_ins, &env)
                        .await
                        .map(|()| None);
                }
                self.check_providers(Mode::Data)?;
                ask(false, &targets).await?
            }
        };
        // The engine's `prevent_destroy` has to stop the first round, not only the last.
        if !targets.is_empty() && history.rounds == 0 {
            let whole = ask(refresh, &[]).await?.errors.into_iter();
            attempt
                .errors
                .extend(whole.filter(|problem| problem.says("Instance cannot be destroyed")));
        }
        let refreshed_state = attempt.refreshed_state();
        let Attempt {
            errors,
            plan: plan_file,
            file,
            ..
        } = attempt;
        if !errors.is_empty() {
            return Err(diagnosis::failure(request, site, state, &[], &errors, &[]));
        }
        if let Some(refreshed) = refreshed_state {
            settings::check(request, site, state, settings::Against::Stored(&refreshed))?;
        }
        if !targets.is_empty() && plan_file.deletes().next().is_none() && history.rounds > 0 {
            return Err(Diagnostic::error(
                "the targets of the next round match nothing to destroy",
            )
            .at(&request.common.span, "")
            .into());
        }
        // A preview shows the later rounds' deletes too.
        if targets.is_empty() || !request.situation.preview {
            plan.changes = changes::of_resources(site, &plan_file);
        }
        let mut planned = stage_plan::planned(Some(site), plan, Value::unknown());
        let (is_last, owes) = (targets.is_empty(), BTreeMap::new());
        planned.ticket = file.map(|file| {
            Ticket::Round(Box::new(SavedRound {
                file,
                plan: plan_file,
                env,
                stand_ins,
                is_last,
                destroys: true,
                owes,
            }))
        });
        Ok(Some(planned))
    }

    pub(crate) fn node_of(&self, object: &Object) -> Option<NodeId> {
        moves::home(&self.site.tree, &object.address)
    }

    /// Whether its block is among `nodes` or, if it has none any more, its provider is.
    pub(crate) fn is_among(&self, object: &Object, nodes: &NodeSet) -> bool {
        let provider = self.site.tree.provider_in_state(&object.provider);
        self.node_of(object)
            .into_iter()
            .chain(provider)
            .any(|node| nodes.contains(&node))
    }

    pub(crate) fn behind(&self, gate: &Gate) -> NodeSet {
        let mut behind = rounds::behind(&self.site.tree, &self.gates, gate.behind.iter().copied());
        behind.insert(gate.subject);
        behind
    }

    /// What this part of the stage destroys.
    fn doomed(&self) -> Vec<&Object> {
        let Some(late) = &self.request.situation.destroy_only else {
            return self.state.managed().collect();
        };
        let tree = &self.site.tree;
        let mut behind = rounds::behind(
            tree,
            &self.gates,
            late.inputs.iter().filter_map(|name| tree.variable(name)),
        );
        for gate in self.gates.iter().filter(|gate| {
            gate.declared
                .is_some_and(|index| late.gates.contains(&index))
        }) {
            behind.extend(self.behind(gate));
        }
        self.state
            .managed()
            .filter(|object| self.is_among(object, &behind))
            .collect()
    }

    /// The engine orders what references and `depends_on` link. The other gates each need a round.
    fn rounds(&self, mut left: Vec<&Object>) -> Vec<Round> {
        let round = |objects: &[&Object], reasons: Vec<Reason>, predicted: bool| {
            let mut targets = BTreeSet::new();
            for object in objects {
                let mut target = object.address.clone();
                moves::set_last_key(&mut target, None);
                targets.insert(target.to_string());
            }
            Round {
                targets: targets.into_iter().collect(),
                reasons,
                predicted,
            }
        };
        let mut rounds = Vec::new();
        loop {
            let has_any = |nodes: &NodeSet| left.iter().any(|object| self.is_among(object, nodes));
            let is_unordered = |gate: &Gate, behind: &NodeSet| {
                let mut feeders = gate
                    .direct
                    .iter()
                    .filter(|feeder| has_any(&NodeSet::from([**feeder])));
                feeders.any(|feeder| has_any(&(behind - &self.site.tree.downstream([*feeder]))))
            };
            let standing: Vec<(&Gate, NodeSet)> = (self.gates.iter())
                .map(|gate| (gate, self.behind(gate)))
                .filter(|(gate, behind)| is_unordered(gate, behind))
                .collect();
            let is_innermost = |behind: &NodeSet| {
                standing
                    .iter()
                    .all(|(other, _)| other.feeders.is_disjoint(behind))
            };
            let innermost: Vec<_> = standing
                .iter()
                .filter(|(_, behind)| is_innermost(behind))
                .collect();
            let now: Vec<&Object> = left
                .extract_if(.., |object| {
                    innermost
                        .iter()
                        .any(|(_, behind)| self.is_among(object, behind))
                })
                .collect();
            if now.is_empty() {
                break;
            }
            let reasons = innermost
                .iter()
                .map(|(gate, _)| rounds::reason(&self.site.tree, gate))
                .collect();
            rounds.push(round(&now, reasons, !rounds.is_empty()));
        }
        match self.request.situation.destroy_only {
            Some(_) if left.is_empty() => {}
            Some(_) => rounds.push(round(&left, Vec::new(), !rounds.is_empty())),
            None => rounds.push(round(&[], Vec::new(), !rounds.is_empty())),
        }
        rounds
    }

    /// An unknown value only matters here if a provider that is still in use would get it.
    fn what_is_missing(&self) -> Option<String> {
        let Self {
            request,
            site,
            state,
            ..
        } = *self;
        let in_use: NodeSet = state
            .objects()
            .iter()
            .filter_map(|object| site.tree.provider_in_state(&object.provider))
            .collect();
        let needed = site.tree.upstream(in_use);
        let input = site.inputs.unknown().find(|(name, _)| {
            site.tree
                .variable(name)
                .is_some_and(|node| needed.contains(&node))
        });
        let lacks_env = |gate: &&Gate| {
            let config = gate
                .declared
                .and_then(|index| request.config.gates.get(index));
            config.is_some_and(|config| config.env.known().is_none())
                && state
                    .managed()
                    .any(|object| self.is_among(object, &self.behind(gate)))
        };
        let gate = self
            .gates
            .iter()
            .find(lacks_env)
            .map(|gate| site.tree.label(gate.subject));
        (!site.can_run())
            .then(|| "its `env`, `cluster` or `var_files` are not known yet".to_owned())
            .or(input
                .map(|(name, _)| format!("var.{name} configures a provider, and is not known yet")))
            .or(gate.map(|subject| format!("the `env` of the gate on {subject} is not known yet")))
    }
}
