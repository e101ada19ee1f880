//! A release has one owner.

use super::*;
use crate::state::owners::follow_advice;

#[test]
fn one_environment_leaves_the_release_of_another_also_with_no_ledger() {
    let app = App::new(SETTINGS);
    app.stack_file(
        "environment \"dev\" {}\nenvironment \"prod\" {}",
        "values = { message = stack.environment }",
    );
    let run = |command, environment| app.stack(&[command, "--auto-approve", "-e", environment]);
    run("apply", "prod").success();
    let refusal = run("apply", "dev").exits(1);
    refusal.says("the environment `prod`");
    run("destroy", "dev");

    std::fs::rename(app.path(".stack"), app.path("kept")).unwrap();
    run("apply", "dev").exits(1).says("the environment `prod`");
    run("destroy", "dev");
    app.edit("stack.hcl", "environment \"prod\" {}", "# prod");
    run("destroy", "dev").says("the environment `prod`");
    app.edit("stack.hcl", "# prod", "environment \"prod\" {}");
    assert_eq!(app.revisions(), ["deployed"]);

    std::fs::remove_dir_all(app.path(".stack")).unwrap();
    std::fs::rename(app.path("kept"), app.path(".stack")).unwrap();
    follow_advice(&app, &refusal);
    run("apply", "dev").success();
    assert_eq!(app.object("configmap/settings")["data"]["message"], "dev");
}

#[test]
fn destroy_leaves_a_release_that_apply_would_not_adopt() {
    let app = App::new(SETTINGS);
    app.chart("theirs", "theirs", "1.0.0", SETTINGS);
    app.helm(&["install", "app", "./theirs", "--create-namespace"])
        .success();
    app.try_apply().exits(1).says("is of another chart");
    app.stack(&["destroy", "--auto-approve"])
        .says("another chart");
    assert_eq!(app.revisions(), ["deployed"]);
}

#[test]
fn destroy_leaves_a_foreign_release_that_has_taken_the_recorded_ones_place() {
    let app = App::new(SETTINGS);
    app.apply();
    app.helm(&["uninstall", "app"]).success();
    app.chart("theirs", "theirs", "1.0.0", SETTINGS);
    app.helm(&["install", "app", "./theirs"]).success();
    app.stack(&["destroy", "--auto-approve"])
        .says("another chart");
    assert_eq!(app.revisions(), ["deployed"]);
}

#[test]
fn a_stage_whose_cluster_has_changed_under_it_stops() {
    let t = Test::isolated();
    let first = t.start_kubernetes(16443, "token");
    t.point_at(first.env());
    let app = App::on(t, SETTINGS);
    app.apply();
    let second = app.start_kubernetes(16444, "token");
    app.point_at(second.env());
    app.try_apply().exits(1).says("16443").says("16444");
    app.stack(&["destroy", "--auto-approve"]).exits(1);
    assert!(app.revisions().is_empty());

    // A release there that needs no change is still not the one that it built.
    app.helm(&["install", "app", "./chart", "--create-namespace"])
        .success();
    app.try_apply()
        .exits(1)
        .says("what is there is not what it built");
}

#[test]
fn a_context_that_is_switched_while_the_question_waits_is_not_followed() {
    let app = App::new(SETTINGS);
    let decoy = app.decoy();
    let own = app
        .run("kubectl", &["config", "view", "--raw", "--flatten"])
        .success()
        .stdout;
    app.write("kubeconfig", &own)
        .set_env("KUBECONFIG", app.path("kubeconfig"));
    let mut terminal = stack_e2e::Terminal::start(app.stack_command(&["apply"]), 200);
    terminal.wait_for("Only yes is accepted:");
    for words in [
        &["set-cluster", "other", "--server", &decoy.url][..],
        &["set-context", "other", "--cluster=other"],
        &["use-context", "other"],
    ] {
        app.run("kubectl", &[&["config"], words].concat()).success();
    }
    terminal.type_in("yes\n");
    assert_eq!(terminal.wait(), Some(0));
    decoy.assert_untouched();
    app.write("kubeconfig", own);
    assert_eq!(app.revisions(), ["deployed"]);
}
