//! Hands a stage's values to Helm unchanged, and with no secret on the command line.

use std::collections::BTreeSet;
use std::io;
use std::path::PathBuf;
use std::sync::Mutex;

use serde_json::Value as Json;
use stack_hcl_parse::eval::{Value, View};
use stack_hcl_parse::stack::Setting;
use stack_hcl_parse::syntax::{Diagnostic, SourceFile};
use tempfile::TempDir;

use super::history::History;
use super::integers;
use super::yaml;
use crate::failure::Failure;
use crate::secrets::is_distinctive;
use crate::step::Step;
use crate::system::process::Command;
use crate::system::sync::locked;

/// A stage's `values_files`, as they were when they were read.
pub(super) struct ValuesFiles {
    /// Holds UTF-8 copies under plain names: Helm splits a path at commas and parses it as a URL.
    dir: TempDir,
    names: Vec<String>,
    merged: Json,
    /// The paths of the large numbers that are not passed as integers.
    floats: Mutex<BTreeSet<String>>,
    /// The values of the release as it is deployed.
    deployed: Json,
}

impl ValuesFiles {
    pub(super) fn read(step: &Step, setting: &Setting<Vec<PathBuf>>) -> Result<Self, Failure> {
        let mut files = Self {
            dir: step.temp_dir()?,
            names: Vec::new(),
            merged: serde_json::json!({}),
            floats: Mutex::default(),
            deployed: Json::Null,
        };
        for path in setting.known().into_iter().flatten() {
            let shown = path
                .strip_prefix(&step.shared().root)
                .unwrap_or(path)
                .display()
                .to_string();
            let source = SourceFile::read(path, &shown).map_err(|problem| {
                let problem = problem.at(setting.span(), "");
                // An earlier stage may be about to write it.
                if path.exists() {
                    problem.into()
                } else {
                    Failure::unreachable(problem)
                }
            })?;
            source
                .check_size()
                .map_err(|problem| problem.at(setting.span(), ""))?;
            let text = source.text().trim_start_matches('\u{feff}');
            let invalid =
                |why: String| Diagnostic::error(format!("{shown} {why}")).at(setting.span(), "");
            let documents = yaml::documents(text).map_err(|line| {
                invalid(format!("is not valid YAML at line {line}")).with_help(
                    "look there for tabs, uneven indentation, or text with `: ` that needs quotes",
                )
            })?;
            for document in &documents {
                if !document.is_object() {
                    return Err(invalid("must hold `name: value` entries".to_owned()).into());
                }
                merge(&mut files.merged, document);
            }
            if !documents.is_empty() {
                let name = format!("values-{}.yaml", files.names.len() + 1);
                let ending = if text.ends_with('\n') { "" } else { "\n" };
                let copy = step.private_file("", format!("{text}{ending}").as_bytes())?;
                copy.persist(files.dir.path().join(&name))
                    .map_err(io::Error::from)?;
                files.names.push(name);
            }
        }
        Ok(files)
    }

    pub(super) fn after(self, history: Option<&History>) -> Self {
        let deployed = history.map(|it| it.baseline().release["config"].clone());
        Self {
            deployed: deployed.unwrap_or_default(),
            ..self
        }
    }

    pub(super) fn merged_with(&self, values: &Value) -> Json {
        let mut all = self.merged.clone();
        merge(&mut all, &to_json(values, false));
        all
    }

    pub(super) fn leave_as_floats(&self, paths: BTreeSet<String>) {
        *locked(&self.floats) = paths;
    }

    /// Gives `command` these files and then `values`, which must be known. It runs in their folder.
    pub(super) fn pass(&self, command: Command, values: &Value) -> Command {
        let mut own = to_json(values, false);
        keep_rounded(&mut own, values, &self.deployed);
        let mut integers = integers::among(&self.merged_with(values));
        integers.retain(|path, _| !locked(&self.floats).contains(path));
        command
            .dir(self.dir.path())
            .args(self.names.iter().map(|name| format!("--values={name}")))
            .arg("--values=-")
            .args(
                integers
                    .iter()
                    .map(|(path, number)| format!("--set={path}={number}")),
            )
            .stdin(yaml::from_json(&own).into_bytes())
    }
}

/// Only `--set` makes an integer. One that is secret, or too long for it, is passed as text.
pub(super) fn to_json(value: &Value, inside_secret: bool) -> Json {
    let secret = inside_secret || value.is_sensitive();
    let is_whole = |text: String| !text.contains('.');
    match value.expose() {
        View::Number(number)
            if number.as_i64().map_or(is_whole(number.to_string()), |it| {
                secret && integers::is_large(it)
            }) =>
        {
            number.to_string().into()
        }
        View::Sequence(items) => items.iter().map(|item| to_json(item, secret)).collect(),
        View::Mapping(entries) => entries
            .iter()
            .map(|(key, item)| (key.clone(), to_json(item, secret)))
            .collect(),
        _ => value.expose_json().unwrap_or_default(),
    }
}

/// A number that is too long for an integer stays the float that it was deployed as.
fn keep_rounded(json: &mut Json, value: &Value, deployed: &Json) {
    match value.expose() {
        _ if value.is_sensitive() => {}
        View::Number(number)
            if json.is_string() && deployed.as_f64() == number.to_string().parse().ok() =>
        {
            json.clone_from(deployed)
        }
        View::Sequence(items) => items
            .iter()
            .enumerate()
            .for_each(|(at, it)| keep_rounded(&mut json[at], it, &deployed[at])),
        View::Mapping(entries) => entries
            .iter()
            .for_each(|(key, it)| keep_rounded(&mut json[key], it, &deployed[key])),
        _ => {}
    }
}

/// The keys inside a secret that read as tokens, and not as a chart's names for its values.
pub(super) fn secret_keys(value: &Value, inside_secret: bool) -> Vec<&str> {
    let secret = inside_secret || value.is_sensitive();
    let is_token = |key: &&str| {
        secret && key.matches(|c: char| c.is_ascii_digit()).count() > 2 && is_distinctive(key)
    };
    match value.expose() {
        View::Sequence(items) => items
            .iter()
            .flat_map(|it| secret_keys(it, secret))
            .collect(),
        View::Mapping(entries) => {
            let own = entries.keys().map(String::as_str).filter(is_token);
            own.chain(entries.values().flat_map(|it| secret_keys(it, secret)))
                .collect()
        }
        _ => Vec::new(),
    }
}

/// As Helm merges: maps by key, and anything else is replaced.
pub(super) fn merge(base: &mut Json, top: &Json) {
    match (base, top) {
        (Json::Object(base), Json::Object(top)) => {
            for (key, item) in top {
                merge(base.entry(key).or_insert(Json::Null), item);
            }
        }
        (base, top) => *base = top.clone(),
    }
}

/// `value` with each part that is not a collection passed through `replace`, which is told
/// whether the part is secret.
pub(super) fn map_leaves(
    value: &Value,
    secret: bool,
    replace: &impl Fn(&Value, bool) -> Value,
) -> Value {
    let secret = secret || value.is_sensitive();
    match value.expose() {
        View::Sequence(items) => Value::tuple(
            items
                .iter()
                .map(|item| map_leaves(item, secret, replace))
                .collect(),
        ),
        View::Mapping(entries) => Value::object(
            entries
                .iter()
                .map(|(key, item)| (key.clone(), map_leaves(item, secret, replace)))
                .collect(),
        ),
        _ if secret => replace(value, true).sensitive(),
        _ => replace(value, false),
    }
}

/// `values` with other secrets of the same shape. What then renders differently is made of secrets.
pub(super) fn with_other_secrets(values: &Value) -> Value {
    let other = |c: char| match c {
        '7' => '3',
        'q' => 'z',
        _ if c.is_ascii_digit() => '7',
        _ if c.is_alphabetic() => 'q',
        _ => c,
    };
    map_leaves(values, false, &|leaf, secret| match leaf.expose() {
        View::String(text) if secret => Value::string(text.chars().map(other).collect::<String>()),
        View::Number(number) if secret => {
            Value::int(if number.as_i64() == Some(7) { 3 } else { 7 })
        }
        _ => leaf.clone(),
    })
}

/// JSON pointers to the sensitive parts of `value`.
pub(super) fn sensitive_pointers(value: &Value, pointer: &str, found: &mut Vec<String>) {
    match value.expose() {
        _ if value.is_sensitive() => found.push(pointer.to_owned()),
        View::Sequence(items) => {
            for (index, item) in items.iter().enumerate() {
                sensitive_pointers(item, &format!("{pointer}/{index}"), found);
            }
        }
        View::Mapping(entries) => {
            for (key, item) in entries {
                let key = key.replace('~', "~0").replace('/', "~1");
                sensitive_pointers(item, &format!("{pointer}/{key}"), found);
            }
        }
        _ => {}
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_large_secret_integer_becomes_text() {
        let secret = Value::from_json(&json!({"pin": 12_345_678, "port": 80})).sensitive();
        assert_eq!(
            to_json(&secret, false),
            json!({"pin": "12345678", "port": 80})
        );
    }
}
