//! The rules that docs/architecture.md states about the crates' modules.

use std::fs;

use petgraph::algo::tarjan_scc;
use petgraph::graphmap::DiGraphMap;
use regex::Regex;
use xtask::workspace_root;

use crate::modules::{self, Module, Modules};

/// The file that `path` names when it is written in `from`. `super::Item` names the parent's file.
fn resolve<'a>(modules: &'a Modules, from: &[String], path: &[String]) -> Option<&'a [String]> {
    let mut found = from.to_vec();
    for segment in path {
        match segment.as_str() {
            "crate" => found.clear(),
            "self" => {}
            "super" => drop(found.pop()),
            _ => {
                found.push(segment.clone());
                if !modules.contains_key(&found) {
                    found.pop();
                    break;
                }
            }
        }
    }
    let (name, _) = modules.get_key_value(&found)?;
    (name != from).then_some(name)
}

/// Each cycle between files, and each between the entries of one folder, as a list of its members.
fn cycles(modules: &Modules) -> Vec<String> {
    let mut files = DiGraphMap::<&[String], ()>::new();
    let mut entries = files.clone();
    for (from, module) in modules {
        for to in module
            .paths
            .iter()
            .filter_map(|path| resolve(modules, from, path))
        {
            files.add_edge(from, to, ());
            if let Some(fork) = from.iter().zip(to).position(|(a, b)| a != b) {
                entries.add_edge(&from[..=fork], &to[..=fork], ());
            }
        }
    }
    let groups = [tarjan_scc(&files), tarjan_scc(&entries)].concat();
    let describe = |mut members: Vec<&[String]>| {
        members.sort();
        let names = members.iter().map(|name| format!("/{}", name.join("/")));
        names.collect::<Vec<_>>().join(" ")
    };
    let cycles = groups.into_iter().filter(|group| group.len() > 1);
    let mut cycles: Vec<_> = cycles.map(describe).collect();
    cycles.sort();
    cycles.dedup();
    cycles
}

/// The identifiers that hold a tool's name as a word, and the variants of the enums of kinds.
fn named_kinds(module: &Module) -> Vec<String> {
    let tool = r"(^|_)(?i:terraform|helm|nomad)|Terraform|Helm|Nomad";
    let variant = r"\b(StageKind|ToolConfig)::([A-Z][a-z]|\*)";
    let (tool, variant) = (Regex::new(tool).unwrap(), Regex::new(variant).unwrap());
    let data_source = Regex::new("(?i)terraform_?state").unwrap();
    let is_a_kind = |name: &&String| tool.is_match(name) && !data_source.is_match(name);
    let identifiers = module.identifiers.iter().filter(is_a_kind);
    let paths = module.paths.iter().map(|path| path.join("::"));
    let variants = paths.filter(|path| variant.is_match(path));
    identifiers.cloned().chain(variants).collect()
}

#[test]
fn no_modules_import_each_other() {
    let mut found = Vec::new();
    for entry in fs::read_dir(workspace_root().join("crates")).unwrap() {
        let src = entry.unwrap().path().join("src");
        let cycles = cycles(&modules::read(&src));
        found.extend(
            cycles
                .iter()
                .map(|it| format!("in {}: {it}", src.display())),
        );
    }
    assert!(found.is_empty(), "import cycles\n{}", found.join("\n"));
}

#[test]
fn the_run_names_no_stage_kind() {
    let mut modules = modules::read(&workspace_root().join("crates/engine/src"));
    modules.retain(|name, _| name.first().is_some_and(|folder| folder == "run"));
    assert!(!modules.is_empty(), "the engine has no module `run`");
    let mut found = Vec::new();
    for (name, module) in &modules {
        let kinds = named_kinds(module).join(", ");
        found.extend((!kinds.is_empty()).then(|| format!("{}: {kinds}", name.join("/"))));
    }
    assert!(found.is_empty(), "kinds are named\n{}", found.join("\n"));
}

#[test]
fn each_form_of_cycle_is_found() {
    let check = |files: &[(&str, &str)], expected: &[&str]| {
        let parse = |(name, text): &(&str, &str)| {
            let name = name.split_terminator('/').map(String::from).collect();
            (name, Module::parse(text))
        };
        let modules = files.iter().map(parse).collect();
        assert_eq!(cycles(&modules), expected, "{files:?}");
    };
    let a = ("a", "use crate::{b::B, c};");
    check(&[a, ("b", "use std::a::A;")], &[]);
    check(&[a, ("b", "#[cfg(test)] mod t { use crate::a::A; }")], &[]);
    check(&[a, ("b", "use super::a::*;")], &["/a /b"]);
    check(&[a, ("b", "fn f() { crate::a::g() }")], &["/a /b"]);
    check(&[a, ("b", "fn f() { m!(x: [crate::a::G]) }")], &["/a /b"]);
    check(&[a, ("b", ""), ("c", "use crate::a as x;")], &["/a /c"]);

    // A parent and its child.
    check(
        &[("a", "pub use x::X;"), ("a/x", "use super::Y;")],
        &["/a /a/x"],
    );
    // Two entries of a folder, though no two files import each other.
    let folder = [("b", ""), ("b/x", ""), ("b/y", "use crate::a::A;")];
    check(
        &[&[("a", "use crate::b::x::X;")], &folder[..]].concat(),
        &["/a /b"],
    );
}

#[test]
fn each_way_to_name_a_kind_is_found() {
    for (text, expected) in [
        ("use crate::kinds::helm::Chart;", &["helm"][..]),
        (
            "fn is_nomad(it: TerraformStage) {}",
            &["is_nomad", "TerraformStage"],
        ),
        (
            "fn f() { matches!(it, StageKind::Task) }",
            &["StageKind::Task"],
        ),
        ("use ToolConfig::*;", &["ToolConfig::*"]),
        ("use crate::data::terraform_state;", &[]),
        (
            "/// Helm.\nfn overwhelm() { g(\"helm\", StageKind::ALL) }",
            &[],
        ),
        ("#[cfg(test)] mod tests { use crate::helm; }", &[]),
    ] {
        assert_eq!(named_kinds(&Module::parse(text)), expected, "{text}");
    }
}
