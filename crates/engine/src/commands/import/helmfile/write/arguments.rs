//! The plain arguments of the stages, their clusters, and the defaults that most of them share.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::Value as Json;

use super::expressions::{Expressions, without_holes};
use super::stages::Stage;
use crate::commands::authoring::identifiers::Taken;
use crate::commands::import::helmfile::model::Release;
use crate::commands::import::writer::Body;

/// In the order in which they are written, each with what leaving it out means.
const OWN: [(&str, &str); 8] = [
    ("release", "null"),
    ("namespace", "null"),
    ("repository", "null"),
    ("chart", "null"),
    ("version", "null"),
    ("username", "null"),
    ("password", "null"),
    ("plain_http", "false"),
];
const SHAREABLE: [(&str, &str); 9] = [
    ("cluster", "null"),
    ("wait", "true"),
    ("wait_for_jobs", "false"),
    ("timeout", "null"),
    ("rollback_on_failure", "false"),
    ("force_replace", "false"),
    ("create_namespace", "true"),
    ("take_ownership", "false"),
    ("crds", "\"create\""),
];

pub(super) struct Arguments {
    /// As HCL, for each stage.
    written: Vec<BTreeMap<&'static str, String>>,
    defaults: BTreeMap<&'static str, String>,
    pub clusters: Vec<(String, Body)>,
}

impl Arguments {
    pub fn of(stages: &[Stage<'_>], expressions: &mut Expressions<'_>) -> Self {
        let mut written = Vec::from_iter(stages.iter().map(|it| arguments(it, expressions)));
        let clusters = add_clusters(stages, &mut written, expressions);
        let mut defaults = BTreeMap::new();
        for (name, _) in SHAREABLE {
            let count = |value: &String| written.iter().filter(|it| it[name] == *value).count();
            let values = written.iter().map(|it| &it[name]);
            let most = values.max_by_key(|it| count(it));
            let most = most.filter(|it| count(it) > 1 && 2 * count(it) > written.len());
            defaults.extend(most.map(|it| (name, it.clone())));
        }
        Self {
            written,
            defaults,
            clusters,
        }
    }

    pub fn defaults(&self) -> Body {
        let mut body = Body::default();
        for (name, usual) in SHAREABLE {
            if let Some(value) = self.defaults.get(name).filter(|it| *it != usual) {
                body.attribute(name, value);
            }
        }
        body
    }

    pub fn write(&self, stage: usize, body: &mut Body) {
        for (name, usual) in OWN.into_iter().chain(SHAREABLE) {
            let value = &self.written[stage][name];
            if value != self.defaults.get(name).map_or(usual, String::as_str) {
                body.attribute(name, value);
            }
        }
    }
}

fn arguments(
    stage: &Stage<'_>,
    expressions: &mut Expressions<'_>,
) -> BTreeMap<&'static str, String> {
    let releases = stage.releases();
    let is_named_so = releases.iter().all(|(_, it)| it.name == stage.name);
    let argument = |(name, _): (&'static str, &str)| {
        let value = |release: &Release| match name {
            "release" if !is_named_so => release.name.as_str().into(),
            "namespace" if !release.namespace.is_empty() => release.namespace.as_str().into(),
            _ => release.arguments.get(name).cloned().unwrap_or_default(),
        };
        let values = Vec::from_iter(releases.iter().map(|(at, it)| (*at, value(it))));
        // A URL may have a login in it.
        let has_login = |(_, it): &(usize, Json)| it.as_str().is_some_and(|it| it.contains('@'));
        let is_secret = name == "password" || values.iter().any(has_login);
        (name, expressions.choice(&values, is_secret))
    };
    OWN.into_iter().chain(SHAREABLE).map(argument).collect()
}

/// One cluster if each environment has one context, and else one for each context.
fn add_clusters(
    stages: &[Stage<'_>],
    written: &mut [BTreeMap<&'static str, String>],
    expressions: &mut Expressions<'_>,
) -> Vec<(String, Body)> {
    let releases = stages.iter().flat_map(Stage::releases);
    let contexts = BTreeSet::from_iter(releases.map(|(at, it)| (at, it.context.as_str())));
    if contexts.iter().all(|(_, it)| it.is_empty()) {
        return Vec::new();
    }
    let by_environment =
        BTreeMap::from_iter(contexts.iter().copied().filter(|(_, it)| !it.is_empty()));
    let count = expressions.environments.0.len();
    if by_environment.len() == contexts.len() && contexts.len() == count {
        let values = Vec::from_iter(contexts.iter().map(|&(at, it)| (at, it.into())));
        let mut body = Body::default();
        body.attribute("context", expressions.choice(&values, false));
        for arguments in written {
            arguments.insert("cluster", "cluster.main".to_owned());
        }
        return vec![("main".to_owned(), body)];
    }
    let (mut taken, mut names, mut clusters) = (Taken::default(), BTreeMap::new(), Vec::new());
    for context in BTreeSet::from_iter(contexts.iter().map(|(_, it)| *it)) {
        let mut body = Body::default();
        let name = match without_holes(context).rsplit('/').next() {
            _ if context.is_empty() => taken.take("current"),
            Some("") | None => taken.take("main"),
            Some(name) => taken.take(name),
        };
        if !context.is_empty() {
            body.attribute("context", expressions.text(context, false));
        }
        names.insert(context, format!("cluster.{name}"));
        clusters.push((name, body));
    }
    for (stage, arguments) in stages.iter().zip(written) {
        let releases = stage.releases().into_iter();
        let values =
            Vec::from_iter(releases.map(|(at, it)| (at, names[it.context.as_str()].clone())));
        arguments.insert("cluster", expressions.environments.choice(&values));
    }
    clusters
}
