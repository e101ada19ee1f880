//! Files as people really save them, in the places where they really keep them.

use std::os::unix::fs::symlink;

use serde_json::json;
use stack_e2e::Test;
use stack_e2e::editors::{declarations, output, write_var_files};

#[test]
fn a_modules_var_files_read_the_same_however_they_are_saved() {
    let t = Test::isolated();
    let mut names = write_var_files(&t);
    let count = names.len();
    for (name, text) in [
        ("empty.json", ""),
        ("empty.tfvars", ""),
        ("comment.yaml", "# none\n"),
    ] {
        t.write(name, text);
        names.push(name.to_owned());
    }
    t.write("m/main.tf", declarations(count));
    let stage = format!(
        "terraform \"m\" {{\nsource = \"./m\"\nvar_files = {}\n}}",
        json!(names)
    );
    t.write("stack.hcl", stage).apply();
    assert_eq!(
        output(&t, &["terraform.m.outputs.all"]),
        json!(vec!["crème\n"; count])
    );
    assert!(t.files_containing(".stack", "# é").is_empty());

    t.edit("m/main.tf", "\"v0\" {}", "\"v0\" { type = string }");
    t.write("comment.yaml", "v0: 1.10\n");
    t.stack(&["plan"])
        .exits(1)
        .says("comment.yaml: a string in `v0` needs quotes");
}

#[test]
fn a_stack_works_in_an_odd_folder_behind_a_link_and_from_below() {
    let t = Test::isolated();
    let home = "Mes données/l'été & co";
    let stack =
        "terraform \"m\" {\nsource = \"./mon réseau\"\ninputs = { v0 = file(\"à lire\") }\n}";
    t.write(format!("{home}/stack.hcl"), stack)
        .write(format!("{home}/mon réseau/main.tf"), declarations(1))
        .write(format!("{home}/à lire"), "ici")
        .write(format!("{home}/docs/deep/x"), "");
    symlink(home, t.path("link")).unwrap();
    t.stack(&["-C", "link", "apply", "--auto-approve"])
        .success();
    let below = t
        .stack_command(&["plan", "--detailed-exitcode"])
        .dir("link/docs/deep");
    below.run().exits(0);
    let file = format!("{home}/stack.hcl");
    assert_eq!(
        output(&t, &["-f", &file, "terraform.m.outputs.all"]),
        json!(["ici"])
    );
}
