//! Plain manifests as a release: written in the stage, in a folder, or as a kustomization.

use serde_json::json;

use super::super::{App, widget, widget_definition};

const SETTINGS: &str = "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: settings}\n";

impl App {
    fn manifests(&self, blocks: &str, items: &str) -> &Self {
        let namespace = &self.namespace;
        let stage =
            format!("helm \"app\" {{\nnamespace = \"{namespace}\"\nmanifests = [{items}]\n}}");
        self.write("stack.hcl", format!("{blocks}\n{stage}\n"));
        self
    }
}

#[test]
fn objects_and_texts_arrive_as_written_and_are_pruned() {
    let app = App::new("");
    let odd = "{{ .Values.x }} <no value>";
    app.write(
        "text.yaml",
        format!("\u{feff}---\r\n{SETTINGS}data:\n  a: \"{odd}\"# why\n"),
    );
    let object = format!(
        r#"{{ apiVersion = "v1", kind = "ConfigMap", metadata = {{ name = "object" }},
          data = {{ a = "{odd}", on = "yes\n\n😀", b = sensitive("open-sesame") }} }}"#
    );
    app.manifests("", &format!("{object}, null, file(\"text.yaml\")"));
    app.apply().says(odd).never_says("open-sesame");
    assert_eq!(app.object("configmap/settings")["data"], json!({"a": odd}));
    assert_eq!(
        app.object("configmap/object")["data"],
        json!({"a": odd, "on": "yes\n\n😀", "b": "open-sesame"})
    );
    assert_eq!(
        app.manifests("", &object).planned().changes(),
        ["delete ConfigMap/NS/settings"]
    );
}

#[test]
#[ignore = "full tier"]
fn a_sensitive_text_hides_only_its_own_objects() {
    let app = App::new("");
    let text = |name: &str, value: &str| {
        format!(
            r#""apiVersion: v1\nkind: ConfigMap\nmetadata: {{name: {name}}}\ndata: {{a: {value}}}""#
        )
    };
    let both = |secret| {
        format!(
            "sensitive({}), {}",
            text("one", secret),
            text("two", "plain")
        )
    };
    let run = app.manifests("", &both("open-sesame")).apply();
    run.says("plain").never_says("open-sesame");
    app.assert_settled();
    let run = app.manifests("", &both("rotated-since")).apply();
    run.never_says("open-sesame").never_says("rotated-since");
    assert_eq!(app.object("configmap/one")["data"]["a"], "rotated-since");
    let invalid = both("x}\\nimmutable: true\\nbinaryData: {bad!key-4711: eA==");
    let run = app.manifests("", &invalid).try_apply().exits(1);
    run.says("likely to refuse")
        .says("Invalid value: (sensitive)");
    app.destroy();
    assert!(!app.has("configmap/one"));
}

#[test]
#[ignore = "full tier"]
fn an_object_of_an_earlier_releases_kind_with_an_unknown_field_is_in_the_first_saved_plan() {
    let app = App::new("");
    let group = format!("{}.example.com", app.namespace);
    let for_all = widget_definition(&group).replace("Namespaced", "Cluster");
    let items = format!(
        r#"{{ apiVersion = "{group}/v1", kind = "Widget", metadata = {{ name = "w" }},
          spec = {{ size = helm.operator.revision, parts = [{{ name = "a" }}] }} }},
        "apiVersion: v1\nkind: ConfigMap\nmetadata: {{name: for-${{helm.operator.revision}}}}""#
    );
    let plan = app
        .manifests(&app.release("operator", &for_all, ""), &items)
        .saved();
    assert_eq!(
        plan.fields("Widget/w"),
        [r#"spec.parts[0].name: - > "a""#, "spec.size: - > unknown"]
    );
    assert_eq!(
        plan.deferred(),
        ["helm.app", "manifests[0].spec.size", "manifests[1]"]
    );
    app.apply_saved();
    assert_eq!(app.object(&format!("widgets.{group}/w"))["spec"]["size"], 1);
    assert!(app.has("configmap/for-1"));
    app.assert_settled();
}

#[test]
#[ignore = "full tier"]
fn a_folder_may_hold_its_namespace_and_a_definition_beside_its_objects() {
    let app = App::new("");
    let group = format!("{}.example.com", app.namespace);
    let namespace = format!(
        "{{apiVersion: v1, kind: Namespace, metadata: {{name: {}}}}}",
        app.namespace
    );
    app.write("plain/a.yaml", widget(&group))
        .write("plain/deep/b.yml", widget_definition(&group))
        .write("plain/c.yaml", namespace)
        .write("plain/_left_out.yaml", "a: 1")
        .write("plain/README.md", "Not YAML.");
    app.stage("chart = \"./plain\"").apply();
    app.assert_settled();
    app.kubectl(&["delete", &format!("widgets.{group}/w")])
        .success();
    assert_eq!(app.planned().changes(), ["create Widget/NS/w (drift)"]);

    app.write("plain/values.yaml", "password: hunter2");
    let run = app.stack(&["plan"]).exits(1);
    run.says("plain/values.yaml is not a Kubernetes manifest")
        .never_says("hunter2");
}

#[test]
#[ignore = "full tier"]
fn a_release_that_spells_out_the_namespace_in_another_order_is_adopted_as_it_is() {
    let app = App::new("");
    let map = |name: &str, more: &str| {
        format!("---\n{{apiVersion: v1, kind: ConfigMap, metadata: {{name: {name}{more}}}}}\n")
    };
    let namespace = format!(", namespace: {}", app.namespace);
    app.chart(
        "made",
        "plain",
        "2.0.0",
        &(map("b", &namespace) + &map("a", &namespace)),
    );
    app.helm(&[
        "install",
        "app",
        "made",
        "--create-namespace",
        "--set=unused=1",
    ])
    .success();
    app.write("plain/all.yaml", map("a", "") + &map("b", ""));
    app.stage("chart = \"./plain\"").assert_settled();
    app.apply();
    assert_eq!(app.revisions(), ["deployed"]);
}

#[test]
#[ignore = "full tier"]
fn a_kustomization_goes_to_the_stages_namespace_and_a_saved_plan_knows_its_base() {
    let app = App::new("");
    app.write(
        "base/kustomization.yaml",
        "resources: [settings.yaml]\nnamespace: elsewhere",
    )
    .write("base/settings.yaml", format!("{SETTINGS}data: {{a: one}}"))
    .write(
        "overlay/kustomization.yaml",
        "resources: [../base]\nnamePrefix: my-",
    );
    app.stage("chart = \"./overlay\"\nvalues = { nameSuffix = \"-1\" }");
    assert_eq!(app.saved().changes(), ["create ConfigMap/NS/my-settings-1"]);
    app.edit("base/settings.yaml", "one", "two");
    let run = app.stack(&["apply", "saved.plan"]).exits(3);
    run.says("base/settings.yaml");
    app.apply();
    assert_eq!(app.object("configmap/my-settings-1")["data"]["a"], "two");
    app.assert_settled();
}

#[test]
#[ignore = "full tier"]
fn an_upgrade_does_not_delete_the_namespace_under_the_release() {
    let app = App::new("");
    let namespace = |more: &str| {
        let name = &app.namespace;
        format!("{{apiVersion: v1, kind: Namespace, metadata: {{name: {name}{more}}}}}")
    };
    app.write("plain/a.yaml", SETTINGS)
        .write("plain/b.yaml", namespace(""));
    app.stage("chart = \"./plain\"").apply();
    app.write("plain/b.yaml", "");
    let run = app.try_apply().exits(1);
    run.says("the release itself").says("Helm was not started");
    assert_eq!(app.revisions(), ["deployed"]);

    let kept = namespace(", annotations: {helm.sh/resource-policy: keep}");
    app.write("plain/b.yaml", kept);
    app.apply();
    app.write("plain/b.yaml", "");
    app.apply();
    let found = app.object(&format!("namespace/{}", app.namespace));
    assert_eq!(found["status"]["phase"], "Active");
}

#[test]
#[ignore = "full tier"]
fn a_broken_link_counts_only_if_it_is_named_like_a_manifest() {
    let app = App::new("");
    app.write("plain/a.yaml", SETTINGS);
    let link = |name: &str| {
        std::os::unix::fs::symlink("gone", app.dir().join("plain").join(name)).unwrap();
    };
    link("README.md");
    link(".#a.yaml");
    assert_eq!(
        app.stage("chart = \"./plain\"").planned().changes(),
        ["create ConfigMap/NS/settings"]
    );
    link("b.yaml");
    let run = app.stack(&["plan"]).exits(1);
    run.says("plain/b.yaml is a link that leads nowhere");
}
