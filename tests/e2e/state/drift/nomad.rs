use stack_e2e::{NomadOptions, Test};

use super::{assert_clean, findings};

const JOB: &str = r#"
variable "password" {}
job "ID" {
  group "g" {
    count = 0
    task "t" {
      driver = "raw_exec"
      config { command = "/bin/true" }
      env {
        MODE     = "ours"
        VERSION  = "1"
        PASSWORD = upper(var.password)
      }
    }
  }
}"#;

#[test]
fn a_job_that_was_edited_stopped_or_purged_by_hand_has_drifted() {
    let t = Test::shared();
    t.nomad();
    let id = t.unique("drift");
    let job = JOB.replace("ID", &id);
    t.write("job.nomad.hcl", &job).write(
        "stack.hcl",
        r#"nomad "app" {
  file   = "./job.nomad.hcl"
  inputs = { password = sensitive("first-password") }
}"#,
    );
    let found = |code| -> Vec<String> {
        let lines = findings(&t, code).into_iter();
        lines.map(|line| line.replace(&id, "ID")).collect()
    };
    let nomad = |args: &[&str]| t.run("nomad", args).success();
    t.apply();
    assert_clean(&t);
    t.edit("job.nomad.hcl", "\"1\"", "\"2\"");
    let edit = "nomad.app: unapplied update job.ID.group.g";
    assert_eq!(
        found(0),
        ["nomad.app: unapplied update job.ID job.ID.group.g"]
    );

    t.write("theirs.nomad.hcl", job.replace("ours", "theirs"));
    let password = "-var=password=their-password";
    nomad(&["job", "run", "-detach", password, "theirs.nomad.hcl"]);
    assert_eq!(
        found(2),
        [
            r#"nomad.app: job.ID.group.g changed, task["t"].Env[MODE] "ours" > "theirs", task["t"].Env[PASSWORD] sensitive > sensitive"#,
            edit
        ]
    );

    t.apply();
    nomad(&["job", "stop", "-detach", &id]);
    assert_eq!(found(2), ["nomad.app: job.ID stopped"]);
    nomad(&["job", "stop", "-detach", "-purge", &id]);
    assert_eq!(found(2), ["nomad.app: job.ID deleted"]);
}

#[test]
#[ignore = "full tier"]
fn a_token_that_cannot_write_finds_drift() {
    let t = Test::isolated();
    let nomad = t.start_nomad(&NomadOptions {
        acl: true,
        ..NomadOptions::default()
    });
    t.point_at(nomad.env());
    let job = JOB
        .replace("ID", "app")
        .replace("count = 0", "count = 0\nservice { provider = \"nomad\" }");
    let stage = "nomad \"app\" {\nfile = \"job.nomad.hcl\"\ninputs = { password = \"p\" }\n}";
    t.write("job.nomad.hcl", &job).write("stack.hcl", stage);
    t.apply();

    let nomad = |args: &[&str]| t.run("nomad", args).success();
    let rights = r#"namespace "default" { capabilities = ["read-job", "plan-job"] }"#;
    t.write("rights.hcl", rights);
    nomad(&["acl", "policy", "apply", "drift", "rights.hcl"]);
    let token = nomad(&["acl", "token", "create", "-policy=drift", "-json"]).json();
    let as_reader = |args: &[&str]| {
        let token = token["SecretID"].as_str().unwrap();
        t.stack_command(args).env("NOMAD_TOKEN", token).run()
    };
    as_reader(&["drift"]).success();
    t.write("theirs.nomad.hcl", job.replace("ours", "theirs"));
    nomad(&[
        "job",
        "run",
        "-detach",
        "-var=password=p",
        "theirs.nomad.hcl",
    ]);
    as_reader(&["drift"]).exits(2).says("theirs");
    as_reader(&["apply", "--auto-approve"]).exits(1).says("403");
}
