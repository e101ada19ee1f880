//! Values reach the chart as they were written.

use serde_json::{Value, json};

use super::{App, SETTINGS};

const ECHO: &str = r#"
apiVersion: v1
kind: ConfigMap
metadata: {name: settings}
data:
  all: {{ toJson .Values | b64enc }}
  printed: "{{ .Values.big }} {{ index .Values "a.b" "c,d=[e]" 0 }} {{ .Values.file.size }} {{ .Values.ratio }}"
"#;

#[test]
fn text_stays_text_and_integers_stay_integers() {
    let app = App::new(ECHO);
    app.write("chart/values.yaml", "dropped: default\nkept: default\n");
    let utf16: Vec<u8> = "\u{feff}file: {accent: é}\r\n"
        .encode_utf16()
        .flat_map(u16::to_le_bytes)
        .collect();
    app.write(
        "100%, odd/bom.yaml",
        "\u{feff}file:\r\n  size: 5000000\r\n  wins: first\r\nbig: 7000000",
    );
    app.write("utf16.yaml", utf16)
        .write("empty.yaml", "")
        .write("comment.yaml", "# nothing\n");
    app.write("last.json", r#"{"file": {"wins": "last"}}"#);
    app.stage(
        r#"
        values_files = ["100%, odd/bom.yaml", "utf16.yaml", "empty.yaml", "comment.yaml", "last.json"]
        values = {
          text    = ["$${x}", "{{ .x }}", "a,b=c", "it's \"q\"", "one\ntwo\n", "--set", "😀", "yes", "0755", "1.10", "~", "\u007f\u0085\u2028"]
          on      = "key"
          big     = 9007199254740993
          "a.b"   = { "c,d=[e]" = [1000000] }
          ratio   = 0.5
          dropped = null
        }"#,
    );
    app.apply();
    let data = &app.object("configmap/settings")["data"];
    assert_eq!(data["printed"], "9007199254740993 1000000 5000000 0.5");
    let all = base64::Engine::decode(
        &base64::prelude::BASE64_STANDARD,
        data["all"].as_str().unwrap(),
    )
    .unwrap();
    assert_eq!(
        serde_json::from_slice::<Value>(&all).unwrap(),
        json!({
            "text": ["${x}", "{{ .x }}", "a,b=c", "it's \"q\"", "one\ntwo\n", "--set", "😀", "yes", "0755", "1.10", "~", "\u{7f}\u{85}\u{2028}"],
            "on": "key", "big": 9_007_199_254_740_993_i64, "a.b": {"c,d=[e]": [1_000_000]}, "ratio": 0.5, "kept": "default",
            "file": {"size": 5_000_000, "wins": "last", "accent": "é"},
        })
    );
    app.assert_settled();
}

#[test]
fn a_bad_values_file_is_named_without_being_quoted() {
    let app = App::new(SETTINGS);
    app.stage("values_files = [\"values.yaml\"]");
    app.write("values.yaml", "a: 1\npassword: hunter2: x\n");
    app.stack(&["plan"])
        .exits(1)
        .says("values.yaml is not valid YAML at line 2")
        .never_says("hunter2");
    app.write("values.yaml", "- a list\n");
    app.stack(&["plan"])
        .exits(1)
        .says("values.yaml must hold `name: value` entries");
}

#[test]
#[ignore = "full tier"]
fn layers_give_what_the_same_files_give_to_helm() {
    let app = App::new(&SETTINGS.replace(".Values.message", "toJson .Values"));
    app.write("chart/values.yaml", "a: {default: 1, dropped: 2}");
    // Neither a comment after a quote nor a tab in a list is standard YAML.
    app.write(
        "0.yaml",
        "b: {old: \"1\"}#why\nc: [\n1,\n\t2]\nd: \"one\ntwo\"\n",
    );
    let layers = [
        r#"{"a": {"list": [1, 2], "x": 1}, "b": null}"#,
        r#"{"a": {"list": [3], "dropped": null}, "b": {"new": 2}}"#,
    ];
    app.write("1.yaml", layers[0]).write("2.yaml", layers[1]);
    app.helm(&[
        "install",
        "app",
        "chart",
        "--create-namespace",
        "--values=0.yaml,1.yaml,2.yaml",
    ])
    .success();
    let values = layers.join(", ");
    app.stage(&format!("values_files = [\"0.yaml\"]\nvalues = [{values}]"))
        .assert_settled();
}
