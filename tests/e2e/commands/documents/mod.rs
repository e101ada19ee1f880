//! What the stages would send, as policies read it and `stack render` prints it.

mod policies;
mod real_plans;
mod render;

use stack_e2e::Test;

const PASSWORD: &str = "correct-horse-9";

/// A block whose command is a shell script.
fn policy(name: &str, arguments: &str, script: &str) -> String {
    format!("policy {name:?} {{\n{arguments}\ncommand = [\"sh\", \"-c\", {script:?}]\n}}\n")
}

/// Writes a chart and a jobspec that both use a secret, and returns `helm.app` and `nomad.app`.
fn chart_and_job(t: &Test) -> String {
    t.kubernetes();
    t.nomad();
    let name = t.unique("sent");
    t.write(
        "chart/Chart.yaml",
        "apiVersion: v2\nname: app\nversion: 1.0.0\n",
    );
    t.write(
        "chart/templates/all.yaml",
        r#"
apiVersion: v1
kind: ConfigMap
metadata: {name: settings}
data:
  mode: {{ .Values.mode | quote }}
  loud: {{ .Values.password | upper }}
  odd0: "yes"
  odd1: "0644"
  odd2: "1_000"
  odd3: "12:30:45"
  odd4: "2001-01-01"
  odd5: "1e3"
---
apiVersion: v1
kind: Secret
metadata: {name: login}
stringData: {key: only-in-the-chart}
"#,
    );
    t.write(
        "job.nomad.hcl",
        format!(
            r#"
variable "password" {{}}
job "{name}" {{
  group "g" {{
    count = 0
    task "t" {{
      driver = "raw_exec"
      config {{ command = "/bin/true" }}
      env {{ LOUD = upper(var.password) }}
    }}
  }}
}}"#
        ),
    );
    format!(
        r#"
helm "app" {{
  chart     = "./chart"
  namespace = "{name}"
  values    = {{ mode = "open", password = sensitive("{PASSWORD}") }}
}}
nomad "app" {{
  file   = "./job.nomad.hcl"
  inputs = {{ password = sensitive("{PASSWORD}") }}
}}
"#
    )
}
