//! The generated jobs, run for each event, against stand-ins for the two systems' APIs.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};

use serde_json::{Value, json};
use stack_e2e::{HttpServer, Minio, Test};

use super::runner::{Ended, Runner, variables};
use super::{FOLDER, github, gitlab, write_stack};
use crate::modules::commit;

const TOKEN: &str = "t0ken 'with' \"$HOME\"\nand a line";
pub(super) const FLAGS: &str = "--tool terraform=runner --tool tofu=runner";

#[derive(Default)]
struct Remote {
    comments: Vec<Value>,
    approvals: Vec<Value>,
    artifacts: Vec<Value>,
}

pub(super) struct Project {
    pub t: Test,
    api: HttpServer,
    remote: Arc<Mutex<Remote>>,
}

impl Project {
    pub fn new(t: Test, ledger: &str, stages: &str) -> Option<Self> {
        if !t.has_programs(&["curl", "jq", "unzip"]) {
            return None;
        }
        let head = format!(
            "stack {{\n  name = \"shop\"\n  ledger = \"{ledger}\"\n}}\nenvironment \"prod\" {{ protected = true }}\n\
             variable \"token\" {{ sensitive = true }}\n\
             variable \"the-pin\" {{ sensitive = true }}\n\
             variable \"spare\" {{\n  sensitive = true\n  default = \"kept-default\"\n}}\n"
        );
        write_stack(
            &t,
            &(head + stages).replace("TOP", &t.dir().display().to_string()),
        );
        // Not `sh`, which may drop a variable with a dash in its name.
        let wrapper = format!(
            "#!/bin/bash\nexec '{}' \"$@\"\n",
            t.stack_binary().display()
        );
        t.write("release/stack-1/stack", wrapper);
        t.run("tar", &["-czf", "stack.tar.gz", "-C", "release", "stack-1"])
            .success();

        let remote = Arc::new(Mutex::new(Remote::default()));
        // Someone else's comment, which starts like ours.
        let quote = json!({ "id": 1, "body": "<!-- stack-shop prod --> no", "user": { "login": "x" }, "author": { "username": "x" } });
        remote.lock().unwrap().comments.push(quote);
        let shared = Arc::clone(&remote);
        let api = t.http_server(move |request| {
            let (mut remote, path) = (shared.lock().unwrap(), &request.path);
            let login = request
                .header("private-token")
                .or(request.header("authorization"));
            if !login.is_some_and(|login| login.ends_with("api-token")) {
                return (401, String::new());
            }
            let mut sent: Value = serde_json::from_slice(&request.body).unwrap_or_default();
            let number = path.rsplit(['/', '=']).next().unwrap().parse::<usize>();
            let answer = match (request.method.as_str(), number) {
                ("GET", _) if path.ends_with("/approvals") => json!(remote.approvals),
                ("GET", _) if path.contains("/artifacts?name=stack-shop-plan-prod&") => {
                    json!({ "artifacts": remote.artifacts })
                }
                ("GET", _) if path.ends_with("/runs/9") => json!({ "workflow_id": 4 }),
                ("GET", _) if path.contains("/workflows/4/runs?") => json!({ "workflow_runs": [] }),
                ("GET", _) if path.ends_with("/user") => json!({ "username": "bot" }),
                // One comment a page.
                ("GET", Ok(page)) => json!(Vec::from_iter(remote.comments.get(page - 1))),
                ("POST", _) => {
                    sent["id"] = json!(remote.comments.len() + 1);
                    sent["user"] = json!({ "login": "github-actions[bot]" });
                    sent["author"] = json!({ "username": "bot" });
                    remote.comments.push(sent);
                    json!({})
                }
                ("PATCH" | "PUT", Ok(id)) => {
                    remote.comments[id - 1]["body"] = sent["body"].take();
                    json!({})
                }
                _ => return (404, String::new()),
            };
            (200, answer.to_string())
        });
        Some(Self { t, api, remote })
    }

    /// Lists a saved plan of another run, from the repository 1 or from a fork of it.
    fn add_plan(&self, run: u32, branch: &str, repository: u32) {
        let run = json!({ "id": run, "head_branch": branch, "repository_id": 1, "head_repository_id": repository });
        let mut remote = self.remote.lock().unwrap();
        remote.artifacts.push(json!({ "workflow_run": run }));
    }

    pub fn approve(&self, environment: &str) {
        let review = json!({ "state": "approved", "environments": [{ "name": environment }] });
        self.remote.lock().unwrap().approvals.push(review);
    }

    fn archive(&self) -> String {
        format!("file://{}", self.t.path("stack.tar.gz").display())
    }

    pub fn on_github(&self, workflow: &Value, event: &str) -> BTreeMap<String, Ended> {
        let reference = if event == "pull_request" {
            "refs/pull/7/merge"
        } else {
            "refs/heads/main"
        };
        let runner = Runner {
            t: &self.t,
            env: variables(&[
                ("GITHUB_API_URL", &self.api.url),
                ("GITHUB_REPOSITORY", "acme/shop"),
                ("GITHUB_RUN_ID", "9"),
            ]),
            contexts: Mutex::new(variables(&[
                ("github.event_name", event),
                ("github.ref", reference),
                ("github.repository", "acme/shop"),
                ("github.event.pull_request.head.repo.full_name", "acme/shop"),
                ("github.event.pull_request.number", "7"),
                ("github.token", "api-token"),
                ("vars.STACK_ARCHIVE_URL", &self.archive()),
                ("secrets.STACK_VAR_token", TOKEN),
                ("secrets.STACK_VAR_the_pin", "p1n value"),
            ])),
            plays: false,
        };
        self.checked(runner.github(workflow))
    }

    pub fn on_gitlab(
        &self,
        pipeline: &Value,
        source: &str,
        plays: bool,
    ) -> BTreeMap<String, Ended> {
        let is_review = source == "merge_request_event";
        let branch = if is_review {
            "CI_MERGE_REQUEST_TARGET_BRANCH_NAME"
        } else {
            "CI_COMMIT_BRANCH"
        };
        let runner = Runner {
            t: &self.t,
            env: variables(&[
                ("CI_PIPELINE_SOURCE", source),
                (branch, "main"),
                ("CI_DEFAULT_BRANCH", "main"),
                ("CI_API_V4_URL", &self.api.url),
                ("CI_PROJECT_ID", "3"),
                ("CI_MERGE_REQUEST_PROJECT_ID", "3"),
                ("CI_MERGE_REQUEST_SOURCE_PROJECT_ID", "3"),
                ("CI_MERGE_REQUEST_IID", "7"),
                ("STACK_GITLAB_TOKEN", "api-token"),
                ("STACK_ARCHIVE_URL", &self.archive()),
                ("STACK_VAR_token", TOKEN),
                ("STACK_VAR_the_pin", "p1n value"),
            ]),
            contexts: Mutex::default(),
            plays,
        };
        self.checked(runner.gitlab(pipeline))
    }

    /// No secret is in a log, an artifact or a comment, and no name was run.
    fn checked(&self, jobs: BTreeMap<String, Ended>) -> BTreeMap<String, Ended> {
        self.t.write("artifacts/.keep", "");
        let seen = format!("{jobs:?} {:?}", self.remote.lock().unwrap().comments);
        for secret in ["t0ken", "p1n"] {
            assert!(!seen.contains(secret));
            assert!(self.t.files_containing("artifacts", secret).is_empty());
        }
        assert_eq!(self.t.run("find", &[".", "-name", "ran"]).stdout, "");
        jobs
    }

    fn comments(&self) -> Vec<String> {
        let remote = self.remote.lock().unwrap();
        remote
            .comments
            .iter()
            .map(|one| one["body"].as_str().unwrap().to_owned())
            .collect()
    }

    fn edit(&self, from: &str, to: &str) {
        self.t.edit(format!("repo/{FOLDER}/stack.hcl"), from, to);
        commit(&self.t, "repo");
    }
}

/// Each job and its exit code, without the prefix that GitLab's have.
pub(super) fn codes(jobs: &BTreeMap<String, Ended>) -> String {
    let line = |(id, job): (&String, &Ended)| {
        format!("{}={}", id.trim_start_matches("stack-shop-"), job.code)
    };
    jobs.iter().map(line).collect::<Vec<_>>().join(" ")
}

fn in_a_folder(stages: &str) -> Option<Project> {
    Project::new(Test::isolated(), "file://TOP/ledgers", stages)
}

const ONE_TASK: &str = r#"
task "first" {
  env     = { GIVEN = "${var.token}|${var.the-pin}|${var.spare}" }
  command = ["sh", "-c", "printf %s \"$GIVEN\" > TOP/given"]
  unless  = ["test", "-e", "TOP/given"]
}
"#;

/// The comment is made, and then kept up to date, also when the plan fails.
fn reviews(project: &Project, review: impl Fn() -> BTreeMap<String, Ended>) {
    assert_eq!(codes(&review()), "review-prod=0");
    assert!(project.comments()[1].contains("task.first"));
    project.edit("unless ", "unles ");
    assert_eq!(codes(&review()), "review-prod=1");
    let comments = project.comments();
    assert!(
        comments.len() == 2 && comments[0].ends_with(" no") && !comments[1].contains("Plan for")
    );
    project.edit("unles ", "unless ");
}

#[test]
fn on_github_a_change_is_reviewed_approved_applied_and_watched() {
    let Some(project) = in_a_folder(ONE_TASK) else {
        return;
    };
    let workflow = github(&project.t, FLAGS);
    commit(&project.t, "repo");
    let on = |event| project.on_github(&workflow, event);
    reviews(&project, || on("pull_request"));

    project.approve("another");
    let unapproved = on("push");
    assert_eq!(codes(&unapproved), "apply-prod=1 plan-prod=0");
    assert!(unapproved["apply-prod"].log.contains("Nobody approved") && !project.t.exists("given"));
    project.approve("prod");
    project.add_plan(10, "main", 1);
    let overtaken = on("push");
    assert_eq!(codes(&overtaken), "apply-prod=1 plan-prod=0");
    assert!(overtaken["apply-prod"].log.contains("later run 10") && !project.t.exists("given"));
    project.remote.lock().unwrap().artifacts.clear();
    for (run, branch, repository) in [
        (8, "main", 1),
        (9, "main", 1),
        (10, "next", 1),
        (11, "main", 2),
    ] {
        project.add_plan(run, branch, repository);
    }
    assert_eq!(codes(&on("push")), "apply-prod=0 plan-prod=0");
    assert_eq!(
        project.t.read("given"),
        format!("{TOKEN}|p1n value|kept-default")
    );
    assert_eq!(codes(&on("push")), "plan-prod=0");
    assert_eq!(codes(&on("schedule")), "drift-prod=0");
    std::fs::remove_file(project.t.path("given")).unwrap();
    assert_eq!(codes(&on("schedule")), "drift-prod=2");
}

#[test]
fn on_gitlab_a_change_is_reviewed_approved_applied_and_watched() {
    let Some(project) = in_a_folder(ONE_TASK) else {
        return;
    };
    let pipeline = gitlab(&project.t, FLAGS);
    commit(&project.t, "repo");
    let on = |source, plays| project.on_gitlab(&pipeline, source, plays);
    reviews(&project, || on("merge_request_event", true));

    assert_eq!(codes(&on("push", false)), "plan-prod=0");
    assert_eq!(codes(&on("push", true)), "apply-prod=0 plan-prod=0");
    assert_eq!(
        project.t.read("given"),
        format!("{TOKEN}|p1n value|kept-default")
    );
    assert_eq!(codes(&on("schedule", true)), "drift-prod=0");
}

/// `left` and `right` each wait for the other, so they only end if their jobs run at once.
const FANNED_OUT: &str = r#"
backend "local" { path = "TOP/states/${stage.id}.tfstate" }
terraform "base" {
  source = "./base"
  inputs = { token = var.token }
}
task "left" {
  env     = { GIVEN = terraform.base.outputs.password }
  command = ["sh", "-c", "cd TOP; printf %s \"$GIVEN\" > left; until test -e right; do sleep 0.02; done"]
  unless  = ["test", "-e", "TOP/left"]
}
task "right" {
  for_each = toset(terraform.base.outputs.keys)
  command  = ["sh", "-c", "cd TOP; printf %s \"$0\" > right; until test -e left; do sleep 0.02; done", each.key]
}
task "last" {
  depends_on = [task.left, task.right]
  command    = ["sh", "-c", "cd TOP; cat left right > last"]
}
"#;

const BASE: &str = r#"
variable "token" { sensitive = true }
resource "terraform_data" "keys" { input = ["it's $(touch ran)"] }
output "keys" { value = terraform_data.keys.output }
output "password" {
  value     = "${var.token}!"
  sensitive = true
}
"#;

fn fans_out(project: &Project, push: impl Fn() -> BTreeMap<String, Ended>, jobs: usize) {
    let t = &project.t;
    commit(t, "repo");
    let ended = push();
    assert!(
        ended.len() == jobs && ended.values().all(|job| job.code == 0),
        "{}",
        codes(&ended)
    );
    assert_eq!(t.read("last"), format!("{TOKEN}!it's $(touch ran)"));
    let status = t.stack_command(&["-C", FOLDER, "status", "-e", "prod", "--json"]);
    let status = status.dir("repo").run().success().json();
    let stages = status["stages"].as_array().unwrap();
    assert!(stages.len() == 4 && stages.iter().all(|stage| stage["state"] == "applied"));

    // A stage that no job would apply stops the pipeline.
    project.edit(
        "task \"last\"",
        "task \"new\" { command = [\"true\"] }\ntask \"last\"",
    );
    let ended = push();
    assert_eq!(codes(&ended), "plan-prod=1");
    assert!(
        ended
            .values()
            .all(|job| job.log.contains("no longer match"))
    );
}

#[test]
fn on_github_stages_run_as_jobs_and_two_at_once() {
    let Some(project) = in_a_folder(FANNED_OUT) else {
        return;
    };
    project.t.write(format!("repo/{FOLDER}/base/main.tf"), BASE);
    let workflow = github(&project.t, &format!("--fan-out {FLAGS}"));
    project.approve("prod-approval");
    fans_out(&project, || project.on_github(&workflow, "push"), 8);
}

#[test]
fn on_gitlab_stages_run_as_jobs_and_two_at_once_on_s3() {
    let t = Test::shared();
    t.minio();
    let ledger = format!("s3://{}/{}", Minio::BUCKET, t.unique("ledgers"));
    let Some(project) = Project::new(t, &ledger, FANNED_OUT) else {
        return;
    };
    project.t.write(format!("repo/{FOLDER}/base/main.tf"), BASE);
    let pipeline = gitlab(&project.t, &format!("--fan-out {FLAGS}"));
    fans_out(&project, || project.on_gitlab(&pipeline, "push", true), 7);
}
