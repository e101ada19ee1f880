//! An error of the operating system says what was done to which path, why it failed and what to do.

use std::os::unix::fs::symlink;

use super::{help, typed};
use crate::Test;

#[test]
fn no_message_is_a_bare_error_of_the_system() {
    let t = Test::with_programs(&["true"]);
    t.write("stack.hcl", r#"task "a" { command = ["true"] }"#)
        .write("folder/file", "")
        .write("blocked/stack.hcl", "")
        .write("blocked/.stack", "");
    symlink("circle", t.path("circle")).unwrap();
    for (line, expected) in [
        (
            "-C gone plan",
            "folder gone: there is no such file or folder",
        ),
        (
            "-C stack.hcl plan",
            "stack.hcl: a file stands where a folder",
        ),
        ("plan -f gone.hcl", "read gone.hcl: there is no such file"),
        (
            "plan --var-file folder",
            "folder: it is a folder, not a file",
        ),
        ("fmt circle", "circle: its symbolic links lead in a circle"),
        (
            "apply --report gone/page.html",
            "gone/page.html: there is no",
        ),
        ("-C blocked plan", ".stack: something is already there"),
        ("exec task.a -- gone", "cannot run `gone`: there is no such"),
    ] {
        let run = typed(&t, &format!("stack {line}")).exits(1);
        run.says(expected).never_says("os error");
        assert!(!help(&run).is_empty());
    }
    let run = t.stack(&["plan", "-f", "gone.hcl", "--json"]).exits(1);
    assert!(run.json()["diagnostics"][0]["help"].is_string());
    run.never_says("os error");
}
