//! Plans made while an upstream output is not known yet.

use super::{App, SETTINGS};

const UPSTREAM: &str = "terraform \"up\" {\nsource = \"./up\"\n}";

fn behind_terraform(template: &str, arguments: &str) -> App {
    let app = App::new(template);
    app.write("up/main.tf", "resource \"terraform_data\" \"a\" { input = \"prod\" }\noutput \"name\" { value = terraform_data.a.output }");
    app.stack_file(UPSTREAM, arguments);
    app
}

#[test]
fn what_is_known_is_shown_and_nothing_is_invented() {
    let template = r#"
  fixed: {{ .Values.fixed }}
  hashed: {{ .Values.message | sha256sum | quote }}
  number: "{{ .Values.message | int }}"
  set: "{{ if .Values.message }}yes{{ end }}"
---
{apiVersion: v1, kind: ConfigMap, metadata: {name: "for-{{ .Values.message }}"}}
"#;
    let app = behind_terraform(
        &format!("{SETTINGS}{template}"),
        "values = { fixed = \"known\", message = terraform.up.outputs.name }",
    );
    let plan = app.planned();
    assert_eq!(plan.0["action"], "create");
    assert_eq!(plan.changes(), ["create ConfigMap/NS/settings"]);
    assert_eq!(
        plan.fields("ConfigMap/NS/settings"),
        [
            r#"data.fixed: - > "known""#,
            "data.hashed: - > unknown",
            "data.message: - > unknown",
            "data.number: - > unknown",
            "data.set: - > unknown",
        ]
    );
    assert_eq!(plan.deferred(), ["helm.app", "values.message"]);
    assert_eq!(plan.0["deferred"][1]["waits_for"][0], "terraform.up");
    app.apply();
    assert_eq!(app.object("configmap/settings")["data"]["message"], "prod");

    app.edit("up/main.tf", "prod", "next");
    let plan = app.planned();
    assert_eq!(plan.changes(), ["update ConfigMap/NS/settings"]);
    assert!(
        plan.fields("ConfigMap/NS/settings")
            .contains(&r#"data.message: "prod" > unknown"#.to_owned())
    );
}

#[test]
#[ignore = "full tier"]
fn a_chart_that_compares_the_unknown_value_shows_no_fields() {
    let size = "{{ $tier := .Values.tier }}\n  size: {{ if eq $tier \"prod\" }}large{{ else }}small{{ end }}\n";
    let app = behind_terraform(
        &format!("{SETTINGS}{size}"),
        "values = { tier = terraform.up.outputs.name }",
    );
    let plan = app.planned();
    assert!(plan.changes().is_empty(), "{}", plan.0);
    assert_eq!(
        plan.deferred(),
        ["helm.app", "values.tier", "ConfigMap/NS/settings"]
    );
}

#[test]
#[ignore = "full tier"]
fn a_value_that_may_change_is_never_called_unchanged() {
    let app = behind_terraform(SETTINGS, "values = { unused = terraform.up.outputs.name }");
    app.apply();
    app.assert_settled();
    app.edit("up/main.tf", "prod", "next");
    assert_eq!(app.planned().0["action"], "deferred");
}

#[test]
#[ignore = "full tier"]
fn an_unknown_cluster_is_never_replaced_by_the_usual_one() {
    let app = behind_terraform(SETTINGS, "");
    let (kubernetes, decoy) = (app.kubernetes(), app.decoy());
    app.edit("up/main.tf", "prod", &kubernetes.url);
    let cluster = format!(
        "{UPSTREAM}\ncluster \"c\" {{\nhost = terraform.up.outputs.name\ntoken = {:?}\nca_certificate = file({:?})\n}}",
        kubernetes.token, kubernetes.certificates.ca
    );
    app.set_env("KUBECONFIG", app.kubeconfig_for(&decoy.url));
    let plan = app.stack_file(&cluster, "cluster = cluster.c").planned();
    assert_eq!(
        plan.fields("ConfigMap/NS/settings"),
        [r#"data.message: - > "hello""#]
    );
    assert_eq!(plan.deferred(), ["helm.app", "cluster"]);
    app.apply();
    app.assert_settled();
    app.destroy();
    decoy.assert_untouched();
}
