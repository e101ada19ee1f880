//! Helm stages, against a real API server.

mod adoption;
mod approval;
mod clusters;
mod crds;
mod drift;
mod lifecycle;
mod numbers;
mod owners;
mod recovery;
mod secrets;
mod sources;
mod unknown;
mod values;
mod waiting;

use std::ops::Deref;

use serde_json::Value;
use stack_e2e::{Run, Test};

/// A ConfigMap with the value `message` in it.
const SETTINGS: &str = r#"
apiVersion: v1
kind: ConfigMap
metadata: {name: settings}
data:
  message: {{ .Values.message | default "hello" | quote }}
"#;

/// A project with one stage, `helm.app`, in a namespace of its own.
pub struct App {
    t: Test,
    pub namespace: String,
}

impl Deref for App {
    type Target = Test;

    fn deref(&self) -> &Test {
        &self.t
    }
}

impl App {
    pub fn new(template: &str) -> Self {
        let t = Test::shared();
        t.kubernetes();
        Self::on(t, template)
    }

    /// `None` if this machine cannot run pods.
    pub fn with_pods(template: &str) -> Option<Self> {
        let t = Test::shared();
        t.pods()?;
        Some(Self::on(t, template))
    }

    fn on(t: Test, template: &str) -> Self {
        let app = Self {
            namespace: t.unique("helm"),
            t,
        };
        app.chart("chart", "app", "1.0.0", template).stage("");
        app
    }

    fn chart(&self, dir: &str, name: &str, version: &str, template: &str) -> &Self {
        self.write(
            format!("{dir}/Chart.yaml"),
            format!("apiVersion: v2\nname: {name}\nversion: {version}\n"),
        );
        self.write(format!("{dir}/templates/all.yaml"), template);
        self
    }

    fn template(&self, template: &str) -> &Self {
        self.write("chart/templates/all.yaml", template);
        self
    }

    /// Writes the chart of another stage in the same namespace, and returns its block.
    fn release(&self, name: &str, template: &str, arguments: &str) -> String {
        self.chart(name, name, "1.0.0", template);
        let namespace = &self.namespace;
        format!(
            "helm \"{name}\" {{\nchart = \"./{name}\"\nnamespace = \"{namespace}\"\n{arguments}\n}}\n"
        )
    }

    /// Writes the stack file, with more arguments for the stage.
    fn stage(&self, arguments: &str) -> &Self {
        self.stack_file("", arguments)
    }

    /// The chart is `./chart` unless `arguments` starts with another.
    pub fn stack_file(&self, blocks: &str, arguments: &str) -> &Self {
        let chart = if arguments.starts_with("chart") {
            ""
        } else {
            "chart = \"./chart\""
        };
        let namespace = &self.namespace;
        self.write(
            "stack.hcl",
            format!(
                "{blocks}\nhelm \"app\" {{\nnamespace = \"{namespace}\"\n{chart}\n{arguments}\n}}\n"
            ),
        );
        self
    }

    #[track_caller]
    pub fn kubectl(&self, args: &[&str]) -> Run {
        self.run(
            "kubectl",
            &[&["--namespace", &self.namespace], args].concat(),
        )
    }

    #[track_caller]
    fn helm(&self, args: &[&str]) -> Run {
        self.run("helm", &[args, &["--namespace", &self.namespace]].concat())
    }

    /// `KIND/NAME`, as the cluster has it.
    #[track_caller]
    fn object(&self, name: &str) -> Value {
        self.kubectl(&["get", name, "--output=json"])
            .success()
            .json()
    }

    #[track_caller]
    fn has(&self, name: &str) -> bool {
        !self
            .kubectl(&["get", name, "--ignore-not-found", "--output=name"])
            .success()
            .stdout
            .is_empty()
    }

    /// The status of each revision of the release, oldest first.
    #[track_caller]
    fn revisions(&self) -> Vec<String> {
        let statuses = "--output=jsonpath={.items[*].metadata.labels.status}";
        let listed = self.kubectl(&["get", "secrets", "--selector=owner=helm,name=app", statuses]);
        listed
            .success()
            .stdout
            .split_whitespace()
            .map(String::from)
            .collect()
    }

    #[track_caller]
    fn try_apply(&self) -> Run {
        self.stack(&["apply", "--auto-approve"])
    }

    #[track_caller]
    fn planned(&self) -> Stage {
        self.stage_in(&self.plan())
    }

    /// Plans, and saves the plan for [`Self::apply_saved`].
    #[track_caller]
    fn saved(&self) -> Stage {
        let planned = self.stack(&["plan", "--json", "--out", "saved.plan"]);
        self.stage_in(&planned.success().json())
    }

    #[track_caller]
    fn apply_saved(&self) {
        self.stack(&["apply", "saved.plan"]).success();
    }

    #[track_caller]
    fn stage_in(&self, plan: &Value) -> Stage {
        let stages = plan["stages"].as_array().unwrap();
        let stage = stages
            .iter()
            .find(|stage| stage["address"] == "helm.app")
            .unwrap();
        let text = stage.to_string().replace(&self.namespace, "NS");
        Stage(serde_json::from_str(&text).unwrap())
    }

    #[track_caller]
    fn assert_settled(&self) {
        let stage = self.planned();
        assert_eq!(stage.0["action"], "none", "{:#}", stage.0);
    }
}

/// The stage's entry in a JSON plan, with `NS` for its namespace.
struct Stage(Value);

impl Stage {
    fn list(&self, name: &str) -> impl Iterator<Item = &Value> {
        self.0[name].as_array().unwrap().iter()
    }

    /// Such as `update ConfigMap/NS/settings (drift)`.
    fn changes(&self) -> Vec<String> {
        let line = |change: &Value| {
            let drift = if change["drift"] == true {
                " (drift)"
            } else {
                ""
            };
            format!(
                "{} {}{drift}",
                change["action"].as_str().unwrap(),
                change["address"].as_str().unwrap()
            )
        };
        self.list("changes").map(line).collect()
    }

    /// Such as `data.message: "hello" > unknown`, for the object at `address`.
    #[track_caller]
    fn fields(&self, address: &str) -> Vec<String> {
        let change = self
            .list("changes")
            .find(|change| change["address"] == address);
        let side = |side: &Value| match side["kind"].as_str() {
            None => "-".to_owned(),
            Some("known") => side["value"].to_string(),
            Some(kind) => kind.to_owned(),
        };
        let line = |field: &Value| {
            format!(
                "{}: {} > {}",
                field["path"].as_str().unwrap(),
                side(&field["before"]),
                side(&field["after"])
            )
        };
        let change = change.unwrap_or_else(|| panic!("no change to {address} in {:#}", self.0));
        change["fields"]
            .as_array()
            .unwrap()
            .iter()
            .map(line)
            .collect()
    }

    fn deferred(&self) -> Vec<&str> {
        self.list("deferred")
            .map(|entry| entry["address"].as_str().unwrap())
            .collect()
    }

    #[track_caller]
    fn notes(&self, text: &str) -> &Self {
        let noted = self
            .list("notes")
            .any(|note| note.as_str().unwrap().contains(text));
        assert!(noted, "no note says {text:?} in {:#}", self.0);
        self
    }
}

/// A definition of the namespaced kind `Widget` in `group`, with a field that the server fills in.
fn widget_definition(group: &str) -> String {
    format!(
        r#"
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {{name: widgets.{group}}}
spec:
  group: {group}
  scope: Namespaced
  names: {{kind: Widget, plural: widgets}}
  versions:
  - name: v1
    served: true
    storage: true
    schema:
      openAPIV3Schema:
        type: object
        properties:
          spec:
            type: object
            properties:
              size: {{type: integer}}
              parts:
                type: array
                items:
                  type: object
                  properties: {{name: {{type: string}}, colour: {{type: string, default: red}}}}
"#
    )
}

fn widget(group: &str) -> String {
    format!(
        "---\n{{apiVersion: {group}/v1, kind: Widget, metadata: {{name: w}}, spec: {{size: 1, parts: [{{name: a}}]}}}}\n"
    )
}

/// The server stores these quantities as `10m` and `512Mi`, and `0644` as 420.
const DEPLOYMENT: &str = r#"
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: web, labels: {app.kubernetes.io/managed-by: Tiller}, annotations: }
spec:
  replicas: {{ .Values.replicas | default 1 }}
  selector: {matchLabels: {app: web}}
  template:
    metadata: {labels: {app: web}}
    spec:
      hostNetwork: false
      volumes:
      - {name: settings, configMap: {name: settings, defaultMode: 0644}}
      containers:
      - name: web
        image: "web:{{ .Values.tag | default 1 }}"
        args: []
        env: [{name: EMPTY, value: ""}]
        ports: [{containerPort: 80}]
        resources: {requests: {cpu: 0.01, memory: 0.5Gi}}
"#;
