//! `stack drift` tells what was changed outside from what was edited.

mod helm;
mod nomad;
mod tasks;
mod terraform;

use serde_json::Value;
use stack_e2e::Test;

/// One line for each finding of `stack drift`, which must exit with `code`.
#[track_caller]
fn findings(t: &Test, code: i32) -> Vec<String> {
    let report = t.stack(&["drift", "--json"]).exits(code).json();
    assert_eq!(report["format_version"], "1");
    let mut lines = Vec::new();
    for stage in list(&report["stages"]) {
        let name = text(&stage["address"]);
        for drift in list(&stage["drift"]) {
            let (address, kind) = (text(&drift["address"]), text(&drift["kind"]));
            let fields: String = list(&drift["fields"]).map(field).collect();
            lines.push(format!("{name}: {address} {kind}{fields}"));
        }
        if stage["unapplied"] != "none" {
            let changes: String = list(&stage["unapplied_changes"])
                .map(|change| format!(" {}", text(&change["address"])))
                .collect();
            let action = text(&stage["unapplied"]);
            lines.push(format!("{name}: unapplied {action}{changes}"));
        }
        lines.extend(list(&stage["unchecked"]).map(|_| format!("{name}: unchecked")));
    }
    lines
}

#[track_caller]
fn assert_clean(t: &Test) {
    assert_eq!(findings(t, 0), [""; 0]);
}

fn list(json: &Value) -> impl Iterator<Item = &Value> {
    json.as_array().unwrap().iter()
}

fn text(json: &Value) -> &str {
    json.as_str().unwrap()
}

fn field(field: &Value) -> String {
    let side = |side: &Value| match side["kind"].as_str() {
        Some("known") => side["value"].to_string(),
        kind => kind.unwrap_or("absent").to_owned(),
    };
    let (applied, found) = (side(&field["before"]), side(&field["after"]));
    format!(", {} {applied} > {found}", text(&field["path"]))
}
