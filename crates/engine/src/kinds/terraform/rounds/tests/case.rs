//! A module, its state and its plan in a few lines, with a stand-in for the engine.

use crate::kinds::terraform::formats::problem::Problem;
use crate::kinds::terraform::rounds::dependencies::Settings;
use serde_json::{Value as Json, json};
use stack_hcl_parse::eval::Value;
use stack_hcl_parse::syntax::Span;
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
    alongside: Option<&'static str>,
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
    /// - `+ ADDRESS`, and likewise `~`, `-`, `-/+`, `+/-`, `<=` and `=`, then the attributes that are
    ///   unknown, and `NAME=OLD>NEW` for one that gets another text;
    /// - `> OLD NEW` for a move;
    /// - `! ADDRESS TEXT` for an error in an expression, and `!!` for one that a provider raises. If
    ///   the text starts with `@WORD`, the error is at that word of the source. `?` is for an error
    ///   that says nothing of where it is.
    pub(super) fn plan(self, plan: &'static str) -> Self {
        Self { plan, ..self }
    }

    pub(super) fn gate(self, subject: &'static str, after: &'static str) -> Self {
        Self {
            gate: Some((subject, after)),
            ..self
        }
    }

    pub(super) fn alongside(self, address: &'static str) -> Self {
        let alongside = Some(address);
        Self { alongside, ..self }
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
        let tree = &tree(&[("main.tf", &self.source)]);
        let state = &state(tree, self.state);
        let declare = |(subject, after): (&str, &str)| {
            let mut gate = declaration(subject, &Vec::from_iter(after.split_whitespace()));
            let span = &gate.declaration.span;
            gate.alongside = Vec::from_iter(self.alongside.map(|it| (it.to_owned(), span.clone())));
            gate
        };
        let declared = Vec::from_iter(self.gate.map(declare));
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
            if (trial.open_gates(facts, &mut closed, |_, _| Settings::default())).is_empty() {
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
            let problem: Problem = serde_json::from_value(problem).unwrap();
            let node = about.parse().ok().and_then(|it| tree.resource(&it));
            let word = (problem.summary.strip_prefix('@')).and_then(|it| it.split(' ').next());
            let span = node.zip(word).map(|(node, word)| {
                let file = tree.node(node).span.file();
                let start = file.text().find(word).unwrap();
                Span::new(file, start..start + word.len())
            });
            let nodes = node.into_iter().collect();
            errors.push(PlanError {
                problem,
                nodes,
                span,
                may_hold_secret: false,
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
                "?" => fail("nowhere", json!({ "summary": rest.join(" ") })),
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

fn change(sign: &str, address: &str, attributes: &[&str]) -> Json {
    let actions: &[&str] = match sign {
        "+" => &["create"],
        "~" => &["update"],
        "-" => &["delete"],
        "-/+" => &["delete", "create"],
        "+/-" => &["create", "delete"],
        "<=" => &["read"],
        "=" => &["no-op"],
        _ => panic!("`{sign}` is no action"),
    };
    let mut change = json!({ "actions": actions, "before": {}, "after": {}, "after_unknown": {} });
    for attribute in attributes {
        match attribute.split(['=', '>']).collect::<Vec<_>>()[..] {
            [name, old, new] => {
                change["before"][name] = old.into();
                change["after"][name] = new.into();
            }
            _ => change["after_unknown"][attribute] = true.into(),
        }
    }
    json!({ "address": address, "change": change })
}

/// Each resource's provider is the first word of its type. It depends on what its block and its
/// provider do.
pub(super) fn state(tree: &ModuleTree, addresses: &str) -> State {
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
        let node = tree.resource(&address(text));
        let upstream = tree.upstream(node.into_iter().chain(tree.provider_in_state(&provider)));
        let dependencies = Vec::from_iter(upstream.iter().map(|id| tree.label(*id)));
        let instances = [json!({ "dependencies": dependencies })];
        json!({ "mode": mode, "type": kind, "name": name, "provider": provider, "instances": instances })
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
