//! What a ledger has recorded is dropped only when that is asked for.

use crate::{Run, Test};

const TASKS: &str = r#"
task "app" {
  for_each = toset(["a", "b"])
  command  = ["sh", "-c", "echo +${each.key} >> order"]
  destroy  = ["sh", "-c", "echo -${each.key} >> order"]
}
"#;
const USER: &str =
    "task \"user\" {\ndepends_on = [task.app]\ncommand = [\"sh\", \"-c\", \":\"]\n}\n";
const SHARED: &str = "stack {\nname = \"shop\"\nledger = \"file://${stack.root}/ledgers\"\n}\n";

/// The file `order` is empty once the stack has been applied.
fn applied(stack: &str) -> Test {
    let t = Test::with_programs(&["sh"]);
    t.write("stack.hcl", stack).apply();
    t.write("order", "");
    t
}

fn destroy(t: &Test, flags: &[&str]) -> Run {
    t.stack(&[&["destroy", "--auto-approve"], flags].concat())
}

#[test]
fn a_ledger_that_becomes_shared_keeps_its_records() {
    let t = applied(&format!("{TASKS}{USER}"));
    t.write("stack.hcl", format!("{TASKS}{SHARED}"));
    t.stack(&["plan"])
        .success()
        .says("starts from .stack/ledger/default.json")
        .says("task.user  orphaned");
    assert!(!t.exists("ledgers"));

    t.apply();
    assert_eq!(t.read("order"), "");
    assert!(t.read("ledgers/shop/default.json").contains("task.user"));
    assert!(!t.exists(".stack/ledger/default.json"));
    t.apply().never_says("starts from");
}

#[test]
fn a_shared_ledger_that_exists_wins_over_a_local_one() {
    let t = applied(&format!("{TASKS}{SHARED}"));
    t.write("stack.hcl", format!("{TASKS}{USER}")).apply();
    t.write("stack.hcl", format!("{TASKS}{SHARED}"));
    t.apply().never_says("task.user").never_says("starts from");
}

#[test]
fn a_first_environment_block_does_not_hide_what_default_recorded() {
    let t = applied(TASKS);
    t.write("stack.hcl", format!("{TASKS}environment \"dev\" {{}}"));
    t.stack(&["plan", "-e", "dev"])
        .success()
        .says("stages were applied in the environment `default`");
}

#[test]
fn a_mistyped_forget_destroys_nothing() {
    let t = applied(TASKS);
    for pattern in ["task.app[\"A\"]", "task.ap", "*[c]"] {
        destroy(&t, &["--forget", pattern])
            .exits(1)
            .says("matches no stage");
    }
    assert_eq!(t.read("order"), "");
    destroy(&t, &["--forget", "task.app[a]"])
        .success()
        .says("[task.app[\"a\"]] ✓ forgotten")
        .says("✓ task.app[\"a\"]  forgotten");
    assert_eq!(t.read("order"), "-b\n");
}

#[test]
fn an_orphan_can_be_forgotten_alone_or_to_let_a_destroy_go_on() {
    let t = applied(&format!("{TASKS}{USER}"));
    t.write("stack.hcl", TASKS);
    let alone = ["--only", "task.user", "--forget", "task.user"];
    t.stack(&[&["destroy"][..], &alone].concat()).exits(3);
    t.stack(&[&["plan", "--destroy", "--out", "plan"][..], &alone].concat())
        .success()
        .never_says("orphaned");
    t.stack(&["apply", "plan"]).success().says("forgotten");
    t.stack(&["status"]).success().never_says("task.user");
    assert_eq!(t.read("order"), "");

    t.write("stack.hcl", format!("{TASKS}{USER}")).apply();
    t.write("stack.hcl", TASKS);
    destroy(&t, &[]).exits(1).says("task.user is orphaned");
    destroy(&t, &["--forget", "task.user"])
        .success()
        .says("2 deleted");
}

#[test]
fn an_environments_own_ledger_starts_from_the_stacks() {
    let t = Test::with_programs(&["sh"]);
    let environments = "environment \"dev\" {}\nenvironment \"prod\" {}\n";
    t.write("stack.hcl", format!("{TASKS}{SHARED}{environments}"));
    t.stack(&["apply", "--auto-approve", "-e", "prod"])
        .success();
    let own = "\"prod\" { ledger = \"file://${stack.root}/own\" }";
    t.write("order", "").edit("stack.hcl", "\"prod\" {}", own);

    t.stack(&["apply", "--auto-approve", "-e", "prod"])
        .success()
        .says("starts from");
    assert_eq!(t.read("order"), "");
    t.stack(&["status", "-e", "prod"])
        .success()
        .says("own/shop/prod.json")
        .never_says("starts from");
    t.stack(&["apply", "--auto-approve", "-e", "dev"]).success();
    assert!(t.exists("ledgers/shop/dev.json") && !t.exists("own/shop/dev.json"));
}
