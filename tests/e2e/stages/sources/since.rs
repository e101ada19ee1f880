//! `--since` in the repositories that only git itself can read.

use stack_e2e::Test;

use super::upstream::git;
use crate::modules::actions;

const STACK: &str = r#"
task "a" { command = ["sh", "a/run.sh"] }
task "b" { command = ["sh", "b/run.sh"] }
"#;

#[test]
fn every_format_of_repository_gives_the_same_stages() {
    let filter = "config filter.mirror.clean rev;config filter.mirror.smudge rev";
    for (format, before, after) in [
        ("reftable", "status", "status"),
        ("files", "status", "update-index --split-index"),
        ("files", "status", "sparse-checkout set --sparse-index a b"),
        ("files", filter, "status"),
    ] {
        let t = Test::isolated();
        t.write("stack.hcl", STACK).write(
            ".gitattributes",
            "*.sh filter=mirror\n*.hcl filter=mirror\n",
        );
        for folder in ["a", "b", "c"] {
            t.write(format!("{folder}/run.sh"), "true\n");
        }
        // An older git ignores the variable.
        t.set_env("GIT_DEFAULT_REF_FORMAT", format);
        for line in format!("init -q;{before};add .;commit -qm first;{after}").split(';') {
            git(&t, ".", line);
        }
        // Git has to read a file whose time has changed.
        t.write("a/run.sh", "true\n")
            .write("b/run.sh", "true; true\n");
        let plan = t.stack(&["plan", "--since", "HEAD", "--json"]).success();
        let stages = actions(&plan.json());
        assert!(
            stages.len() == 1 && stages[0].ends_with("task.b"),
            "{format} {after}: {stages:?}"
        );
    }
}
