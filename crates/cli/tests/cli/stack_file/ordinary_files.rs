//! Files as people really save them.

use serde_json::json;

use crate::Test;
use crate::editors::{declarations, output, ways_to_save, write_var_files};

#[test]
fn a_stack_file_reads_the_same_however_it_is_saved() {
    let t = Test::new();
    let text = "# Réseau\noutput \"clé\" {\n  value = <<-E\n    crème\n    brûlée\n  E\n}\n";
    for (way, bytes) in ways_to_save(text) {
        t.write("stack.hcl", bytes);
        assert_eq!(output(&t, &["clé"]), "crème\nbrûlée\n", "{way}");
    }
}

#[test]
fn var_files_read_the_same_however_they_are_saved() {
    let t = Test::new();
    let names = write_var_files(&t);
    t.write("stack.hcl", declarations(names.len()));
    let mut args = vec!["all"];
    args.extend(names.iter().flat_map(|name| ["--var-file", name]));
    assert_eq!(output(&t, &args), json!(vec!["crème\n"; names.len()]));
}

#[test]
fn a_slip_of_the_editor_is_named() {
    let t = Test::new();
    let slips: [(&str, &[u8], &str); 9] = [
        (
            "stack.hcl",
            "locals { a = “x” }".as_bytes(),
            "a curly quote",
        ),
        (
            "stack.hcl",
            "locals {\u{a0}a = 1 }".as_bytes(),
            "a non-breaking space",
        ),
        (
            "stack.hcl",
            "locals { a\u{200b} = 1 }".as_bytes(),
            "an invisible character",
        ),
        ("stack.hcl", b"# caf\xe9\n", "Latin-1"),
        ("v.tfvars", "v0 = “x”".as_bytes(), "a curly quote"),
        ("v.json", "{“v0”: 1}".as_bytes(), "curly quotes"),
        ("v.json", b"{\"v0\": 1,}", "trailing commas"),
        ("v.yaml", b"v0:\n\t- a: 1\n", "indent with spaces"),
        ("v.yaml", b"v0: { on: 1 }\n", "needs quotes"),
    ];
    for (name, bytes, cause) in slips {
        t.write("stack.hcl", declarations(1)).write(name, bytes);
        t.stack(&["validate", "--var-file", name])
            .exits(1)
            .says(cause)
            .says(name);
    }
}
