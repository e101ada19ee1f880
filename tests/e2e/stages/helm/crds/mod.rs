//! Charts with kinds that the cluster does not know yet.

mod upgrade;

use super::{App, SETTINGS, widget, widget_definition};

#[test]
#[ignore = "full tier"]
fn a_chart_that_brings_its_own_definition_plans_against_the_real_cluster() {
    let app = App::new("");
    let group = format!("{}.example.com", app.namespace);
    app.write("chart/crds/widget.yaml", widget_definition(&group));
    let version = "  kubernetes: {{ .Capabilities.KubeVersion.Version }}\n";
    let plan = app
        .template(&format!("{SETTINGS}{version}{}", widget(&group)))
        .planned();
    assert_eq!(
        plan.changes(),
        [
            "create CustomResourceDefinition/widgets.NS.example.com",
            "create ConfigMap/NS/settings",
            "create Widget/NS/w"
        ]
    );
    app.apply();
    let version = &app.object("configmap/settings")["data"]["kubernetes"];
    assert_eq!(
        plan.fields("ConfigMap/NS/settings")[0],
        format!("data.kubernetes: - > {version}")
    );

    app.edit("chart/crds/widget.yaml", "red", "blue");
    app.stage("values = { message = \"x\" }")
        .planned()
        .notes("crds/ has changed, which Helm does not apply");
}

#[test]
#[ignore = "full tier"]
fn a_definition_may_come_from_an_earlier_stage() {
    let app = App::new("");
    let group = format!("{}.example.com", app.namespace);
    app.template(&widget(&group));
    app.try_apply()
        .exits(1)
        .says("no matches for kind")
        .says("a stage that this one depends on");

    let operator = app.release("operator", &widget_definition(&group), "");
    let plan = app
        .stack_file(&operator, "depends_on = [helm.operator]")
        .planned();
    assert_eq!(plan.changes(), ["create Widget/NS/w"]);
    plan.notes("does not have the CRD for Widget (NS.example.com/v1) yet");
    app.apply();
    app.assert_settled();
    app.destroy();
    assert!(!app.has(&format!("crd/widgets.{group}")));
}

/// A Secret that keeps its password by `lookup`.
const PASSWORD: &str = r#"
---
{{ $old := lookup "v1" "Secret" .Release.Namespace "login" }}
apiVersion: v1
kind: Secret
metadata: {name: login}
data:
  password: {{ if $old }}{{ $old.data.password }}{{ else }}{{ randAlphaNum 16 | b64enc }}{{ end }}
"#;

fn if_served(api: &str, template: &str) -> String {
    format!("{{{{ if .Capabilities.APIVersions.Has \"{api}\" }}}}\n{template}\n{{{{ end }}}}\n")
}

fn fails_without(api: &str) -> String {
    format!(
        "{{{{ if not (.Capabilities.APIVersions.Has \"{api}\") }}}}{{{{ fail \"no operator\" }}}}{{{{ end }}}}\n"
    )
}

/// `task.definition`, which applies `definition` once.
fn task_for(app: &App, definition: &str) -> &'static str {
    app.write("definition.yaml", definition);
    r#"task "definition" {
      unless  = ["kubectl", "get", "--filename=definition.yaml"]
      command = ["sh", "-c", "kubectl apply -f definition.yaml && kubectl wait --for=condition=Established -f definition.yaml"]
    }"#
}

#[test]
fn a_chart_is_planned_with_the_api_that_an_earlier_release_brings_and_still_looks_up() {
    let app = App::new("");
    let group = format!("{}.example.com", app.namespace);
    let tested = if_served(&format!("{group}/v1/Widget"), &widget(&group));
    app.template(&format!("{PASSWORD}{tested}")).apply();
    let login = app.object("secret/login")["data"].clone();

    app.write("operator/crds/widget.yaml", widget_definition(&group));
    let blocks = app.release("operator", "", "")
        + &app.release("between", SETTINGS, "depends_on = [helm.operator]");
    let plan = app
        .stack_file(&blocks, "depends_on = [helm.between]")
        .saved();
    assert_eq!(plan.changes(), ["create Widget/NS/w"]);
    assert!(plan.deferred().is_empty());
    app.apply_saved();
    assert!(app.has(&format!("widgets.{group}/w")));
    assert_eq!(app.object("secret/login")["data"], login);
    app.assert_settled();
}

#[test]
fn what_a_task_may_bring_is_deferred() {
    let app = App::new("");
    let group = format!("{}.example.com", app.namespace);
    let api = format!("{group}/v1");
    let flag = format!("  served: \"{{{{ .Capabilities.APIVersions.Has \"{api}\" }}}}\"\n");
    let tested = if_served(&api, &widget(&group));
    app.template(&format!("{SETTINGS}{flag}{PASSWORD}{tested}"));
    let task = task_for(&app, &widget_definition(&group));
    let plan = app
        .stack_file(task, "depends_on = [task.definition]")
        .saved();
    assert_eq!(plan.changes(), ["create Secret/NS/login"]);
    assert_eq!(
        plan.deferred(),
        ["helm.app", "ConfigMap/NS/settings", "Widget/NS/w"]
    );
    app.apply_saved();
    assert_eq!(app.object("configmap/settings")["data"]["served"], "true");
    assert!(app.has(&format!("widgets.{group}/w")));
    app.assert_settled();
}

#[test]
#[ignore = "full tier"]
fn a_chart_that_fails_without_an_api_waits_only_for_a_stage_that_may_bring_it() {
    let app = App::new("");
    let group = format!("{}.example.com", app.namespace);
    let template = fails_without(&format!("{group}/v1")) + &widget(&group);
    app.template(&template);
    app.stack(&["plan"]).exits(1).says("no operator");
    let other = app.release("other", SETTINGS, "");
    app.stack_file(&other, "depends_on = [helm.other]");
    app.stack(&["plan"]).exits(1).says("no operator");

    let for_all = widget_definition(&group).replace("Namespaced", "Cluster");
    app.stack_file(task_for(&app, &for_all), "depends_on = [task.definition]");
    app.template(&format!(
        "{template}{{{{ required \"no size\" .Values.size }}}}"
    ));
    app.stack(&["plan"]).exits(1);
    assert_eq!(app.template(&template).saved().0["action"], "deferred");
    app.apply_saved();
    assert!(app.has(&format!("widgets.{group}/w")));
}

#[test]
#[ignore = "full tier"]
fn a_subchart_sees_the_version_that_another_subchart_adds_to_a_definition() {
    let app = App::new("");
    let group = format!("{}.example.com", app.namespace);
    let for_all = widget_definition(&group).replace("Namespaced", "Cluster");
    let second = "  - {name: v2, served: true, storage: false, schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}}\n";
    let operator = app.release("operator", "", "");
    app.chart("operator/charts/kinds", "kinds", "1.0.0", &for_all);
    let helper = format!(
        "{{{{ define \"version\" }}}}{{{{ ternary \"v2\" \"v1\" (.Capabilities.APIVersions.Has \"{group}/v2\") }}}}{{{{ end }}}}"
    );
    let versioned = widget(&group).replace("/v1", "/{{ include \"version\" . }}");
    app.chart("chart/charts/part", "part", "1.0.0", &versioned)
        .write("chart/charts/part/templates/_helpers.tpl", helper);
    app.stack_file(&operator, "depends_on = [helm.operator]");
    assert_eq!(app.saved().changes(), ["create Widget/w"]);
    app.apply_saved();

    app.chart(
        "operator/charts/kinds",
        "kinds",
        "1.0.0",
        &(for_all + second),
    );
    assert_eq!(
        app.saved().fields("Widget/w"),
        [r#"apiVersion: "NS.example.com/v1" > "NS.example.com/v2""#]
    );
    app.apply_saved();
    app.assert_settled();
}

#[test]
#[ignore = "full tier"]
fn a_chart_sees_its_own_definitions_when_it_is_installed() {
    let app = App::new("");
    let group = format!("{}.example.com", app.namespace);
    app.write("chart/crds/widget.yaml", widget_definition(&group));
    let plan = app
        .template(&if_served(&format!("{group}/v1"), &widget(&group)))
        .saved();
    assert_eq!(plan.changes()[1..], ["create Widget/NS/w"]);
    app.apply_saved();
    app.assert_settled();
}

#[test]
#[ignore = "full tier"]
fn a_lookup_is_deferred_only_if_an_earlier_stage_may_change_what_it_finds() {
    let app = App::new(PASSWORD);
    app.apply();
    let task = task_for(
        &app,
        &widget_definition(&format!("{}.example.com", app.namespace)),
    );
    app.stack_file(task, "depends_on = [task.definition]")
        .assert_settled();

    let copy = r#"
---
apiVersion: v1
kind: ConfigMap
metadata: {name: copy}
data: {message: {{ dig "data" "message" "none" (lookup "v1" "ConfigMap" .Release.Namespace "settings") }}}
"#;
    app.template(&format!("{PASSWORD}{copy}")).stage("").apply();
    let unrelated = app.release("other", &SETTINGS.replace("settings", "unrelated"), "");
    app.stack_file(&unrelated, "depends_on = [helm.other]")
        .assert_settled();
    app.release("other", SETTINGS, "");
    assert_eq!(app.saved().0["action"], "deferred");
    app.apply_saved();
    assert_eq!(app.object("configmap/copy")["data"]["message"], "hello");
}
