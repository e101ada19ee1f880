use super::{assert_clean, findings};
use crate::stages::helm::App;

const TEMPLATE: &str = r#"
apiVersion: v1
kind: ConfigMap
metadata: {name: settings}
data:
  message: {{ .Values.message | quote }}
  tier: {{ .Values.tier | quote }}
  hidden: {{ .Values.password | b64enc | upper | quote }}
---
apiVersion: v1
kind: ResourceQuota
metadata: {name: quota}
spec: {hard: {memory: 0.5Gi}}
{{- if .Values.extra }}
---
{apiVersion: v1, kind: ConfigMap, metadata: {name: extra}}
{{- end }}
"#;

fn applied() -> App {
    let app = App::new(TEMPLATE);
    let values =
        r#"values = { message = "hello", tier = "a", password = sensitive("first-password") }"#;
    app.stack_file("", &format!("wait = false\n{values}"))
        .apply();
    app
}

#[track_caller]
fn found(app: &App, code: i32) -> Vec<String> {
    let lines = findings(app, code).into_iter();
    lines
        .map(|line| line.replace(&app.namespace, "NS"))
        .collect()
}

#[test]
fn objects_are_held_against_the_release_and_not_against_the_chart() {
    let app = applied();
    app.edit("stack.hcl", "\"hello\"", "\"edited\"");
    let edit = "helm.app: unapplied update ConfigMap/NS/settings";
    assert_eq!(found(&app, 0), [edit]);

    let patch = r#"{"data": {"message": "by hand", "hidden": "their-password"}}"#;
    app.kubectl(&["patch", "configmap/settings", "--patch", patch])
        .success();
    app.kubectl(&["delete", "resourcequota/quota"]).success();
    assert_eq!(
        found(&app, 2),
        [
            "helm.app: ResourceQuota/NS/quota deleted",
            r#"helm.app: ConfigMap/NS/settings changed, data.hidden sensitive > sensitive, data.message "hello" > "by hand""#,
            edit
        ]
    );
}

#[test]
#[ignore = "full tier"]
fn an_upgrade_or_an_uninstall_by_hand_is_drift() {
    let app = applied();
    let helm = |args: &[&str]| {
        app.run("helm", &[args, &["--namespace", &app.namespace]].concat())
            .success()
    };
    let upgrade = |set| helm(&["upgrade", "app", "./chart", "--reuse-values", set]);
    upgrade("--set=tier=b,extra=true");
    assert_eq!(
        found(&app, 2),
        [
            "helm.app: release/app changed",
            r#"helm.app: ConfigMap/NS/settings changed, data.tier "a" > "b""#,
            "helm.app: ConfigMap/NS/extra added"
        ]
    );
    helm(&["rollback", "app", "1"]);
    assert_clean(&app);

    // Once the source agrees and is applied, that revision is the stack's own.
    upgrade("--set=tier=c");
    app.edit("stack.hcl", "tier = \"a\"", "tier = \"c\"")
        .apply();
    app.edit("stack.hcl", "\"hello\"", "\"edited\"");
    assert_eq!(
        found(&app, 0),
        ["helm.app: unapplied update ConfigMap/NS/settings"]
    );

    helm(&["uninstall", "app"]);
    assert_eq!(found(&app, 2), ["helm.app: release/app deleted"]);
}

const WORKLOAD: &str = r#"
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: web}
spec:
  replicas: 0
  selector: {matchLabels: {app: web}}
  template:
    metadata: {labels: {app: web}, annotations: {}}
    spec:
      hostNetwork: false
      tolerations: []
      containers:
        - name: web
          image: web:1
          ports: [{containerPort: 80}]
          env: [{name: EMPTY, value: ""}, {name: MODE, value: safe}]
          resources: {limits: {cpu: 0.5, memory: 1024Mi}}
"#;

#[test]
fn credentials_that_only_read_find_an_edited_object() {
    let app = App::new(&format!("{TEMPLATE}{WORKLOAD}"));
    let values =
        r#"values = { message = "hello", tier = "a", password = sensitive("a-password") }"#;
    app.stack_file("", &format!("wait = false\n{values}"))
        .apply();
    let kubectl = |line: &str| app.kubectl(&Vec::from_iter(line.split(' '))).success();
    kubectl(
        "create role reader --verb=get,list --resource=secrets,configmaps,resourcequotas,deployments.apps",
    );
    kubectl("create rolebinding reader --role=reader --user=reader");
    let mut config = kubectl("config view --raw --minify --output=json").json();
    config["users"][0]["user"]["as"] = "reader".into();
    app.write("admin", kubectl("config view --raw --minify").stdout);
    app.write("reader", config.to_string());
    app.set_env("KUBECONFIG", app.path("reader"));
    assert_clean(&app);

    let admin = app.path("admin");
    let by_hand = |line: &str| {
        let mut args = vec!["--kubeconfig", admin.to_str().unwrap()];
        args.extend(line.split(' '));
        app.kubectl(&args).success();
    };
    by_hand("annotate deployment/web added=by-someone-else");
    assert_clean(&app);
    by_hand("set env deployment/web MODE=unsafe");
    by_hand(r#"patch configmap/settings --patch {"data":{"tier":null,"hidden":"theirs"}}"#);
    assert_eq!(
        found(&app, 2),
        [
            r#"helm.app: ConfigMap/NS/settings changed, data.hidden sensitive > sensitive, data.tier sensitive > absent"#,
            r#"helm.app: Deployment/NS/web changed, spec.template.spec.containers[0].env[1].value "safe" > "unsafe""#,
        ]
    );

    by_hand(
        r#"patch role/reader --type=json --patch [{"op":"add","path":"/rules","value":[{"apiGroups":[""],"resources":["secrets"],"verbs":["get","list"]}]}]"#,
    );
    assert_eq!(found(&app, 1), ["helm.app: unchecked"; 3]);
}
