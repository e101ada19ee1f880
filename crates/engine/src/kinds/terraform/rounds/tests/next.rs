//! Tables of cases: each row has a name, the facts, and the plans and the decision that follow.

use super::case::{self, Case, VAULT, address, check, list, module};
use super::tree;
use crate::kinds::terraform::rounds::next::{self, Next};

const BUILT: &str = "terraform_data.server vault_mount.kv";
const COUNT: &str = r#"resource "random_integer" "n" {}
    resource "terraform_data" "x" { count = random_integer.n.result }"#;
const COUNT_FAILS: &str =
    "+ random_integer.n result; ! terraform_data.x count cannot be determined until apply";
const CRD: &str =
    r#"resource "helm_release" "operator" {}; resource "kubernetes_manifest" "widget" {}"#;
const INPUT: &str = r#"variable "url" {}; resource "terraform_data" "free" {}
    provider "vault" { address = var.url }; resource "vault_mount" "kv" {}"#;
const LOOK_UP: &str =
    r#"resource "terraform_data" "a" {}; data "http" "page" { url = terraform_data.a.input }"#;

fn decide(case: &Case) -> String {
    let mut steps = Vec::new();
    let decided = case.with_facts(|facts| {
        if next::is_unsafe_to_speculate(facts) {
            return Ok("wait its turn".to_owned());
        }
        let mut retries = 0;
        loop {
            let trial = case.trial(facts, &mut steps)?;
            let decision = next::decide(facts, &trial, Some(facts.state), retries)?;
            let verb = if trial.can_be_applied(facts.scope) {
                "apply"
            } else {
                "show"
            };
            if !decision.triggered.is_empty() {
                steps.push(format!("owe {}", list(decision.triggered.keys())));
            }
            return Ok(match decision.next {
                Next::Retry(pause) => {
                    steps.push(format!("pause {pause:?}"));
                    retries += 1;
                    continue;
                }
                Next::ApplyRound(targets) => format!("{verb} round {}", list(targets)),
                Next::PlanRound(targets) => format!("plan round {}", list(targets)),
                Next::ShowRound(targets) => format!("show round {}", list(targets)),
                Next::ApplyAll => format!("{verb} all"),
                Next::Defer => "defer".to_owned(),
                Next::Unchanged => "unchanged".to_owned(),
                Next::RereadsMatch => "done".to_owned(),
            });
        }
    });
    steps.push(decided.unwrap_or_else(case::describe));
    steps.join(", ")
}

#[test]
fn a_gate_opens_once_its_dependencies_have_no_changes_left() {
    let upstream = r#"resource "terraform_data" "net" {}
        resource "terraform_data" "server" { input = terraform_data.net.id }
        provider "vault" { address = terraform_data.server.output }; resource "vault_mount" "kv" {}"#;
    let plain = r#"resource "terraform_data" "a" {}; resource "terraform_data" "b" {}"#;
    let table = vec![
        (
            "no gate",
            module(plain).plan("+ terraform_data.a"),
            "plan all, apply all",
        ),
        (
            "first apply",
            module(VAULT).plan("+ terraform_data.server output; + vault_mount.kv"),
            "plan terraform_data.server, apply round terraform_data.server",
        ),
        (
            "second round",
            module(VAULT)
                .applied("terraform_data.server")
                .plan("+ vault_mount.kv"),
            "plan terraform_data.server, plan all, apply all",
        ),
        (
            "a targeted round is never the last",
            module(VAULT).state(BUILT).applied("terraform_data.server"),
            "plan terraform_data.server, plan all, apply all",
        ),
        (
            "day two with nothing to do",
            module(VAULT).state(BUILT),
            "plan terraform_data.server, plan all, unchanged",
        ),
        (
            "a replaced dependency",
            module(VAULT)
                .state(BUILT)
                .plan("-/+ terraform_data.server output"),
            "plan terraform_data.server, apply round terraform_data.server",
        ),
        (
            "an update of a direct dependency",
            module(VAULT).state(BUILT).plan("~ terraform_data.server"),
            "plan terraform_data.server, apply round terraform_data.server",
        ),
        (
            "an update further upstream",
            module(upstream).plan("~ terraform_data.net"),
            "plan terraform_data.net terraform_data.server, plan all, apply all",
        ),
        (
            "a dependency that changes on every plan",
            module(VAULT)
                .applied("terraform_data.server")
                .plan("~ terraform_data.server"),
            "plan terraform_data.server, plan all, apply all",
        ),
        (
            "a setting that is unknown on every plan",
            module(VAULT)
                .applied("terraform_data.server")
                .plan("~ terraform_data.server output"),
            "plan terraform_data.server, no progress: provider vault is configured from terraform_data.server",
        ),
        (
            "a declared gate",
            module(plain)
                .gate("terraform_data.b", "terraform_data.a")
                .plan("+ terraform_data.a; + terraform_data.b"),
            "plan terraform_data.a, apply round terraform_data.a",
        ),
    ];
    check(table, decide);
}

#[test]
fn an_error_is_a_matter_of_order_only_if_a_pending_change_may_cure_it() {
    let table = vec![
        (
            "count",
            module(COUNT).plan(COUNT_FAILS),
            "plan all, plan round random_integer.n",
        ),
        (
            "count in a preview",
            module(COUNT).plan(COUNT_FAILS).preview(),
            "plan all, show round random_integer.n",
        ),
        (
            "count after its round",
            module(COUNT).plan(COUNT_FAILS).applied("random_integer.n"),
            "plan all, no progress: the count of terraform_data.x is not known yet",
        ),
        (
            "for_each",
            module(COUNT.replace("count", "for_each")).plan(
                "+ random_integer.n; ! terraform_data.x for_each cannot be determined until apply",
            ),
            "plan all, plan round random_integer.n",
        ),
        (
            "nothing is pending",
            module(COUNT).plan("! terraform_data.x count cannot be determined until apply"),
            "plan all, never known",
        ),
        (
            "a mistake",
            module(COUNT).plan("+ random_integer.n; ! terraform_data.x Invalid index"),
            "plan all, mistake: Invalid index",
        ),
        (
            "a data source is read too early",
            module(LOOK_UP).plan("+ terraform_data.a; !! data.http.page 404"),
            "plan all, plan round terraform_data.a",
        ),
        (
            "a data source just fails",
            module(LOOK_UP).plan("!! data.http.page 404"),
            "plan all, mistake: 404",
        ),
        (
            "an earlier stage may start its server",
            module(LOOK_UP)
                .plan("!! data.http.page 404")
                .preview()
                .with(|it| it.scope.waits_for.push("task.other".into())),
            "plan all, defer",
        ),
        (
            "a chart may bring the CRD",
            module(CRD)
                .plan("+ helm_release.operator; !! kubernetes_manifest.widget no matches for kind"),
            "plan all, plan round helm_release.operator",
        ),
        (
            "nothing may bring the CRD",
            module(CRD).plan("!! kubernetes_manifest.widget no matches for kind"),
            "plan all, mistake: no matches for kind",
        ),
        (
            "the CRD is never served",
            module(CRD)
                .applied("helm_release.operator")
                .plan("!! kubernetes_manifest.widget no matches for kind"),
            "plan all, pause 1s, plan all, pause 3s, plan all, pause 8s, plan all, \
             no progress: kubernetes_manifest.widget needs a CRD that is not installed yet",
        ),
    ];
    check(table, decide);
}

#[test]
fn what_waits_for_other_stages_is_left_out() {
    let resource_input =
        r#"variable "name" {}; resource "terraform_data" "a" { input = var.name }"#;
    let guess = |name: &'static str| {
        move |it: &mut Case| it.scope.guessed_inputs = Some([name.to_owned()].into())
    };
    let early = || {
        module(INPUT)
            .unknown_input("url")
            .early("terraform_data.free")
    };
    let table = vec![
        (
            "an early part",
            early().plan("+ terraform_data.free; + vault_mount.kv"),
            "plan terraform_data.free, apply round terraform_data.free",
        ),
        (
            "an early part after its round",
            early().applied("terraform_data.free"),
            "plan terraform_data.free, defer",
        ),
        (
            "an unknown input of a provider",
            module(INPUT)
                .unknown_input("url")
                .preview()
                .plan("+ terraform_data.free"),
            "plan terraform_data.free in a copy, defer",
        ),
        (
            "an unknown input of a resource",
            module(resource_input)
                .unknown_input("name")
                .preview()
                .plan("+ terraform_data.a input"),
            "plan all in a copy, show all",
        ),
        (
            "a gate whose env is unknown",
            module(VAULT)
                .gate("provider.vault", "terraform_data.server")
                .preview()
                .with(|it| it.scope.gates_without_env = [0].into()),
            "plan terraform_data.server, defer",
        ),
        (
            "a guess that reaches a provider",
            module(INPUT).with(guess("url")),
            "wait its turn",
        ),
        (
            "a guess that reaches a resource",
            module(resource_input).with(guess("name")),
            "plan all, unchanged",
        ),
    ];
    check(table, decide);
}

#[test]
fn a_round_leaves_what_a_later_one_still_needs() {
    let with_key = |arguments: &str| {
        module(format!(
            r#"{VAULT} resource "terraform_data" "key" {{}}; resource "vault_policy" "p" {{; {arguments};}}"#
        ))
        .state("terraform_data.server terraform_data.key vault_policy.p")
    };
    let moved =
        |from: &str, to: &str| module(format!("{VAULT} moved {{; from = {from}; to = {to};}}"));
    let table = vec![
        (
            "a delete waits",
            module(VAULT)
                .state("terraform_data.old")
                .plan("+ terraform_data.server; - terraform_data.old"),
            "plan terraform_data.server terraform_data.old, plan round terraform_data.server",
        ),
        (
            "an undeclared resource waits for its provider",
            module(VAULT)
                .state("vault_mount.old")
                .plan("+ terraform_data.server; - vault_mount.old"),
            "plan terraform_data.server, apply round terraform_data.server",
        ),
        (
            "a replacement waits for its blocked user",
            with_key("policy = terraform_data.key.id")
                .plan("~ terraform_data.server; -/+ terraform_data.key"),
            "plan terraform_data.key terraform_data.server, plan round terraform_data.server",
        ),
        (
            "replace_triggered_by",
            with_key("lifecycle { replace_triggered_by = [terraform_data.key] }")
                .plan("~ terraform_data.server; ~ terraform_data.key"),
            "plan terraform_data.key terraform_data.server, owe vault_policy.p, \
             apply round terraform_data.key terraform_data.server",
        ),
        (
            "a move in the round",
            moved("terraform_data.old", "terraform_data.server")
                .state("terraform_data.old")
                .plan("> terraform_data.old terraform_data.server"),
            "plan terraform_data.server, plan terraform_data.server terraform_data.old, plan all, apply all",
        ),
        (
            "a move behind the gate",
            moved("vault_mount.old", "vault_mount.kv")
                .state("vault_mount.old")
                .plan("+ terraform_data.server; > vault_mount.old vault_mount.kv"),
            "plan terraform_data.server, plan terraform_data.server in a copy, \
             cannot move vault_mount.old vault_mount.kv",
        ),
    ];
    check(table, decide);
}

#[test]
fn a_data_source_that_was_read_too_early_is_read_once_more() {
    let page = tree(&[("main.tf", LOOK_UP)]).resource(&address("data.http.page"));
    let after = |read_before: &'static str| {
        module(LOOK_UP)
            .state("terraform_data.a data.http.page")
            .applied("terraform_data.a")
            .with(|it| {
                it.history.stale = Some((page.into_iter().collect(), case::state(read_before)))
            })
    };
    let table = vec![
        ("no changes", after(""), "plan all, done"),
        (
            "the same reading",
            after("data.http.page").plan("~ terraform_data.a"),
            "plan all, done",
        ),
        (
            "another reading",
            after("").plan("~ terraform_data.a"),
            "plan all, apply all",
        ),
    ];
    check(table, decide);

    let is_stale = |plan| {
        let case = module(LOOK_UP).state("data.http.page").plan(plan);
        case.with_facts(|facts| {
            let trial = case.trial(facts, &mut Vec::new()).ok().unwrap();
            !next::read_too_early(facts.tree, &trial.outcome.plan, facts.state).is_empty()
        })
    };
    assert!(is_stale("~ terraform_data.a"));
    assert!(!is_stale("~ terraform_data.a; <= data.http.page"));
}
