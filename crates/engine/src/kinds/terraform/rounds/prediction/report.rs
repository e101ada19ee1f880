//! What `stack rounds` says about one stage.

use std::collections::BTreeSet;

use serde::Serialize;
use stack_hcl_parse::stack::{DeclaredGate, StageAddress};
use stack_hcl_parse::syntax::Diagnostics;
use stack_hcl_parse::terraform::{
    Confidence, Engine, Foresight, ModuleTree, NodeId, NodeSet, RootValues,
};

use super::forecast::{Forecast, forecasts};
use super::predict;
use super::spelling::Speller;
use crate::kinds::terraform::rounds::gates::find::gates;
use crate::kinds::terraform::rounds::gates::gate::{Chain, reason, subject_name};
use crate::kinds::terraform::rounds::gates::links::{Links, nearest_applied};
use crate::kinds::terraform::rounds::gates::providers::provider_nodes;
use crate::plan::{GateKind, Location, Reason, Round};
use crate::system::shell::shell_word;

/// The rounds that the first apply of a Terraform stage is expected to take, and why.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct StageRounds {
    pub address: StageAddress,
    pub gates: Vec<GateReport>,
    /// The last is untargeted.
    pub rounds: Vec<Round>,
    /// For each round, the command that applies it in the module's folder, quoted for a shell.
    pub commands: Vec<String>,
    /// The modules that could not be read, as they are not installed, say.
    pub opaque_modules: Vec<String>,
    /// Sentences on what the prediction could not see.
    pub notes: Vec<String>,
    /// About files that could not be analysed.
    #[serde(skip)]
    pub warnings: Diagnostics,
}

#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct GateReport {
    pub kind: GateKind,
    /// A provider (`helm`, `vault.boot`, `module.m.provider.vault`), a resource or a module.
    pub subject: String,
    /// The resources and opaque modules that it waits for directly.
    pub fed_by: Vec<String>,
    /// The resources and opaque modules that wait for it.
    pub blocks: Vec<String>,
    pub certain: bool,
    /// Whether the rounds allow for it. They do unless it is only a possibility.
    pub in_rounds: bool,
    /// A sentence, such as `provider vault is configured from terraform_data.server`.
    pub message: String,
    /// The references from the subject to one of `fed_by`.
    pub chain: Vec<ChainStep>,
}

#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct ChainStep {
    /// What is referred to, such as `local.endpoint`.
    pub address: String,
    /// Where the reference stands.
    #[serde(flatten)]
    pub location: Location,
}

pub(crate) fn explain(
    address: StageAddress,
    tree: &ModuleTree,
    engine: Engine,
    declared: &[DeclaredGate],
) -> Result<StageRounds, Diagnostics> {
    let gates = gates(tree, declared, &NodeSet::new())?;
    let forecasts = all_forecasts(tree);
    let links = Links::of(tree, &gates);
    let mut reporter = Reporter {
        tree,
        foresight: Foresight::new(tree, RootValues::Defaults),
    };
    let mut reports = Vec::new();
    for gate in &gates {
        let confidence = if gate.certain {
            Confidence::Certain
        } else {
            Confidence::Likely
        };
        let ends = (gate.subject, &gate.direct, &gate.users);
        reports.push(reporter.report(reason(tree, gate), ends, &gate.chain, confidence));
    }
    for it in &forecasts {
        let ends = (it.subject, &it.causes, &links.behind([it.subject]));
        reports.push(reporter.report(it.reason(tree), ends, &it.chain, it.confidence));
    }
    let everything = tree.nodes().map(|(id, _)| id).collect();
    let mut speller = Speller::new(tree);
    let rounds = predict::rounds(tree, &gates, &forecasts, &everything, |id| {
        speller.spell(id)
    });
    let opaque = tree.modules().filter(|(_, module)| module.opaque);
    let opaque_modules: Vec<_> = opaque
        .filter_map(|(_, module)| Some(tree.label(module.call?)))
        .collect();
    let mut notes = Vec::new();
    if !opaque_modules.is_empty() {
        notes.push(format!(
            "Not installed or not readable, so taken as a whole: {}. Gates inside are not seen; `{} get` installs modules.",
            opaque_modules.join(", "),
            engine.program()
        ));
    }
    notes.extend(speller.without_keys.iter().map(|module| {
        let module = tree.module_address(*module);
        format!("The source does not give the instance keys of {module}: repeat its targets with each key in place of [*].")
    }));
    notes.extend(unused_providers(tree));
    Ok(StageRounds {
        address,
        gates: reports,
        commands: rounds.iter().map(|round| command(engine, round)).collect(),
        rounds,
        opaque_modules,
        notes,
        warnings: tree.warnings().clone(),
    })
}

/// A note on each provider that would be a gate if anything used it.
fn unused_providers(tree: &ModuleTree) -> Vec<String> {
    let unused = provider_nodes(tree).filter(|id| tree.dependents(*id).is_empty());
    let note = |provider| {
        let dependency = tree.label(*nearest_applied(tree, [provider]).first()?);
        let name = subject_name(tree, provider);
        Some(format!(
            "Provider {name} is configured from {dependency}, but nothing uses it."
        ))
    };
    unused.filter_map(note).collect()
}

/// The gates with the variables' defaults, and as possibilities those that other values may bring.
fn all_forecasts(tree: &ModuleTree) -> Vec<Forecast> {
    let mut found = forecasts(tree, RootValues::Defaults);
    if tree
        .root_variables()
        .iter()
        .any(|variable| !variable.required)
    {
        let subjects: NodeSet = found.iter().map(|forecast| forecast.subject).collect();
        let more = forecasts(tree, RootValues::Any).into_iter();
        let more = more.filter(|it| !subjects.contains(&it.subject));
        found.extend(more.map(|it| Forecast {
            confidence: Confidence::Possible,
            ..it
        }));
    }
    found
}

fn command(engine: Engine, round: &Round) -> String {
    let targets = round
        .targets
        .iter()
        .map(|target| format!(" -target={}", shell_word(target)));
    format!("{} apply{}", engine.program(), targets.collect::<String>())
}

struct Reporter<'a> {
    tree: &'a ModuleTree,
    foresight: Foresight<'a>,
}

impl Reporter<'_> {
    fn report(
        &mut self,
        reason: Reason,
        (subject, dependencies, behind): (NodeId, &NodeSet, &NodeSet),
        chain: &Chain,
        confidence: Confidence,
    ) -> GateReport {
        let tree = self.tree;
        let step = |(id, span): &(NodeId, _)| ChainStep {
            address: tree.label(*id),
            location: Location::from(span),
        };
        GateReport {
            kind: reason.kind,
            subject: subject_name(tree, subject),
            fed_by: self.resources(dependencies),
            blocks: self.resources(behind),
            certain: confidence == Confidence::Certain,
            in_rounds: confidence >= Confidence::Likely,
            message: reason.message,
            chain: chain.iter().map(step).collect(),
        }
    }

    /// The resources among `nodes`, without those that are switched off, unless all are.
    fn resources(&mut self, nodes: &NodeSet) -> Vec<String> {
        let tree = self.tree;
        let is_resource =
            |id: &NodeId| tree.node(*id).is_applied() || tree.node(*id).mode().is_some();
        let (on, off): (Vec<_>, Vec<_>) = nodes
            .iter()
            .copied()
            .filter(is_resource)
            .partition(|id| self.foresight.exists(*id).is_some());
        let shown = if on.is_empty() { off } else { on };
        shown
            .into_iter()
            .map(|id| tree.label(id))
            .collect::<BTreeSet<_>>()
            .into_iter()
            .collect()
    }
}
