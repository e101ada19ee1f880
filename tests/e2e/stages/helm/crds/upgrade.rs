//! What becomes of `crds/` after the install, and of the objects of a CRD that is deleted.

use stack_e2e::Helm;

use super::super::{App, SETTINGS, widget, widget_definition};

const UPGRADE: &str = "crds = \"upgrade\"";
const FILE: &str = "chart/charts/kinds/crds/widget.yaml";

/// The subchart `kinds` defines the chart's widget. `off` is switched off.
fn with_subcharts() -> (App, String) {
    let app = App::new("");
    let group = format!("{}.example.com", app.namespace);
    app.template(&format!("{SETTINGS}{}", widget(&group)))
        .chart("chart/charts/kinds", "kinds", "1.0.0", "")
        .chart("chart/charts/off", "\"off\"", "1.0.0", "");
    let dependency = "dependencies: [{name: 'off', version: 1.0.0, condition: more}]";
    app.write(
        "chart/Chart.yaml",
        app.read("chart/Chart.yaml") + dependency,
    )
    .write("chart/values.yaml", "more: false")
    .write(FILE, widget_definition(&group))
    .write(
        "chart/charts/off/crds/a.yaml",
        widget_definition(&format!("off.{group}")),
    );
    (app, group)
}

#[test]
fn a_foreseen_refusal_stops_the_stage_until_the_definition_is_upgraded() {
    let (app, group) = with_subcharts();
    app.edit(FILE, "{type: integer}", "{type: integer, maximum: 5}")
        .apply();
    app.edit(FILE, "maximum: 5", "maximum: 9")
        .edit("chart/templates/all.yaml", "size: 1", "size: 7")
        .edit("chart/templates/all.yaml", "hello", "goodbye");
    let run = app.try_apply().exits(1);
    run.says("crds/ has changed").says("Helm was not started");
    assert_eq!(app.revisions(), ["deployed"]);
    assert_eq!(app.object("configmap/settings")["data"]["message"], "hello");

    assert_eq!(
        app.stage(UPGRADE).saved().changes(),
        [
            "update CustomResourceDefinition/widgets.NS.example.com",
            "update ConfigMap/NS/settings",
            "update Widget/NS/w"
        ]
    );
    app.apply_saved();
    assert_eq!(app.object(&format!("widgets.{group}/w"))["spec"]["size"], 7);
}

#[test]
#[ignore = "full tier"]
fn definitions_are_created_and_lose_fields_and_are_never_deleted() {
    let (app, group) = with_subcharts();
    app.stage(UPGRADE).apply();
    app.assert_settled();
    assert!(!app.has(&format!("crd/widgets.off.{group}")));

    app.edit(FILE, ", default: red", "");
    let plan = app.stage("values = { more = true }").planned();
    plan.notes("new: widgets.off.NS.example.com; different: widgets.NS.example.com");
    let plan = app
        .stage(&format!("{UPGRADE}\nvalues = {{ more = true }}"))
        .planned();
    let fields = plan.fields("CustomResourceDefinition/widgets.NS.example.com");
    assert!(
        matches!(&fields[..], [one] if one.ends_with(r#"default: "red" > -"#)),
        "{fields:?}"
    );
    app.apply();
    app.assert_settled();
    app.stage(UPGRADE).apply();
    app.destroy();
    assert!(app.has(&format!("crd/widgets.off.{group}")));
}

#[test]
#[ignore = "full tier"]
fn a_definition_that_is_not_the_approved_one_is_not_applied() {
    let (app, group) = with_subcharts();
    app.stage(UPGRADE).apply();
    app.stage(&format!("{UPGRADE}\nvalues = {{ message = \"x\" }}"))
        .saved();
    let name = format!("crd/widgets.{group}");
    let patch = r#"[{"op": "remove", "path": "/spec/versions/0/schema/openAPIV3Schema/properties/spec/properties/size"}]"#;
    app.kubectl(&["patch", &name, "--type=json", "--patch", patch])
        .success();
    let before = app.object(&name);
    app.stack(&["apply", "saved.plan"])
        .exits(3)
        .says("CustomResourceDefinition/widgets");
    assert_eq!((app.object(&name), app.revisions().len()), (before, 1));
}

#[test]
#[ignore = "full tier"]
fn a_deleted_definition_says_what_goes_with_it_and_one_that_moves_is_kept() {
    let app = App::new("");
    let group = format!("{}.example.com", app.namespace);
    app.template(&widget_definition(&group)).apply();
    let widgets = widget(&group) + &widget(&group).replace("name: w", "name: x");
    app.write("widgets.yaml", widgets);
    app.kubectl(&["apply", "--filename=widgets.yaml"]).success();
    let loss = "also deletes 2 Widget objects";
    app.stack(&["plan", "--destroy"]).success().says(loss);
    app.template(SETTINGS).planned().notes(loss);

    app.write("chart/crds/widget.yaml", widget_definition(&group));
    app.stage(UPGRADE).apply().never_says(loss);
    assert!(app.has(&format!("widgets.{group}/x")));
    app.assert_settled();
}

#[test]
#[ignore = "full tier"]
fn a_field_that_the_clusters_definition_lacks_is_not_lost_in_silence() {
    let (app, group) = with_subcharts();
    app.apply();
    app.edit(
        FILE,
        "size: {type: integer}",
        "size: {type: integer}\n              more: {type: integer}",
    )
    .edit("chart/templates/all.yaml", "size: 1", "size: 1, more: 2");
    app.planned().notes(match app.helm_version() {
        Helm::V3 => "will drop spec.more of Widget/NS/w",
        Helm::V4 => "likely to refuse Widget/NS/w",
    });
    app.stage(UPGRADE).apply();
    assert_eq!(app.object(&format!("widgets.{group}/w"))["spec"]["more"], 2);
}
