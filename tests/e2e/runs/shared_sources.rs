//! Saved plans, `--since` and `--changed` agree on what a stage is made of.

use stack_e2e::Test;

use crate::modules::*;
use crate::runs::changed::assert_skips_everything;

const STACK: &str = r#"
terraform "linked" { source = "./linked" }
terraform "local" { source = "./local" }
terraform "input" {
  source = "./input"
  inputs = { path = "../common/input" }
}
terraform "template" { source = "./template" }
task "script" { command = ["sh", "scripts/run.sh"] }
"#;

#[test]
fn each_way_to_a_file_counts_for_all_three() {
    let t = Test::isolated();
    // No plan shows the text, so only the list of sources can tell.
    let reads = |text: &str| format!("{THING}locals {{ text = {text} }}\n");
    t.write("stack.hcl", STACK)
        .write(".gitignore", ".terraform*\n*.tfstate*\nplan\n")
        .write("linked/main.tf", THING)
        .write(
            "local/main.tf",
            reads("file(local.path)") + "locals { path = \"${path.module}/../common/local\" }\n",
        )
        .write(
            "input/main.tf",
            reads("file(var.path)") + "variable \"path\" {}\n",
        )
        .write("template/main.tf", reads("templatefile(\"t.tftpl\", {})"))
        .write("template/t.tftpl", "${file(\"../common/template\")}")
        .write(
            "scripts/run.sh",
            ". \"$(dirname \"$0\")/../common/script\"\n",
        );
    let names = ["linked", "local", "input", "template", "script"];
    for name in names {
        t.write(format!("common/{name}"), "# one\n");
    }
    std::os::unix::fs::symlink("../common/linked", t.path("linked/common.tf")).unwrap();
    commit(&t, ".");
    t.stack(&["plan", "--out", "plan"]).success();
    for name in names {
        let file = format!("common/{name}");
        t.write(&file, "# two\n");
        t.stack(&["apply", "plan"])
            .exits(3)
            .says(&format!("{file} has changed"));
        let since = actions(
            &t.stack(&["plan", "--since", "HEAD", "--json"])
                .success()
                .json(),
        );
        assert!(
            since.len() == 1 && since[0].ends_with(name),
            "{name}: {since:?}"
        );
        t.write(&file, "# one\n");
    }

    t.apply();
    assert_skips_everything(&t);
    for name in &names[..4] {
        t.write(format!("common/{name}"), "# two\n").forget_calls();
        t.stack(&["apply", "--auto-approve", "--changed"]).success();
        let calls = t.calls();
        let plans: Vec<_> = calls
            .iter()
            .filter(|call| call.subcommand() == "plan")
            .collect();
        assert!(
            plans.len() == 1 && plans[0].dir.ends_with(name),
            "{name}: {plans:?}"
        );
    }
}
