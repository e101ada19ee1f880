//! What a plan says about a release beyond the changes to its objects.

use base64::Engine as _;
use base64::prelude::BASE64_STANDARD;
use serde_json::Value as Json;
use stack_hcl_parse::eval::Value;

use super::tunnels::with_moved_tunnels;
use crate::failure::Failure;
use crate::kinds::helm::chart::Chart;
use crate::kinds::helm::kubernetes::{Manifest, Object, abridged};
use crate::kinds::helm::release::{Connection, DIGEST_LABEL, Revision};
use crate::kinds::helm::render::{Renderer, Rendering, values};
use crate::plan::diff;
use crate::system::json::{items, text};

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
                        values::merge(&mut all, part);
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
    digest.is_none_or(|digest| digest == chart.digest)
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
    let (helm, chart, history) = (renderer.helm, renderer.chart, renderer.history);
    let mut notes = Vec::new();
    if history.is_none() && connection.lacks_namespace().await? {
        notes.push(format!("creates the namespace {}", connection.namespace));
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
    let stored = history
        .iter()
        .flat_map(|history| items(&history.baseline().release["chart"]["files"]));
    let is_definition =
        |file: &&Json| std::path::Path::new(text(&file["name"])).starts_with("crds");
    if stored.filter(is_definition).any(|file| !is_in(chart, file)) {
        notes.push(
            "the chart's crds/ has changed, which Helm does not apply in an upgrade".to_owned(),
        );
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

/// Whether `chart` has a file as a release stores it.
fn is_in(chart: &Chart, stored: &Json) -> bool {
    let content = chart.files.get(text(&stored["name"]));
    let content = content.map(|it| it.strip_prefix("\u{feff}".as_bytes()).unwrap_or(it));
    content.is_some_and(|content| BASE64_STANDARD.encode(content) == text(&stored["data"]))
}
