//! Success means that our version is healthy.

use stack_e2e::Signal;

use super::{App, Job, NO_SECOND_CHANCE, SLEEP};

const CRASH: &str = "echo starting up; echo no database >&2; exit 3";
/// With no progress deadline, one unhealthy allocation fails the deployment.
const NO_PATIENCE: &str = r#"progress_deadline = "0s""#;
const DEPENDENT: &str = r#"
task "after" {
  depends_on = [nomad.app]
  command    = ["touch", "after"]
}"#;

#[test]
fn a_failed_deployment_is_tried_again_until_its_cause_is_mended() {
    let app = App::new();
    let t = &app.t;
    app.share_project();
    let script = format!(
        "if [ -e {}/mended ]; then {SLEEP}; fi; {CRASH}",
        t.dir().display()
    );
    app.job(Job {
        group: NO_SECOND_CHANCE,
        update: NO_PATIENCE,
        script: &script,
        ..Job::default()
    });
    app.stage("", DEPENDENT);
    app.failed_apply()
        .says("did not become healthy")
        .says("Exit Code: 3")
        .says("starting up")
        .says("no database");
    assert!(!t.exists("after"));

    // Nomad's own plan now shows no change.
    assert_eq!(app.planned()["action"], "update");
    t.write("mended", "");
    t.apply();
    assert_eq!(app.running().len(), 1);
    assert!(t.exists("after"));
    assert_eq!(app.planned()["action"], "none");
}

#[test]
fn an_auto_revert_is_a_failure() {
    let app = App::new();
    let update = format!("{NO_PATIENCE}\nauto_revert = true");
    app.job(Job {
        group: NO_SECOND_CHANCE,
        update: &update,
        ..Job::default()
    });
    app.t.apply();

    app.edit_job(SLEEP, CRASH);
    app.failed_apply()
        .says("at version 1, and Nomad reverted it")
        .says("no database");
    assert_eq!(app.get("")["Version"], 2);
    assert_eq!(app.planned()["action"], "update");

    app.edit_job(CRASH, SLEEP);
    app.t.apply();
    assert_eq!(app.get("")["Version"], 2);
    assert_eq!(app.get("/deployment")["Status"], "successful");
}

#[test]
fn a_failed_batch_job_is_a_failure_and_runs_again() {
    let app = App::new();
    app.share_project();
    let script = format!(
        "if [ -e {}/mended ]; then exit 0; fi; {CRASH}",
        app.t.dir().display()
    );
    app.job(Job {
        batch: true,
        group: NO_SECOND_CHANCE,
        script: &script,
        ..Job::default()
    });
    app.failed_apply()
        .says("failed in 1 of 1 allocations")
        .says("Exit Code: 3")
        .says("no database");
    app.t.write("mended", "");
    app.t.apply();
    assert_eq!(app.planned()["action"], "none");
}

const NOWHERE: &str = r#"
    constraint {
      attribute = "${attr.kernel.name}"
      value     = "plan9"
    }"#;

#[test]
#[ignore = "full tier"]
fn a_failed_placement_gives_its_reasons() {
    let app = App::new();
    app.job(Job {
        group: NOWHERE,
        ..Job::default()
    });
    app.stage(r#"timeout = "4s""#, "");
    let reason = "constraint `${attr.kernel.name} = plan9` excludes 1 node";
    app.t.stack(&["plan"]).success().says(reason);
    app.failed_apply().says("timed out").says(reason);
    assert_eq!(app.planned()["action"], "update");

    app.edit_job("plan9", "linux");
    app.stage("", "");
    app.t.apply();
    assert_eq!(app.running().len(), 1);
}

#[test]
#[ignore = "full tier"]
fn no_kind_of_job_waits_for_a_node_for_ever() {
    let too_big = "resources { memory = 99999999 }";
    let system = r#"type = "system""#;
    let elsewhere = "type = \"system\"\ndatacenters = [\"moon\"]";
    let cases = [
        (
            Job {
                task: too_big,
                ..Job::default()
            },
            "`memory` is exhausted on 1 node",
        ),
        (
            Job {
                batch: true,
                group: NOWHERE,
                ..Job::default()
            },
            "plan9",
        ),
        (
            Job {
                job: system,
                group: NOWHERE,
                ..Job::default()
            },
            "plan9",
        ),
        (
            Job {
                job: system,
                task: too_big,
                ..Job::default()
            },
            "`memory` is exhausted",
        ),
        (
            Job {
                job: elsewhere,
                ..Job::default()
            },
            "no node is ready",
        ),
    ];
    std::thread::scope(|scope| {
        for (job, reason) in cases {
            scope.spawn(move || {
                let app = App::new();
                app.job(job);
                app.failed_apply().says("cannot be placed").says(reason);
                assert_eq!(app.planned()["action"], "update");
            });
        }
    });
}

#[test]
#[ignore = "full tier"]
fn a_timeout_shows_the_task_that_keeps_crashing() {
    let app = App::new();
    app.job(Job {
        script: CRASH,
        ..Job::default()
    });
    app.stage(r#"timeout = "12s""#, "");
    app.failed_apply()
        .says("timed out")
        .says("0 of 1 allocations healthy")
        .says("Exit Code: 3")
        .says("no database");
}

#[test]
#[ignore = "full tier"]
fn a_job_without_deployments_is_judged_by_its_allocations() {
    let app = App::new();
    app.job(Job {
        group: NO_SECOND_CHANCE,
        update: "max_parallel = 0",
        script: CRASH,
        ..Job::default()
    });
    app.failed_apply()
        .says("is unhealthy in 1 of 1 allocations")
        .says("no database");
    app.edit_job(CRASH, SLEEP);
    app.t.apply();
    assert_eq!(app.running().len(), 1);
    assert_eq!(app.planned()["action"], "none");
}

#[test]
fn an_interrupted_wait_is_taken_up_by_the_next_run() {
    let app = App::new();
    let t = &app.t;
    app.share_project();
    let script = format!("until [ -e {}/go ]; do sleep 0.2; done", t.dir().display());
    app.job(Job {
        batch: true,
        script: &script,
        ..Job::default()
    });
    let mut apply = t.stack_command(&["apply", "--auto-approve"]).spawn();
    apply.wait_until("the job to be registered", || app.is_registered());
    apply.signal(Signal::INT);
    apply.wait().exits(130);

    assert_eq!(app.planned()["action"], "update");
    t.write("go", "");
    t.apply();
    let allocations = app.get("/allocations");
    assert_eq!(allocations.as_array().unwrap().len(), 1);
    assert_eq!(allocations[0]["ClientStatus"], "complete");
}

#[test]
#[ignore = "full tier"]
fn without_wait_a_job_is_only_registered() {
    let app = App::new();
    app.job(Job {
        group: NOWHERE,
        ..Job::default()
    });
    app.stage("wait = false", "");
    app.t.apply();
    assert_eq!(app.get("")["Status"], "pending");
    assert_eq!(app.planned()["action"], "none");
}
