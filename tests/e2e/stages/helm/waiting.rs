//! A release whose pods do not become ready.

use stack_e2e::IMAGE;

use super::App;

fn deployment() -> String {
    format!(
        r#"
apiVersion: apps/v1
kind: Deployment
metadata: {{name: web}}
spec:
  selector: {{matchLabels: {{app: web}}}}
  template:
    metadata: {{labels: {{app: web}}}}
    spec:
      hostNetwork: true
      terminationGracePeriodSeconds: 0
      serviceAccountName: {{{{ .Values.account | default "default" }}}}
      containers:
      - name: web
        image: {IMAGE}
        command: [sh, -c, {{{{ .Values.script | quote }}}}]
        readinessProbe: {{exec: {{command: [test, -e, /tmp/ready]}}, periodSeconds: 1}}
"#
    )
}

const CRASHING: &str = r#"values = { script = "echo cannot reach the data''base; exit 7" }"#;
const HEALTHY: &str = r#"values = { script = "touch /tmp/ready; sleep 9999" }"#;

#[test]
#[ignore = "full tier"]
fn a_failed_wait_shows_the_pods_state_events_and_log() {
    let Some(app) = App::with_pods(&deployment()) else {
        return;
    };
    let failed = app
        .stage(&format!("timeout = \"25s\"\n{CRASHING}"))
        .try_apply()
        .exits(1);
    failed
        .says("helm.app")
        .says("exit code 7")
        .says("Back-off restarting")
        .says("cannot reach the database");

    app.stage(HEALTHY).apply();
    assert_eq!(app.object("deployment/web")["status"]["readyReplicas"], 1);
    app.assert_settled();

    // The rollback removes the pod before Helm returns.
    let failed = app
        .stage(&format!(
            "timeout = \"25s\"\nrollback_on_failure = true\n{CRASHING}"
        ))
        .try_apply();
    failed
        .exits(1)
        .says("cannot reach the database")
        .says("rolled back");
    app.stage(HEALTHY).assert_settled();
    app.destroy();
}

#[test]
#[ignore = "full tier"]
fn a_failed_hook_shows_its_log() {
    let hook = format!(
        r#"
apiVersion: batch/v1
kind: Job
metadata: {{name: migrate, annotations: {{helm.sh/hook: pre-install}}}}
spec:
  backoffLimit: 0
  template:
    spec:
      hostNetwork: true
      restartPolicy: Never
      containers:
      - {{name: migrate, image: "{IMAGE}", command: [sh, -c, "echo no such ta''ble; exit 3"]}}
"#
    );
    let Some(app) = App::with_pods(&hook) else {
        return;
    };
    app.try_apply()
        .exits(1)
        .says("ended with exit code 3")
        .says("no such table");
}

#[test]
#[ignore = "full tier"]
fn a_workload_that_gets_no_pod_says_why() {
    let Some(app) = App::with_pods(&deployment()) else {
        return;
    };
    let failed = app
        .stage("timeout = \"15s\"\nvalues = { script = \"true\", account = \"nobody\" }")
        .try_apply();
    failed
        .exits(1)
        .says("has no pods")
        .says("serviceaccount \"nobody\" not found");
}
