//! A stage's `retry` and `timeout`.

use stack_e2e::Test;

fn flaky_task(retry: &str) -> Test {
    let t = Test::isolated();
    t.write(
        "flaky.sh",
        "#!/bin/sh\necho try >> tries\necho connection reset >&2\ntest $(wc -l < tries) = 3\n",
    );
    t.write("stack.hcl", format!("task \"flaky\" {{\ncommand = [\"./flaky.sh\"]\nretry {{\ndelay = \"10ms\"\n{retry}\n}}\n}}"));
    t
}

#[test]
fn only_matching_failures_are_retried_and_only_so_often() {
    for (retry, code, tries) in [
        ("attempts = 5", 0, 3),
        ("attempts = 2", 1, 2),
        ("attempts = 5\non = [\"quota\", \"conn.* reset\"]", 0, 3),
        ("attempts = 5\non = [\"quota\"]", 1, 1),
    ] {
        let t = flaky_task(retry);
        t.stack(&["apply", "--auto-approve"]).exits(code);
        assert_eq!(t.read("tries").lines().count(), tries, "{retry}");
    }
}

#[test]
#[ignore = "full tier"]
fn a_terraform_stage_is_planned_again_for_a_retry() {
    let t = Test::isolated();
    t.write(
        "m/main.tf",
        r#"
resource "terraform_data" "flaky" {
  provisioner "local-exec" { command = "test -e tried || { touch tried; exit 1; }" }
}"#,
    );
    t.write(
        "stack.hcl",
        r#"
terraform "m" {
  source = "./m"
  retry {
    attempts = 2
    delay    = "10ms"
  }
}"#,
    );
    t.apply();
    assert_eq!(t.applies().len(), 2);
    t.stack(&["plan", "--detailed-exitcode"]).success();
}

#[test]
fn a_timeout_interrupts_once_and_never_kills() {
    let t = Test::isolated();
    t.write("slow.sh", "#!/bin/sh\ntrap 'echo INT >> signals' INT\nuntil test -e release; do sleep 0.02; done\ntouch cleaned-up\n");
    t.write(
        "stack.hcl",
        "task \"slow\" {\ncommand = [\"./slow.sh\"]\ntimeout = \"2s\"\n}",
    );
    let mut apply = t.stack_command(&["apply", "--auto-approve"]).spawn();
    apply.wait_until("the interrupt", || t.exists("signals"));
    t.write("release", "");
    apply.wait().exits(1).says("task.slow timed out after 2s");
    assert_eq!(t.read("signals"), "INT\n");
    assert!(t.exists("cleaned-up"));
}
