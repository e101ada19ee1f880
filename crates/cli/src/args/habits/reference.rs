//! Writes the tables of commands and flags in docs/migrating.md.

use std::path::Path;

use super::commands::COMMANDS;
use super::flags::FLAGS;

const BEGIN: &str = "<!-- Generated from crates/cli/src/args/habits. To update: UPDATE_DOCS=1 cargo test --workspace --bins reference -->\n";
const END: &str = "<!-- End of the generated tables. -->";

fn row(lead: &str, names: &[&str], answer: &str) -> String {
    let names = Vec::from_iter(names.iter().map(|name| format!("`{name}`"))).join(", ");
    let (first, rest) = answer.split_at(1);
    let answer = match answer.starts_with("stack ") {
        true => format!("`stack`{}", answer.trim_start_matches("stack")),
        false => format!("{}{rest}", first.to_uppercase()),
    };
    format!("| {lead}{names} | {answer} |\n")
}

fn tables() -> String {
    let mut text = "\n| Tool | Command | With `stack` |\n|---|---|---|\n".to_owned();
    for habit in COMMANDS {
        text += &row(&format!("{:?} | ", habit.tool), habit.names, habit.answer);
    }
    text += "\n| Flag | With `stack` |\n|---|---|\n";
    for (names, answer) in FLAGS {
        text += &row("", names, answer);
    }
    text + "\n"
}

#[test]
fn the_tables_are_up_to_date() {
    let path = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../docs/migrating.md");
    let written = std::fs::read_to_string(&path).unwrap();
    let before = written.split_once(BEGIN).unwrap().0;
    let after = written.split_once(END).unwrap().1;
    let page = format!("{before}{BEGIN}{}{END}{after}", tables());
    if std::env::var_os("UPDATE_DOCS").is_some() {
        return std::fs::write(&path, page).unwrap();
    }
    assert!(
        written == page,
        "docs/migrating.md is stale; run this test with UPDATE_DOCS=1"
    );
}
