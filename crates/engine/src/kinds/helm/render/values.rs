//! Hands a stage's values to Helm unchanged, and with no secret on the command line.

use std::collections::{BTreeMap, BTreeSet};
use std::io;

use std::sync::Mutex;

use serde_json::Value as Json;
use stack_hcl_parse::eval::{Value, View};
use stack_hcl_parse::stack::HelmConfig;
use stack_hcl_parse::syntax::{Diagnostic, SourceFile};
use tempfile::TempDir;

use crate::failure::Failure;
use crate::kinds::helm::cli::Cli;
use crate::kinds::helm::kubernetes::yaml;
use crate::kinds::helm::release::History;
use crate::step::Step;
use crate::system::json::merge;
use crate::system::process::Command;
use crate::system::sync::locked;

/// A stage's `values_files`, as they were when they were read.
pub(crate) struct ValuesFiles {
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
    pub(crate) async fn read(cli: &Cli, config: &HelmConfig) -> Result<Self, Failure> {
        let (step, setting) = (&cli.step, &config.values_files);
        let mut files = Self {
            dir: step.temp_dir()?,
            names: Vec::new(),
            merged: serde_json::json!({}),
            floats: Mutex::default(),
            deployed: Json::Null,
        };
        for path in setting.known().into_iter().flatten() {
            let shown = path.strip_prefix(&step.shared().root).unwrap_or(path);
            let shown = shown.display().to_string();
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
            let documents = match yaml::documents(text) {
                Ok(documents) => documents,
                Err(line) => vec![read_by_helm(cli, text).await?.ok_or_else(|| {
                    invalid(format!("is not valid YAML at line {line}")).with_help(
                        "look there for tabs, uneven indentation, or text with `: ` that needs quotes",
                    )
                })?],
            };
            if !documents.iter().all(Json::is_object) {
                return Err(invalid("must hold `name: value` entries".to_owned()).into());
            }
            files.add(step, text, &documents)?;
        }
        if !files.names.is_empty() {
            let cleared = to_json(&config.cleared_values, false);
            files.add(step, &yaml::from_json(&cleared), &[cleared])?;
        }
        Ok(files)
    }

    fn add(&mut self, step: &Step, text: &str, documents: &[Json]) -> io::Result<()> {
        let is_empty = |it: &Json| it.as_object().is_some_and(|entries| entries.is_empty());
        if documents.iter().all(is_empty) {
            return Ok(());
        }
        documents.iter().for_each(|it| merge(&mut self.merged, it));
        let name = format!("values-{}.yaml", self.names.len() + 1);
        let ending = if text.ends_with('\n') { "" } else { "\n" };
        let copy = step.private_file("", format!("{text}{ending}").as_bytes())?;
        copy.persist(self.dir.path().join(&name))?;
        self.names.push(name);
        Ok(())
    }

    /// Takes in the values that are deployed, if there is a release.
    pub(crate) fn with_deployed(self, history: Option<&History>) -> Self {
        let deployed = history.map(|it| it.baseline().release["config"].clone());
        Self {
            deployed: deployed.unwrap_or_default(),
            ..self
        }
    }

    pub(crate) fn merged_with(&self, values: &Value) -> Json {
        let mut all = self.merged.clone();
        merge(&mut all, &to_json(values, false));
        all
    }

    pub(crate) fn leave_as_floats(&self, paths: BTreeSet<String>) {
        *locked(&self.floats) = paths;
    }

    /// Gives `command` these files and then `values`, which must be known. It runs in their folder.
    pub(crate) fn pass(&self, command: Command, values: &Value) -> Command {
        let mut own = to_json(values, false);
        keep_rounded(&mut own, values, &self.deployed);
        let mut integers = large_integers(&self.merged_with(values));
        integers.retain(|path, _| !locked(&self.floats).contains(path));
        let set = |(path, number)| format!("--set={path}={number}");
        command
            .dir(self.dir.path())
            .args(self.names.iter().map(|name| format!("--values={name}")))
            .arg("--values=-")
            .args(integers.iter().map(set))
            .stdin(yaml::from_json(&own).into_bytes())
    }
}

/// Helm's parser takes some text that is not standard YAML. `None` if it refuses this too.
async fn read_by_helm(cli: &Cli, text: &str) -> Result<Option<Json>, Failure> {
    const ABOUT: &str = "{apiVersion: v2, name: values, version: 1.0.0}";
    const TEMPLATE: &str = "{apiVersion: v1, kind: Values, values: {{ toJson .Values }} }";
    let chart = cli.step.temp_dir()?;
    fs_err::create_dir(chart.path().join("templates"))?;
    fs_err::write(chart.path().join("Chart.yaml"), ABOUT)?;
    fs_err::write(chart.path().join("templates/values.yaml"), TEMPLATE)?;
    let command = cli
        .command()
        .args(["template", "--values=-"])
        .arg(chart.path());
    let command = command.stdin(format!("{text}\n").into_bytes()).read_only();
    let output = command.secret_output().run().await?;
    let printed = yaml::document(&output.stdout);
    Ok(printed.get("values").cloned().filter(|_| output.success()))
}

/// Only `--set` makes an integer. One that is secret, or too long for it, is passed as text.
pub(crate) fn to_json(value: &Value, inside_secret: bool) -> Json {
    let secret = inside_secret || value.is_sensitive();
    match value.expose() {
        View::Number(number) => match number.as_i64() {
            Some(integer) if secret && is_large(integer) => number.to_string().into(),
            None if !number.to_string().contains('.') => number.to_string().into(),
            _ => value.expose_json().unwrap_or_default(),
        },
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

/// Whether Helm would print it with an exponent.
fn is_large(number: i64) -> bool {
    number.unsigned_abs() >= 1_000_000
}

/// By their paths, as `--set` spells them.
pub(crate) fn large_integers(values: &Json) -> BTreeMap<String, i64> {
    let mut found = BTreeMap::new();
    collect(values, "", &mut found);
    found
}

fn collect(json: &Json, path: &str, found: &mut BTreeMap<String, i64>) {
    match json {
        Json::Number(number) => {
            let large = number.as_i64().filter(|it| is_large(*it));
            found.extend(large.map(|it| (path.to_owned(), it)));
        }
        Json::Array(items) => {
            for (index, item) in items.iter().enumerate() {
                collect(item, &format!("{path}[{index}]"), found);
            }
        }
        Json::Object(entries) => {
            for (key, item) in entries {
                if key.is_empty() || key.contains('\0') {
                    continue;
                }
                let mut inner = path.to_owned();
                inner.extend((!path.is_empty()).then_some('.'));
                for c in key.chars() {
                    inner.extend(matches!(c, '\\' | '.' | ',' | '=' | '[').then_some('\\'));
                    inner.push(c);
                }
                collect(item, &inner, found);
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
    fn large_integers_are_named_as_set_wants_them() {
        let values = json!({"a.b": {"c,d=[e]": [1, -2_000_000]}, "small": 999_999, "real": 2.5e6});
        assert_eq!(
            large_integers(&values),
            [(r"a\.b.c\,d\=\[e][1]".to_owned(), -2_000_000)].into()
        );
    }

    #[test]
    fn a_large_secret_integer_becomes_text() {
        let secret = Value::from_json(&json!({"pin": 12_345_678, "port": 80})).sensitive();
        assert_eq!(
            to_json(&secret, false),
            json!({"pin": "12345678", "port": 80})
        );
    }
}
