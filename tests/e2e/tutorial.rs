//! Follows the README, the tutorial, and the example that opens each guide, as they are written.
//!
//! A fence after a line that ends in `` `PATH`: `` is that file, or with `diff` an edit to it. In a
//! `console` fence each `$` line is run, and the lines after it must be printed in that order, with
//! `…` for any text.

use std::fs;

use regex::Regex;
use stack_e2e::{Terminal, Test};
use xtask::workspace_root;

const QUESTION: &str = "Only yes is accepted:";

#[test]
fn the_tutorial_does_what_it_says() {
    follow(&Test::isolated(), &page("tutorial.md"));
}

/// The flagship's own test follows the README's section on it.
#[test]
fn the_readme_does_what_it_says() {
    follow_readme(&Test::isolated(), "In a Terraform folder");
    follow_readme(Test::isolated().copy_example("eks"), "EKS in one root");
    assert_eq!(page("../README.md").matches("```console").count(), 3);
}

pub fn follow_readme(t: &Test, heading: &str) {
    let readme = page("../README.md");
    let (_, rest) = readme.split_once(&format!("# {heading}\n")).unwrap();
    follow(t, rest.split("\n#").next().unwrap());
}

/// Makes a test for each guide, which first starts the server that is named after the arrow.
macro_rules! guides {
    ($($name:ident $(=> $server:ident)?,)*) => {
        const GUIDES: &[&str] = &[$(stringify!($name)),*];

        mod guide {
            $(#[test]
            fn $name() {
                let t = stack_e2e::Test::isolated();
                $(t.$server();)?
                super::follow(&t, &super::opening_example(stringify!($name)));
            })*
        }
    };
}

guides! {
    approval,
    between_stages,
    drift,
    environments,
    existing_code,
    helm => kubernetes,
    large_stacks,
    nomad => nomad,
    pipelines,
    policies,
    removing,
    rounds,
    secrets,
    tasks,
}

#[test]
fn every_guide_is_followed() {
    for entry in fs::read_dir(workspace_root().join("docs/guides")).unwrap() {
        let path = entry.unwrap().path();
        let name = path.file_stem().unwrap().to_string_lossy();
        let name = name.replace('-', "_");
        assert!(GUIDES.contains(&&*name), "add {name} to `guides!`");
    }
}

fn page(path: &str) -> String {
    fs::read_to_string(workspace_root().join("docs").join(path)).unwrap()
}

fn opening_example(guide: &str) -> String {
    let page = page(&format!("guides/{}.md", guide.replace('_', "-")));
    let section = page.split("\n## ").nth(1).unwrap();
    assert!(section.starts_with("Example\n"), "{guide} opens otherwise");
    section.to_owned()
}

fn follow(t: &Test, text: &str) {
    let fence = Regex::new(r"(?s)(?:`([^`\n]+)`:\n\n)?```(\w+)\n(.*?)```\n").unwrap();
    let mut commands = 0;
    for found in fence.captures_iter(text) {
        let (path, body) = (found.get(1).map(|path| path.as_str()), &found[3]);
        match (&found[2], path) {
            ("console", _) => commands += run_session(t, body),
            ("diff", Some(path)) => drop(t.edit(path, &side(body, '-'), &side(body, '+'))),
            (_, Some(path)) => drop(t.write(path, body)),
            (kind, None) => panic!("this `{kind}` fence would go untested:\n{body}"),
        }
    }
    assert_ne!(commands, 0);
    assert_eq!(commands, text.matches("\n$ ").count());
}

/// The text before a diff, with the sign `-`, or after it, with `+`.
fn side(diff: &str, sign: char) -> String {
    let lines = diff.split_inclusive('\n');
    lines
        .filter_map(|line| line.strip_prefix([sign, ' ']))
        .collect()
}

/// Gives the number of commands.
fn run_session(t: &Test, session: &str) -> usize {
    let session = format!("\n{session}");
    let steps: Vec<_> = (session.split("\n$ ").skip(1))
        .map(|step| step.split_once('\n').unwrap_or((step, "")))
        .collect();
    for (index, (line, quoted)) in steps.iter().enumerate() {
        if *line == "echo $?" {
            continue;
        }
        let script = format!("stack() {{ \"$STACK\" \"$@\"; }}; {line}");
        let command = (t.command("/bin/sh", &["-c", &script])).env("STACK", t.stack_binary());
        let mut terminal = Terminal::start(command, 120);
        if quoted.contains(QUESTION) {
            terminal.wait_for(QUESTION);
            terminal.type_in("yes\n");
        }
        let (code, printed) = (terminal.wait(), terminal.text());
        let expected = match steps.get(index + 1) {
            Some(("echo $?", code)) => code.trim().parse().unwrap(),
            _ => 0,
        };
        assert_eq!(code, Some(expected), "`{line}` printed:\n{printed}");
        // The pages are written for Terraform, and a command to type names the engine in use.
        let apply = format!("{} apply", t.engine().program());
        assert_quotes(&printed, &quoted.replace("terraform apply", &apply));
    }
    steps.len()
}

fn assert_quotes(printed: &str, quoted: &str) {
    let squeeze = |text: &str| text.replace(char::is_whitespace, "");
    let all = squeeze(printed);
    let mut rest = all.as_str();
    for piece in quoted.split(['\n', '…']) {
        match rest.split_once(&squeeze(piece)) {
            Some((_, after)) => rest = after,
            None => panic!("the page quotes {piece:?}, but the command printed:\n{printed}"),
        }
    }
}
