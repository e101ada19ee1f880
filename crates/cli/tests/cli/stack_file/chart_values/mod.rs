//! What `validate` says of the values for a local chart.

mod schema;
mod unread;

use serde_json::Value as Json;

use crate::Test;

fn chart(t: &Test, folder: &str, more: &str) {
    let name = folder.rsplit('/').next().unwrap();
    let about = format!("apiVersion: v2\nname: {name}\nversion: 1.0.0\n{more}");
    t.write(format!("{folder}/Chart.yaml"), about);
}

fn app() -> Test {
    let t = Test::new();
    chart(&t, "app", "");
    t
}

/// `var.later` is not known.
fn stage(t: &Test, arguments: &str) {
    let text = format!("helm \"app\" {{\nchart = \"./app\"\n{arguments}\n}}\n");
    t.write("stack.hcl", text + "variable \"later\" {}\n");
}

/// The paths that the problems of this severity name, with spaces between them.
fn named(t: &Test, severity: &str) -> String {
    let report = t.stack(&["validate", "--json"]).json();
    let problems = report["diagnostics"].as_array().unwrap().iter();
    let path = |it: &Json| {
        let message = it["message"].as_str().unwrap();
        message.split('`').nth(1).unwrap_or(message).to_owned()
    };
    let mut paths = Vec::from_iter(problems.filter(|it| it["severity"] == severity).map(path));
    paths.sort();
    paths.join(" ")
}
