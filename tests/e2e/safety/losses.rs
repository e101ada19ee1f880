//! Nothing is lost or bent on its way through `stack`.

use std::process::Stdio;

use stack_e2e::{Minio, Test, wait_until};

use crate::modules::*;

#[test]
fn on_a_full_disk_the_new_state_survives() {
    let t = Test::isolated();
    let module = r#"
resource "terraform_data" "thing" {
  input = join("", [for n in range(1000) : sha512(n)])
  provisioner "local-exec" { command = "echo ${self.id} > ../../id; cat /dev/zero > ../filler || true" }
}"#;
    t.write("project/a/main.tf", module)
        .write("project/stack.hcl", r#"terraform "a" { source = "./a" }"#)
        .write("temp/.keep", "");
    // The mount lasts only as long as the script.
    let script = r#"mkdir small && mount -t tmpfs -o size=4m none small && cp -r project/. small && cd small
"$0" apply --auto-approve
rm filler
"$0" apply --auto-approve"#;
    let stack = t.stack_binary();
    let run = t.command(
        "unshare",
        &["--mount", "sh", "-c", script, stack.to_str().unwrap()],
    );
    let run = run.env("TMPDIR", t.path("temp")).run().exits(1);
    let kept = t.files_containing("temp", t.read("id").trim());
    assert_eq!(kept.len(), 1);
    let state: serde_json::Value = serde_json::from_str(&t.read(&kept[0])).unwrap();
    assert_eq!(state["resources"][0]["name"], "thing");
    run.says("no space left");
    assert_eq!(
        run.output()
            .matches("holds changes that could not be saved")
            .count(),
        2
    );
}

#[test]
fn the_heartbeat_goes_on_while_nobody_reads_the_output() {
    let t = Test::isolated();
    t.minio();
    t.write(
        "stack.hcl",
        format!(
            "stack {{\nname = \"shop\"\nledger = \"s3://{}/all\"\n}}\n\
             task \"loud\" {{ command = [\"sh\", \"-c\", \"touch started; seq 200000; until test -e finish; do sleep 0.1; done\"] }}\n",
            Minio::BUCKET
        ),
    );
    let (mut reader, writer) = std::io::pipe().unwrap();
    let mut run = {
        let mut command = t
            .stack_command(&["apply", "--auto-approve", "-v"])
            .into_command();
        command
            .stdin(Stdio::null())
            .stdout(writer.try_clone().unwrap())
            .stderr(writer)
            .spawn()
            .unwrap()
    };
    wait_until("the task", || t.exists("started"));
    let mut beats = std::collections::BTreeSet::new();
    let script = r#"curl -s --aws-sigv4 aws:amz:us-east-1:s3 -u "$AWS_ACCESS_KEY_ID:$AWS_SECRET_ACCESS_KEY" \
  -H 'x-amz-content-sha256: UNSIGNED-PAYLOAD' "$AWS_ENDPOINT_URL/$0/all/shop/default.lock""#;
    wait_until("two heartbeats", || {
        beats.insert(t.run("sh", &["-c", script, Minio::BUCKET]).success().stdout);
        beats.len() > 2
    });
    t.write("finish", "");
    std::io::copy(&mut reader, &mut std::io::sink()).unwrap();
    assert!(run.wait().unwrap().success());
}

#[test]
fn numbers_pass_between_stages_exactly() {
    let t = Test::isolated();
    let numbers = "[104857600000000000123,-9007199254740993,0.1234567890123456789012345]";
    t.write(
        "a/main.tf",
        format!("output \"numbers\" {{ value = {numbers} }}\n"),
    )
    .write(
        "b/main.tf",
        "variable \"numbers\" {}\noutput \"text\" { value = jsonencode(var.numbers) }\n",
    )
    .write(
        "stack.hcl",
        r#"
terraform "a" { source = "./a" }
data "command" "echo" { command = ["echo", jsonencode(terraform.a.outputs.numbers)] }
terraform "b" {
  source = "./b"
  inputs = { numbers = data.command.echo.json }
}"#,
    )
    .apply();
    assert_eq!(output(&t, "terraform.b.outputs.text").trim(), numbers);
}

#[test]
fn what_a_newer_release_wrote_in_the_ledger_is_kept() {
    let t = Test::isolated();
    t.write("stack.hcl", r#"task "a" { command = ["echo", "one"] }"#)
        .apply();
    let file = ".stack/ledger/default.json";
    let read = || serde_json::from_str::<serde_json::Value>(&t.read(file)).unwrap();
    let mut ledger = read();
    ledger["later"] = 1.into();
    ledger["stages"]["task.a"]["later"] = 2.into();
    ledger["stages"]["pulumi.b"] = serde_json::json!({"later": 3});
    t.write(file, ledger.to_string())
        .edit("stack.hcl", "one", "two")
        .apply();
    let now = read();
    assert_ne!(now, ledger);
    let kept =
        [&now, &now["stages"]["task.a"], &now["stages"]["pulumi.b"]].map(|it| it["later"].as_u64());
    assert_eq!(kept, [Some(1), Some(2), Some(3)]);
}

#[test]
fn ten_thousand_instances_apply() {
    let t = Test::isolated();
    let stack = r#"
task "a" {
  for_each = toset([for pair in setproduct(range(100), range(100)) : join("-", pair)])
  command  = ["true"]
}"#;
    t.write("stack.hcl", stack).apply();
    let ledger: serde_json::Value =
        serde_json::from_str(&t.read(".stack/ledger/default.json")).unwrap();
    assert_eq!(ledger["stages"].as_object().unwrap().len(), 10_000);
    assert!(
        ledger["serial"].as_u64().unwrap() < 200,
        "{} whole writes",
        ledger["serial"]
    );
}
