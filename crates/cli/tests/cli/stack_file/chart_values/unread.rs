//! Values that no template reads.

use super::{app, chart, named, stage};

#[test]
fn values_are_followed_through_the_templates() {
    let t = app();
    stage(&t, "values = { a = { x = 1, y = 2 }, b = 3 }");
    for (template, unread) in [
        ("{{ .Values.a.x }}", "a.y b"),
        (
            "{{ with .Values.a }}{{ .x }}{{ $.Values.b }}{{ end }}",
            "a.y",
        ),
        (
            "{{ $v := .Values.b }}{{ if . }}{{ $v = .Values.a }}{{ end }}{{ $v.y }}",
            "a.x",
        ),
        (
            r#"{{ index .Values "a" "x" }}{{ hasKey .Values "b" }}"#,
            "a.y",
        ),
        (
            r#"{{ dig "a" "y" 0 .Values.AsMap }}{{ get .Values "b" }}"#,
            "a.x",
        ),
        ("{{ (.Values.a | default dict).x }}", "a.y b"),
        ("{{ range .Values }}{{ .x }}{{ end }}", "a.y"),
        ("{{ range $k, $v := .Values.a }}{{ $k }}{{ end }}", "b"),
        ("{{ toYaml .Values.a }}", "b"),
        ("{{ toYaml .Values | sha256sum }}", ""),
        ("{{ someNewFunction . }}", ""),
        ("{{ index .Values .Release.Name }}", ""),
        ("{{ .Values.a.x", ""),
        (
            "{{/* .Values.b */}}{{ define \"idle\" }}{{ .Values.b }}{{ end }}{{ .Values.a }}",
            "b",
        ),
        (
            r#"{{ define "f" }}{{ .v.x }}{{ end }}{{ include "f" (dict "v" .Values.a "c" $) }}"#,
            "a.y b",
        ),
        (
            r#"{{ define "app.f" }}{{ .y }}{{ end }}{{ include (printf "%s.f" .Chart.Name) .Values.a }}"#,
            "a.x b",
        ),
        (
            r#"{{ define "f" }}{{ .x }}{{ template "f" .next }}{{ end }}{{ template "f" .Values.a }}"#,
            "a.y b",
        ),
        (
            r#"{{ $d := dict }}{{ $e := $d }}{{ range until 2 }}{{ $e.v.x }}{{ $_ := set $d "v" $.Values.a }}{{ end }}"#,
            "a.y b",
        ),
        (
            r#"{{ $d := dict }}{{ $_ := merge $d (deepCopy .Values.a) }}{{ $d.y }}"#,
            "a.x b",
        ),
        (
            r#"{{ $v := .Values }}{{ range splitList "." "a.x" }}{{ $v = index $v . }}{{ end }}{{ $v }}"#,
            "a.y b",
        ),
        (
            r#"{{ $v := 0 }}{{ range list .Values.a 1 }}{{ $v = . }}{{ break }}{{ end }}{{ $v.x }}"#,
            "a.y b",
        ),
        (
            r#"{{ range append list .Values.a }}{{ .x }}{{ end }}"#,
            "a.y b",
        ),
        (r#"{{ tpl "{{ .Values.a.y }}" . }}"#, "a.x b"),
        (
            r#"{{ $l := list $ .Values.b }}{{ index $l 1 | quote | }}"#,
            "a",
        ),
        (
            r#"{{ $_ := set . "k" "x" }}{{ index .Values.a .k }}"#,
            "a.y b",
        ),
    ] {
        t.write("app/templates/all.yaml", template);
        assert_eq!(named(&t, "warning"), unread, "{template}");
    }
}

#[test]
fn a_warning_gives_the_nearest_name_and_the_key_but_no_value_of_a_file() {
    let t = app();
    t.write(
        "app/templates/all.yaml",
        "{{ .Values.replicas }}{{ .Values.db.password }}",
    )
    .write("v.yaml", "\u{feff}db:\r\n  pasword: hunter2\r\n");
    stage(
        &t,
        "values_files = [\"v.yaml\"]\nvalues = [{}, {\nreplcas = 2\n}]",
    );
    let run = t.stack(&["validate"]).success();
    let run = run.says("did you mean `replicas`?").says("stack.hcl:5");
    let run = run.says("did you mean `password`?").says("v.yaml:2");
    run.never_says("hunter2");
    stage(
        &t,
        "values = [local.all.web]\n}\nlocals {\nall = { web = {\ndb = { usr = 1 }\n} }",
    );
    t.stack(&["validate"]).success().says("stack.hcl:7");
}

#[test]
fn a_dotted_key_is_pointed_out_only_where_it_was_meant_as_a_path() {
    let t = app();
    let template = r#"{{ toYaml .Values.annotations }}{{ index .Values "grafana.ini" }}
        {{ .Values.image.tag }}{{ toYaml .Values.resources }}{{ .Values.grafana.ini }}"#;
    t.write("app/templates/all.yaml", template)
        .write("app/values.yaml", "resources: {limits: {cpu: 1}}");
    stage(
        &t,
        r#"values = {
        annotations = { "prometheus.io/scrape" = "true" }, "grafana.ini" = { a = 1 }
        "image.tag" = "2", resources = { "limits.cpu" = 2, "example.com/gpu" = 1 }
    }"#,
    );
    assert_eq!(
        named(&t, "warning"),
        r#""image.tag" resources."limits.cpu""#
    );
    t.stack(&["validate"])
        .success()
        .says("write image = { tag = … }");
}

#[test]
fn what_is_declared_anchored_or_read_by_another_value_is_used() {
    let t = app();
    let template = r#"{{ tpl .Values.text . }}{{ tpl (.Files.Get "a.conf") . }}
        {{ with .Values.switch }}{{ .size }}{{ end }}"#;
    t.write("app/templates/all.yaml", template)
        .write("app/a.conf", "{{ .Values.inFile }}")
        .write("app/values.yaml", "old: 1")
        .write("app/values.schema.json", r#"{"properties": {"typed": {}}}"#)
        .write("v.yaml", "holder: {a: &t '{{ .Values.mine }}'}\ntext: *t\n");
    let given = "mine = 1, inFile = 1, old = 2, typed = 1, switch = { anything = 1 }, idle = 1";
    stage(
        &t,
        &format!("values_files = [\"v.yaml\"]\nvalues = {{ {given} }}"),
    );
    assert_eq!(named(&t, "warning"), "idle");
    stage(&t, "values = { text = var.later, mine = 1, swich = {} }");
    assert_eq!(named(&t, "warning"), "swich");
}

#[test]
fn subcharts_read_their_part_the_globals_and_their_switches() {
    let t = app();
    let dependencies = "dependencies:
- {name: db, alias: store, condition: store.enabled, tags: [data]}
- {name: lib, repository: 'file://../lib'}";
    chart(&t, "app", dependencies);
    chart(&t, "app/charts/db", "");
    chart(&t, "lib", "type: library");
    t.write(
        "lib/templates/_a.tpl",
        r#"{{ define "lib.a" }}{{ .Values.size }}{{ end }}"#,
    )
    .write(
        "app/charts/db/templates/a.yaml",
        r#"{{ include "lib.a" . }}{{ .Values.global.zone }}"#,
    );
    stage(
        &t,
        "values = {
        store = { enabled = true, size = 1, sise = 1 }, db = { size = 1 }, size = 1
        global = { zone = 1, zome = 1 }, tags = { data = true, date = true }
    }",
    );
    assert_eq!(
        named(&t, "warning"),
        "db global.zome size store.sise tags.date"
    );

    chart(
        &t,
        "app",
        "dependencies: [{name: far, repository: 'https://example.com'}]",
    );
    stage(
        &t,
        "values = { far = { a = 1 }, global = { b = 1 }, fra = 1 }",
    );
    assert_eq!(named(&t, "warning"), "fra");
    t.write("app/templates/a.yaml", r#"{{ include "far.labels" . }}"#);
    assert_eq!(named(&t, "warning"), "");
}

#[test]
fn a_value_may_be_a_template_with_other_delimiters() {
    let t = app();
    let template = r#"{{ tpl (.Values.text | replace "[[" "{{" | replace "]]" "}}") . }}"#;
    t.write("app/templates/all.yaml", template);
    stage(&t, "values = { text = \"[[ .Values.port ]]\", port = 1 }");
    assert_eq!(named(&t, "warning"), "");
    stage(&t, "values = { text = \"plain\", port = 1 }");
    assert_eq!(named(&t, "warning"), "port");
}
