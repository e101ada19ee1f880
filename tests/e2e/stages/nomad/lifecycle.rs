//! A service job from nothing to running, changed, and gone.

use serde_json::json;

use super::{App, Job, field, jobspec};

const SERVICE: &str = r#"
    network {
      port "http" {}
    }
    service {
      name     = "${JOB}-web"
      port     = "http"
      provider = "nomad"
    }"#;

#[test]
fn a_service_is_created_changed_and_purged() {
    let app = App::new();
    let t = &app.t;
    // It takes its time to end, and says when it has.
    let script = format!(
        "trap 'sleep 1; touch {}/ended-$TAG; exit' INT; while :; do sleep 0.2; done",
        t.dir().display()
    );
    app.share_project();
    app.job(Job {
        head: r#"variable "tag" {}"#,
        group: SERVICE,
        task: "env { TAG = var.tag }",
        script: &script,
        ..Job::default()
    });
    app.stage(
        r#"inputs = { tag = "one" }"#,
        r#"output "app" { value = nomad.app }"#,
    );

    let stage = app.planned();
    assert_eq!(
        app.changes(&stage),
        ["create job.ID", "create job.ID.group.g"]
    );
    assert_eq!(field(&stage, r#"task["t"].Env[TAG]"#), r#"absent -> "one""#);
    assert_eq!(field(&stage, "Update.MinHealthyTime"), r#"absent -> "1s""#);
    assert_eq!(
        stage["target"],
        format!(
            "nomad job {} in namespace default on {}",
            app.id,
            t.nomad().url
        )
    );
    assert!(!app.is_registered());

    t.apply();
    assert_eq!(app.get("/deployment")["Status"], "successful");
    let endpoint = json!({ "address": "127.0.0.1", "port": app.get("/services")[0]["Port"] });
    assert_eq!(
        t.stack(&["output", "--json"]).success().json()["app"]["value"],
        json!({ "id": app.id, "namespace": "default", "services": { format!("{}-web", app.id): [endpoint] } })
    );

    assert_eq!(app.planned()["action"], "none");
    t.apply();
    assert_eq!(app.get("")["Version"], 0);

    t.edit("stack.hcl", "one", "two");
    let stage = app.planned();
    assert_eq!(
        app.changes(&stage),
        ["update job.ID", "update job.ID.group.g"]
    );
    assert_eq!(field(&stage, r#"task["t"].Env[TAG]"#), r#""one" -> "two""#);
    t.apply();
    assert_eq!(app.running()[0]["JobVersion"], 1);

    t.destroy();
    assert!(
        t.exists("ended-two"),
        "destroy returned before the allocation had ended"
    );
    assert!(!app.is_registered());
    t.destroy();
}

/// `nomad job plan` exits 0 for these, as no allocation changes.
#[test]
#[ignore = "full tier"]
fn changes_without_allocations_are_changes() {
    let app = App::new();
    let other = r#"
  group "other" {
    count = 0
    task "t" {
      driver = "raw_exec"
      config { command = "/bin/true" }
    }
  }"#;
    app.job(Job {
        job: &format!("priority = 50\n{other}"),
        group: "count = 0",
        ..Job::default()
    });
    app.t.apply();

    app.edit_job("priority = 50", "priority = 60");
    app.edit_job("other", "renamed");
    let stage = app.planned();
    assert_eq!(
        app.changes(&stage),
        [
            "update job.ID",
            "delete job.ID.group.other",
            "create job.ID.group.renamed"
        ]
    );
    assert_eq!(field(&stage, "Priority"), "50 -> 60");
    app.t.apply();
    assert_eq!(app.get("")["Priority"], 60);
}

#[test]
#[ignore = "full tier"]
fn a_job_that_was_stopped_or_purged_comes_back() {
    let app = App::new();
    app.idle_job("", "");
    app.t.apply();

    app.t
        .run("nomad", &["job", "stop", "-detach", "-yes", &app.id])
        .success();
    let stage = app.planned();
    assert_eq!(field(&stage, "Stop"), "true -> false");
    assert_eq!(stage["changes"][0]["drift"], true);
    app.t.apply();
    assert_eq!(app.get("")["Stop"], false);

    app.t
        .run(
            "nomad",
            &["job", "stop", "-detach", "-yes", "-purge", &app.id],
        )
        .success();
    assert_eq!(app.planned()["action"], "create");
    app.t.apply();
    assert!(app.is_registered());
}

/// `nomad job stop api` would stop `api-v2`.
#[test]
#[ignore = "full tier"]
fn a_job_whose_id_starts_with_ours_is_left_alone() {
    let app = App::new();
    app.idle_job("", "");
    let neighbour = format!("{}-v2", app.id);
    app.t.write(
        "neighbour.hcl",
        jobspec(
            &neighbour,
            Job {
                group: "count = 0",
                ..Job::default()
            },
        ),
    );
    app.t
        .run("nomad", &["job", "run", "-detach", "neighbour.hcl"])
        .success();

    assert_eq!(app.planned()["action"], "create");
    app.t.destroy();
    assert_eq!(app.get("-v2")["Stop"], false);
}

#[test]
#[ignore = "full tier"]
fn a_job_that_is_already_there_is_adopted_and_destroyed_without_a_ledger() {
    let app = App::new();
    app.idle_job("", "");
    app.t
        .run("nomad", &["job", "run", "-detach", "jobs/app.nomad.hcl"])
        .success();
    app.t.apply();
    assert_eq!(app.get("")["Version"], 0);

    std::fs::remove_dir_all(app.t.path(".stack")).unwrap();
    app.t.destroy();
    assert!(!app.is_registered());
}

#[test]
#[ignore = "full tier"]
fn a_renamed_job_is_not_run_beside_the_old_one() {
    let app = App::new();
    app.idle_job("", "");
    app.t.apply();
    app.edit_job(&app.id, &format!("new-{}", app.id));
    app.failed_apply().says(&format!("new-{}", app.id));
    app.t
        .run("nomad", &["job", "status", &format!("new-{}", app.id)])
        .exits(1);
}

#[test]
fn changed_skips_a_job_until_its_jobspec_is_edited() {
    let app = App::new();
    app.idle_job("", "env { WORD = \"one\" }");
    app.t.apply();
    crate::runs::changed::assert_skips_everything(&app.t);
    app.edit_job("\"one\"", "\"two\"");
    app.t
        .stack(&["plan", "--changed", "--detailed-exitcode"])
        .exits(2)
        .says("two");
}
