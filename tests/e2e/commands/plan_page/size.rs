//! A large plan stays short enough to read.

use stack_e2e::{Terminal, Test};

/// A hundred objects with a version label. Forty also have an image, and one has a dashboard.
const TEMPLATE: &str = r#"
{{- range $i := until 100 }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: settings-{{ $i }}
  labels: {app.kubernetes.io/version: "{{ $.Values.version }}", chart: "app-{{ $.Values.version }}"}
data:
  same: same
  {{- if lt $i 40 }}
  image: "service-{{ $i }}:{{ $.Values.version }}"
  {{- end }}
  {{- if eq $i 0 }}
  {{- $panels := list }}
  {{- range $n := until 300 }}
  {{- $panels = append $panels (dict "id" $n "type" "graph" "query" (printf "rate(x) > %v" (ternary $.Values.version $n (eq $n 150)))) }}
  {{- end }}
  dashboard.json: {{ toJson (dict "panels" $panels) | quote }}
  {{- end }}
{{- end }}
"#;

#[test]
#[ignore = "full tier"]
fn an_upgrade_of_a_hundred_objects_takes_few_lines_and_is_printed_once() {
    let t = Test::shared();
    t.kubernetes();
    let stage = format!(
        "variable \"tag\" {{ default = \"v1\" }}
         helm \"app\" {{
           chart     = \"./chart\"
           namespace = \"{}\"
           values    = {{ version = var.tag }}
         }}",
        t.unique("size")
    );
    t.write("stack.hcl", stage);
    t.write(
        "chart/Chart.yaml",
        "apiVersion: v2\nname: app\nversion: 1.0.0\n",
    );
    t.write("chart/templates/all.yaml", TEMPLATE).apply();
    t.set_env("STACK_VAR_tag", "v2");

    let plan = t.stack(&["plan"]).success();
    plan.says("100 objects change in the same way")
        .says("panels[150].query = \"rate(x) > v1\" → \"rate(x) > v2\"")
        .says("service-39:v2");
    assert_eq!(plan.stdout.matches("app-v2").count(), 1);
    assert!(plan.stdout.lines().count() < 120);
    assert!(plan.stdout.lines().all(|line| line.chars().count() <= 120));
    let verbose = t.stack(&["plan", "-v"]).success();
    assert_eq!(verbose.stdout.matches("app-v2").count(), 100);
    assert_eq!(t.plan().to_string().matches("app-v2").count(), 100);

    let mut terminal = Terminal::start(t.stack_command(&["apply"]), 120);
    terminal.wait_for("Only yes is accepted:");
    terminal.type_in("yes\n");
    assert_eq!(terminal.wait(), Some(0));
    assert_eq!(terminal.text().matches("service-39:v2").count(), 1);
}
