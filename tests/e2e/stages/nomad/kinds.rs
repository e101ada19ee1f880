//! Batch, system, periodic and parameterized jobs.

use stack_e2e::{Test, wait_until};

use super::{App, Job};

#[test]
#[ignore = "full tier"]
fn a_batch_job_is_waited_for_and_runs_once() {
    let app = App::new();
    app.share_project();
    let script = format!("sleep 1; echo ran >>{}/runs", app.t.dir().display());
    app.job(Job {
        batch: true,
        script: &script,
        ..Job::default()
    });
    app.t.apply();
    assert_eq!(app.t.read("runs"), "ran\n");
    assert_eq!(app.planned()["action"], "none");
    app.t.apply();
    assert_eq!(app.t.read("runs"), "ran\n");
}

#[test]
#[ignore = "full tier"]
fn a_batch_job_may_succeed_when_it_is_rescheduled() {
    let app = App::new();
    app.share_project();
    let script = format!(
        "cd {}; if [ -e tried ]; then touch done; else touch tried; exit 1; fi",
        app.t.dir().display()
    );
    app.job(Job {
        batch: true,
        group: "restart { attempts = 0 }",
        script: &script,
        ..Job::default()
    });
    app.t.apply();
    assert!(app.t.exists("done"));
    assert_eq!(app.planned()["action"], "none");
}

#[test]
#[ignore = "full tier"]
fn a_system_job_is_waited_for() {
    let app = App::new();
    app.job(Job {
        job: r#"type = "system""#,
        ..Job::default()
    });
    app.t.apply();
    assert_eq!(app.running().len(), 1);
    assert_eq!(app.planned()["action"], "none");
    app.t.destroy();
    assert!(!app.is_registered());
}

#[test]
#[ignore = "full tier"]
fn a_sysbatch_job_is_judged_by_its_allocations() {
    let app = App::new();
    app.job(Job {
        batch: true,
        group: "restart { attempts = 0 }",
        script: "exit 3",
        ..Job::default()
    });
    app.edit_job(r#""batch""#, r#""sysbatch""#);
    app.failed_apply().says("Exit Code: 3");
    app.edit_job("exit 3", "exit 0");
    app.t.apply();
    assert_eq!(app.planned()["action"], "none");
}

fn launches_are_destroyed_too(block: &str, launch: &[&str]) {
    let app = App::new();
    let t = &app.t;
    app.job(Job {
        batch: true,
        job: block,
        ..Job::default()
    });
    t.apply();
    t.run("nomad", &[launch, &["-detach", &app.id]].concat())
        .success();
    assert_eq!(app.planned()["action"], "none");

    let jobs = format!("/v1/jobs?prefix={}", app.id);
    let count = || {
        t.run("nomad", &["operator", "api", &jobs])
            .json()
            .as_array()
            .unwrap()
            .len()
    };
    assert_eq!(count(), 2);
    t.destroy();
    assert_eq!(count(), 0);
}

#[test]
#[ignore = "full tier"]
fn a_periodic_job_is_destroyed_with_its_launches() {
    launches_are_destroyed_too(
        r#"periodic { crons = ["0 0 1 1 *"] }"#,
        &["job", "periodic", "force"],
    );
}

#[test]
#[ignore = "full tier"]
fn a_parameterized_job_is_destroyed_with_its_dispatches() {
    launches_are_destroyed_too("parameterized {}", &["job", "dispatch"]);
}

#[test]
#[ignore = "full tier"]
fn a_system_job_needs_only_one_group_that_fits() {
    let app = App::new();
    let elsewhere = r#"
  type = "system"
  group "elsewhere" {
    constraint {
      attribute = "${attr.kernel.name}"
      value     = "windows"
    }
    task "t" {
      driver = "raw_exec"
      config { command = "agent.exe" }
    }
  }"#;
    app.job(Job {
        job: elsewhere,
        ..Job::default()
    });
    app.t.apply();
    assert_eq!(app.planned()["action"], "none");
}

#[test]
#[ignore = "full tier"]
fn garbage_collection_does_not_bring_back_a_job_that_runs_once() {
    let app = App::within(Test::isolated());
    let t = &app.t;
    t.nomad();
    app.job(Job {
        batch: true,
        script: "echo one",
        ..Job::default()
    });
    t.apply();
    wait_until("the job is collected", || {
        t.run("nomad", &["system", "gc"]).success();
        !app.is_registered()
    });
    assert_eq!(app.planned()["action"], "create");

    app.stage("run_once = true", "");
    t.apply();
    assert!(!app.is_registered());
    assert_eq!(app.planned()["action"], "none");
    app.edit_job("one", "two");
    assert_eq!(app.planned()["action"], "create");
}

#[test]
#[ignore = "full tier"]
fn a_change_beside_a_secret_runs_a_collected_job_again() {
    let app = App::within(Test::isolated());
    let t = &app.t;
    t.nomad();
    app.job(Job {
        head: "variable \"password\" {}",
        batch: true,
        script: "echo first ${var.password}",
        ..Job::default()
    });
    let arguments = "run_once = true\ninputs = { password = sensitive(\"c0rrect-h0rse\") }";
    app.stage(arguments, "");
    t.apply();
    wait_until("the job is collected", || {
        t.run("nomad", &["system", "gc"]).success();
        !app.is_registered()
    });
    assert_eq!(app.planned()["action"], "none");

    app.edit_job("echo first", "echo second");
    let stage = app.planned();
    assert_eq!(stage["action"], "create");
    assert!(stage["notes"].to_string().contains("runs again"), "{stage}");
}
