//! Every stack file in the READMEs and the manual passes `stack validate`, and every link leads somewhere.
//!
//! A fence marked `hcl` is a whole stack file. One marked `hcl fragment` may name blocks that it does
//! not show, and gets stand-ins for them. Both get stand-ins for the local files that they name.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};

use regex::Regex;
use stack_e2e::Test;
use walkdir::WalkDir;
use xtask::workspace_root;

struct Example {
    page: String,
    line: usize,
    is_fragment: bool,
    text: String,
}

/// The README, and every page under `docs` and `stacks`.
fn pages() -> Vec<PathBuf> {
    let root = workspace_root();
    let entries = ["README.md", "docs", "stacks"].into_iter().flat_map(|top| {
        let walk = WalkDir::new(root.join(top)).into_iter();
        // A run leaves other people's pages in `.terraform`.
        walk.filter_entry(|entry| !entry.file_name().to_string_lossy().starts_with('.'))
    });
    let paths = entries.map(|entry| entry.unwrap().into_path());
    paths
        .filter(|path| path.extension().is_some_and(|extension| extension == "md"))
        .collect()
}

fn examples() -> Vec<Example> {
    let root = workspace_root();
    let fence = Regex::new(r"(?ms)^ *```hcl( fragment)? *\n(.*?)^ *```").unwrap();
    let mut examples = Vec::new();
    for path in pages() {
        let page = fs::read_to_string(&path).unwrap();
        examples.extend(fence.captures_iter(&page).map(|found| Example {
            page: path.strip_prefix(root).unwrap().display().to_string(),
            line: page[..found.get(2).unwrap().start()].lines().count(),
            is_fragment: found.get(1).is_some(),
            text: found[2].to_owned(),
        }));
    }
    examples
}

/// The first group of each match.
fn all<'a>(pattern: &str, text: &'a str) -> BTreeSet<&'a str> {
    let pattern = Regex::new(pattern).unwrap();
    let matches = pattern.captures_iter(text);
    matches
        .map(|found| found.get(1).unwrap().as_str())
        .collect()
}

/// The blocks that a fragment names, outside its strings and comments, and does not declare.
fn missing_blocks(text: &str) -> String {
    let code = Regex::new(r#"(?m)"[^"$\n]*"|#.*$|^ *from *=.*$"#)
        .unwrap()
        .replace_all(text, "");
    let names = all(
        r"(?:^|[^\w./])((?:terraform|helm|nomad|task|tunnel|cluster|var|local|data\.\w+)\.[\w-]+)",
        &code,
    );
    let has_cluster = text.contains("cluster.") || text.contains("cluster \"");
    let cluster = all(r#"cluster(?:\.| ")([\w-]+)"#, text)
        .pop_first()
        .filter(|_| has_cluster);
    let on_cluster = cluster
        .map(|name| format!("cluster = cluster.{name}\n"))
        .unwrap_or_default();
    let mut blocks = String::new();
    if text.contains("backend \"") && !text.contains("stack {") {
        blocks += "stack { name = \"example\" }\n";
    }
    for name in names {
        let (kind, name) = name.rsplit_once('.').unwrap();
        let header = match kind.split_once('.') {
            Some((_, source)) => format!("data \"{source}\" \"{name}\""),
            None if kind == "var" => format!("variable \"{name}\""),
            None => format!("{kind} \"{name}\""),
        };
        let mut body = match kind {
            "terraform" => format!("source = \"./stand-in-{name}\"\nbackend \"local\" {{}}\n"),
            "helm" => format!("chart = \"./stand-in-chart\"\n{on_cluster}"),
            "nomad" => format!("jobspec = \"job \\\"{name}\\\" {{}}\"\n"),
            "task" | "data.command" => "command = [\"true\"]\n".to_owned(),
            "tunnel" => format!("target = \"pod/a\"\nremote_port = 1\n{on_cluster}"),
            "cluster" => "context = \"a\"\n".to_owned(),
            "data.vault" => "path = \"a/b\"\n".to_owned(),
            "data.terraform_state" => "backend = \"local\"\n".to_owned(),
            "data.kubernetes" => {
                format!("api_version = \"v1\"\nkind = \"Secret\"\nname = \"a\"\n{on_cluster}")
            }
            _ => String::new(),
        };
        for key in all(&format!(r#"\b{kind}\.{name}\[("[^"]*")\]"#), text)
            .pop_first()
            .iter()
            .filter(|_| kind != "var")
        {
            body += &format!("for_each = toset([{key}])\n");
        }
        if kind == "local" && !text.contains("locals {") {
            blocks +=
                &format!("variable \"for_{name}\" {{}}\nlocals {{ {name} = var.for_{name} }}\n");
        } else if kind != "local" && !text.contains(&header) {
            blocks += &format!("{header} {{\n{body}}}\n");
        }
    }
    for name in all(r"(?s)environment .*?variables *= *\{ *(\w+)", text) {
        if !format!("{text}{blocks}").contains(&format!("variable \"{name}\"")) {
            blocks += &format!("variable \"{name}\" {{}}\n");
        }
    }
    blocks
}

/// A module that takes and gives whatever the stack file says that its modules do.
fn module(text: &str) -> String {
    let reserved = "source version providers count for_each lifecycle depends_on locals";
    let inputs = all(r"([A-Za-z_]\w*) *=[^=>]", text).into_iter();
    let inputs = inputs.filter(|name| !reserved.split(' ').any(|word| word == *name));
    let mut module: String = inputs
        .map(|name| format!("variable \"{name}\" {{ default = null }}\n"))
        .collect();
    for name in all(r"\.outputs\.(\w+)", text) {
        module += &format!("output \"{name}\" {{ value = null }}\n");
    }
    for address in all(
        r#"(?:resources\[|(?:after|alongside) *= *\[)"(\w+\.\w+)""#,
        text,
    ) {
        module += &format!("resource \"{}\" {{}}\n", address.replace('.', "\" \""));
    }
    for name in all(r#"gate "provider\.(\w+)"#, text) {
        module += &format!("provider \"{name}\" {{}}\nresource \"{name}_stand_in\" \"a\" {{}}\n");
    }
    module
}

fn write_stand_ins(t: &Test, dir: &str, text: &str) {
    let write = |path: &str, content: &str| {
        t.write(format!("{dir}/{path}"), content);
    };
    for path in all(r#""(\.\.?/[^"$*]+)""#, text) {
        let is_given_as = |argument: &str| {
            !all(
                &format!(r#"({argument}) *= *"{}""#, regex::escape(path)),
                text,
            )
            .is_empty()
        };
        if is_given_as("source") {
            write(&format!("{path}/main.tf"), &module(text));
        } else if is_given_as("chart") || is_given_as("dir") {
            write(
                &format!("{path}/Chart.yaml"),
                "apiVersion: v2\nname: a\nversion: 1.0.0\n",
            );
        } else if path.ends_with(".sh") {
            write(path, "#!/bin/sh\n");
        } else if path.contains(".nomad") {
            let variables = all(r"(\w+) *=[^=>]", text).into_iter();
            let variables: String = variables
                .map(|name| format!("variable \"{name}\" {{ default = \"\" }}\n"))
                .collect();
            write(path, &format!("{variables}job \"{}\" {{}}\n", path.len()));
        } else {
            let is_hcl = path.ends_with(".tfvars") || path.ends_with(".hcl");
            write(path, if is_hcl { "" } else { "{}" });
        }
    }
}

#[test]
fn every_stack_file_in_the_manual_is_valid() {
    let t = Test::isolated();
    let examples = examples();
    assert!(examples.iter().any(|example| example.page == "README.md"));
    let mut invalid = Vec::new();
    for example in examples {
        let dir = format!("{}-{}/example", example.page, example.line);
        let mut text = example.text;
        if example.is_fragment {
            text = format!("{text}{}", missing_blocks(&text));
        }
        write_stand_ins(&t, &dir, &text);
        t.write(format!("{dir}/stack.hcl"), text);
        let run = t.stack(&["-C", &dir, "validate"]);
        if run.code != 0 {
            invalid.push(format!("{}:{}\n{}", example.page, example.line, run.stderr));
        }
    }
    assert!(
        invalid.is_empty(),
        "mark a fence `hcl fragment` if it names blocks that it does not show:\n{}",
        invalid.join("\n")
    );
}

/// A page without its fenced code, in which `#` starts no heading and `[a](b)` is no link.
fn prose(page: &Path) -> String {
    let fence = Regex::new(r"(?ms)^ *```.*?^ *```").unwrap();
    let text = fs::read_to_string(page).unwrap();
    fence.replace_all(&text, "").into_owned()
}

/// The anchor that GitHub gives to a heading.
fn anchor(heading: &str) -> String {
    let is_kept = |c: &char| c.is_alphanumeric() || " -_".contains(*c);
    let kept: String = heading.chars().filter(is_kept).collect();
    kept.to_lowercase().replace(' ', "-")
}

#[test]
fn every_link_in_the_manual_leads_somewhere() {
    let mut broken = Vec::new();
    for page in pages() {
        // A link with a colon leads out of the repository.
        for link in all(r"\]\(([^):\s]+)\)", &prose(&page)) {
            let (path, wanted) = link.split_once('#').unwrap_or((link, ""));
            let target = match path {
                "" => page.clone(),
                _ => page.with_file_name(path),
            };
            let has_anchor = || {
                let text = prose(&target);
                let mut headings = all(r"(?m)^#+ (.*)", &text).into_iter();
                headings.any(|heading| anchor(heading) == wanted)
            };
            if !(target.exists() && (wanted.is_empty() || has_anchor())) {
                broken.push(format!("{}: {link}", page.display()));
            }
        }
    }
    assert!(broken.is_empty(), "\n{}", broken.join("\n"));
}
