//! Stages run side by side, and a failure only stops what depends on it.

use stack_e2e::Test;

use crate::modules::*;

#[test]
fn a_failure_skips_its_dependents_and_lets_the_rest_finish() {
    let t = Test::isolated();
    let stack = r#"
task "broken" { command = ["sh", "-c", "test -e mended"] }
task "after" {
  depends_on = [task.broken]
  command    = ["touch", "after"]
}
task "beside" { command = ["touch", "beside"] }
"#;
    t.write("stack.hcl", stack);
    t.stack(&["apply", "--auto-approve"])
        .exits(1)
        .says("task.broken")
        .says("skipped");
    assert!(t.exists("beside") && !t.exists("after"));
    t.write("mended", "").apply();
    assert!(t.exists("after"));
}

#[test]
fn independent_stages_run_at_the_same_time() {
    let t = Test::isolated();
    // Opening a FIFO blocks until the other end is opened too.
    let stack = r#"
task "writer" { command = ["sh", "-c", "echo met > meeting"] }
task "reader" { command = ["sh", "-c", "cat meeting > heard"] }
"#;
    t.write("stack.hcl", stack)
        .run("mkfifo", &["meeting"])
        .success();
    t.apply();
    assert_eq!(t.read("heard"), "met\n");
}

#[test]
fn parallel_inits_share_a_cold_plugin_cache_safely() {
    let t = Test::isolated();
    let names = ["a", "b", "c", "d"];
    for name in names {
        t.write(
            format!("{name}/main.tf"),
            "resource \"random_id\" \"x\" { byte_length = 2 }\n",
        );
    }
    t.write(
        "stack.hcl",
        names
            .map(|name| format!("terraform \"{name}\" {{ source = \"./{name}\" }}\n"))
            .concat(),
    );
    t.write("cache/.keep", "")
        .set_env("TF_PLUGIN_CACHE_DIR", t.path("cache"))
        .apply();
    assert!(
        names
            .iter()
            .all(|name| resources(&t, name) == ["random_id.x"])
    );

    t.forget_calls();
    t.apply();
    let mut subcommands: Vec<_> = t
        .calls()
        .iter()
        .map(|call| call.subcommand().to_owned())
        .collect();
    subcommands.sort();
    assert_eq!(
        subcommands,
        ["plan", "plan", "plan", "plan", "version"],
        "an unchanged stage costs one process"
    );
}
