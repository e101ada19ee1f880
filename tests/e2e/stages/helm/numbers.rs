//! Large whole numbers, which Helm reads from a values file as floats.

use super::*;

const TEMPLATE: &str = r#"
apiVersion: v1
kind: ConfigMap
metadata: {name: settings}
data:
  float: {{ printf "%.0f" .Values.float | quote }}
  plain: {{ .Values.plain | quote }}
"#;

#[test]
fn each_is_passed_as_the_chart_needs_it() {
    let app = App::new(TEMPLATE);
    let expected = serde_json::json!({"float": "10485760", "plain": "2000000"});
    app.write("own.yaml", "float: 10485760\nplain: 2000000\n");
    app.stage("values_files = [\"own.yaml\"]").apply();
    assert_eq!(app.object("configmap/settings")["data"], expected);
    app.stage("values = { float = 10485760, plain = 2000000 }")
        .apply();
    assert_eq!(app.object("configmap/settings")["data"], expected);
}

#[test]
fn what_helm_rendered_rightly_is_adopted_and_an_earlier_release_of_ours_is_left_as_it_is() {
    let app = App::new(
        &(SETTINGS.replace("default \"hello\"", "kindOf")
            + "  # not 1.048576e+07\n  text: \"1.048576e+07\"\n"),
    );
    app.write("own.yaml", "message: 10485760\n");
    app.stage("values_files = [\"own.yaml\"]");
    app.helm(&[
        "install",
        "app",
        "./chart",
        "--values=own.yaml",
        "--create-namespace",
    ])
    .success();
    app.assert_settled();

    // As earlier releases deployed it: with `--set`, and with their one label.
    app.helm(&[
        "upgrade",
        "app",
        "./chart",
        "--set=message=10485760",
        "--labels=stack-chart-digest=old",
    ])
    .success();
    app.apply();
    assert_eq!(app.object("configmap/settings")["data"]["message"], "int64");
}

#[test]
fn a_number_too_long_for_an_integer_is_exact_unless_it_is_deployed_as_a_float() {
    let app = App::new(SETTINGS);
    let message = || app.object("configmap/settings")["data"]["message"].clone();
    app.stage("values = { message = 18446744073709551615 }")
        .apply();
    assert_eq!(message(), "18446744073709551615");
    app.write("own.yaml", "message: 18446744073709551615\n");
    app.helm(&["upgrade", "app", "./chart", "--values=own.yaml"])
        .success();
    app.assert_settled();
}
