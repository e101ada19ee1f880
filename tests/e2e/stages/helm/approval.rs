//! What a plan of a chart shows and hides is what an approval holds it to.

use super::*;
use crate::runs::approved_values::apply_unseen_then_shown;

#[test]
fn random_text_stays_open_and_a_value_does_not() {
    let app = App::new(&format!(
        "{SETTINGS}  nonce: {{{{ randAlphaNum 12 | quote }}}}\n"
    ));
    app.stage("values = { message = env(\"NOTE\") }");
    let (refused, _) = apply_unseen_then_shown(&app);
    refused.says("`data.message`");
    assert_eq!(app.object("configmap/settings")["data"]["message"], "shown");
}

#[test]
fn a_chart_that_refuses_the_stand_in_for_a_secret_shows_nothing_that_it_might_reach() {
    let guard = "{{ if ne .Values.auth.scheme \"basic\" }}{{ fail \"no such scheme\" }}{{ end }}";
    let app = App::new(&format!(
        "{guard}{SETTINGS}  loud: {{{{ .Values.auth.password | upper }}}}\n"
    ));
    app.stage(
        r#"values = { auth = sensitive({ scheme = "basic", password = "tr0mbone-Orchard-41" }) }"#,
    );
    app.stack(&["plan"])
        .success()
        .says("hidden")
        .never_says("TR0MBONE");
}

#[test]
fn a_branch_on_a_secret_leaves_the_other_fields_shown_and_held() {
    let app = App::new(&format!(
        "{SETTINGS}{{{{ if eq .Values.user \"postgres\" }}}}\n  admin: \"yes\"\n{{{{ end }}}}\n"
    ));
    app.stage(r#"values = { user = sensitive("postgres"), message = env("IMAGE") }"#);
    app.set_env("IMAGE", "postgres:15")
        .stack(&["plan", "--out", "plan"])
        .success()
        .says("postgres:15");
    app.set_env("IMAGE", "postgres:16")
        .stack(&["apply", "plan"])
        .exits(3)
        .says("`data.message`");
}

#[test]
fn a_secret_shows_neither_in_a_name_nor_as_a_key_nor_as_an_old_value_with_no_ledger() {
    let app = App::new(
        r#"
apiVersion: v1
kind: ConfigMap
metadata:
  name: key-{{ .Values.secret.word }}
data: {tokens: {{ keys .Values.secret.tokens | join "," }}}
---
apiVersion: v1
kind: ServiceAccount
metadata: {name: app}
imagePullSecrets: [{{ .Values.first }} {name: {{ .Values.secret.word | repeat 2 | sha1sum }}}]
"#,
    );
    let secret = r#"sensitive({ word = env("WORD"), tokens = { tok-9f8Xk2Lq7w = "" } })"#;
    app.stage(&format!(
        "values = {{ secret = {secret}, first = env(\"FIRST\", \"\") }}"
    ));
    app.set_env("WORD", "swordfish")
        .apply()
        .never_says("swordfish")
        .never_says("9f8Xk2Lq7w");
    let account = app.object("serviceaccount/app");
    std::fs::remove_dir_all(app.path(".stack")).unwrap();
    let plan = app
        .set_env("FIRST", "{name: first},")
        .stack(&["plan"])
        .success();
    plan.says("\"first\"")
        .never_says(account["imagePullSecrets"][0]["name"].as_str().unwrap());
}
