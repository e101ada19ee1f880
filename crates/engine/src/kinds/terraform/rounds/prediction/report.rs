//! What `stack rounds` says about one stage.

use std::collections::{BTreeSet, HashMap};

use serde::Serialize;
use stack_hcl_parse::stack::{DeclaredGate, StageAddress};
use stack_hcl_parse::syntax::Diagnostics;
use stack_hcl_parse::terraform::{
    Confidence, Engine, Foresight, ModuleTree, NodeId, NodeSet, RootValues,
};

use super::causes::{CauseReport, Explained, causes};
use super::forecast::{Forecast, forecasts};
use super::obstacle::Obstacle;
use super::predict::Schedule;
use super::spelling::Speller;
use super::{notes, teardown};
use crate::kinds::terraform::rounds::gates::explanation::{Form, Step, subject_name};
use crate::kinds::terraform::rounds::gates::find::gates;
use crate::kinds::terraform::rounds::gates::links::Links;
use crate::plan::{GateKind, Location, Round};
use crate::system::shell::shell_word;

/// The rounds that the first apply of a Terraform stage is expected to take, and why.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct StageRounds {
    pub address: StageAddress,
    pub gates: Vec<GateReport>,
    /// The same gates, gathered by what they wait for.
    pub causes: Vec<CauseReport>,
    /// The last is untargeted.
    pub rounds: Vec<Round>,
    /// For each round, the command that applies it in the module's folder, quoted for a shell.
    pub commands: Vec<String>,
    /// The rounds of a destroy, of which the last is untargeted. There are none if their order
    /// depends on a module in `unplaced`.
    pub destroy_rounds: Vec<Round>,
    /// The command for each of `destroy_rounds`.
    pub destroy_commands: Vec<String>,
    /// The modules that could not be read, as they are not installed, say.
    pub opaque_modules: Vec<String>,
    /// Those of `opaque_modules` whose round depends on what they hold.
    pub unplaced: Vec<String>,
    /// Sentences on what the prediction could not see.
    pub notes: Vec<String>,
    /// About files that could not be analysed.
    #[serde(skip)]
    pub warnings: Diagnostics,
}

impl StageRounds {
    /// For a stage of a stack file, whose commands alone might even reach another state.
    pub(crate) fn with_exec_note(mut self, instance: &StageAddress) -> Self {
        if self.rounds.len() > 1 || self.destroy_rounds.len() > 1 {
            self.notes.push(format!(
                "The commands lack what the stack file gives the module, such as its inputs and workspace. \
                 To include that, put `stack exec {} --` before each.",
                shell_word(&instance.to_string())
            ));
        }
        self
    }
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
    /// Those of `blocks` that wait because its `gate` block lists them in `alongside`.
    pub alongside: Vec<String>,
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
    /// Whether the reference is an entry of a `depends_on`.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub depends_on: bool,
}

pub(crate) fn explain(
    address: StageAddress,
    tree: &ModuleTree,
    engine: Engine,
    declared: &[DeclaredGate],
) -> Result<StageRounds, Diagnostics> {
    let gates = gates(tree, declared, &NodeSet::new())?;
    let links = Links::of(tree, &gates);
    let forecasts = all_forecasts(tree, &links);
    let obstacles = Obstacle::all(&gates, &forecasts);
    let everything: NodeSet = tree.nodes().map(|(id, _)| id).collect();
    let schedule = Schedule::of(tree, &links, &obstacles, everything);
    let explained = explained(tree, &obstacles, &schedule);
    let mut reporter = Reporter {
        tree,
        links: links.without_guesses(),
        foresight: Foresight::new(tree, RootValues::Defaults),
    };
    let mut speller = Speller::new(tree);
    let rounds = schedule.rounds(tree, &obstacles, |id| speller.spell(id));
    let destroy_rounds = teardown::rounds(tree, &gates, &schedule.unplaced, |id| speller.spell(id));
    let opaque = tree.modules().filter(|(_, module)| module.opaque);
    let mut notes = notes::unread_modules(tree, engine);
    notes.extend((speller.without_keys.iter()).map(|it| notes::missing_keys(tree, *it)));
    notes.extend(notes::unused_providers(tree));
    Ok(StageRounds {
        address,
        gates: explained.iter().map(|it| reporter.report(it)).collect(),
        causes: causes(tree, &explained),
        commands: commands(engine, "apply", &rounds),
        rounds,
        destroy_commands: commands(engine, "destroy", &destroy_rounds),
        destroy_rounds,
        opaque_modules: (opaque.filter_map(|(_, module)| Some(tree.label(module.call?)))).collect(),
        unplaced: reporter.resources(&schedule.unplaced),
        notes,
        warnings: tree.warnings().clone(),
    })
}

/// Each obstacle with the cause that it waits for longest.
fn explained<'a>(
    tree: &ModuleTree,
    obstacles: &[Obstacle<'a>],
    schedule: &Schedule,
) -> Vec<Explained<'a>> {
    let mut cleared = HashMap::new();
    for (round, targeted) in schedule.targeted.iter().enumerate() {
        cleared.extend(targeted.cleared.iter().map(|(at, why)| (*at, (round, why))));
    }
    let explain = |(position, &obstacle): (usize, &Obstacle<'a>)| {
        let (round, explanation) = cleared.get(&position).copied().unzip();
        let uncounted = || obstacle.explanation(tree, obstacle.dependencies());
        Explained {
            obstacle,
            explanation: explanation.cloned().unwrap_or_else(uncounted),
            round,
        }
    };
    obstacles.iter().enumerate().map(explain).collect()
}

/// The gates with the variables' defaults, and as possibilities those that other values may bring.
fn all_forecasts(tree: &ModuleTree, links: &Links) -> Vec<Forecast> {
    let mut found = forecasts(tree, links, RootValues::Defaults);
    if tree.root_variables().iter().any(|it| !it.required) {
        let subjects: NodeSet = found.iter().map(|forecast| forecast.subject).collect();
        let mut more = forecasts(tree, links, RootValues::Any);
        more.retain(|it| !subjects.contains(&it.subject));
        // Other values may switch a manifest on, but hardly change its kind.
        let mut defaults = Foresight::new(tree, RootValues::Defaults);
        more.retain(|it| it.form != Form::Crd || defaults.exists(it.subject).is_none());
        more.iter_mut()
            .for_each(|it| it.confidence = Confidence::Possible);
        found.extend(more);
    }
    found
}

fn commands(engine: Engine, verb: &str, rounds: &[Round]) -> Vec<String> {
    let command = |round: &Round| {
        let targets = (round.targets.iter()).map(|it| format!(" -target={}", shell_word(it)));
        format!("{} {verb}{}", engine.program(), targets.collect::<String>())
    };
    rounds.iter().map(command).collect()
}

struct Reporter<'a> {
    tree: &'a ModuleTree,
    /// Without guesses, so that no module is said to wait only because it might.
    links: Links<'a>,
    foresight: Foresight<'a>,
}

impl Reporter<'_> {
    fn report(&mut self, gate: &Explained) -> GateReport {
        let (tree, obstacle) = (self.tree, gate.obstacle);
        let step = |step: &Step| ChainStep {
            address: tree.label(step.node),
            location: Location::from(&step.span),
            depends_on: step.is_depends_on,
        };
        let mut chain = Vec::from_iter(gate.explanation.steps.iter().map(step));
        // An unread module is two nodes with one name.
        chain.dedup_by(|later, earlier| later.address == earlier.address);
        let reason = gate.explanation.reason(tree);
        GateReport {
            kind: reason.kind,
            subject: subject_name(tree, obstacle.subject()),
            fed_by: self.resources(obstacle.direct()),
            blocks: self.resources(&self.links.behind([obstacle.subject()])),
            alongside: match obstacle {
                Obstacle::Gate(gate) => self.resources(&gate.alongside),
                Obstacle::Forecast(_) => Vec::new(),
            },
            certain: obstacle.confidence() == Confidence::Certain,
            in_rounds: obstacle.counts(),
            message: reason.message,
            chain,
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
