//! How much a destroy may refresh, so that each provider reaches its own server with fresh credentials.

use std::collections::BTreeSet;

use stack_hcl_parse::syntax::Diagnostic;
use stack_hcl_parse::terraform::{InstanceAddress, Mode, NodeId, NodeSet};

use super::destroy::Demolition;
use super::planner::Surveyor;
use crate::failure::{Failure, FailureKind};
use crate::kinds::terraform::cli::plan::{self, Ground, Question};
use crate::kinds::terraform::formats::moves;
use crate::kinds::terraform::formats::plan_file::Verb;
use crate::kinds::terraform::instance::inputs::StandIns;
use crate::kinds::terraform::rounds::Gate;
use crate::kinds::terraform::rounds::reads;
use crate::system::env_changes::EnvChanges;

impl Demolition<'_> {
    fn providers_in_use(&self) -> NodeSet {
        self.state
            .managed()
            .filter_map(|object| self.site.tree.provider_in_state(&object.provider))
            .collect()
    }

    /// Whether it has no instances at all under some settings.
    fn may_be_absent(&self, node: NodeId) -> bool {
        let tree = &self.site.tree;
        tree.is_keyed(node)
            || tree
                .ancestry(tree.node(node).module)
                .any(|module| tree.module(module).keyed)
    }

    /// With no refresh, a provider gets null for each block of `mode` that it reads and the state lacks.
    pub(crate) fn check_providers(&self, mode: Mode) -> Result<(), Diagnostic> {
        let tree = &self.site.tree;
        let stored: NodeSet = self
            .state
            .objects()
            .iter()
            .filter_map(|object| self.node_of(object))
            .collect();
        let is_missing = |node: &NodeId| {
            tree.node(*node).mode() == Some(mode)
                && !stored.contains(node)
                && !self.may_be_absent(*node)
        };
        for provider in self.providers_in_use() {
            if let Some(missing) = reads::reads(tree, provider)
                .into_iter()
                .map(|(node, _)| node)
                .find(is_missing)
            {
                return Err(self.unconfigured(provider, &tree.label(missing)));
            }
        }
        Ok(())
    }

    fn unconfigured(&self, provider: NodeId, missing: &str) -> Diagnostic {
        let tree = &self.site.tree;
        Diagnostic::error(format!("{} is configured from {missing}, which is not in the state", tree.label(provider)))
            .at(&tree.node(provider).span, "")
            .with_detail("without it, the provider would fall back to its default server, and destroy things there")
            .with_help("run `stack apply` first, or remove this provider's resources from the state if their server is gone")
    }

    /// The data sources that providers read, whose stored tokens may have expired; and, for a
    /// targeted round, both ends of each move, which it could neither take nor leave.
    pub(crate) fn stale(&self, is_targeted: bool) -> Vec<InstanceAddress> {
        let tree = &self.site.tree;
        let reads = self
            .providers_in_use()
            .into_iter()
            .flat_map(|provider| reads::reads(tree, provider));
        let data: NodeSet = reads
            .map(|(node, _)| node)
            .filter(|node| tree.node(*node).mode() == Some(Mode::Data))
            .collect();
        let mut stale: Vec<InstanceAddress> = data
            .iter()
            .filter(|node| !self.may_be_absent(**node))
            .filter_map(|node| tree.address(*node))
            .collect();
        for object in self.state.objects() {
            let new = moves::new_address(tree, &object.address);
            if self
                .node_of(object)
                .is_some_and(|node| data.contains(&node))
            {
                stale.push(new);
            } else if object.is_managed()
                && new != object.address
                && (is_targeted || !data.is_empty())
            {
                stale.extend([object.address.clone(), new]);
            }
        }
        stale
            .iter_mut()
            .for_each(|address| moves::set_last_key(address, None));
        stale
            .into_iter()
            .collect::<BTreeSet<_>>()
            .into_iter()
            .collect()
    }

    /// Such a plan has no pending change, so nothing in it is unknown. If it fails, the stored values have to do.
    pub(crate) async fn refresh_only(
        &self,
        targets: &[InstanceAddress],
        stand_ins: &StandIns,
        env: &EnvChanges,
    ) -> Result<(), Failure> {
        let Self {
            request,
            site,
            state,
            ..
        } = *self;
        let flags = vec!["-refresh-only".to_owned()];
        let attempt = Question {
            ground: Ground::Real(stand_ins),
            targets,
            flags,
            env,
        }
        .ask(request, site)
        .await?;
        // A server that the refresh finds gone would take its address with it.
        let loses_nothing = attempt
            .refreshed_state()
            .is_none_or(|fresh| fresh.managed().count() == state.managed().count());
        if let Some(file) = attempt
            .file
            .as_ref()
            .filter(|_| attempt.errors.is_empty() && loses_nothing)
        {
            plan::apply(request, site, file, stand_ins, env).await?;
        }
        Ok(())
    }

    /// Whether a refresh would find every gate open. Without one, providers are configured from the state.
    pub(crate) async fn may_refresh(&self, stand_ins: &StandIns) -> Result<bool, Failure> {
        let Self {
            request,
            site,
            state,
            ..
        } = *self;
        let is_in_use = |gate: &Gate| {
            state
                .managed()
                .any(|object| self.is_among(object, &self.behind(gate)))
        };
        if site.inputs.unknown().next().is_some() || !request.situation.waits_for.is_empty() {
            return Ok(false);
        }
        if !self.gates.iter().any(is_in_use) {
            return Ok(self.gates.is_empty());
        }
        let nothing = BTreeSet::new();
        let surveyor = Surveyor {
            request,
            site,
            state,
            gates: &self.gates,
            stand_ins,
            applied: &nothing,
            replace: &nothing,
            gates_only: true,
        };
        let survey = match surveyor.survey().await {
            Err(failure) if failure.kind != FailureKind::Interrupted => return Ok(false),
            survey => survey?,
        };
        for gate in self.gates.iter().filter(|gate| is_in_use(gate)) {
            let unknown = reads::unknown_reads(&site.tree, gate.subject, &survey.attempt.plan);
            let is_stored = |node: Option<NodeId>| {
                state
                    .objects()
                    .iter()
                    .any(|object| self.node_of(object) == node)
            };
            if let Some(missing) = unknown.iter().find(|change| {
                matches!(change.verb, Verb::Create | Verb::Read) && !is_stored(change.node)
            }) {
                return Err(self
                    .unconfigured(gate.subject, &missing.address.to_string())
                    .into());
            }
        }
        Ok(survey.holds.is_empty())
    }
}
