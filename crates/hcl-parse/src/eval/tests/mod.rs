mod constraints;
mod errors;
mod laws;
mod limits;
#[path = "../../../tests/data/expressions/table.rs"]
mod table;
mod values;

use std::collections::BTreeMap;
use std::path::Path;

use super::{Scope, Traversal, Value, evaluate, functions};
use crate::syntax::{Diagnostic, Diagnostics, Expr, SourceFile, parse_expression};

const DATA: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/data/expressions");
const TABLE: &str = include_str!("../../../tests/data/expressions/table.txt");

struct Variables(BTreeMap<String, Value>);

impl Variables {
    /// `u` is unknown, `us` an unknown string, and `secret` sensitive.
    fn usual() -> Self {
        Self(BTreeMap::from([
            ("u".to_owned(), Value::unknown()),
            ("us".to_owned(), Value::unknown_of(super::Type::String)),
            ("secret".to_owned(), Value::string("canary").sensitive()),
        ]))
    }
}

impl Scope for Variables {
    fn resolve(&self, traversal: &Traversal) -> Result<(Value, usize), Diagnostic> {
        let value = self.0.get(&traversal.root).cloned();
        let missing = || Diagnostic::error("no such variable").at(&traversal.span, "");
        Ok((value.ok_or_else(missing)?, 0))
    }

    fn env(&self, name: &str) -> Option<String> {
        (name == "HOME").then(|| "/home/a".to_owned())
    }
}

fn parse_in(dir: &Path, text: &str) -> Expr {
    let file = SourceFile::new(dir.join("stack.hcl"), "stack.hcl", format!("({text}\n)"));
    let parsed = parse_expression(&file).unwrap_or_else(|error| panic!("{text}: {error:?}"));
    Expr::new(
        parsed.file(),
        parsed.node().as_parenthesis().unwrap().inner().clone(),
    )
}

fn parse(text: &str) -> Expr {
    parse_in(Path::new(DATA), text)
}

fn eval(text: &str) -> Result<Value, Diagnostics> {
    evaluate(&parse(text), &Variables::usual())
}

/// All that a user would be told, one problem to a line.
fn told(problems: &Diagnostics) -> String {
    let lines = problems.iter().map(|problem| {
        let labels = problem
            .labels()
            .iter()
            .map(|(span, label)| format!("<{}> {label}", span.text()));
        let labels = labels.collect::<Vec<_>>().join(" ");
        format!("{problem} {labels} {}", problem.help().unwrap_or_default())
    });
    lines.collect::<Vec<_>>().join("\n")
}

#[track_caller]
fn assert_fails(text: &str, wanted: &str) {
    let told = told(
        &eval(text)
            .err()
            .unwrap_or_else(|| panic!("{text} succeeded")),
    );
    assert!(told.contains(wanted), "{text}\n{told}");
}

#[test]
fn results_agree_with_those_recorded_from_terraform() {
    let cases = table::cases(TABLE);
    assert!(cases.len() >= 500);
    let disagreements = cases.iter().filter_map(|case| {
        let found = table::describe(&eval(&case.expression));
        let wanted = case.ours.as_ref().unwrap_or(&case.recorded);
        (found != *wanted).then(|| {
            format!(
                "line {}: {}\n  wanted {wanted}\n  found  {found}\n",
                case.line, case.expression
            )
        })
    });
    let disagreements: String = disagreements.collect();
    assert!(disagreements.is_empty(), "\n{disagreements}");
}

#[test]
fn the_manual_lists_every_function() {
    let path = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../docs/reference/expressions.md");
    let manual = std::fs::read_to_string(path).unwrap();
    let missing: Vec<_> = functions::names()
        .filter(|name| !manual.contains(&format!("`{name}`")))
        .collect();
    assert!(missing.is_empty(), "{missing:?}");
}
