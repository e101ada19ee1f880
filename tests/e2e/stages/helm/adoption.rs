//! Releases and objects that were there first.

use super::{App, SETTINGS};

#[test]
fn an_existing_release_is_adopted_with_no_new_revision() {
    let app = App::new(SETTINGS);
    app.write("chart/values.yaml", "replicas: 2\n");
    app.helm(&[
        "install",
        "app",
        "./chart",
        "--create-namespace",
        "--set=message=hi,replicas=2",
    ])
    .success();
    let plan = app.stage("values = { message = \"hi\" }").planned();
    assert_eq!(plan.0["action"], "none");
    plan.notes("adopts the existing release app at revision 1");
    app.apply();
    assert_eq!(app.revisions(), ["deployed"]);
}

#[test]
#[ignore = "full tier"]
fn a_release_of_another_chart_is_only_taken_when_asked() {
    let app = App::new(SETTINGS);
    app.chart("other", "other", "1.0.0", SETTINGS);
    app.helm(&["install", "app", "./other", "--create-namespace"])
        .success();
    app.try_apply()
        .exits(1)
        .says("is of another chart: other")
        .says("take_ownership");
    app.stage("take_ownership = true").apply();
    app.helm(&["list"]).says("app-1.0.0");
}

#[test]
#[ignore = "full tier"]
fn an_existing_object_is_only_taken_when_asked() {
    let app = App::new(SETTINGS);
    app.kubectl(&["create", "namespace", &app.namespace])
        .success();
    app.kubectl(&[
        "create",
        "configmap",
        "settings",
        "--from-literal=message=mine",
    ])
    .success();
    app.try_apply()
        .exits(1)
        .says("exists already")
        .says("take_ownership = true");
    let plan = app.stage("take_ownership = true").planned();
    assert_eq!(
        plan.fields("ConfigMap/NS/settings"),
        [r#"data.message: "mine" > "hello""#]
    );
    app.apply();
    assert_eq!(app.object("configmap/settings")["data"]["message"], "hello");
    app.assert_settled();
}

#[test]
#[ignore = "full tier"]
fn a_release_of_which_only_the_history_is_left_is_absent() {
    let app = App::new(SETTINGS);
    app.apply();
    app.helm(&["uninstall", "app", "--keep-history"]).success();
    assert_eq!(app.planned().0["action"], "create");
    app.apply();
    assert!(app.has("configmap/settings"));
    app.assert_settled();
}

#[track_caller]
fn assert_moves_to_app(app: &App, from: &str) {
    let plan = app.saved();
    assert_eq!(plan.changes(), ["create ConfigMap/NS/settings"]);
    let note = format!("after {from} deletes it");
    assert_eq!(plan.0["changes"][0]["note"], note.as_str());
    app.apply_saved();
    let annotations = &app.object("configmap/settings")["metadata"]["annotations"];
    assert_eq!(annotations["meta.helm.sh/release-name"], "app");
}

#[test]
#[ignore = "full tier"]
fn an_object_moves_only_from_a_release_that_drops_it_first() {
    let app = App::new("");
    let old = app.release("old", SETTINGS, "");
    app.stack_file(&old, "enabled = false").apply();
    app.template(SETTINGS);
    let refused = |arguments| {
        let plan = app.stack_file(&old, arguments).stack(&["plan"]);
        plan.exits(1).says("exists already").says("`depends_on`");
    };
    app.release("old", &SETTINGS.replace("hello", "changed"), "");
    refused("depends_on = [helm.old]");
    app.release("old", "", "");
    refused("");
    app.stack_file(&old, "depends_on = [helm.old]");
    assert_moves_to_app(&app, "helm.old");
}

#[test]
fn an_object_moves_from_a_stage_that_is_removed() {
    let app = App::new(SETTINGS);
    let old = app.release("old", SETTINGS, "");
    app.stack_file(&old, "enabled = false").apply();
    let removed = |destroy| {
        let namespace = &app.namespace;
        format!("removed \"helm\" \"old\" {{\ndestroy = {destroy}\nnamespace = \"{namespace}\"\n}}")
    };
    app.stack_file(&removed(false), "");
    app.stack(&["plan"]).exits(1).says("exists already");
    app.stack_file(&removed(true), "");
    app.stack(&["plan", "--only", "helm.app"])
        .exits(1)
        .says("exists already");
    assert_moves_to_app(&app, "helm.old");
}

#[test]
#[ignore = "full tier"]
fn an_object_moves_from_a_stage_that_is_disabled_to_a_release_that_exists() {
    let app = App::new("");
    app.stack_file(&app.release("old", SETTINGS, ""), "")
        .apply();
    let old = app.release("old", SETTINGS, "enabled = false");
    app.template(SETTINGS).stack_file(&old, "");
    assert_moves_to_app(&app, "helm.old");
    app.assert_settled();
}

#[test]
#[ignore = "full tier"]
fn an_object_that_moves_is_waited_for_until_its_finalizers_are_done() {
    let app = App::new(SETTINGS);
    let held = SETTINGS.replace("settings", "settings, finalizers: [example.com/hold]");
    let old = app.release("old", &held, "wait = false");
    app.stack_file(&old, "enabled = false").apply();
    app.release("old", "", "");
    app.stack_file(&old, "depends_on = [helm.old]").saved();
    let mut apply = app.stack_command(&["apply", "saved.plan"]).spawn();
    apply.wait_for_output("waiting until ConfigMap");
    let release = r#"--patch={"metadata":{"finalizers":null}}"#;
    app.kubectl(&["patch", "configmap/settings", "--type=merge", release])
        .success();
    apply.wait().success();
    app.assert_settled();
}
