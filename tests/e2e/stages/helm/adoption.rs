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
