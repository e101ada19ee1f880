//! Turns a release's layers into the files that stay, and what the others change in them.

use crate::system::paths::normalize;
use std::path::Path;

use serde_json::{Map, Value as Json, json};

use super::reader::Reader;
use super::set::{self, Step};
use crate::commands::import::helmfile::files::is_template;
use crate::commands::import::helmfile::lookups::Lookup;
use crate::commands::import::helmfile::model::Values;
use crate::commands::import::helmfile::render::{FAILURE_KEY, Source};
use crate::kinds::helm::yaml;
use crate::system::json::{items, merge, text};

pub(super) fn read(reader: &mut Reader<'_>) -> Values {
    let release = reader.release;
    let mut values = Values::default();
    let (mut in_files, mut all) = (json!({}), json!({}));
    for (at, source) in release.values.iter().enumerate() {
        let layer = &release.spec["values"][at];
        match source {
            Source::File(path) if !is_template(path) => {
                let Ok(documents) = yaml::documents(reader.files.text(path)) else {
                    values
                        .layers
                        .push(unknown_layer(reader, path, "is not valid YAML"));
                    continue;
                };
                values.files.push(reader.path(path));
                for document in documents {
                    merge(&mut in_files, &document);
                    merge(&mut all, &with_references(reader, document));
                }
            }
            Source::File(path) if layer[FAILURE_KEY].is_string() => {
                let why = format!("cannot be rendered: {}", text(&layer[FAILURE_KEY]));
                values.layers.push(unknown_layer(reader, path, &why));
            }
            Source::Missing(path) if minds_missing_files(reader) => {
                values
                    .layers
                    .push(unknown_layer(reader, path, "is not there"));
            }
            _ if layer.is_object() => merge(&mut all, layer),
            // The whole layer could not be followed.
            _ => values.layers.extend(layer.as_str().map(str::to_owned)),
        }
    }
    values.layers.extend(secrets(reader));

    let mut after = json!({});
    for (path, value) in set::assignments(reader) {
        set::assign(&mut all, &path, value);
        // A list is replaced whole.
        let keys = path.iter().map_while(|step| match step {
            Step::Key(key) => Some(key),
            Step::Index(_) => None,
        });
        let (keys, count) = (keys.clone(), keys.count());
        let at = |value: &'_ Json| keys.clone().fold(value, |it, key| &it[key]).clone();
        let mut secrets = items(&release.spec["secrets"]);
        if count < path.len() && secrets.any(|it| !at(it).is_null()) {
            reader.gap(
                "set",
                "`set` changes a list that is in a secrets file; move that into the file",
            );
        }
        set::assign(&mut after, &path[..count], at(&all));
    }

    if let Some(overlay) = for_manifests(reader, &all) {
        return Values {
            overlay,
            ..Values::default()
        };
    }
    values.overlay = difference(&in_files, &all);
    merge(&mut in_files, &values.overlay);
    // No layer can take a key out of a map, as an earlier `null` for the whole map did.
    if in_files != all {
        reader.gap(
            "values",
            "a layer clears a map of an earlier file, so the files are copied",
        );
        (values.files, values.overlay) = (Vec::new(), all);
    }
    if !values.layers.is_empty() {
        values.overlay = difference(&after, &values.overlay);
        values.set = after;
    }
    values
}

/// The values that count, if the chart is a folder of manifests or a kustomization.
fn for_manifests(reader: &mut Reader<'_>, all: &Json) -> Option<Json> {
    let release = reader.release;
    let dir = normalize(&release.dir().join(text(&release.spec["chart"])));
    if !dir.is_dir() || dir.join("Chart.yaml").exists() {
        return None;
    }
    if (reader.files.all.keys()).any(|it| it.starts_with(&dir) && is_template(it)) {
        reader.gap(
            "chart",
            "a folder of manifests cannot hold templates; make it a chart",
        );
    }
    let names = ["kustomization.yaml", "kustomization.yml", "Kustomization"];
    let is_kustomization = names.iter().any(|it| dir.join(it).exists());
    let keys = ["images", "namePrefix", "nameSuffix", "namespace"];
    let kept = keys
        .into_iter()
        .filter(|it| is_kustomization && !all[it].is_null());
    Some(kept.map(|key| (key, all[key].clone())).collect())
}

fn secrets(reader: &mut Reader<'_>) -> Vec<String> {
    let mut layers = Vec::new();
    for source in &reader.release.secrets {
        match source {
            Source::Missing(_) if !minds_missing_files(reader) => {}
            Source::File(path) | Source::Missing(path) if !is_template(path) => {
                let file = reader.path(path);
                if !reader.files.text(path).contains("ENC[") {
                    reader.gap(
                        "secrets",
                        format!("{file} is not there, or not encrypted with sops"),
                    );
                }
                let file = reader
                    .lookups
                    .for_any_environment(&file, reader.environment);
                let path = Vec::new();
                layers.push(reader.lookups.hole(Lookup::Sops { file, path }));
            }
            _ => {
                let why = "some `secrets` are a template, are remote or have no file".to_owned();
                let name = format!("{}_secrets", reader.name());
                layers.push(reader.unknown(reader.at("secrets"), name, why, true));
            }
        }
    }
    layers
}

fn minds_missing_files(reader: &Reader<'_>) -> bool {
    matches!(
        text(&reader.release.spec["missingFileHandler"]),
        "" | "Error"
    )
}

fn unknown_layer(reader: &mut Reader<'_>, path: &Path, why: &str) -> String {
    let name = format!("{}_values", reader.name());
    let why = format!("{} {why}", reader.path(path));
    reader.unknown(reader.at("values"), name, why, true)
}

fn with_references(reader: &mut Reader<'_>, value: Json) -> Json {
    match value {
        Json::String(text) if text.contains("ref+") => {
            let dir = reader.path(reader.release.dir());
            reader
                .lookups
                .with_references(&text, &dir, reader.environment)
                .into()
        }
        Json::Array(items) => items
            .into_iter()
            .map(|it| with_references(reader, it))
            .collect(),
        Json::Object(entries) => {
            let entries = entries.into_iter();
            entries
                .map(|(key, it)| (key, with_references(reader, it)))
                .collect()
        }
        other => other,
    }
}

/// What the map `new` has that `old` lacks, or has otherwise.
fn difference(old: &Json, new: &Json) -> Json {
    let mut changed = Map::new();
    for (key, item) in new.as_object().into_iter().flatten() {
        match old.get(key) {
            Some(before) if before == item => {}
            Some(before) if before.is_object() && item.is_object() => {
                let inner = difference(before, item);
                changed.extend((inner != json!({})).then(|| (key.clone(), inner)));
            }
            _ => drop(changed.insert(key.clone(), item.clone())),
        }
    }
    changed.into()
}
