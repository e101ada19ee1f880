//! What a plan says about a release beyond the changes to its objects.

use base64::Engine as _;
use base64::prelude::BASE64_STANDARD;
use serde_json::Value as Json;
use stack_hcl_parse::eval::Value;

use super::tunnels::with_moved_tunnels;
use crate::failure::Failure;
use crate::kinds::helm::chart::Chart;
use crate::kinds::helm::kubernetes::{Manifest, Object, abridged, changes, ignored};
use crate::kinds::helm::release::{Connection, DIGEST_LABEL, Revision};
use crate::kinds::helm::render::{Renderer, Rendering, prerendered};
use crate::plan::{Warning, diff};
use crate::system::json::{items, merge, text};

/// What is new about the release itself, whether or not any object shows it.
#[derive(Default)]
pub(super) struct ReleaseChanges {
    pub chart: Option<String>,
    pub values: Option<String>,
}

impl ReleaseChanges {
    pub(super) fn is_empty(&self) -> bool {
        self.chart.is_none() && self.values.is_none()
    }

    pub(super) fn since(
        renderer: &Renderer,
        rendering: &Rendering,
        deployed: &Revision,
        tunnels: &[(String, String)],
    ) -> Self {
        let chart = renderer.chart;
        let mut changes = Self::default();
        if chart.is_plain() {
            return changes;
        }
        let installed = (deployed.chart("name"), deployed.chart("version"));
        let metadata = (rendering.release.as_ref()).map(|release| &release["chart"]["metadata"]);
        let wanted = metadata.map_or((&*chart.name, &*chart.version), |own| {
            (text(&own["name"]), text(&own["version"]))
        });
        if installed != wanted {
            changes.chart = Some(format!(
                "the chart changes from {} {} to {} {}",
                installed.0, installed.1, wanted.0, wanted.1
            ));
        }
        if let Some(release) = &rendering.release {
            let effective = |config: &Json| {
                let mut all = serde_json::json!({});
                for part in [&release["chart"]["values"], config] {
                    if part.is_object() {
                        merge(&mut all, part);
                    }
                }
                all
            };
            let old = effective(&with_moved_tunnels(&deployed.release["config"], tunnels));
            let new = effective(&release["config"]);
            let fields = diff(Some(&Value::from_json(&old)), Some(&Value::from_json(&new)));
            let paths: Vec<_> = fields.into_iter().map(|field| field.path).collect();
            if !paths.is_empty() {
                let paths = abridged(&paths);
                changes.values = Some(format!("only the release's values change: {paths}"));
            }
        }
        changes
    }
}

/// Helm does not store subcharts, so only our label tells whether those were edited.
pub(super) fn is_same_chart(
    renderer: &Renderer,
    rendering: &Rendering,
    deployed: &Revision,
) -> bool {
    let (chart, stored) = (renderer.chart, &deployed.release["chart"]);
    let (digest, release) = (deployed.label(DIGEST_LABEL), rendering.release.as_ref());
    if prerendered::is_stored_in(stored) {
        return !chart.is_plain() && digest == Some(&chart.digest);
    }
    !chart.is_plain()
        && digest.is_none_or(|digest| chart.has_digest(digest))
        && release.is_some_and(|release| release["chart"]["values"] == stored["values"])
        && items(&stored["templates"]).all(|template| is_in(chart, template))
}

/// What the list of changes does not say about this upgrade.
pub(super) async fn about_upgrade(
    renderer: &Renderer<'_>,
    connection: &Connection,
    new: &Manifest,
    definitions: &[Object],
    operation: &str,
) -> Result<Vec<String>, Failure> {
    let (helm, history) = (renderer.helm, renderer.history);
    let mut notes = Vec::new();
    if history.is_none() && connection.lacks_namespace().await? {
        let namespace = &connection.namespace;
        notes.push(match helm.config.create_namespace {
            true => format!("creates the namespace {namespace}"),
            false => format!("the cluster does not have the namespace {namespace} yet"),
        });
    }
    if helm.config.force_replace && history.is_some() {
        notes
            .push("replaces each object as a whole, so it loses what others have added".to_owned());
    }
    let hooks: Vec<_> = new.hooks_of(operation).map(Object::address).collect();
    if !hooks.is_empty() {
        notes.push(format!("runs the hooks {}", abridged(&hooks)));
    }
    let definitions: Vec<_> = (new.all().chain(definitions))
        .filter_map(Object::definition)
        .collect();
    let undefined = new.undefined_kinds(&definitions);
    if !undefined.is_empty() {
        let kinds = undefined.join(", ");
        notes.push(format!("the cluster does not have the CRD for {kinds} yet"));
    }
    let is_on_delete = |it: &&Object| it.body["spec"]["updateStrategy"]["type"] == "OnDelete";
    let unwatched = new.objects.iter().find(is_on_delete);
    if let Some(object) = unwatched.filter(|_| helm.config.wait && helm.common.ready.is_empty()) {
        notes.push(format!(
            "Helm does not wait for {}, as it updates OnDelete; a `ready` block can",
            object.address()
        ));
    }
    Ok(notes)
}

/// If an upgrade deletes a Namespace by dropping `object`: a refusal where that holds the release,
/// which is in `namespace`, or an object that is meant to stay, and else a warning.
pub(super) fn about_dropped(
    object: &Object,
    namespace: &str,
    new: &Manifest,
    stale: &[Object],
) -> Option<Warning> {
    let warning = changes::namespace_loss(object)?;
    let mut staying = new.all().chain(stale.iter().filter(|it| it.is_kept()));
    let held = match staying.find(|it| it.namespace.as_deref() == Some(object.name())) {
        _ if object.name() == namespace => "the release itself".to_owned(),
        Some(inside) => inside.address(),
        None => return Some(warning),
    };
    Some(Warning::refusal(format!(
        "deleting {} would also delete {held}; to keep the namespace, apply it once with the \
         annotation `helm.sh/resource-policy: keep` before you take it out",
        object.address()
    )))
}

/// An entry of `ignore_changes` that names no object is likely a mistake.
pub(super) fn about_ignored(renderer: &Renderer, new: &Manifest) -> Vec<String> {
    let entries = renderer.helm.config.ignore_changes.iter();
    let idle = entries.filter(|entry| !new.objects.iter().any(|it| ignored::names(entry, it)));
    idle.map(|it| {
        format!(
            "`ignore_changes` names {}, which the release does not have",
            it.address
        )
    })
    .collect()
}

/// Whether `chart` has a file as a release stores it.
fn is_in(chart: &Chart, stored: &Json) -> bool {
    let content = chart.files.get(text(&stored["name"]));
    let content = content.map(|it| it.strip_prefix("\u{feff}".as_bytes()).unwrap_or(it));
    content.is_some_and(|content| BASE64_STANDARD.encode(content) == text(&stored["data"]))
}

#[test]
fn a_dropped_namespace_is_refused_if_it_holds_what_stays() {
    let kept = "annotations: {helm.sh/resource-policy: keep}";
    let object = |kind: &str, metadata: &str| {
        format!("---\n{{apiVersion: v1, kind: {kind}, metadata: {{{metadata}}}}}\n")
    };
    let new = Manifest::parse(&object("ConfigMap", "name: a, namespace: used"), "own");
    let dropped = [
        object("Namespace", "name: own"),
        object("Namespace", "name: used"),
        object("Namespace", "name: data"),
        object("Namespace", "name: other"),
        object("Namespace", &format!("name: safe, {kept}")),
        object("Secret", &format!("name: b, namespace: data, {kept}")),
        object("Secret", "name: c, namespace: other"),
    ];
    let stale = Manifest::parse(&dropped.concat(), "own").objects;
    let refuses = |it: &Object| about_dropped(it, "own", &new, &stale).map(|it| it.refusal);
    assert_eq!(
        Vec::from_iter(stale.iter().map(refuses)),
        [
            Some(true),
            Some(true),
            Some(true),
            Some(false),
            None,
            None,
            None
        ]
    );
}
