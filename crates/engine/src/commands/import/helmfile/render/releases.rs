//! Picks each release out of what `helmfile build` prints.

use std::path::{Path, PathBuf};

use serde_json::Value as Json;

use super::program::State;
use crate::system::json::{items, text};

/// A release, as Helmfile renders it.
pub(crate) struct Rendered {
    pub file: PathBuf,
    /// The number of its helmfile, in the order of a sync.
    pub helmfile: usize,
    /// Its keys, with its `kubeContext`, its `repository` and the `helmDefaults` added.
    pub spec: Json,
    pub is_installed: bool,
    /// Where each item of `values` and `secrets` is from.
    pub values: Vec<Source>,
    pub secrets: Vec<Source>,
    /// The values that depend on a variable in a way that was not followed.
    pub doubts: Vec<String>,
}

pub(crate) enum Source {
    Inline,
    File(PathBuf),
    Remote,
    Missing(PathBuf),
}

impl Rendered {
    pub fn dir(&self) -> &Path {
        self.file.parent().unwrap_or(&self.file)
    }
}

pub(super) fn releases(states: &[State], environment: &str) -> Vec<Rendered> {
    let mut releases = Vec::new();
    for (helmfile, state) in states.iter().enumerate() {
        for spec in items(&state.body["releases"]).filter(|it| it.is_object()) {
            releases.push(Rendered {
                file: state.file.clone(),
                helmfile,
                spec: completed(spec.clone(), state, states, environment),
                is_installed: spec["installed"] != false && meets_condition(spec, state),
                values: Vec::new(),
                secrets: Vec::new(),
                doubts: Vec::new(),
            });
        }
    }
    releases
}

fn completed(mut spec: Json, state: &State, states: &[State], environment: &str) -> Json {
    let body = &state.body;
    let contexts = [
        &spec,
        &body["environments"][environment],
        &body["helmDefaults"],
    ];
    let contexts = contexts.map(|it| text(&it["kubeContext"]));
    let context = contexts.into_iter().find(|it| !it.is_empty());
    spec["kubeContext"] = Json::from(context.unwrap_or_default());
    // `helm repo add` makes a repository known to the other helmfiles too, and the last one wins.
    let alias = text(&spec["chart"]).split_once('/').map(|(alias, _)| alias);
    let repository = std::iter::once(state).chain(states).find_map(|state| {
        let all = items(&state.body["repositories"]);
        all.filter(|it| alias.is_some() && it["name"].as_str() == alias)
            .last()
            .cloned()
    });
    spec["repository"] = repository.unwrap_or_default();
    spec["helmDefaults"] = body["helmDefaults"].clone();
    if spec["missingFileHandler"].is_null() {
        spec["missingFileHandler"] = body["missingFileHandler"].clone();
    }
    if let Some(labels) = spec["labels"].as_object_mut() {
        labels.retain(|name, _| !["name", "namespace", "chart"].contains(&name.as_str()));
    }
    spec["chartPath"] = Json::Null;
    spec
}

fn meets_condition(spec: &Json, state: &State) -> bool {
    spec["condition"].as_str().is_none_or(|condition| {
        let keys = condition.split('.');
        *keys.fold(&state.body["renderedvalues"], |value, key| &value[key]) == true
    })
}
