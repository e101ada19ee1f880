//! Plans with values that an earlier stage has yet to give.

use serde_json::json;

use super::{App, Job, field, stage_in};

const UPSTREAM: &str = r#"
variable "value" {}
resource "terraform_data" "this" { input = var.value }
output "value" { value = terraform_data.this.output }
"#;

fn upstream(app: &App, value: &str) -> String {
    app.t.write("up/main.tf", UPSTREAM);
    format!("terraform \"up\" {{\n  source = \"./up\"\n  inputs = {{ value = {value:?} }}\n}}")
}

#[test]
fn what_is_known_is_shown_and_the_rest_is_named() {
    let app = App::new();
    let head = r#"
variable "plain" {}
variable "tier" {
  validation {
    condition     = contains(["prod", "test"], var.tier)
    error_message = "Must be prod or test."
  }
}
locals { is_prod = var.tier == "prod" }"#;
    let task = r#"
      kill_timeout = local.is_prod ? "7s" : "2s"
      env {
        PLAIN = var.plain
        MODE  = local.is_prod ? "strict" : "lax"
      }"#;
    let job = "priority = local.is_prod ? 80 : 20\ndatacenters = split(\",\", var.tier)";
    app.job(Job {
        head,
        job,
        group: "count = 0",
        task,
        ..Job::default()
    });
    app.stage(
        r#"inputs = { tier = terraform.up.outputs.value, plain = "one" }"#,
        &upstream(&app, "prod"),
    );

    let unknown = [
        "Priority",
        "Datacenters",
        r#"task["t"].KillTimeout"#,
        r#"task["t"].Env[MODE]"#,
    ];
    let stage = app.planned();
    assert_eq!(stage["action"], "create");
    assert_eq!(
        stage["deferred"],
        json!([{ "address": "inputs.tier", "waits_for": ["terraform.up"] }])
    );
    assert_eq!(
        field(&stage, r#"task["t"].Env[PLAIN]"#),
        r#"absent -> "one""#
    );
    for path in unknown {
        assert_eq!(field(&stage, path), "absent -> unknown");
    }
    app.t.apply();
    assert_eq!(app.get("")["Priority"], 80);

    app.t
        .edit("stack.hcl", "prod", "test")
        .edit("stack.hcl", "one", "two");
    let stage = app.planned();
    assert_eq!(stage["action"], "update");
    assert_eq!(
        field(&stage, r#"task["t"].Env[PLAIN]"#),
        r#""one" -> "two""#
    );
    let before = ["80", r#"["prod"]"#, r#""7s""#, r#""strict""#];
    for (path, before) in unknown.into_iter().zip(before) {
        assert_eq!(field(&stage, path), format!("{before} -> unknown"));
    }
    assert_eq!(app.get("")["Version"], 0);
}

#[test]
#[ignore = "full tier"]
fn the_known_parts_of_an_object_are_shown() {
    let app = App::new();
    let head =
        r#"variable "db" { type = object({ host = string, user = string, password = string }) }"#;
    let task = r#"
      env {
        HOST     = var.db.host
        USER     = var.db.user
        PASSWORD = var.db.password
      }
      dynamic "template" {
        for_each = split(",", var.db.host)
        content {
          destination = "local/${template.key}"
          data        = template.value
        }
      }"#;
    app.idle_job(head, task);
    let inputs = r#"inputs = { db = { host = terraform.up.outputs.value, user = "billing", password = sensitive("abc") } }"#;
    app.stage(inputs, &upstream(&app, "a,b"));

    let stage = app.planned();
    assert_eq!(stage["deferred"][0]["address"], "inputs.db.host");
    for (path, after) in [
        ("Env[HOST]", "unknown"),
        ("Env[USER]", r#""billing""#),
        ("Env[PASSWORD]", "sensitive"),
        ("Templates", "unknown"),
    ] {
        assert_eq!(
            field(&stage, &format!(r#"task["t"].{path}"#)),
            format!("absent -> {after}")
        );
    }
}

#[test]
#[ignore = "full tier"]
fn an_unknown_jobspec_is_never_called_unchanged() {
    let app = App::new();
    app.idle_job("", "");
    let jobspec = r#"replace(file("jobs/app.nomad.hcl"), "9999", terraform.up.outputs.value)"#;
    app.stage("", &upstream(&app, "1111"));
    app.t.edit(
        "stack.hcl",
        r#"file = "./jobs/app.nomad.hcl""#,
        &format!("jobspec = {jobspec}"),
    );
    app.t.apply();

    app.t.edit("stack.hcl", "1111", "2222");
    let stage = app.planned();
    assert_eq!(
        (&stage["action"], &stage["deferred"][0]["address"]),
        (&json!("deferred"), &json!("jobspec"))
    );
}

#[test]
#[ignore = "full tier"]
fn an_unknown_address_never_falls_back_to_the_environment() {
    let app = App::new();
    let t = &app.t;
    let (url, decoy) = (t.nomad().url.clone(), t.decoy());
    app.idle_job("", "");
    app.stage(
        "address = terraform.up.outputs.value",
        &upstream(&app, &url),
    );
    let stack = |args: &[&str]| {
        t.stack_command(args)
            .env("NOMAD_ADDR", &decoy.url)
            .run()
            .success()
    };

    let stage = stage_in(&stack(&["plan", "--json"]).json(), "nomad.app");
    assert_eq!(stage["deferred"][0]["address"], "address");
    assert_eq!(
        app.changes(&stage),
        ["create job.ID", "create job.ID.group.g"]
    );
    stack(&["apply", "--auto-approve"]);
    assert!(app.is_registered());
    stack(&["destroy", "--auto-approve"]);
    assert!(!app.is_registered());
    decoy.assert_untouched();
}

#[test]
#[ignore = "full tier"]
fn a_namespace_may_come_from_an_earlier_stage() {
    let app = App::new();
    app.idle_job("", "");
    let namespace = app.t.unique("later");
    let task = format!(
        "task \"namespace\" {{\n  command = [\"nomad\", \"namespace\", \"apply\", {namespace:?}]\n}}"
    );
    app.stage(
        &format!("namespace = {namespace:?}\ndepends_on = [task.namespace]"),
        &task,
    );
    assert_eq!(
        app.planned()["deferred"][0]["waits_for"],
        json!(["task.namespace"])
    );
    app.t.apply();
    assert!(app.is_registered());
}

#[test]
#[ignore = "full tier"]
fn services_are_unknown_only_when_allocations_change() {
    let app = App::new();
    let group = "network {\nport \"http\" {}\n}\nservice {\nname = \"web\"\nport = \"http\"\nprovider = \"nomad\"\n}";
    app.job(Job {
        job: "priority = 50",
        group,
        task: r#"env { TAG = "one" }"#,
        ..Job::default()
    });
    let dependent = r#"
task "note" {
  command = ["sh", "-c", "printf %s $0 >port", nomad.app.services["web"][0].port]
}"#;
    app.stage("", dependent);
    let noted_port = || {
        app.t.apply();
        assert_eq!(
            app.t.read("port"),
            app.get("/services")[0]["Port"].to_string()
        );
    };
    noted_port();

    app.edit_job("priority = 50", "priority = 60");
    assert_eq!(stage_in(&app.t.plan(), "task.note")["action"], "none");
    app.edit_job("one", "two");
    assert_ne!(stage_in(&app.t.plan(), "task.note")["action"], "none");
    noted_port();
}
