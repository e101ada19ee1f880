//! `stack fmt` rewrites each file whole or not at all.

use std::fs;
use std::os::unix::fs::{PermissionsExt, symlink};

use crate::Test;
use crate::editors::ways_to_save;

const MESSY: &str = "task   \"a\"{\ncommand=[\"é\",\"b\"] # why\n\tdir=<<E\n  a=1\nE\n}\n";

const TIDY: &str = "task \"a\" {\n  command = [\"é\", \"b\"] # why\n  dir     = <<E\n  a=1\nE\n}\n";

#[test]
fn a_file_keeps_its_encoding_and_line_ends() {
    let t = Test::new();
    let same_ways = ways_to_save(MESSY).into_iter().zip(ways_to_save(TIDY));
    for ((way, messy), (_, tidy)) in same_ways.filter(|((way, _), _)| *way != "tabs") {
        t.write("stack.hcl", messy).stack(&["fmt"]).success();
        assert_eq!(fs::read(t.path("stack.hcl")).unwrap(), tidy, "{way}");
    }
}

#[test]
fn included_files_are_formatted_and_a_broken_one_is_left_alone() {
    let t = Test::new();
    let broken = "task   \"b\" {\ncommand=[“x”]\n}\n";
    t.write("stack.hcl", "stack {\ninclude=[\"parts/*.hcl\"]\n}\n")
        .write("parts/broken.hcl", broken)
        .write("elsewhere/real.hcl", MESSY)
        .write("other.hcl", MESSY);
    symlink("../elsewhere/real.hcl", t.path("parts/link.hcl")).unwrap();
    fs::set_permissions(
        t.path("elsewhere/real.hcl"),
        PermissionsExt::from_mode(0o640),
    )
    .unwrap();

    let check = t.stack(&["fmt", "-check", "--json"]).exits(1).json();
    assert_eq!(
        check["changed"],
        serde_json::json!(["stack.hcl", "parts/link.hcl"])
    );
    assert_eq!(t.read("parts/link.hcl"), MESSY);

    let run = t.stack_command(&["fmt"]).dir("parts").run().exits(1);
    assert_eq!(run.says("curly quote").stdout, "../stack.hcl\nlink.hcl\n");
    assert_eq!(t.read("parts/broken.hcl"), broken);
    assert_eq!(t.read("other.hcl"), MESSY);
    assert_eq!(t.read("elsewhere/real.hcl"), TIDY);
    assert!(t.path("parts/link.hcl").is_symlink());
    let mode = t
        .path("parts/link.hcl")
        .metadata()
        .unwrap()
        .permissions()
        .mode();
    assert_eq!(mode & 0o777, 0o640);

    t.write("parts/broken.hcl", "");
    assert_eq!(t.stack(&["fmt", "--check"]).success().output().trim(), "");
    t.write("parts/broken.hcl", "locals{}\n");
    t.stack(&["fmt", "--check"])
        .exits(1)
        .says("Found 1 file to format");
}

#[test]
fn a_write_that_fails_leaves_the_file_whole() {
    let t = Test::new();
    let long = format!("{MESSY}{}", "# more\n".repeat(2000));
    t.write("stack.hcl", &long);
    // No file may grow past a few kilobytes, as on a disk that fills up.
    let script = "trap '' XFSZ; ulimit -f 8; exec \"$0\" fmt";
    let run = t.command("sh", &["-c", script]).arg(t.stack_binary()).run();
    run.exits(1).says("cannot write stack.hcl");
    assert_eq!(t.read("stack.hcl"), long);
    assert_eq!(fs::read_dir(t.dir()).unwrap().count(), 1);
}

#[test]
fn stdin_is_filtered_and_an_error_in_a_named_file_shows_no_text() {
    let t = Test::new();
    let run = t.stack_command(&["fmt", "-"]).stdin(MESSY).run();
    assert_eq!(run.success().stdout, TIDY);
    t.write("a.tfvars", "token = \"hunter2\";\n");
    t.stack(&["fmt", "a.tfvars"])
        .exits(1)
        .says("a.tfvars:1")
        .never_says("hunter2");
    t.write("main.tf", "")
        .stack(&["fmt"])
        .exits(1)
        .says("terraform fmt");
}
