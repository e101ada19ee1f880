//! Sensitive inputs, their old values, and what the jobspec makes of them.

use std::path::PathBuf;

use super::{App, Job, NO_SECOND_CHANCE, field};

const VARIABLE: &str = "variable \"password\" {\n  sensitive = true\n}";
const INPUTS: &str = r#"inputs = { password = var.password, plain = "one" }"#;
const HEAD: &str = r#"
variable "password" {}
variable "plain" {}
locals { backwards = strrev(var.password) }"#;
const TASK: &str = r#"
      env {
        PLAIN     = var.plain
        PASSWORD  = var.password
        BACKWARDS = local.backwards
        FIRST     = substr(var.password, 0, 2)
      }
      template {
        destination = "local/config"
        data        = "user = app\npassword = ${upper(var.password)}\n"
      }"#;

#[track_caller]
fn assert_hidden(app: &App, output: &str) {
    for form in ["canary", "CANARY", "yranac"] {
        assert!(!output.contains(form), "{form} was shown");
        assert_eq!(
            app.t.files_containing(".stack", form),
            Vec::<PathBuf>::new()
        );
        assert!(
            !app.t
                .calls()
                .iter()
                .flat_map(|call| &call.args)
                .any(|arg| arg.contains(form))
        );
    }
}

#[test]
fn new_old_and_derived_values_are_masked() {
    let app = App::new();
    let t = &app.t;
    app.idle_job(HEAD, TASK);
    app.stage(INPUTS, VARIABLE);
    t.set_env("STACK_VAR_password", "first-canary");
    let stage = app.planned();
    assert_eq!(
        field(&stage, r#"task["t"].Env[FIRST]"#),
        "absent -> sensitive"
    );
    assert_eq!(
        field(&stage, r#"task["t"].Env[PLAIN]"#),
        r#"absent -> "one""#
    );
    assert_hidden(&app, &stage.to_string());
    assert_hidden(
        &app,
        &t.stack(&["apply", "--auto-approve", "-v"])
            .success()
            .output(),
    );
    assert_eq!(
        app.get("")["TaskGroups"][0]["Tasks"][0]["Env"]["PASSWORD"],
        "first-canary"
    );
    t.run(
        "nomad",
        &[
            "operator",
            "api",
            &format!("/v1/job/{}/submission?version=0", app.id),
        ],
    )
    .never_says("canary");

    t.set_env("STACK_VAR_password", "second-canary");
    t.edit("stack.hcl", "one", "two");
    let stage = app.planned();
    for name in ["PASSWORD", "BACKWARDS", "FIRST"] {
        assert_eq!(
            field(&stage, &format!(r#"task["t"].Env[{name}]"#)),
            "sensitive -> sensitive"
        );
    }
    assert_eq!(
        field(&stage, r#"task["t"].Env[PLAIN]"#),
        r#""one" -> "two""#
    );
    assert_hidden(&app, &stage.to_string());

    // The stage no longer has a secret, but the job in Nomad still does.
    app.idle_job("", "");
    app.stage("", "");
    let stage = app.planned();
    assert_eq!(
        field(&stage, r#"task["t"].Env[PASSWORD]"#),
        "sensitive -> absent"
    );
    assert_hidden(&app, &stage.to_string());

    // With no ledger to say where the old secret is.
    std::fs::remove_dir_all(t.path(".stack")).unwrap();
    app.idle_job(HEAD, "env { MOVED = var.password }");
    app.stage(INPUTS, VARIABLE);
    assert_hidden(&app, &app.planned().to_string());
}

/// Nomad's diff has `1.2345678e+07` for it.
#[test]
#[ignore = "full tier"]
fn a_secret_number_is_masked_in_a_tasks_config() {
    let app = App::new();
    app.idle_job(r#"variable "pin" { type = number }"#, "");
    app.edit_job("command =", "pin = var.pin\nlimit = 1000000\ncommand =");
    app.stage("inputs = { pin = sensitive(12345678) }", "");
    app.t.apply();
    app.t.edit("stack.hcl", "12345678", "87654321");
    app.edit_job("1000000", "2000000");
    let stage = app.planned();
    assert_eq!(
        field(&stage, r#"task["t"].Config.pin"#),
        "sensitive -> sensitive"
    );
    assert_eq!(
        field(&stage, r#"task["t"].Config.limit"#),
        r#""1000000" -> "2000000""#
    );
}

#[test]
fn a_failing_task_does_not_show_its_secrets() {
    let app = App::new();
    let script = "echo cannot log in with $PASSWORD or $BACKWARDS; exit 1";
    app.job(Job {
        batch: true,
        head: HEAD,
        group: NO_SECOND_CHANCE,
        task: TASK,
        script,
        ..Job::default()
    });
    app.stage(INPUTS, VARIABLE);
    app.t.set_env("STACK_VAR_password", "first-canary");
    let run = app.failed_apply();
    run.says("cannot log in with (sensitive) or (sensitive)");
    assert_hidden(&app, &run.output());
}

#[test]
fn a_secret_in_a_nomad_var_hides_what_is_made_of_it_and_no_other_field() {
    let app = App::new();
    app.idle_job(
        "variable \"key\" {}\nvariable \"size\" {}",
        "env {\nLOUD = upper(var.key)\nSIZE = var.size\n}",
    );
    app.stage(
        r#"env = { NOMAD_VAR_key = sensitive("tr0mbone-Orchard-41"), NOMAD_VAR_size = "large" }"#,
        "",
    );
    app.t.apply().never_says("TR0MBONE");
    app.t
        .edit("stack.hcl", "41", "42")
        .edit("stack.hcl", "large", "small");
    app.t
        .stack(&["plan"])
        .success()
        .says(r#""large" → "small""#)
        .never_says("TR0MBONE");
}

#[test]
fn nomad_keeps_each_versions_own_source_less_its_secrets() {
    let app = App::new();
    let head = "variable \"key\" {}\nvariable \"tag\" {}";
    app.idle_job(head, "env { TEXT = \"one ${var.tag} ${var.key}\" }");
    app.stage(r#"inputs = { key = sensitive("pin"), tag = "a" }"#, "");
    app.t.apply();
    app.edit_job("one", "two");
    app.t.apply();
    let submission = app.get("/submission?version=1");
    assert!(submission["Source"].as_str().unwrap().contains("two"));
    assert_eq!(submission["Variables"], "tag = \"a\"\n");
}
