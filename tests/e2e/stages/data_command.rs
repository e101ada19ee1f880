//! `data "command"`.

use stack_e2e::Test;

const STACK: &str = r#"
data "command" "login" {
  command = ["./login.sh"]
  env     = { ROLE = "deploy" }
}
data "command" "unused" { command = ["touch", "unused"] }
task "use" {
  unless  = ["test", "-e", "used"]
  command = ["sh", "-c", "echo token $TOKEN; echo $TOKEN > used"]
  env     = { TOKEN = data.command.login.json.token }
}"#;

#[test]
fn output_is_a_secret_that_is_read_only_when_needed() {
    let t = Test::isolated();
    t.write("stack.hcl", STACK);
    t.write(
        "login.sh",
        "#!/bin/sh -x\necho \"{\\\"token\\\": \\\"canary-$ROLE\\\"}\"\n",
    );
    let run = t.stack(&["apply", "--auto-approve", "-v"]).success();
    run.says("token (sensitive)").never_says("canary-deploy");
    assert_eq!(t.read("used"), "canary-deploy\n");
    assert!(t.files_containing(".stack", "canary-deploy").is_empty());
    assert!(!t.exists("unused"));
}

#[test]
fn plain_output_is_read_afresh_on_each_run() {
    let t = Test::isolated();
    t.write(
        "stack.hcl",
        r#"
data "command" "version" {
  command   = ["cat", "version"]
  dir       = "app"
  sensitive = false
}
output "version" { value = "<${data.command.version.stdout}>" }"#,
    );
    for version in ["1.8.2", "1.9.0"] {
        t.write("app/version", format!("{version}\n"));
        t.stack(&["output", "--raw", "version"])
            .success()
            .says(&format!("<{version}>"));
    }
}

#[test]
fn a_bad_command_names_the_source_and_the_cause() {
    let t = Test::isolated();
    t.write("stack.hcl", STACK);
    for (script, cause) in [
        (
            "echo the session has expired >&2; exit 3",
            "the session has expired",
        ),
        ("printf '\\377\\376'", "not UTF-8"),
        ("exec yes", "more than 16 MiB"),
    ] {
        t.write("login.sh", format!("#!/bin/sh\n{script}\n"));
        t.stack(&["apply", "--auto-approve"])
            .exits(1)
            .says("data.command.login")
            .says(cause);
        assert!(!t.exists("used"));
    }
}
