//! Charts with kinds that the cluster does not know yet.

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

    app.chart("operator", "operator", "1.0.0", &widget_definition(&group));
    let operator = format!(
        "helm \"operator\" {{\nchart = \"./operator\"\nnamespace = \"{}\"\n}}",
        app.namespace
    );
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
