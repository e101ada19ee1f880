//! Past each limit the refusal is clear, and comes within 1 GB of memory and 10 s of CPU.

use crate::{Run, Test};

#[track_caller]
fn assert_refused(t: &Test, args: &[&str], reason: &str) {
    run_capped(t, args).exits(1).says(reason);
}

/// The kernel ends a run that passes either cap, which then has no exit code.
fn run_capped(t: &Test, args: &[&str]) -> Run {
    let capped = "ulimit -v 976562 && ulimit -t 10 && exec \"$@\"";
    let mut command = t.command("sh", &["-c", capped, "sh"]).arg(t.stack_binary());
    for arg in args {
        command = command.arg(arg);
    }
    // Each thread's arena reserves address space that it does not use, and threads go by the cores.
    command
        .env("MALLOC_ARENA_MAX", "2")
        .env("TOKIO_WORKER_THREADS", "2")
        .run()
}

#[track_caller]
fn assert_invalid(t: &Test, stack: &str, reason: &str) {
    assert_refused(t.write("stack.hcl", stack), &["validate"], reason);
}

fn instances(count: usize, argument: &str) -> String {
    let keys = format!("toset([for n in range({count}) : tostring(n)])");
    format!("task \"t\" {{\nfor_each = {keys}\ncommand = [\"true\"]\n{argument}\n}}\n")
}

#[test]
fn a_file_that_is_too_large_or_too_deep_is_refused() {
    let t = Test::new();
    t.write("stack.hcl", "");
    std::fs::File::create(t.path("huge.json"))
        .unwrap()
        .set_len(4 << 30)
        .unwrap();
    assert_refused(&t, &["validate", "-f", "huge.json"], "limit of 32 MiB");
    assert_refused(
        &t,
        &["validate", "--var-file", "huge.json"],
        "limit of 32 MiB",
    );
    let dense = format!("[{}1]", "1,".repeat(4_000_000));
    t.write("dense.json", format!("{{\"v\": {dense}}}"));
    assert_refused(
        &t,
        &["validate", "--var-file", "dense.json"],
        "1000000 words and symbols",
    );
    assert_invalid(
        &t,
        &format!("locals {{ a = {dense} }}"),
        "1000000 words and symbols",
    );
    for (open, close) in [("a {\n", "}\n"), ("[\n", "]\n"), ("(\n", ")\n")] {
        let start = if open.starts_with('a') { "" } else { "a = " };
        let nested = format!("{start}{}{}", open.repeat(10_000), close.repeat(10_000));
        assert_invalid(&t, &nested, "64 nested levels");
    }
}

#[test]
fn a_value_that_is_too_large_is_refused() {
    let t = Test::new();
    t.write("self.tftpl", "${templatefile(\"self.tftpl\", {})}");
    for (value, reason) in [
        ("range(1e12)", "1000000"),
        ("templatefile(\"self.tftpl\", {})", "includes itself"),
        ("indent(1e15, \"a\\nb\")", "32 MiB"),
    ] {
        assert_invalid(&t, &format!("locals {{ a = {value} }}"), reason);
    }
    assert_invalid(&t, &instances(10_001, ""), "the limit is 10000");
}

#[test]
#[ignore = "full tier"]
fn nested_loops_are_refused_once_for_all_instances() {
    let t = Test::new();
    let loops = "[for a in range(1000) : [for b in range(1000) : [for c in range(1000) : c]]]";
    assert_invalid(
        &t,
        &instances(1000, &format!("triggers = {loops}")),
        "too much work",
    );
}

#[test]
#[ignore = "full tier"]
fn many_large_values_are_refused_together() {
    let t = Test::new();
    t.write("big", "x".repeat(10 << 20));
    let copies: String = (0..300)
        .map(|n| format!("a{n} = \"${{local.big}}{n}\"\n"))
        .collect();
    assert_invalid(
        &t,
        &format!("locals {{\nbig = file(\"big\")\n{copies}}}"),
        "256 MiB",
    );
    let stage = instances(9000, "env = { A = \"${local.big}${each.key}\" }");
    assert_invalid(
        &t,
        &format!("locals {{ big = file(\"big\") }}\n{stage}"),
        "256 MiB",
    );
}

#[test]
fn a_command_that_never_stops_printing_is_refused() {
    let t = Test::with_programs(&["yes", "echo"]);
    let stack = r#"
        data "command" "flood" { command = ["yes"] }
        task "t" { command = ["echo", nonsensitive(data.command.flood.stdout)] }"#;
    assert_refused(t.write("stack.hcl", stack), &["plan"], "more than 16 MiB");
}

#[test]
fn a_large_secret_document_within_the_limit_is_read() {
    let t = Test::with_programs(&["cat", "printenv"]);
    let entries =
        (0..200_000).map(|n| format!(r#""k{n}": {{"password": "{n:x}-Made-up-{n:032}"}}"#));
    t.write(
        "inventory.json",
        format!("{{{}}}", Vec::from_iter(entries).join(",")),
    )
    .write(
        "stack.hcl",
        r#"
data "command" "all" { command = ["cat", "inventory.json"] }
task "t" {
  command = ["printenv", "PASSWORD"]
  env     = { PASSWORD = data.command.all.json.k7.password }
}"#,
    );
    run_capped(&t, &["apply", "--auto-approve", "-v"])
        .success()
        .says("(sensitive)")
        .never_says("Made-up");
}
