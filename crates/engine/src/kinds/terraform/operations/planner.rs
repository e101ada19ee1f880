//! Runs the trial plans that `rounds` asks for.

use std::collections::BTreeSet;

use stack_hcl_parse::terraform::InstanceAddress;

use super::provider_settings::{self, Against};
use super::{gather, keys};
use crate::failure::Failure;
use crate::kinds::terraform::cli::plan::{Folder, PlanCommand};
use crate::kinds::terraform::cli::scratch::Scratch;
use crate::kinds::terraform::cli::workdir::Workdir;
use crate::kinds::terraform::formats::problem::Problem;
use crate::kinds::terraform::instance::inputs::Placeholders;
use crate::kinds::terraform::instance::request::Request;
use crate::kinds::terraform::report::diagnosis;
use crate::kinds::terraform::rounds::Gate;
use crate::kinds::terraform::rounds::facts::Facts;
use crate::kinds::terraform::rounds::trial::{self, TrialPlan};
use crate::kinds::terraform::rounds::wait::Stuck;
use crate::step::ready;
use crate::system::env_changes::EnvChanges;

pub(crate) struct Planner<'a> {
    pub request: &'a Request,
    pub workdir: &'a Workdir,
    pub facts: Facts<'a>,
    pub placeholders: &'a Placeholders,
    /// The resources that get `-replace`.
    pub replace: &'a BTreeSet<InstanceAddress>,
    /// A destroy only asks whether the gates open. It waits for no server, and needs no last plan.
    pub gates_only: bool,
}

impl<'a> Planner<'a> {
    pub(super) fn new(
        request: &'a Request,
        workdir: &'a Workdir,
        facts: Facts<'a>,
        placeholders: &'a Placeholders,
        replace: &'a BTreeSet<InstanceAddress>,
    ) -> Self {
        Self {
            request,
            workdir,
            facts,
            placeholders,
            replace,
            gates_only: false,
        }
    }
    /// Plans until no more gates open. Gives the last plan, and the `env` of the open gates.
    pub(super) async fn plan_all_it_can(&self) -> Result<(TrialPlan, EnvChanges), Failure> {
        let (mut opening, mut closed) = trial::first_gates(self.facts);
        let mut env = EnvChanges::default();
        loop {
            for gate in opening {
                self.open(gate, &mut env).await?;
            }
            let mut trial = TrialPlan::new(self.facts, &closed);
            if !(self.gates_only && closed.is_empty()) {
                self.plan_around(&mut trial, &closed, &env).await?;
            }
            opening = trial.open_gates(self.facts, &mut closed, |provider, outcome| {
                let (request, workdir, state) = (self.request, self.workdir, self.facts.state);
                provider_settings::compare(request, workdir, provider, state, outcome)
            });
            let against = Against::Planned {
                outcome: &trial.outcome,
                waiting: closed.iter().map(|gate| gate.subject).collect(),
            };
            provider_settings::check(self.request, self.workdir, self.facts.state, against)?;
            if opening.is_empty() {
                return Ok((trial, env));
            }
        }
    }

    /// Adds a declared gate's `env`, and waits for its `ready` checks.
    async fn open(&self, gate: &Gate, env: &mut EnvChanges) -> Result<(), Failure> {
        let request = self.request;
        let Some((index, config)) =
            (gate.declared).and_then(|index| Some((index, request.config.gates.get(index)?)))
        else {
            return Ok(());
        };
        env.extend(request.env_of_gate(index));
        // In a preview, an earlier stage may have yet to start the server.
        if self.gates_only || !request.situation.waits_for.is_empty() {
            return Ok(());
        }
        let mut all = EnvChanges::of(&request.common.arguments);
        all.extend(env.clone());
        let step = request.step.clone().without_unset(&all);
        ready::wait(&step, &config.ready, &all.set).await
    }

    async fn plan_around(
        &self,
        trial: &mut TrialPlan,
        closed: &[&Gate],
        env: &EnvChanges,
    ) -> Result<(), Failure> {
        let (request, workdir, facts) = (self.request, self.workdir, self.facts);
        let mut key_errors = Vec::new();
        if let Some(keyless) = trial.keyless_targets(facts, closed) {
            let keyed = keys::with_keys(request, workdir, facts.state, env, keyless).await?;
            trial.set_targets(facts, keyed.targets);
            key_errors = keyed.errors;
        }
        self.plan(trial, env).await?;
        trial.outcome.errors.extend(key_errors);
        let errors = gather::errors(&workdir.module, &trial.outcome.errors);
        (trial.add_errors(facts, errors)).map_err(|stuck| self.explain(stuck))
    }

    /// Plans the targets of `trial`, again and again while the engine asks for the ends of moves.
    pub(crate) async fn plan(
        &self,
        trial: &mut TrialPlan,
        env: &EnvChanges,
    ) -> Result<(), Failure> {
        let (request, workdir, facts) = (self.request, self.workdir, self.facts);
        // With no target at all, the engine would plan everything.
        while trial.targets.as_ref().is_none_or(|it| !it.is_empty()) {
            let is_blocked = |address: &InstanceAddress| facts.is_among(address, &trial.blocked);
            let scratch = || {
                let state = facts.state.copy_with(|object| !is_blocked(&object.address));
                Scratch::new(workdir, &state, &[], &[])
            };
            let scratch = trial.is_scratch.then(scratch).transpose()?;
            let targets = trial.targets.as_deref().unwrap_or_default();
            let flags = (self.replace.iter())
                .filter(|address| targets.is_empty() || !is_blocked(address))
                .map(|address| format!("-replace={address}"))
                .collect();
            let folder =
                (scratch.as_ref()).map_or(Folder::Real(self.placeholders), Folder::Scratch);
            let command = PlanCommand {
                folder,
                targets,
                flags,
                env,
            };
            trial.outcome = command.run(request, workdir).await?;
            if !trial.add_moves(facts) {
                break;
            }
        }
        Ok(())
    }

    pub(crate) fn explain(&self, stuck: Stuck) -> Failure {
        let (module, by_hand) = (&self.workdir.module, self.workdir.by_hand(self.request));
        diagnosis::of_stuck(self.request, module, self.facts, &by_hand, stuck)
    }

    /// Fails with the engine's errors, if there are any.
    pub(crate) fn check(&self, errors: &[Problem]) -> Result<(), Failure> {
        let (problems, pending) = (errors.to_vec(), Vec::new());
        match errors {
            [] => Ok(()),
            _ => Err(self.explain(Stuck::Mistakes { problems, pending })),
        }
    }
}
