//! What the simulation does not generate: tasks, retries and drift.

use super::harness::{Harness, Person};
use crate::event::Status;
use crate::kinds::fake::Fault;
use crate::plan::Goal;
use crate::{Approval, Options};

fn module(name: &str, more: &str) -> String {
    let source = "git::https://example.com/m.git";
    format!("terraform \"{name}\" {{\nsource = \"{source}\"\nworkspace = \"{name}\"\n{more}\n}}\n")
}

/// How it ended, and each write as `STAGE GOAL`.
async fn run(harness: &Harness, goal: Goal) -> (Option<Status>, Vec<String>) {
    let options = Options::default();
    let ended = harness
        .apply("dev", goal, Approval::Auto, &options, Person::default())
        .await;
    let writes = std::mem::take(&mut harness.servers().writes);
    (
        ended.status,
        writes
            .iter()
            .map(|it| format!("{} {:?}", it.stage, it.goal))
            .collect(),
    )
}

#[tokio::test(start_paused = true)]
async fn a_retry_finishes_what_a_failed_attempt_began() {
    let harness = Harness::new(0);
    let inputs = "inputs = { a = \"1\", v = \"1\" }";
    for (retry, status, writes) in [
        ("", Status::Failed, 1),
        ("retry {\nattempts = 2\n}", Status::Succeeded, 2),
    ] {
        harness.write_stack(&module("a", &format!("{inputs}\n{retry}")));
        harness.servers().things.clear();
        harness.servers().fault = Some((Fault::Error, 1));
        let (ended, written) = run(&harness, Goal::Apply).await;
        assert_eq!((ended, written.len()), (Some(status), writes));
    }
}

#[tokio::test(start_paused = true)]
async fn a_before_destroy_task_is_brought_up_to_date_before_anything_goes() {
    let harness = Harness::new(0);
    let stack = |v: u32| {
        let task = format!(
            "task \"unseal\" {{\ncommand = [\"unseal\"]\nbefore_destroy = true\ntriggers = {{ v = \"{v}\" }}\n}}\n"
        );
        task + &module("a", "inputs = { v = \"1\" }\ndepends_on = [task.unseal]")
    };
    harness.write_stack(&stack(1));
    run(&harness, Goal::Apply).await;
    harness.write_stack(&stack(2));
    let (status, writes) = run(&harness, Goal::Destroy).await;
    assert_eq!(status, Some(Status::Succeeded));
    assert_eq!(
        writes,
        [
            "task.unseal Apply",
            "terraform.a Destroy",
            "task.unseal Destroy"
        ]
    );
}

#[tokio::test(start_paused = true)]
async fn an_edit_neither_passes_for_drift_downstream_nor_hides_it() {
    let harness = Harness::new(0);
    let stack = |v: u32| {
        module("a", &format!("inputs = {{ v = \"{v}\" }}"))
            + &module("b", "inputs = { from = terraform.a.outputs.token }")
    };
    harness.write_stack(&stack(1));
    run(&harness, Goal::Apply).await;
    harness.write_stack(&stack(2));
    let drifted = async || {
        let (project, terminal) = (harness.project("dev"), harness.terminal(Person::default()));
        let report = project.drift(&Options::default(), terminal).await.unwrap();
        assert!(report.is_complete());
        let stages = report.stages.iter().filter(|stage| !stage.drift.is_empty());
        stages
            .map(|stage| stage.address.to_string())
            .collect::<Vec<_>>()
    };
    assert_eq!(drifted().await, [""; 0]);
    harness.add_stray("b");
    assert_eq!(drifted().await, ["terraform.b"]);
    assert!(harness.servers().writes.is_empty());
}
