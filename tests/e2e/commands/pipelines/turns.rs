//! Which jobs of a pipeline wait for each other.

use std::sync::atomic::{AtomicUsize, Ordering};

use serde_json::{Value, json};
use stack_e2e::Test;

use super::{github, gitlab, write_stack};

const STACK: &str = r#"
stack {
  name   = "shop"
  ledger = "s3://state/ledgers"
}
environment "dev" {}
environment "prod" { protected = true }
task "a" { command = ["true"] }
"#;

#[test]
fn the_jobs_of_one_environment_take_turns_and_hold_back_no_other() {
    let t = Test::isolated();
    write_stack(&t, STACK);
    let (workflow, pipeline) = (
        github(&t, "--auto-apply dev"),
        gitlab(&t, "--auto-apply dev"),
    );
    assert!(workflow["concurrency"].is_null());
    for environment in ["dev", "prod"] {
        for purpose in ["plan", "apply"] {
            let (id, group) = (
                format!("{purpose}-{environment}"),
                format!("stack-shop-{environment}"),
            );
            assert_eq!(workflow["jobs"][&id]["concurrency"], group);
            assert_eq!(
                pipeline[format!("stack-shop-{id}")]["resource_group"],
                group
            );
        }
    }
}

#[test]
fn a_plan_waits_for_the_parts_of_an_earlier_apply_of_its_environment() {
    let t = Test::isolated();
    if !t.has_programs(&["curl", "jq"]) {
        return;
    }
    write_stack(&t, STACK);
    let workflow = github(&t, "--fan-out");
    let step = &workflow["jobs"]["plan-dev"]["steps"][0];
    let part =
        |environment: &str| workflow["jobs"][format!("apply-{environment}-task-a")]["name"].clone();
    let (dev, prod, looks) = (part("dev"), part("prod"), AtomicUsize::new(0));
    let api = t.http_server(move |request| {
        let running = |name: &Value| json!({ "jobs": [{ "name": name, "status": "in_progress" }] });
        let answer = match request.path.trim_start_matches("/repos/acme/shop/actions/") {
            "runs/9" => json!({ "workflow_id": 4 }),
            "workflows/4/runs?branch=main&per_page=100" => json!({ "workflow_runs": [
                { "id": 10, "status": "queued" },
                { "id": 8, "status": "in_progress" },
                { "id": 7, "status": "completed" },
            ] }),
            // The second look falls between two parts.
            "runs/8/jobs?per_page=100&page=1" => match looks.fetch_add(1, Ordering::SeqCst) {
                0 | 2 => running(&dev),
                _ => running(&prod),
            },
            path if path.starts_with("runs/8/jobs?") => json!({ "jobs": [] }),
            _ => return (404, String::new()),
        };
        (200, answer.to_string())
    });
    for (name, value) in step["env"].as_object().unwrap() {
        t.set_env(name, value.as_str().unwrap());
    }
    t.set_env("GITHUB_API_URL", &api.url)
        .set_env("GITHUB_REPOSITORY", "acme/shop")
        .set_env("GITHUB_RUN_ID", "9");
    let script = format!("sleep() {{ :; }}\n{}", step["run"].as_str().unwrap());
    let run = t.run("bash", &["-eo", "pipefail", "-c", &script]).success();
    assert_eq!(run.stdout, "Run 8 is at: Apply dev: task.a\n".repeat(2));
}
