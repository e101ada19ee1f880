//! `stack fmt`, held against the engine's own `fmt`.

use std::fs;

use regex::{Captures, Regex};
use stack_e2e::Test;
use walkdir::WalkDir;

/// Mangles the spaces of a text, the same way for one seed.
fn mess_up(text: &str, seed: u64) -> String {
    let mut state = seed;
    let mut pick = |choices: &[&'static str]| {
        state = state
            .wrapping_mul(6364136223846793005)
            .wrapping_add(1442695040888963407);
        choices[(state >> 33) as usize % choices.len()]
    };
    let places = Regex::new(r"(?m)^[ \t]+| = |, |[(\[]|[,{]$").unwrap();
    let mangled = places.replace_all(text, |found: &Captures| match &found[0] {
        " = " => pick(&["=", " =", "   =\t", " = /* c */"]).to_owned(),
        ", " => pick(&[",", " , ", ",\t"]).to_owned(),
        open @ ("(" | "[") => format!("{}{open}{}", pick(&["", " "]), pick(&["", "  "])),
        last @ ("," | "{") => format!("{last}{}", pick(&["", "  ", "# c ", "   // é", "\n"])),
        _ => pick(&["", " ", "\t", "      "]).to_owned(),
    });
    mangled.into_owned()
}

/// The repository's own HCL, and every expression that the evaluator is tested on.
fn samples() -> Vec<String> {
    let root = xtask::workspace_root();
    let files = ["stacks", "tests/e2e"]
        .into_iter()
        .flat_map(|dir| WalkDir::new(root.join(dir)).sort_by_file_name());
    let mut samples: Vec<String> = (files.flatten())
        .filter(|it| {
            it.path()
                .extension()
                .is_some_and(|end| end == "tf" || end == "hcl")
        })
        .map(|it| fs::read_to_string(it.path()).unwrap())
        .collect();
    let table = root.join("crates/hcl-parse/tests/data/expressions/table.txt");
    let table = fs::read_to_string(table).unwrap();
    let lines: Vec<_> = table.lines().collect();
    let expressions = lines
        .windows(3)
        .filter(|it| it[0].starts_with("=> ") && it[2].starts_with("=> "));
    let arguments: Vec<_> = (expressions.zip(1..))
        .map(|(it, number)| format!("a{number} = {}\n", it[1]))
        .filter(|argument| parses(argument))
        .collect();
    samples.extend(arguments.chunks(20).map(<[String]>::concat));
    samples
}

fn parses(text: &str) -> bool {
    use stack_hcl_parse::syntax::{SourceFile, parse_body};
    parse_body(&SourceFile::new("x", "x", text)).is_ok()
}

#[test]
fn the_layout_is_that_of_terraform_fmt_and_is_stable() {
    let t = Test::isolated();
    let mut inputs = samples();
    inputs.push(include_str!("../fixtures/awkward-layout.txt").to_owned());
    let mangled: Vec<_> = inputs
        .iter()
        .zip(0..)
        .map(|(text, seed)| mess_up(text, seed))
        .collect();
    inputs.extend(mangled.into_iter().filter(|text| parses(text)));
    let names: Vec<_> = (0..inputs.len())
        .map(|number| format!("ours/{number}.tf"))
        .collect();
    for (name, text) in names.iter().zip(&inputs) {
        t.write(name, text)
            .write(name.replace("ours", "theirs"), text);
    }
    let files: Vec<_> = names.iter().map(String::as_str).collect();
    let changed = t.stack(&[&["fmt"], &files[..]].concat()).success().stdout;
    assert!(changed.lines().count() > 100, "{changed}");
    // An old engine refuses some of the new syntax, and leaves such a file alone.
    let theirs = || t.terraform("theirs", &["fmt", "-no-color"]);
    // It unwraps `"${"${x}"}"` by one level each time.
    let settled = (0..5).map(|_| theirs()).find(|run| run.stdout.is_empty());
    let refusals = settled.unwrap().stderr;
    assert!(refusals.matches("Error:").count() < 20, "{refusals}");
    for (number, name) in names.iter().enumerate() {
        if !refusals.contains(&format!("on {number}.tf line")) {
            let (ours, theirs) = (t.read(name), t.read(name.replace("ours", "theirs")));
            let difference = ours.lines().zip(theirs.lines()).find(|(a, b)| a != b);
            assert!(ours == theirs, "{name}: {difference:#?}");
        }
    }
    let again = t.stack(&[&["fmt", "--check"], &files[..]].concat());
    assert_eq!(again.success().stdout, "");
}
