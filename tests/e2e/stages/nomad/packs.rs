//! Packs: several jobs in a stage, and those that `nomad-pack` deployed.

use serde_json::{Value, json};

use super::{App, field};

const VARIABLES: &str = r#"
variable "name" { type = string }
variable "count" { default = 0 }
variable "roles" {
  type    = list(string)
  default = ["api", "worker"]
}
variable "settings" {
  type    = object({ mode = optional(string, "plain"), token = optional(string, "") })
  default = {}
}"#;

const HELPERS: &str = r#"
[[ define "job" ]][[ $role := .role ]][[ with .pack ]][[ if has $role (var "roles" .) ]]
job "[[ var "name" . ]]-[[ $role ]]" {
  group "g" {
    count = [[ var "count" . ]]
    update { min_healthy_time = "1s" }
    task "t" {
      driver = "raw_exec"
      config {
        command = "/bin/sleep"
        args    = ["9999"]
      }
      env {
        PACK  = [[ meta "pack.name" . | quote ]]
        MODE  = "[[ if eq (var "settings.mode" .) "prod" ]]strict[[ else ]]lax[[ end ]]"
        TOKEN = [[ var "settings.token" . | b64enc | quote ]]
      }
    }
  }
}
[[ end ]][[ end ]][[ end ]]"#;

/// The stage `nomad.app`, whose pack has a job for each of its `roles`.
struct Pack(App);

impl Pack {
    fn new() -> Self {
        let pack = Self(App::new());
        let t = &pack.0.t;
        t.write("pack/metadata.hcl", "pack { name = \"shop\" }")
            .write("pack/variables.hcl", VARIABLES)
            .write("pack/templates/_helpers.tpl", HELPERS);
        for role in ["api", "cron", "worker"] {
            let call = format!(r#"[[ template "job" (dict "role" "{role}" "pack" .) ]]"#);
            t.write(format!("pack/templates/{role}.nomad.tpl"), call);
        }
        pack.stage("", "");
        pack
    }

    fn stage(&self, inputs: &str, other_blocks: &str) {
        let inputs = format!("{{\nname = {:?}\n{inputs}\n}}", self.0.id);
        let stage = format!("nomad \"app\" {{\npack = \"./pack\"\ninputs = {inputs}\n}}");
        (self.0.t).write("stack.hcl", format!("{stage}\n{other_blocks}\n"));
    }

    fn registered(&self) -> Vec<String> {
        let jobs = self.api(&[&format!("/v1/jobs?prefix={}", self.0.id)]);
        let ids = jobs.as_array().unwrap().iter();
        ids.map(|job| job["ID"].as_str().unwrap().replace(&self.0.id, "ID"))
            .collect()
    }

    fn api(&self, args: &[&str]) -> Value {
        let args = [&["operator", "api"], args].concat();
        self.0.t.run("nomad", &args).success().json()
    }
}

#[test]
fn a_job_that_a_pack_drops_is_a_delete() {
    let pack = Pack::new();
    let (app, t) = (&pack.0, &pack.0.t);
    t.apply();
    assert_eq!(pack.registered(), ["ID-api", "ID-worker"]);

    pack.stage(r#"roles = ["api", "cron"]"#, "");
    assert_eq!(
        app.changes(&app.planned()),
        [
            "create job.ID-cron",
            "create job.ID-cron.group.g",
            "delete job.ID-worker",
            "delete job.ID-worker.group.g"
        ]
    );
    t.apply();
    assert_eq!(pack.registered(), ["ID-api", "ID-cron"]);

    let removed = "removed \"nomad\" \"app\" {\n  destroy = true\n}\n";
    t.write("stack.hcl", removed).apply();
    assert_eq!(pack.registered(), [""; 0]);
}

#[test]
#[ignore = "full tier"]
fn unknown_and_secret_inputs_are_followed_by_field() {
    let pack = Pack::new();
    let (app, t) = (&pack.0, &pack.0.t);
    t.write(
        "up/main.tf",
        "resource \"terraform_data\" \"a\" { input = \"prod\" }\noutput \"mode\" { value = terraform_data.a.output }",
    );
    let inputs = r#"settings = { mode = terraform.up.outputs.mode, token = sensitive("pin") }"#;
    pack.stage(inputs, r#"terraform "up" { source = "./up" }"#);
    let stage = app.planned();
    for (name, value) in [
        ("PACK", "\"shop\""),
        ("MODE", "unknown"),
        ("TOKEN", "sensitive"),
    ] {
        let path = format!("task[\"t\"].Env[{name}]");
        assert_eq!(field(&stage, &path), format!("absent -> {value}"));
    }
    t.apply();
    let job = format!("/v1/job/{}-api", app.id);
    assert_eq!(
        pack.api(&[&job])["TaskGroups"][0]["Tasks"][0]["Env"],
        json!({"PACK": "shop", "MODE": "strict", "TOKEN": "cGlu"})
    );
    let submission = pack.api(&[&format!("{job}/submission?version=0")]);
    let source = submission["Source"].as_str().unwrap();
    assert!(
        source.contains("strict") && !source.contains("cGlu"),
        "{source}"
    );
    t.write("source.nomad.hcl", source);
    t.run("nomad", &["job", "run", "-output", "source.nomad.hcl"])
        .exits(1);

    t.edit("stack.hcl", "\"pin\"", "\"pun\"");
    let token = field(&app.planned(), r#"task["t"].Env[TOKEN]"#);
    assert_eq!(token, "sensitive -> sensitive");
    t.destroy();
}

#[test]
#[ignore = "full tier"]
fn a_job_of_nomad_pack_is_adopted_and_keeps_its_marks() {
    let pack = Pack::new();
    let (app, t) = (&pack.0, &pack.0.t);
    pack.stage("count = 1\nroles = [\"api\"]", "");
    let id = format!("{}-api", app.id);
    let marks = json!({
        "pack.deployment_name": "shop@latest", "pack.job": id, "pack.name": "shop",
        "pack.path": "/elsewhere/shop", "pack.registry": "default", "pack.version": "latest",
    });
    let mut rendered = t.stack(&["render"]).success().json();
    rendered["Job"]["Meta"] = marks.clone();
    t.write("job.json", rendered.to_string());
    t.run("nomad", &["job", "run", "-json", "job.json"])
        .success();

    assert_eq!(app.planned()["action"], "none");
    t.apply();
    t.edit("stack.hcl", "count = 1", "count = 2");
    let note = "group g: 1 allocation will be updated in place, 1 started";
    assert_eq!(app.planned()["notes"], json!([note]));
    t.apply();
    assert_eq!(pack.api(&[&format!("/v1/job/{id}")])["Meta"], marks);
    t.destroy();
}

#[test]
#[ignore = "full tier"]
fn each_job_is_checked_by_policies_and_for_drift() {
    let pack = Pack::new();
    let (app, t) = (&pack.0, &pack.0.t);
    let policy = r#"policy "p" { command = ["sh", "-c", "! grep -q '\"ID\": \".*-cron'"] }"#;
    pack.stage(r#"roles = ["api", "cron", "worker"]"#, policy);
    app.failed_apply().says("policy `p` refuses");
    pack.stage("", policy);
    t.apply();

    let worker = format!("{}-worker", app.id);
    t.run("nomad", &["job", "stop", "-purge", "-detach", &worker])
        .success();
    let stage = &t.stack(&["drift", "--json"]).exits(2).json()["stages"][0];
    assert_eq!(stage["drift"][0]["address"], format!("job.{worker}"));
    assert_eq!(stage["unapplied"], "none");
    t.destroy();
}

#[test]
#[ignore = "full tier"]
fn no_other_stage_takes_one_job_of_a_pack() {
    let pack = Pack::new();
    let (app, t) = (&pack.0, &pack.0.t);
    t.apply();
    let inputs = format!("{{ name = {:?}, roles = [\"cron\", \"worker\"] }}", app.id);
    let other = format!("nomad \"other\" {{\npack = \"./pack\"\ninputs = {inputs}\n}}");
    pack.stage("", &other);
    t.stack(&["plan"]).exits(1).says("would share");
    pack.stage("", "");
    t.destroy();
}

#[test]
#[ignore = "full tier"]
fn a_pack_from_git_stays_at_its_pinned_commit() {
    let pack = Pack::new();
    let t = &pack.0.t;
    let git = |args: &[&str]| {
        let who = ["-c", "user.name=test", "-c", "user.email=test@example.com"];
        t.run("git", &[&["-C", "pack"], &who[..], args].concat())
            .success();
    };
    git(&["init", "-b", "main"]);
    git(&["add", "."]);
    git(&["commit", "-m", "first"]);
    let source = format!("git::file://{}/pack?ref=main", t.dir().display());
    t.edit("stack.hcl", "./pack", &source);
    t.stack(&["lock"]).success();

    t.edit("pack/metadata.hcl", "shop", "store");
    git(&["commit", "-am", "second"]);
    let name = field(&pack.0.planned(), r#"task["t"].Env[PACK]"#);
    assert_eq!(name, r#"absent -> "shop""#);
}

#[test]
#[ignore = "full tier"]
fn a_job_that_moves_out_of_a_pack_is_not_purged() {
    let pack = Pack::new();
    let (app, t) = (&pack.0, &pack.0.t);
    t.apply();
    let job = format!("/v1/job/{}-worker", app.id);
    let created = pack.api(&[&job])["CreateIndex"].clone();
    // It comes after the pack's stage, which would have purged the job by then.
    let inputs = format!("{{ name = {:?}, roles = [\"worker\"] }}", app.id);
    let other = format!(
        "nomad \"other\" {{\npack = \"./pack\"\ninputs = {inputs}\ndepends_on = [nomad.app]\n}}"
    );
    pack.stage(r#"roles = ["api"]"#, &other);
    app.failed_apply().says("--forget nomad.app");
    assert_eq!(pack.registered(), ["ID-api", "ID-worker"]);

    let forget = ["--only", "nomad.app", "--forget", "nomad.app"];
    t.stack(&[&["destroy", "--auto-approve"], &forget[..]].concat())
        .success();
    t.apply();
    assert_eq!(pack.api(&[&job])["CreateIndex"], created);
    t.destroy();
}
