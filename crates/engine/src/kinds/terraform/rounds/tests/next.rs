//! Tables of cases: each row has a name, the facts, and the plans and the decision that follow.

use super::case::{self, Case, VAULT, address, check, list, module};
use super::tree;
use crate::kinds::terraform::rounds::facts::Stale;
use crate::kinds::terraform::rounds::next::{self, Next};

const BUILT: &str = "terraform_data.server vault_mount.kv";
const INPUT: &str = r#"variable "url" {}; resource "terraform_data" "free" {}
    provider "vault" { address = var.url }; resource "vault_mount" "kv" {}"#;
pub(super) const LOOK_UP: &str =
    r#"resource "terraform_data" "a" {}; data "http" "page" { url = terraform_data.a.input }"#;

pub(super) fn decide(case: &Case) -> String {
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
fn a_gate_closes_only_for_a_setting_that_changes_or_a_server_that_is_new() {
    const OPEN: &str = "plan terraform_data.server, plan all, apply all";
    const CLOSED: &str = "plan terraform_data.server, apply round terraform_data.server";
    let built = |plan| module(VAULT).state(BUILT).plan(plan);
    let waiting = |plan| {
        module(
            r#"resource "terraform_data" "server" {}; resource "terraform_data" "tag" {}
            provider "vault" { address = "http://vault" }
            resource "vault_mount" "kv" { depends_on = [terraform_data.server, terraform_data.tag] }"#,
        )
        .state("terraform_data.server terraform_data.tag vault_mount.kv")
        .plan(plan)
    };
    const BOTH_OPEN: &str = "plan terraform_data.server terraform_data.tag, plan all, apply all";
    const BOTH_CLOSED: &str =
        "plan terraform_data.server terraform_data.tag, apply round terraform_data.server";
    let looked_up = |plan| {
        module(
            r#"resource "terraform_data" "server" {}; locals { name = terraform_data.server.name }
            data "http" "login" { url = local.name }
            provider "vault" { token = data.http.login.body }; resource "vault_mount" "kv" {}"#,
        )
        .state(BUILT)
        .plan(plan)
    };
    let table = vec![
        ("a tag", built("~ terraform_data.server tags=a>b"), OPEN),
        (
            "another address",
            built("~ terraform_data.server output=a>b"),
            CLOSED,
        ),
        (
            "an unknown address",
            built("~ terraform_data.server output"),
            CLOSED,
        ),
        (
            "a replacement at the same address",
            built("-/+ terraform_data.server"),
            CLOSED,
        ),
        (
            "the same, new before old",
            built("+/- terraform_data.server"),
            CLOSED,
        ),
        (
            "a tag on what a `gate` block lists",
            built("~ terraform_data.server tags=a>b")
                .gate("provider.vault", "terraform_data.server"),
            CLOSED,
        ),
        (
            "a tag under a `gate` block that lists nothing",
            built("~ terraform_data.server tags=a>b").gate("provider.vault", ""),
            OPEN,
        ),
        (
            "a tag behind a data source",
            looked_up("~ terraform_data.server tags=a>b"),
            "plan terraform_data.server data.http.login, plan all, apply all",
        ),
        (
            "another argument for that data source",
            looked_up("~ terraform_data.server name=a>b"),
            "plan terraform_data.server data.http.login, apply round terraform_data.server",
        ),
        (
            "a tag that is a resource",
            waiting("+ terraform_data.tag[1]"),
            BOTH_OPEN,
        ),
        (
            "a server that has left the state",
            waiting("+ terraform_data.server").state("terraform_data.tag vault_mount.kv"),
            BOTH_CLOSED,
        ),
        (
            "a server that users wait for",
            waiting("-/+ terraform_data.server"),
            BOTH_CLOSED,
        ),
        (
            "a certificate that is in use",
            waiting("+/- terraform_data.tag"),
            BOTH_OPEN,
        ),
    ];
    check(table, decide);
}

#[test]
fn what_finishes_only_beside_the_users_waits_with_them() {
    let case = |plan| {
        module(format!(r#"{VAULT} resource "terraform_data" "nodes" {{}}"#))
            .gate("provider.vault", "")
            .alongside("terraform_data.nodes")
            .plan(plan)
    };
    let table = vec![
        (
            "the first round",
            case("+ terraform_data.server output; + terraform_data.nodes; + vault_mount.kv"),
            "plan terraform_data.server, apply round terraform_data.server",
        ),
        (
            "the second",
            case("+ terraform_data.nodes; + vault_mount.kv").applied("terraform_data.server"),
            "plan terraform_data.server, plan all, apply all",
        ),
    ];
    check(table, decide);
}

#[test]
fn deletes_within_an_apply_undo_the_rounds() {
    let case = |plan| {
        module(format!(r#"{VAULT} resource "terraform_data" "nodes" {{}}"#))
            .state("terraform_data.server terraform_data.nodes terraform_data.grant vault_mount.kv vault_policy.old")
            .plan(plan)
    };
    let after_the_gate = |case: &Case| decide(case).split_once("plan all, ").unwrap().1.to_owned();
    let both = "- vault_policy.old; - terraform_data.grant";
    let table = vec![
        (
            "an add-on and a grant",
            case(both),
            "plan round vault_policy.old",
        ),
        (
            "in a preview",
            case(both).preview(),
            "show round vault_policy.old",
        ),
        (
            "only the add-on",
            case("- vault_policy.old; ~ terraform_data.nodes"),
            "apply all",
        ),
        (
            "only the grant",
            case("- terraform_data.grant; ~ vault_mount.kv"),
            "apply all",
        ),
        (
            "the nodes are replaced",
            case("- vault_policy.old; -/+ terraform_data.nodes"),
            "plan round vault_policy.old",
        ),
        (
            "a replacement, which may come with every plan",
            case("-/+ vault_mount.kv; - terraform_data.grant"),
            "apply all",
        ),
        (
            "one add-on refers to the grant",
            module(format!(
                r#"{VAULT} resource "terraform_data" "grant" {{}}
                resource "vault_policy" "p" {{ depends_on = [terraform_data.grant] }}"#
            ))
            .state("terraform_data.server terraform_data.grant vault_mount.kv vault_policy.p")
            .plan("- vault_mount.kv; - vault_policy.p; - terraform_data.grant"),
            "plan round vault_mount.kv",
        ),
        (
            "only replacements",
            case("-/+ vault_mount.kv; -/+ terraform_data.nodes"),
            "apply all",
        ),
    ];
    check(table, after_the_gate);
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
                .plan("~ terraform_data.server output; -/+ terraform_data.key"),
            "plan terraform_data.key terraform_data.server, plan round terraform_data.server",
        ),
        (
            "replace_triggered_by",
            with_key("lifecycle { replace_triggered_by = [terraform_data.key] }")
                .plan("~ terraform_data.server output; ~ terraform_data.key"),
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
    let tree = tree(&[("main.tf", LOOK_UP)]);
    let page = tree.resource(&address("data.http.page"));
    let after = |read_before: &'static str| {
        module(LOOK_UP)
            .state("terraform_data.a data.http.page")
            .applied("terraform_data.a")
            .with(|it| {
                it.history.stale = Some(Stale {
                    data: page.into_iter().collect(),
                    users: [].into(),
                    state: case::state(&tree, read_before),
                });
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
            next::stale(facts.tree, &[], &trial.outcome.plan, facts.state).is_some()
        })
    };
    assert!(is_stale("~ terraform_data.a"));
    assert!(!is_stale("~ terraform_data.a; <= data.http.page"));
}
