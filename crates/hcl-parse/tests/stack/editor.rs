//! What is offered at a position, from the text and the schema alone.

use std::collections::BTreeSet;
use std::sync::Arc;

use stack_hcl_parse::stack::editor::{Code, Interface, Outline, View};
use stack_hcl_parse::syntax::SourceFile;

const DECLARED: &str = "variable \"region\" {}\nlocals {\n  zone = 1\n}\n";

/// What is offered at the `|`, with nothing known but the text.
fn offered(text: &str) -> Vec<String> {
    let offset = text.find('|').unwrap();
    let text = format!("{}\n{DECLARED}", text.replace('|', ""));
    let outline = Outline::of(&SourceFile::new("/stack.hcl", "stack.hcl", text));
    let (given, read) = (BTreeSet::new(), |_: &Code| Arc::new(Interface::default()));
    let view = View::new(vec![&outline], (None, &[]), &given, &read);
    let found = view.complete(&outline, offset).into_iter();
    found.map(|(field, ..)| field.name).collect()
}

#[test]
fn references_complete_in_text_that_does_not_parse() {
    for value in [
        "var.|",
        "var.re|",
        "[var.|",
        "{ a = var.|",
        "upper(var.|",
        "\"${var.|",
        "\"a ${var.|\"",
        "\"${var.|}\"",
        "<<E\n  ${var.|}\nE",
        "<<E\n  ${var.|\nE",
        "x[var.|",
        "[for a in var.|",
        "\"open\n  dir = var.|",
        "foo(]\n  dir = var.|",
        "\"%{ if var.|",
    ] {
        for end in ["", "\n}"] {
            let text = format!("task \"a\" {{\n  triggers = {value}{end}");
            assert_eq!(offered(&text), ["region"], "{text}");
        }
    }
}

#[test]
fn nothing_is_offered_in_comments_and_strings() {
    for text in [
        "# var.|",
        "locals {\n  a = \"var.|\"\n}",
        "locals {\n  a = <<E\nvar.|\nE\n}",
    ] {
        assert_eq!(offered(text), [""; 0], "{text}");
    }
}

#[test]
fn the_schema_gives_blocks_arguments_and_scope() {
    let has = |text: &str, name: &str| offered(text).iter().any(|it| it == name);
    assert!(has("|", "helm") && has("ter|", "terraform"));
    assert!(has("data \"|", "vault") && has("defaults \"|\" {}", "nomad"));
    assert!(
        has("helm \"a\" {\n  |\n}", "chart") && !has("helm \"a\" {\n  chart = 1\n  |\n}", "chart")
    );
    assert!(
        has("removed \"helm\" \"a\" {\n  |", "destroy")
            && has("task \"a\" {\n  ready {\n  |", "tcp")
    );
    assert!(
        has("task \"a\" {\n  dir = |\n}", "stage") && has("task \"a\" {\n  dir = up|\n}", "upper")
    );
    assert!(
        !has("task \"a\" {\n  dir = |\n}", "each")
            && !has("variable \"a\" {\n  default = |\n}", "var")
    );
}

#[test]
fn any_part_of_a_file_has_an_outline_and_answers_at_any_position() {
    let whole = "helm \"é\" {\n  values = merge({ \"a\" = [for x in var.a : \"${x[\"k\"]}🚀\"] }, f(1).b)\n  m = <<-E\n  %{ if a }${local.b.*.c}\n  E\n}\n";
    let (given, read) = (BTreeSet::new(), |_: &Code| Arc::new(Interface::default()));
    let cuts = || whole.char_indices().map(|(at, _)| at);
    let parts = cuts().flat_map(|at| [whole[..at].to_owned(), whole[at..].to_owned()]);
    for text in parts.chain(["a = ".to_owned() + &"[{(\"${".repeat(500)]) {
        let outline = Outline::of(&SourceFile::new("/stack.hcl", "", text.clone()));
        let view = View::new(vec![&outline], (None, &[]), &given, &read);
        for (offset, _) in text.char_indices().take(150).step_by(3) {
            for (_, span, _) in view.complete(&outline, offset).iter().take(1) {
                assert!(text.get(span.range()).is_some(), "{text} at {offset}");
            }
            view.hover(&outline, offset);
        }
    }
}
