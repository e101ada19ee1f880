//! `--refresh=false`.

use stack_e2e::Test;

use crate::modules::*;

#[test]
fn a_plan_without_a_refresh_says_so_and_is_applied_without_one() {
    let t = Test::isolated();
    t.write(
        "main.tf",
        "resource \"local_file\" \"a\" {\n  filename = \"a.txt\"\n  content = \"a\"\n}\n",
    )
    .apply();
    std::fs::remove_file(t.path("a.txt")).unwrap();
    t.stack(&[
        "plan",
        "-refresh=false",
        "--detailed-exitcode",
        "--out",
        "quick",
    ])
    .success()
    .says("states are not refreshed");
    t.stack(&["apply", "quick"])
        .success()
        .says("states are not refreshed");
    assert!(!t.exists("a.txt"));

    t.stack(&["plan", "--detailed-exitcode", "--out", "full"])
        .exits(2);
    t.stack(&["apply", "full", "--refresh=false"])
        .exits(3)
        .says("the plan was made with a refresh");

    t.forget_calls();
    t.stack(&["destroy", "--auto-approve", "--refresh=false"])
        .success();
    let calls = t.calls();
    let plans = Vec::from_iter(calls.iter().filter(|it| it.subcommand() == "plan"));
    assert!(!plans.is_empty() && plans.iter().all(|it| it.has("-refresh=false")));
}

#[test]
#[ignore = "full tier"]
fn what_went_with_a_replaced_server_is_built_again() {
    let t = Test::isolated();
    write_vault_root(&t, ".", &policy("app"));
    t.apply();
    t.stack(&[
        "apply",
        "--auto-approve",
        "--refresh=false",
        "--var",
        "generation=two",
    ])
    .success();
    assert!(vault_has_policy("app"));
}
