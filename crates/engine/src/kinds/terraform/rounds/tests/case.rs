//! A module, its state and its plan in a few lines, with a stand-in for the engine.

use serde_json::{Value as Json, json};
use stack_hcl_parse::eval::Value;
use stack_hcl_parse::terraform::{InstanceAddress, ModuleTree};

use super::{declaration, tree};
use crate::graph::Export;
use crate::kinds::terraform::formats::outcome::PlanOutcome;
use crate::kinds::terraform::formats::plan_file::PlanFile;
use crate::kinds::terraform::formats::state::State;
use crate::kinds::terraform::rounds::errors::PlanError;
use crate::kinds::terraform::rounds::facts::{self, Facts, History, Scope, UnknownInput};
use crate::kinds::terraform::rounds::gates;
use crate::kinds::terraform::rounds::trial::{self, TrialPlan};
use crate::kinds::terraform::rounds::wait::Stuck;

/// A provider that is configured from a resource, and one user of it.
pub(super) const VAULT: &str = r#"resource "terraform_data" "server" {}
    provider "vault" { address = terraform_data.server.output }
    resource "vault_mount" "kv" {};"#;

#[derive(Default)]
pub(super) struct Case {
    source: String,
    gate: Option<(&'static str, &'static str)>,
    state: &'static str,
    plan: &'static str,
    pub scope: Scope,
    pub history: History,
}

pub(super) fn module(source: impl Into<String>) -> Case {
    Case {
        source: source.into(),
        ..Case::default()
    }
}

impl Case {
    /// The addresses in the state, with spaces between.
    pub(super) fn state(self, state: &'static str) -> Self {
        Self { state, ..self }
    }

    /// What a plan of everything would find, with semicolons between the entries:
    ///
    /// - `+ ADDRESS`, and likewise `~`, `-`, `-/+` and `<=`, then the attributes that are unknown;
    /// - `> OLD NEW` for a move;
    /// - `! ADDRESS TEXT` for an error in an expression, and `!!` for one that a provider raises.
    pub(super) fn plan(self, plan: &'static str) -> Self {
        Self { plan, ..self }
    }

    pub(super) fn gate(self, subject: &'static str, after: &'static str) -> Self {
        Self {
            gate: Some((subject, after)),
            ..self
        }
    }

    /// One round of this run has applied these addresses.
    pub(super) fn applied(mut self, addresses: &str) -> Self {
        self.history.rounds = 1;
        self.history.applied = addresses.split_whitespace().map(address).collect();
        self
    }

    pub(super) fn preview(mut self) -> Self {
        self.scope.preview = true;
        self
    }

    pub(super) fn unknown_input(mut self, name: &str) -> Self {
        self.scope.unknown_inputs.push(UnknownInput {
            name: name.to_owned(),
            value: Value::unknown(),
            location: None,
            waits_for: vec!["task.other".to_owned()],
        });
        self
    }

    /// It is an early part, of which another stage reads `resource`.
    pub(super) fn early(mut self, resource: &str) -> Self {
        self.scope.early = Some(vec![Export::Resource(resource.to_owned())]);
        self
    }

    pub(super) fn with(mut self, change: impl FnOnce(&mut Self)) -> Self {
        change(&mut self);
        self
    }

    pub(super) fn with_facts<T>(&self, then: impl FnOnce(Facts<'_>) -> T) -> T {
        let (tree, state) = (&tree(&[("main.tf", &self.source)]), &state(self.state));
        let declared = Vec::from_iter(self.gate.map(|(it, after)| declaration(it, &[after])));
        let undeclared = facts::providers_of_undeclared(tree, state);
        let gates = &gates(tree, &declared, &undeclared).unwrap();
        let (scope, history) = (&self.scope, &self.history);
        then(Facts {
            tree,
            gates,
            state,
            scope,
            history,
        })
    }

    /// Plans until no more gates open, as the driver does, and adds each plan to `steps`.
    pub(super) fn trial(
        &self,
        facts: Facts<'_>,
        steps: &mut Vec<String>,
    ) -> Result<TrialPlan, Stuck> {
        let (_, mut closed) = trial::first_gates(facts);
        loop {
            let mut trial = TrialPlan::new(facts, &closed);
            if let Some(targets) = trial.keyless_targets(facts, &closed) {
                trial.set_targets(facts, targets);
            }
            let mut errors = Vec::new();
            while trial.targets.as_ref().is_none_or(|it| !it.is_empty()) {
                let targets = trial.targets.as_ref().map_or("all".to_owned(), list);
                let copy = if trial.is_scratch { " in a copy" } else { "" };
                steps.push(format!("plan {targets}{copy}"));
                (trial.outcome, errors) = self.run(facts.tree, &trial);
                if !trial.add_moves(facts) {
                    break;
                }
            }
            trial.add_errors(facts, errors)?;
            if trial.open_gates(facts, &mut closed).is_empty() {
                return Ok(trial);
            }
        }
    }

    /// The entries of the plan that the trial's targets take in.
    fn run(&self, tree: &ModuleTree, trial: &TrialPlan) -> (PlanOutcome, Vec<PlanError>) {
        let is_targeted = |text: &str| {
            (trial.targets.as_ref())
                .is_none_or(|all| all.iter().any(|it| it.contains(&address(text))))
        };
        let (mut changes, mut errors) = (Vec::new(), Vec::new());
        let mut fail = |about: &str, problem: Json| {
            errors.push(PlanError {
                problem: serde_json::from_value(problem).unwrap(),
                nodes: tree.resource(&address(about)).into_iter().collect(),
                location: None,
            });
        };
        for entry in self.plan.split_terminator(';') {
            let words: Vec<&str> = entry.split_whitespace().collect();
            let (sign, at, rest) = (words[0], words[1], &words[2..]);
            match sign {
                ">" if is_targeted(at) && is_targeted(rest[0]) => {
                    changes.push(json!({ "address": rest[0], "previous_address": at }));
                }
                // A copy's state lacks the resources whose moves are stuck.
                ">" if trial.is_scratch => {}
                ">" => {
                    let summary = "Moved resource instances excluded by targeting";
                    let detail = format!("-target={at}\n-target={}", rest[0]);
                    fail(at, json!({ "summary": summary, "detail": detail }));
                }
                _ if !is_targeted(at) => {}
                "!" => fail(at, json!({ "summary": rest.join(" ") })),
                "!!" => fail(at, json!({ "summary": rest.join(" "), "address": at })),
                _ => changes.push(change(sign, at, rest)),
            }
        }
        let json = json!({ "resource_changes": changes }).to_string();
        let outcome = PlanOutcome {
            unchanged: changes.is_empty() && errors.is_empty(),
            errors: errors.iter().map(|it| it.problem.clone()).collect(),
            plan: PlanFile::parse(json.as_bytes(), tree).unwrap(),
            ..PlanOutcome::default()
        };
        (outcome, errors)
    }
}

fn change(sign: &str, address: &str, unknown: &[&str]) -> Json {
    let actions: &[&str] = match sign {
        "+" => &["create"],
        "~" => &["update"],
        "-" => &["delete"],
        "-/+" => &["delete", "create"],
        "<=" => &["read"],
        _ => panic!("`{sign}` is no action"),
    };
    let unknown: Json = unknown.iter().map(|name| (*name, true)).collect();
    json!({ "address": address, "change": { "actions": actions, "after_unknown": unknown } })
}

/// Each resource's provider is the first word of its type.
pub(super) fn state(addresses: &str) -> State {
    let resource = |text: &str| {
        let mode = if text.starts_with("data.") {
            "data"
        } else {
            "managed"
        };
        let (kind, name) = text.trim_start_matches("data.").split_once('.').unwrap();
        let provider = format!(
            "provider[\"example.com/hashicorp/{}\"]",
            kind.split('_').next().unwrap()
        );
        json!({ "mode": mode, "type": kind, "name": name, "provider": provider, "instances": [{}] })
    };
    let resources: Json = addresses.split_whitespace().map(resource).collect();
    let document = json!({ "version": 4, "resources": resources });
    State::parse(document.to_string().as_bytes()).unwrap()
}

pub(super) fn address(text: &str) -> InstanceAddress {
    text.parse().unwrap()
}

pub(super) fn list(items: impl IntoIterator<Item = impl ToString>) -> String {
    let items: Vec<String> = items.into_iter().map(|it| it.to_string()).collect();
    items.join(" ")
}

pub(super) fn describe(stuck: Stuck) -> String {
    match stuck {
        Stuck::Mistakes { problems, .. } => {
            format!("mistake: {}", list(problems.iter().map(|it| &it.summary)))
        }
        Stuck::NeverKnown(_) => "never known".to_owned(),
        Stuck::NoProgress(waits) => format!(
            "no progress: {}",
            list(waits.iter().map(|it| &it.reason.message))
        ),
        Stuck::Moves(moves) => format!("cannot move {}", list(moves)),
        Stuck::EmptyRound(_) => "empty round".to_owned(),
        Stuck::Unconfigured { missing, .. } => format!("refuse without {missing}"),
    }
}

/// Checks each row of a table, and names every one that fails.
pub(super) fn check(table: Vec<(&str, Case, &str)>, decide: impl Fn(&Case) -> String) {
    let mut failures = Vec::new();
    for (name, case, expected) in table {
        let found = decide(&case);
        if found != expected {
            failures.push(format!(
                "{name}\n  expected: {expected}\n     found: {found}"
            ));
        }
    }
    assert!(failures.is_empty(), "{}", failures.join("\n"));
}
