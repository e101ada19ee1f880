//! What was changed in the cluster shows in the plan, and is put right.

use stack_e2e::Helm;

use super::{App, DEPLOYMENT, SETTINGS, widget, widget_definition};

const SECRET: &str = "---\n{apiVersion: v1, kind: Secret, metadata: {name: login}, stringData: {password: from-the-chart}}\n";

#[test]
fn edits_and_deletions_are_found_and_repaired_and_nothing_else_is() {
    let app = App::new("");
    let group = format!("{}.example.com", app.namespace);
    app.write("chart/crds/widget.yaml", widget_definition(&group));
    app.template(&format!("{SETTINGS}{DEPLOYMENT}{SECRET}{}", widget(&group)))
        .stage("wait = false")
        .apply();
    let widget = format!("widgets.{group}/w");
    app.kubectl(&["annotate", "deployment/web", "added=by-someone-else"])
        .success();
    app.assert_settled();

    let patch = |name: &str, patch: &str| {
        app.kubectl(&["patch", name, "--type=merge", "--patch", patch])
            .success()
    };
    patch("deployment/web", r#"{"spec": {"replicas": 5}}"#);
    patch(
        "secret/login",
        r#"{"stringData": {"password": "set-by-hand"}}"#,
    );
    patch(&widget, r#"{"spec": {"size": 9}}"#);
    app.kubectl(&["delete", "configmap/settings"]).success();
    let plan = app.planned();
    assert_eq!(
        plan.changes(),
        [
            "update Secret/NS/login (drift)",
            "create ConfigMap/NS/settings (drift)",
            "update Deployment/NS/web (drift)",
            "update Widget/NS/w (drift)",
        ]
    );
    assert_eq!(plan.fields("Deployment/NS/web"), ["spec.replicas: 5 > 1"]);
    assert_eq!(
        plan.fields("Secret/NS/login"),
        ["data.password: sensitive > sensitive"]
    );
    assert_eq!(plan.fields("Widget/NS/w"), ["spec.size: 9 > 1"]);

    app.apply();
    assert_eq!(app.object(&widget)["spec"]["size"], 1);
    let web = app.object("deployment/web");
    assert_eq!(web["spec"]["replicas"], 1);
    assert_eq!(web["metadata"]["annotations"]["added"], "by-someone-else");
    app.assert_settled();
}

#[test]
#[ignore = "full tier"]
fn a_release_that_is_applied_client_side_is_repaired_too() {
    let app = App::new("");
    let group = format!("{}.example.com", app.namespace);
    app.write("chart/crds/widget.yaml", widget_definition(&group));
    app.template(&format!("{SETTINGS}{}", widget(&group)));
    let mut install = vec!["install", "app", "./chart", "--create-namespace"];
    install.extend((app.helm_version() == Helm::V4).then_some("--server-side=false"));
    app.helm(&install).success();
    let widget = format!("widgets.{group}/w");
    app.kubectl(&[
        "patch",
        &widget,
        "--type=merge",
        "--patch",
        r#"{"spec": {"parts": []}}"#,
    ])
    .success();
    app.kubectl(&[
        "patch",
        "configmap/settings",
        "--patch",
        r#"{"data": {"message": "x"}}"#,
    ])
    .success();
    app.apply();
    assert_eq!(app.object(&widget)["spec"]["parts"][0]["name"], "a");
    app.assert_settled();
}

#[test]
#[ignore = "full tier"]
fn an_edit_of_the_source_and_one_of_the_cluster_are_both_shown() {
    let app = App::new(DEPLOYMENT);
    app.stage("wait = false").apply();
    app.kubectl(&["scale", "deployment/web", "--replicas=4"])
        .success();
    let plan = app.stage("wait = false\nvalues = { tag = 2 }").planned();
    assert_eq!(
        plan.fields("Deployment/NS/web"),
        [
            r#"spec.template.spec.containers[0].image: "web:1" > "web:2""#,
            "spec.replicas: 4 > 1"
        ]
    );
    app.apply();
    app.assert_settled();
}

#[test]
#[ignore = "full tier"]
fn an_ignored_field_is_set_once_and_then_left_to_the_cluster() {
    let random = SECRET.replace("from-the-chart", "{{ randAlpha 9 }} ");
    let texts = "  folded: >\n    a\n      b\n    c\n  last: |\n    d\n";
    let hook = "---\n{apiVersion: v1, kind: ConfigMap, metadata: {name: hook, annotations: {helm.sh/hook: pre-upgrade}}}\n";
    let app = App::new(&format!("{SETTINGS}{texts}{DEPLOYMENT}{random}{hook}"));
    let ignored = r#"wait = false
        ignore_changes = { "Deployment/web" = ["spec.replicas"], Secret = ["data.password"], Job = ["spec"] }"#;
    let plan = app.stage(ignored).saved();
    assert!((plan.fields("Deployment/NS/web").iter()).any(|it| it == "spec.replicas: - > 1"));
    plan.notes("names Job, which the release does not have");
    app.apply_saved();
    let login = app.object("secret/login")["data"].clone();
    app.kubectl(&["scale", "deployment/web", "--replicas=5"])
        .success();
    app.assert_settled();
    app.stack(&["drift"]).success();

    let plan = app
        .stage(&format!("{ignored}\nvalues = {{ tag = 2, replicas = 3 }}"))
        .saved();
    assert_eq!(plan.changes(), ["update Deployment/NS/web"]);
    assert_eq!(plan.fields("Deployment/NS/web").len(), 1);
    app.kubectl(&["scale", "deployment/web", "--replicas=6"])
        .success();
    app.apply_saved();
    let web = app.object("deployment/web");
    assert_eq!(web["spec"]["replicas"], 6);
    assert_eq!(
        web["spec"]["template"]["spec"]["containers"][0]["image"],
        "web:2"
    );
    // Two scales and the upgrade: the count was never anything else in between.
    assert_eq!(web["metadata"]["generation"], 4);
    assert_eq!(app.object("secret/login")["data"], login);
    let data = &app.object("configmap/settings")["data"];
    assert_eq!([&data["folded"], &data["last"]], ["a\n  b\nc\n", "d\n"]);
    assert!(app.has("configmap/hook"));
    app.assert_settled();
}
