//! Install, no-op, upgrade and uninstall.

use super::{App, DEPLOYMENT, SETTINGS};

#[test]
fn a_release_is_installed_left_alone_upgraded_and_removed() {
    let app = App::new(&format!(
        "{SETTINGS}{{{{ if not .Values.small }}}}{DEPLOYMENT}{{{{ end }}}}"
    ));
    app.stage("wait = false\nvalues = { message = \"one\" }");
    let plan = app.planned();
    assert_eq!(
        plan.changes(),
        ["create ConfigMap/NS/settings", "create Deployment/NS/web"]
    );
    assert_eq!(
        plan.fields("ConfigMap/NS/settings"),
        [r#"data.message: - > "one""#]
    );
    plan.notes("creates the namespace NS");
    let target = regex::Regex::new(
        r"^helm [34]\.\d+\.\d+, chart app 1.0.0, release app in NS on .*https://127",
    )
    .unwrap();
    assert!(
        target.is_match(plan.0["target"].as_str().unwrap()),
        "{}",
        plan.0
    );
    app.apply();

    app.forget_calls();
    app.apply();
    let calls: Vec<_> = app
        .calls()
        .iter()
        .map(|call| (call.subcommand().to_owned(), call.has("--dry-run=server")))
        .collect();
    assert_eq!(
        calls,
        [("version".to_owned(), false), ("upgrade".to_owned(), true)]
    );
    assert_eq!(app.revisions(), ["deployed"]);

    app.stage("wait = false\nvalues = { message = \"two\", small = true }");
    let plan = app.planned();
    assert_eq!(
        plan.changes(),
        ["update ConfigMap/NS/settings", "delete Deployment/NS/web"]
    );
    assert_eq!(
        plan.fields("ConfigMap/NS/settings"),
        [r#"data.message: "one" > "two""#]
    );
    app.apply();
    assert!(!app.has("deployment/web"));

    // Given no values at all, Helm would reuse the last ones.
    app.stage("wait = false").apply();
    assert_eq!(app.object("configmap/settings")["data"]["message"], "hello");

    std::fs::remove_dir_all(app.path("chart/templates")).unwrap();
    app.destroy();
    assert!(app.revisions().is_empty() && !app.has("configmap/settings"));
}

#[test]
#[ignore = "full tier"]
fn a_new_chart_version_is_applied_even_if_no_object_shows_it() {
    let app = App::new(SETTINGS);
    app.apply();
    app.edit("chart/Chart.yaml", "1.0.0", "1.1.0");
    app.planned()
        .notes("the chart changes from app 1.0.0 to app 1.1.0");
    app.apply();
    app.helm(&["list"]).says("app-1.1.0");
    app.assert_settled();
}

#[test]
#[ignore = "full tier"]
fn hooks_are_shown_and_a_kept_object_is_no_delete() {
    let more = r#"
---
{apiVersion: v1, kind: ConfigMap, metadata: {name: kept, annotations: {helm.sh/resource-policy: keep}}}
---
{apiVersion: v1, kind: ConfigMap, metadata: {name: hook, annotations: {helm.sh/hook: "pre-install,pre-upgrade"}}, data: {a: first}}
---
{apiVersion: v1, kind: ConfigMap, metadata: {name: "test-{{ randAlpha 5 | lower }}", annotations: {helm.sh/hook: test}}}
"#;
    let app = App::new(&format!("{SETTINGS}{more}"));
    app.apply();
    app.assert_settled();
    app.edit("chart/templates/all.yaml", "first", "second");
    let plan = app.planned();
    assert_eq!(plan.changes(), ["update ConfigMap/NS/hook"]);
    plan.notes("runs the hooks ConfigMap/NS/hook");

    let plan = app.stage_in(&app.stack(&["plan", "--destroy", "--json"]).success().json());
    assert_eq!(
        plan.changes(),
        ["delete ConfigMap/NS/settings", "forget ConfigMap/NS/kept"]
    );
    app.destroy();
    assert!(app.has("configmap/kept"));
}

#[test]
#[ignore = "full tier"]
fn a_chart_that_renders_differently_each_time_is_named_and_left_alone() {
    let app = App::new(&format!(
        "{SETTINGS}  token: {{{{ randAlpha 12 }}}}\n  revision: \"r{{{{ .Release.Revision }}}}\"\n"
    ));
    app.apply().says("the chart renders differently each time");
    let plan = app.planned();
    assert_eq!(plan.0["action"], "none");
    plan.notes("the chart renders differently each time, in ConfigMap/NS/settings");

    let fields = app
        .stage("values = { message = \"new\" }")
        .planned()
        .fields("ConfigMap/NS/settings");
    assert_eq!(
        fields[..2],
        [
            r#"data.message: "hello" > "new""#,
            r#"data.revision: "r1" > "r2""#
        ]
    );
    assert!(fields[2].ends_with("> unknown"), "{fields:?}");
}

#[test]
#[ignore = "full tier"]
fn the_time_is_no_change_but_an_edit_beside_a_random_part_is() {
    let app = App::new(&format!(
        "{SETTINGS}  at: {{{{ now | unixEpoch | quote }}}}\n  mixed: one-{{{{ randAlpha 9 }}}}\n"
    ));
    app.apply();
    app.assert_settled();
    app.edit("chart/templates/all.yaml", "one-", "two-");
    assert_eq!(app.planned().0["action"], "update");
}

#[test]
#[ignore = "full tier"]
fn what_a_chart_looks_up_is_seen_by_the_plan() {
    let app = App::new(&format!(
        "{SETTINGS}  seen: \"{{{{ not (empty (lookup \"v1\" \"ConfigMap\" .Release.Namespace \"other\")) }}}}\"\n"
    ));
    app.apply();
    app.assert_settled();
    app.kubectl(&["create", "configmap", "other"]).success();
    assert_eq!(
        app.planned().fields("ConfigMap/NS/settings"),
        [r#"data.seen: "false" > "true""#]
    );
}

#[test]
#[ignore = "full tier"]
fn the_plan_warns_of_what_the_cluster_will_refuse_and_of_a_wait_that_means_nothing() {
    let app = App::new(&format!("{SETTINGS}{DEPLOYMENT}"));
    app.stage("wait = false").apply();
    app.stage("wait = false\nvalues = { replicas = -1 }")
        .planned()
        .notes("likely to refuse Deployment/NS/web");
    app.stage("wait = false\nvalues = { replicas = \"abc\" }")
        .planned()
        .notes("likely to refuse Deployment/NS/web");
    app.edit(
        "chart/templates/all.yaml",
        "kind: Deployment",
        "kind: StatefulSet",
    );
    app.edit(
        "chart/templates/all.yaml",
        "  selector:",
        "  updateStrategy: {type: OnDelete}\n  selector:",
    );
    app.stage("")
        .planned()
        .notes("Helm does not wait for StatefulSet/NS/web");
}

#[test]
fn a_broken_chart_names_its_line_and_skips_what_depends_on_it() {
    let app = App::new(&format!("{SETTINGS}  other: {{{{ .Values.no.such }}}}\n"));
    let after = "task \"after\" {\ndepends_on = [helm.app]\ncommand = [\"touch\", \"ran\"]\n}";
    app.stack_file(after, "");
    app.try_apply()
        .exits(1)
        .says("helm.app")
        .says("cannot render the chart app 1.0.0")
        .says("templates/all.yaml:7");
    assert!(!app.exists("ran"));
    app.template(SETTINGS).apply();
    assert!(app.exists("ran"));
}

#[test]
#[ignore = "full tier"]
fn a_missing_or_old_helm_is_named() {
    let app = App::new(SETTINGS);
    app.intercept("helm", "printf v3.9.4; exit");
    app.stack(&["plan"])
        .exits(1)
        .says("Helm `3.9.4` is too old");
    app.remove_tool("helm");
    app.stack(&["plan"]).exits(1).says("`helm` was not found");
}

#[test]
fn changed_skips_a_release_until_its_chart_or_values_are_edited() {
    let app = App::new(SETTINGS);
    app.write("values.yaml", "message: one\n");
    app.stage("values_files = [\"values.yaml\"]").apply();
    crate::runs::changed::assert_skips_everything(&app);
    for (file, from, to) in [
        ("values.yaml", "one", "two"),
        ("chart/templates/all.yaml", "settings", "renamed"),
    ] {
        app.edit(file, from, to);
        app.stack(&["plan", "--changed", "--detailed-exitcode"])
            .exits(2)
            .says(to);
        app.edit(file, to, from);
    }
}

#[test]
#[ignore = "full tier"]
fn changed_plans_a_release_whose_kubeconfig_leads_to_another_server() {
    let app = App::new(SETTINGS);
    app.apply();
    // Under this name the server has the release too.
    let kubeconfig = std::fs::read_to_string(&app.kubernetes().kubeconfig).unwrap();
    app.write("../other", kubeconfig.replace("127.0.0.1", "localhost"));
    app.set_env("KUBECONFIG", app.path("../other"))
        .forget_calls();
    app.stack(&["plan", "--changed"]).says("localhost");
    assert!(!app.calls().is_empty());
}

#[test]
#[ignore = "full tier"]
fn helm_collects_garbage_less_often_unless_the_stage_says_otherwise() {
    let app = App::new(SETTINGS);
    let record = format!("echo \"$GOGC\" > '{}'", app.path("../gogc").display());
    app.intercept("helm", &record);
    app.plan();
    assert_eq!(app.read("../gogc"), "400\n");
    app.stage("env = { GOGC = \"50\" }").plan();
    assert_eq!(app.read("../gogc"), "50\n");
}

#[test]
#[ignore = "full tier"]
fn a_task_runs_when_the_revision_changes() {
    let app = App::new(SETTINGS);
    let task = r#"task "after" {
      command = ["sh", "-c", "echo ${helm.app.revision} >>revisions"]
    }"#;
    for arguments in ["", "", "values = { message = \"x\" }"] {
        app.stack_file(task, arguments).saved();
        app.apply_saved();
    }
    assert_eq!(app.read("revisions"), "1\n2\n");
}

#[test]
#[ignore = "full tier"]
fn a_change_that_helm_can_make_is_not_taken_for_a_refusal() {
    let app = App::new(DEPLOYMENT);
    app.edit(
        "chart/templates/all.yaml",
        "{containerPort: 80}",
        "{name: http, containerPort: 80}",
    );
    app.stage("wait = false").apply();
    app.edit(
        "chart/templates/all.yaml",
        "containerPort: 80",
        "containerPort: 81",
    );
    app.apply().never_says("refuse");

    app.kubectl(&["label", "deployment/web", "added=1"])
        .success();
    app.stage("wait = false\nforce_replace = true\nvalues = { tag = 2 }")
        .apply();
    assert!(app.object("deployment/web")["metadata"]["labels"]["added"].is_null());

    let invalid = "wait = false\nvalues = { replicas = -1 }";
    app.stage(invalid)
        .try_apply()
        .exits(1)
        .says("Helm was not started");
    assert_eq!(app.revisions().len(), 3);
    app.stage(&format!("{invalid}\nprecheck = false"))
        .try_apply()
        .exits(1);
    assert_eq!(app.revisions()[3], "failed");
}
