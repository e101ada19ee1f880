//! Every test that docs/guarantees.md cites exists, and runs without `--full`.

use std::fs;

use regex::Regex;
use xtask::workspace_root;

/// A citation is a link whose text is a test's name and whose target is its file.
fn citation() -> Regex {
    Regex::new(r"\[(\w+)\]\((\S+?\.rs)\)").unwrap()
}

fn page() -> String {
    fs::read_to_string(workspace_root().join("docs/guarantees.md")).unwrap()
}

/// Why a default run would leave the test out. `syn` would miss the tests inside `proptest!`.
fn fault(source: &str, name: &str) -> Option<&'static str> {
    let function = format!("fn {name}(");
    let upwards = source.lines().rev().map(str::trim);
    let above = upwards.skip_while(|line| !line.contains(&function)).skip(1);
    let attributes = above.filter(|line| !line.starts_with("//"));
    let attributes: Vec<_> = attributes
        .map_while(|line| line.strip_prefix("#["))
        .collect();
    let is_test = |it: &&str| it.trim_start_matches("tokio::").starts_with("test");
    if attributes.iter().any(is_test) {
        let is_ignored = attributes.iter().any(|it| it.contains("ignore"));
        is_ignored.then_some("is ignored")
    } else {
        Some("is missing")
    }
}

#[test]
fn every_cited_test_runs_by_default() {
    let page = page();
    assert!(citation().is_match(&page), "the page cites no test");
    let mut faults = Vec::new();
    for (_, [name, file]) in citation().captures_iter(&page).map(|found| found.extract()) {
        let source = fs::read_to_string(workspace_root().join("docs").join(file));
        let fault = fault(&source.unwrap_or_default(), name);
        faults.extend(fault.map(|fault| format!("{file}: the test {name} {fault}")));
    }
    assert!(faults.is_empty(), "{}", faults.join("\n"));
}

#[test]
fn every_promise_in_a_table_cites_a_test() {
    let (page, citation) = (page(), citation());
    let is_promise = |line: &&str| line.starts_with("| ") && line.contains(". |");
    for promise in page.lines().filter(is_promise) {
        assert!(citation.is_match(promise), "no test holds {promise}");
    }
}

#[test]
fn an_ignored_or_missing_test_is_found() {
    for (source, expected) in [
        ("#[test]\nfn a() {}", None),
        ("/// We ignore b.\n#[tokio::test]\nasync fn a() {}", None),
        ("#[test]\n#[ignore]\nfn b() {}\n#[test]\nfn a() {}", None),
        (
            "#[test]\n#[ignore = \"slow\"]\nfn a() {}",
            Some("is ignored"),
        ),
        ("#[ignore]\n// Why.\n#[test]\nfn a() {}", Some("is ignored")),
        ("#[test]\nfn ab() {}", Some("is missing")),
        ("// #[test]\nfn a() {}", Some("is missing")),
    ] {
        assert_eq!(fault(source, "a"), expected, "{source}");
    }
}
