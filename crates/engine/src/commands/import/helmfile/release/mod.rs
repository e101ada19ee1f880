//! Puts a release that Helmfile has rendered into the words of a stack file.

mod chart;
mod reader;
mod set;
mod settings;
mod values;

use std::collections::BTreeMap;

use self::reader::Reader;
use super::files::{Files, is_template};
use super::lookups::{Lookups, has_holes};
use super::model::Release;
use super::render::{Rendered, Source};
use crate::system::json::{items, text};

pub(super) fn read(
    release: &Rendered,
    environment: &str,
    files: &Files,
    host: &BTreeMap<String, String>,
    lookups: &mut Lookups,
) -> Release {
    let mut reader = Reader {
        release,
        environment,
        files,
        host,
        lookups,
        arguments: BTreeMap::new(),
        gaps: Vec::new(),
    };
    let spec = &release.spec;
    chart::read(&mut reader);
    settings::read(&mut reader);
    let mut values = values::read(&mut reader);
    if !release.is_installed {
        let is_rendered = |it: &Source| matches!(it, Source::File(path) if is_template(path));
        let has_lookups = has_holes(&values.overlay.to_string()) || !values.layers.is_empty();
        reader.gaps.clear();
        if has_lookups || release.values.iter().any(is_rendered) {
            (values.overlay, values.layers, values.set) = Default::default();
            reader.gap(
                "name",
                "no environment installs it, so only its plain values files are kept",
            );
        }
    }
    if let [first, rest @ ..] = &release.doubts[..] {
        let what = match (first.as_str(), rest.len()) {
            ("", _) => "the release".to_owned(),
            (_, 0) => format!("`{first}`"),
            (_, more) => format!("`{first}`, like {more} more,"),
        };
        let message = format!(
            "{what} depends on a variable or a secret in a way that cannot be followed, and is \
             imported as it is now"
        );
        reader.gap("name", message);
    }
    let mut labels = Vec::new();
    for (name, value) in spec["labels"].as_object().into_iter().flatten() {
        match format!("{name}={}", text(value)) {
            label if has_holes(&label) => reader.gap("labels", "a label cannot be looked up"),
            label => labels.push(label),
        }
    }
    Release {
        name: reader.name().to_owned(),
        namespace: text(&spec["namespace"]).to_owned(),
        context: text(&spec["kubeContext"]).to_owned(),
        at: reader.at("name"),
        helmfile: release.helmfile,
        is_installed: release.is_installed,
        needs: Vec::from_iter(items(&spec["needs"]).map(|it| text(it).to_owned())),
        labels,
        arguments: reader.arguments,
        values,
        gaps: reader.gaps,
    }
}
