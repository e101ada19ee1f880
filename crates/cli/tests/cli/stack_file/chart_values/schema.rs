//! Values that a chart's schema refuses.

use serde_json::json;

use super::{app, chart, named, stage};

#[test]
fn only_what_is_sure_to_be_refused_is_an_error() {
    let t = app();
    t.write("app/values.yaml", "kept: 1\nunset:\n");
    let one = json!({"properties": {"a": {"const": 1}}, "required": ["a"]});
    let of_a = |schema| json!({"properties": {"a": schema}});
    let whole = "the schema of the chart app refuses these values";
    for (schema, refused, passed, path) in [
        (
            of_a(json!({"type": "integer"})),
            "a = \"three\"",
            "a = var.later",
            "a",
        ),
        (
            of_a(json!({"type": "integer"})),
            "a = 1.5",
            "a = 99999999999999999999",
            "a",
        ),
        (
            of_a(json!({"items": {"minimum": 1}})),
            "a = [var.later, 0]",
            "a = [var.later]",
            "a[1]",
        ),
        (
            of_a(json!({"uniqueItems": true})),
            "a = [1, 1]",
            "a = [var.later, var.later]",
            "a",
        ),
        (
            of_a(json!({"pattern": "^\\d+$"})),
            "a = \"x\"",
            "a = \"12\"",
            "a",
        ),
        (
            of_a(json!({"type": "string", "format": "email", "pattern": "\\A\\pL"})),
            "a = 1",
            "a = \"x\"",
            "a",
        ),
        (
            json!({"required": ["kept"]}),
            "kept = null",
            "kept = var.later",
            "kept",
        ),
        (
            json!({"required": ["unset"], "properties": {"unset": {"type": "string"}}}),
            "",
            "unset = \"x\"",
            "unset",
        ),
        (
            json!({"properties": {"unset": {"type": "string"}}}),
            "unset = 1",
            "",
            "unset",
        ),
        (
            json!({"properties": {"kept": {}, "unset": {}}, "additionalProperties": false}),
            "b = 1",
            "",
            "b",
        ),
        (
            json!({"if": one, "then": {"required": ["b"]}}),
            "a = 1",
            "a = var.later",
            "b",
        ),
        (
            json!({"if": one, "else": {"required": ["b"]}}),
            "a = 2",
            "a = var.later",
            "b",
        ),
        (json!({"not": one}), "a = 1", "a = var.later", whole),
        (
            json!({"oneOf": [one, {"required": ["b"]}]}),
            "a = 1, b = 1",
            "a = var.later, b = 1",
            whole,
        ),
        (
            json!({"oneOf": [one, {"required": ["b"]}]}),
            "a = 2",
            "a = var.later",
            whole,
        ),
        (
            json!({"$defs": {"n": {"type": "number"}}, "properties": {
                "a": {"$ref": "#/$defs/n"}, "b": {"not": {"$ref": "https://example.com/b.json"}},
            }}),
            "a = true, b = 1",
            "a = 1, b = 1",
            "a",
        ),
    ] {
        t.write("app/values.schema.json", schema.to_string());
        stage(&t, &format!("values = {{ {refused} }}"));
        assert_eq!(named(&t, "error").split(':').next(), Some(path), "{schema}");
        stage(&t, &format!("values = {{ {passed} }}"));
        assert_eq!(named(&t, "error"), "", "{schema}");
    }
}

#[test]
fn files_are_merged_and_one_that_a_task_may_write_causes_no_error() {
    let t = app();
    let schema = r#"{"required": ["a"], "additionalProperties": {"type": "integer"}}"#;
    t.write("app/values.schema.json", schema)
        .write("v.yaml", "a: x\nb: x\n");
    stage(&t, "values_files = [\"v.yaml\"]\nvalues = { a = 1 }");
    assert_eq!(named(&t, "error"), "b");
    t.stack(&["validate"]).exits(1).says("v.yaml:2");
    for file in ["v.yaml", "later.yaml"] {
        let after = "depends_on = [task.write]\n}\ntask \"write\" {\ncommand = [\"true\"]";
        stage(
            &t,
            &format!("values_files = [\"{file}\"]\nvalues = {{ c = \"x\" }}\n{after}"),
        );
        assert_eq!(named(&t, "error"), "c", "{file}");
    }
}

#[test]
fn an_enabled_subchart_checks_its_part_with_the_globals() {
    let t = app();
    let dependency = "{name: db, alias: store, condition: store.enabled, tags: [data], \
                      import-values: [{child: out, parent: in}]}";
    chart(&t, "app", &format!("dependencies: [{dependency}]"));
    chart(&t, "app/charts/db", "");
    let schema = json!({"properties": {"size": {"maximum": 9}, "global": {"required": ["zone"]}}});
    t.write("app/charts/db/values.schema.json", schema.to_string())
        .write("app/charts/db/values.yaml", "out: {port: 80}")
        .write(
            "app/values.schema.json",
            r#"{"properties": {"in": {"required": ["port"]}}}"#,
        );
    for (values, refused) in [
        ("store = { size = 10 }", "store.global.zone store.size"),
        ("global = { zone = 1 }, in = {}", ""),
        ("store = { size = 10, enabled = false }, in = {}", "in.port"),
        ("store = { size = 10, enabled = var.later }, in = {}", ""),
        ("store = { size = 10 }, tags = { data = false }", ""),
        (
            "store = { enabled = true }, tags = { data = false }",
            "store.global.zone",
        ),
    ] {
        stage(&t, &format!("values = {{ {values} }}"));
        assert_eq!(named(&t, "error"), refused, "{values}");
    }
}

#[test]
fn no_sensitive_value_or_key_is_shown() {
    let t = app();
    let schema =
        json!({"properties": {"pin": {"maxLength": 2}, "users": {"additionalProperties": false}}});
    t.write("app/values.schema.json", schema.to_string())
        .write("pin", "hunter2")
        .write("users.json", r#"{"ann-smith": 1}"#);
    let users = r#"sensitive(jsondecode(file("users.json")))"#;
    stage(
        &t,
        &format!("values = {{ pin = sensitive(file(\"pin\")), users = {users} }}"),
    );
    let run = t.stack(&["validate"]).exits(1);
    run.says("`pin`").says("a key in `users`");
    run.never_says("hunter2").never_says("ann-smith");
}
