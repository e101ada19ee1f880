//! No secret, old or new, in a plan, a log, the ledger or a command line.

use super::App;

const TEMPLATE: &str = r#"
apiVersion: v1
kind: ConfigMap
metadata: {name: settings}
data:
  open: {{ .Values.open | quote }}
  {{- with .Values.password }}
  url: "db://{{ . }}/x"
  shouted: {{ upper . | quote }}
  {{- end }}
  pin: "{{ .Values.pin }}"
---
{apiVersion: v1, kind: Secret, metadata: {name: login}, stringData: {own: "chart-{{ .Values.open }}-secret"}}
"#;

const VARIABLES: &str = "variable \"password\" { sensitive = true }";

fn assert_hidden(app: &App, args: &[&str], secrets: &[&str]) {
    let run = app.stack(args).success();
    for secret in secrets {
        run.never_says(secret).never_says(&secret.to_uppercase());
        assert_eq!(
            app.files_containing(".stack", secret),
            Vec::<std::path::PathBuf>::new()
        );
        assert!(
            !app.calls()
                .iter()
                .any(|call| call.args.join(" ").contains(secret)),
            "{secret}"
        );
    }
}

#[test]
fn secrets_and_what_is_made_of_them_are_hidden() {
    let app = App::new(TEMPLATE);
    app.set_env("HELM_DEBUG", "true")
        .set_env("STACK_VAR_password", "first-canary");
    app.stack_file(
        VARIABLES,
        "values = { open = \"a\", password = var.password, pin = sensitive(8675000 + 309) }",
    );
    assert_hidden(
        &app,
        &["apply", "--auto-approve", "-v"],
        &["first-canary", "8675309", "chart-a-secret"],
    );
    assert_eq!(app.object("configmap/settings")["data"]["pin"], "8675309");

    app.set_env("STACK_VAR_password", "second-canary")
        .edit("stack.hcl", "\"a\"", "\"b\"");
    let plan = app.planned();
    assert_eq!(
        plan.fields("ConfigMap/NS/settings"),
        [
            r#"data.open: "a" > "b""#,
            "data.shouted: sensitive > sensitive",
            "data.url: sensitive > sensitive"
        ]
    );
    assert_eq!(
        plan.fields("Secret/NS/login"),
        ["data.own: sensitive > sensitive"]
    );

    // The stack no longer knows of the secret, but the release still holds it.
    app.stack_file("", "values = { open = \"a\" }")
        .unset_env("STACK_VAR_password");
    assert_hidden(&app, &["plan", "-v"], &["first-canary", "8675309"]);
}

#[test]
fn errors_do_not_quote_secrets() {
    let app = App::new("{{ fail .Values.password }}");
    app.set_env("STACK_VAR_password", "first-canary");
    app.stack_file(
        VARIABLES,
        "values = { open = \"a\", password = var.password }",
    );
    app.stack(&["plan", "-v"])
        .exits(1)
        .says("(sensitive)")
        .never_says("first-canary");

    app.template(TEMPLATE).apply();
    app.edit(
        "chart/templates/all.yaml",
        "stringData: {own:",
        "stringData: {count: 1, own:",
    );
    let failed = app.stack(&["apply", "--auto-approve", "-v"]).exits(1);
    failed
        .never_says("first-canary")
        .never_says("chart-a-secret")
        .never_says("Y2hhcnQtYS1zZWNyZXQ");
}
