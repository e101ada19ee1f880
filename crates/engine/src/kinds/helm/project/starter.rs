//! For `stack init`: what a chart asks for and includes.

use std::path::Path;

use regex::Regex;
use serde_json::Value as Json;
use stack_hcl_parse::eval::yaml_decode;
use stack_hcl_parse::stack::StageKind;
use stack_hcl_parse::syntax::SourceFile;
use walkdir::WalkDir;

use crate::kinds::starter::{Candidate, Folder, Input, StarterRules, name_of};
use crate::system::json::items;
use crate::system::paths::normalize;

/// `required "…" .Values.a.b`, or `.Values.a.b | required`.
const REQUIRED: &str =
    r#"required\s+"(?:[^"\\]|\\.)*"\s+\$?\.Values\.([\w.]+)|\.Values\.([\w.]+)\s*\|\s*required\b"#;

const HEADING: &str = "\
# A release is named after its stage, in the namespace `default` of the current kube context.
# For one that is installed already, set `release` and `namespace`.";

pub(crate) static STARTER: StarterRules = StarterRules {
    find: |folder| Vec::from_iter(chart(folder)),
    is_inner_folder: |dir| {
        matches!(name_of(dir), "charts" | "templates") && dir.with_file_name("Chart.yaml").is_file()
    },
    file_endings: &[],
    deploys_others_as: None,
    heading: Some(HEADING),
    arguments: ["chart", "values_files", "values"],
};

fn chart(folder: &Folder) -> Option<Candidate> {
    let dir = &folder.path;
    let about = yaml(folder.files_named(|name| name == "Chart.yaml").first()?);
    let name = about["name"].as_str().unwrap_or("main");
    let mut found = Candidate::new(StageKind::Helm, dir, name);
    found.unfit = (about["type"] == "library").then_some("it is a library chart");
    found.uses = items(&about["dependencies"])
        .filter_map(|it| it["repository"].as_str()?.strip_prefix("file://"))
        .map(|path| normalize(&dir.join(path)))
        .collect();
    found.optional_files = folder.files_named(|name| {
        name.contains("values")
            && name != "values.yaml"
            && (name.ends_with(".yaml") || name.ends_with(".yml"))
    });

    let defaults = yaml(&dir.join("values.yaml"));
    for keys in required_values(dir) {
        let default = keys.iter().fold(&defaults, |value, key| &value[key]);
        if is_blank(default) && found.inputs.iter().all(|input| input.keys != keys) {
            found.inputs.push(Input {
                keys,
                // It may do so only under some condition.
                may_be_required: Some("a template requires it"),
                ..Input::default()
            });
        }
    }
    add_blanks(&defaults, &[], &mut found.inputs);
    Some(found)
}

/// Null if it cannot be read.
fn yaml(path: &Path) -> Json {
    let file = SourceFile::read(path, "").ok();
    file.and_then(|file| yaml_decode(file.text()).ok()?.expose_json())
        .unwrap_or_default()
}

fn is_blank(value: &Json) -> bool {
    value.is_null() || value == ""
}

/// A value that the chart leaves blank is likely meant to be given.
fn add_blanks(value: &Json, keys: &[String], inputs: &mut Vec<Input>) {
    for (key, inner) in value.as_object().into_iter().flatten() {
        let keys = [keys, std::slice::from_ref(key)].concat();
        add_blanks(inner, &keys, inputs);
        if is_blank(inner) && inputs.iter().all(|input| input.keys != keys) {
            inputs.push(Input {
                keys,
                ..Input::default()
            });
        }
    }
}

fn required_values(dir: &Path) -> Vec<Vec<String>> {
    let Ok(pattern) = Regex::new(REQUIRED) else {
        return Vec::new();
    };
    let entries = WalkDir::new(dir.join("templates"))
        .sort_by_file_name()
        .into_iter()
        .flatten();
    let files = entries.filter(|entry| entry.path().is_file());
    let mut required = Vec::new();
    for file in files.filter_map(|entry| SourceFile::read(entry.path(), "").ok()) {
        for captures in pattern.captures_iter(file.text()) {
            let path = captures.get(1).or(captures.get(2));
            required.extend(path.map(|it| it.as_str().split('.').map(str::to_owned).collect()));
        }
    }
    required
}
