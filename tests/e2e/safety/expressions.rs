//! The evaluator's table of expressions, against the real `terraform console`.

#[path = "../../../crates/hcl-parse/tests/data/expressions/table.rs"]
mod table;

use base64::Engine as _;
use stack_e2e::{Engine, Test};
use stack_hcl_parse::eval::{Value, evaluate_constant};
use stack_hcl_parse::syntax::{Diagnostics, SourceFile, parse_expression};

const DATA: &str = "../../crates/hcl-parse/tests/data/expressions";

#[test]
fn expressions_mean_what_they_mean_in_terraform() {
    let t = Test::isolated();
    if t.engine() != Engine::Terraform {
        t.skip("the table describes only the current Terraform");
        return;
    }
    t.copy(DATA, ".");
    let text = t.read("table.txt");
    let cases = table::cases(&text);
    let live = ask_terraform(&t, &cases);
    assert_eq!(live.len(), cases.len());

    if std::env::var_os("RECORD").is_some() {
        let mut lines: Vec<String> = text.lines().map(str::to_owned).collect();
        for (case, live) in cases.iter().zip(&live) {
            lines[case.line - 1] = format!("=> {live}");
        }
        let path = format!("{}/{DATA}/table.txt", env!("CARGO_MANIFEST_DIR"));
        return std::fs::write(path, lines.join("\n") + "\n").unwrap();
    }
    for (case, live) in cases.iter().zip(&live) {
        let expression = &case.expression;
        assert_eq!(*live, case.recorded, "the record is stale: {expression}");
        let file = SourceFile::new(
            t.path("stack.hcl"),
            "stack.hcl",
            format!("({expression}\n)"),
        );
        let ours = table::describe(&evaluate_constant(&parse_expression(&file).unwrap()));
        assert_eq!(&ours, case.ours.as_ref().unwrap_or(live), "{expression}");
    }
}

/// The console stops at its first error, so each case is wrapped: `[value]`, or `[]` if it fails.
fn ask_terraform(t: &Test, cases: &[table::Case]) -> Vec<String> {
    let wrapped = cases
        .iter()
        .map(|case| format!("try([\n{}\n], []),\n", case.expression));
    t.write(
        "main.tf",
        format!("locals {{\nall = [\n{}]\n}}\n", wrapped.collect::<String>()),
    );
    let console = |question: &str| {
        let run = t
            .command("terraform", &["console", "-no-color"])
            .stdin(question)
            .run();
        assert_eq!(run.stderr, "");
        run.stdout.trim().to_owned()
    };

    let values = console(
        "base64encode(jsonencode([for it in local.all : [issensitive(jsonencode(it)), nonsensitive(jsonencode(it))]]))",
    );
    let values = base64::engine::general_purpose::STANDARD
        .decode(values.trim_matches('"'))
        .unwrap();
    let values: Vec<(bool, String)> = serde_json::from_slice(&values).unwrap();
    let types = console("nonsensitive(type(local.all))");
    let types = types
        .strip_suffix("])")
        .unwrap()
        .split("\n    tuple(")
        .skip(1);

    let describe = |((sensitive, json), ty): ((bool, String), &str)| {
        if json == "[]" {
            return "error".to_owned();
        }
        let ty = ty
            .replace([' ', '\n', '"'], "")
            .replace(",]", "]")
            .replace(",}", "}")
            .replace(",)", ")");
        let ty = ty.replace(':', "=").replace("dynamic", "any");
        let ty = ty.strip_prefix('[').unwrap().strip_suffix("]),").unwrap();
        let mark = if sensitive { "sensitive " } else { "" };
        format!("{mark}{ty} {}", &json[1..json.len() - 1])
    };
    values.into_iter().zip(types).map(describe).collect()
}
