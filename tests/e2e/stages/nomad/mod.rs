//! Nomad stages, against a real agent.

mod access;
mod failures;
mod jobspecs;
mod kinds;
mod lifecycle;
mod owners;
mod packs;
mod rollouts;
mod secrets;
mod unknown;

use serde_json::Value;
use stack_e2e::{Run, Test};

const SLEEP: &str = "exec sleep 9999";
/// For a group that is to fail at once, and for good.
const NO_SECOND_CHANCE: &str = r#"
    restart { attempts = 0 }
    reschedule {
      attempts  = 0
      unlimited = false
    }"#;

/// A jobspec of one group `g` with one task `t`, which runs a shell script.
#[derive(Default)]
struct Job<'a> {
    /// Before the `job` block.
    head: &'a str,
    job: &'a str,
    group: &'a str,
    update: &'a str,
    task: &'a str,
    script: &'a str,
    /// A batch job has no `update` block.
    batch: bool,
}

/// A project with the stage `nomad.app`, whose job has an ID of its own.
struct App {
    t: Test,
    id: String,
}

impl App {
    fn new() -> Self {
        let t = Test::shared();
        t.nomad();
        Self::within(t)
    }

    fn within(t: Test) -> Self {
        let app = Self {
            id: t.unique("app"),
            t,
        };
        app.stage("", "");
        app
    }

    fn stage(&self, arguments: &str, other_blocks: &str) {
        let stage = format!("nomad \"app\" {{\n  file = \"./jobs/app.nomad.hcl\"\n{arguments}\n}}");
        self.t
            .write("stack.hcl", format!("{stage}\n{other_blocks}\n"));
    }

    fn job(&self, job: Job) {
        self.t.write("jobs/app.nomad.hcl", jobspec(&self.id, job));
    }

    /// A job with no allocations, which is healthy at once.
    fn idle_job(&self, head: &str, task: &str) {
        self.job(Job {
            head,
            group: "count = 0",
            task,
            ..Job::default()
        });
    }

    /// Tasks run as another user than the test.
    fn share_project(&self) {
        self.t.run("chmod", &["777", "."]).success();
    }

    fn edit_job(&self, from: &str, to: &str) {
        self.t.edit("jobs/app.nomad.hcl", from, to);
    }

    /// `path` follows the job's own URL.
    fn get(&self, path: &str) -> Value {
        let path = format!("/v1/job/{}{path}", self.id);
        self.t
            .run("nomad", &["operator", "api", &path])
            .success()
            .json()
    }

    fn is_registered(&self) -> bool {
        let path = format!("/v1/jobs?namespace=*&prefix={}", self.id);
        let jobs = self
            .t
            .run("nomad", &["operator", "api", &path])
            .success()
            .json();
        jobs.as_array()
            .unwrap()
            .iter()
            .any(|job| job["ID"] == *self.id)
    }

    fn running(&self) -> Vec<Value> {
        let mut allocations = self.get("/allocations").as_array().unwrap().clone();
        allocations.retain(|allocation| allocation["ClientStatus"] == "running");
        allocations
    }

    fn planned(&self) -> Value {
        stage_in(&self.t.plan(), "nomad.app")
    }

    fn failed_apply(&self) -> Run {
        let run = self.t.stack(&["apply", "--auto-approve"]).exits(1);
        run.says("nomad.app");
        run
    }

    /// Each change as `ACTION ADDRESS`, with the job's ID as `ID`.
    fn changes(&self, stage: &Value) -> Vec<String> {
        let changes = stage["changes"].as_array().unwrap().iter();
        let line = |change: &Value| {
            format!(
                "{} {}",
                change["action"].as_str().unwrap(),
                change["address"].as_str().unwrap()
            )
        };
        changes
            .map(|change| line(change).replace(&self.id, "ID"))
            .collect()
    }
}

/// The agent is shared, so a test's job must not outlive it.
impl Drop for App {
    fn drop(&mut self) {
        let path = format!("/v1/job/{}?purge=true", self.id);
        self.t
            .run("nomad", &["operator", "api", "-X", "DELETE", &path]);
    }
}

fn jobspec(id: &str, parts: Job) -> String {
    let Job {
        head,
        job,
        group,
        update,
        task,
        script,
        batch,
    } = parts;
    let script = if script.is_empty() { SLEEP } else { script };
    let (kind, update) = match batch {
        true => ("type = \"batch\"", String::new()),
        false => (
            "",
            format!("update {{\n      min_healthy_time = \"1s\"\n      {update}\n    }}"),
        ),
    };
    format!(
        r#"{head}
job "{id}" {{
  {kind}
  {job}
  group "g" {{
    {group}
    {update}
    task "t" {{
      driver = "raw_exec"
      config {{
        command = "/bin/sh"
        args    = ["-c", {script:?}]
      }}
      {task}
    }}
  }}
}}
"#
    )
}

fn stage_in(plan: &Value, address: &str) -> Value {
    let mut stages = plan["stages"].as_array().unwrap().iter();
    stages
        .find(|stage| stage["address"] == address)
        .unwrap()
        .clone()
}

/// A field's change as `BEFORE -> AFTER`, each being JSON, `sensitive`, `unknown` or `absent`.
#[track_caller]
fn field(stage: &Value, path: &str) -> String {
    let changes = stage["changes"].as_array().unwrap().iter();
    let mut fields = changes.flat_map(|change| change["fields"].as_array().unwrap());
    let field = fields
        .find(|field| field["path"] == path)
        .unwrap_or_else(|| panic!("no field {path}"));
    let show = |side: &Value| match side["kind"].as_str() {
        Some("known") => side["value"].to_string(),
        Some(kind) => kind.to_owned(),
        None => "absent".to_owned(),
    };
    format!("{} -> {}", show(&field["before"]), show(&field["after"]))
}
