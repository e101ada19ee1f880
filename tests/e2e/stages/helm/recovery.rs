//! Failed, interrupted and pending releases.

use stack_e2e::{Running, Signal};

use super::{App, DEPLOYMENT, SETTINGS};

/// With no controllers, Helm waits for the Deployment until it is stopped.
fn waiting_app() -> App {
    App::new(&format!("{SETTINGS}{DEPLOYMENT}"))
}

fn wait_for_objects(app: &App, running: &mut Running) {
    running.wait_until("Helm to make the objects", || app.has("deployment/web"));
}

#[test]
#[ignore = "full tier"]
fn a_pending_release_is_explained_and_freed_by_unlock() {
    let app = waiting_app();
    let install = [
        "install",
        "app",
        "./chart",
        "--wait",
        "--create-namespace",
        "--namespace",
        &app.namespace,
    ];
    let mut helm = app.command(app.tool("helm"), &install).spawn();
    wait_for_objects(&app, &mut helm);
    helm.signal(Signal::KILL);
    helm.wait();
    let uid = app.object("deployment/web")["metadata"]["uid"].clone();

    app.stage("wait = false");
    app.try_apply()
        .exits(1)
        .says("is pending-install")
        .says("stack unlock");
    app.stack(&["unlock"]).success().says("marked as failed");
    app.helm(&["history", "app"])
        .says("Interrupted while pending-install");
    app.apply();
    assert_eq!(app.revisions(), ["superseded", "deployed"]);
    assert_eq!(app.object("deployment/web")["metadata"]["uid"], uid);
}

#[test]
fn a_release_that_our_own_dead_run_left_pending_is_recovered() {
    let app = App::new(SETTINGS);
    app.apply();
    app.template(&format!("{SETTINGS}{DEPLOYMENT}"));
    let pid = app.path("helm.pid");
    app.intercept("helm", &format!("echo $$ > '{}'", pid.display()));
    let mut run = app.stack_command(&["apply", "--auto-approve"]).spawn();
    wait_for_objects(&app, &mut run);
    run.signal(Signal::KILL);
    run.wait();
    app.run(
        "sh",
        &["-c", "kill -KILL \"$0\"", app.read("helm.pid").trim()],
    )
    .success();
    assert_eq!(app.revisions(), ["deployed", "pending-upgrade"]);

    app.stage("wait = false")
        .planned()
        .notes("an interrupted run left revision 2 pending-upgrade");
    app.apply();
    assert_eq!(app.revisions(), ["superseded", "failed", "deployed"]);
    app.assert_settled();
}

#[test]
fn an_interrupted_install_is_tried_again() {
    let app = waiting_app();
    let mut run = app.stack_command(&["apply", "--auto-approve"]).spawn();
    wait_for_objects(&app, &mut run);
    run.signal(Signal::TERM);
    run.wait().exits(143);
    assert_eq!(app.revisions(), ["failed"]);
    app.stage("wait = false")
        .planned()
        .notes("revision 1 failed");
    app.apply();
    app.assert_settled();
}

#[test]
#[ignore = "full tier"]
fn what_only_a_failed_upgrade_made_is_removed_by_the_next() {
    let app = App::new(SETTINGS);
    app.apply();
    let extra = "---\n{apiVersion: v1, kind: ConfigMap, metadata: {name: extra}}";
    app.template(&format!("{SETTINGS}{extra}{DEPLOYMENT}"))
        .stage("wait = false\nprecheck = false\nvalues = { replicas = -1 }");
    app.try_apply()
        .exits(1)
        .says("cannot upgrade release app")
        .says("must be greater than or equal to 0");
    assert!(app.has("configmap/extra"));

    let plan = app.template(SETTINGS).stage("").planned();
    assert_eq!(plan.changes(), ["delete ConfigMap/NS/extra"]);
    app.apply();
    assert!(!app.has("configmap/extra"));
    app.assert_settled();
}

#[test]
#[ignore = "full tier"]
fn a_failed_first_install_gets_its_install_hooks_when_it_is_tried_again() {
    let hook = "---\n{apiVersion: v1, kind: ConfigMap, metadata: {name: seeded, annotations: {helm.sh/hook: post-install}}}";
    let app = App::new(&format!("{SETTINGS}{hook}{DEPLOYMENT}"));
    app.stage("wait = false\nvalues = { replicas = -1 }")
        .try_apply()
        .exits(1)
        .says("cannot install release app");
    assert!(!app.has("configmap/seeded"));
    app.stage("wait = false").apply();
    assert!(app.has("configmap/seeded"));
    app.assert_settled();
}

#[test]
#[ignore = "full tier"]
fn a_release_that_moves_between_the_plan_and_the_apply_is_not_touched() {
    let app = App::new(SETTINGS);
    app.apply();
    let rollback = format!("\"$real\" rollback app 1 --namespace {} >&2", app.namespace);
    app.intercept(
        "helm",
        &format!("case \"$*\" in *--dry-run*) {rollback} ;; esac"),
    );
    app.stage("values = { message = \"new\" }")
        .try_apply()
        .exits(1)
        .says("has changed since it was planned");
    assert_eq!(app.object("configmap/settings")["data"]["message"], "hello");
}
