//! CRDs in the cluster: how they compare, how they are applied, and what goes with them.

use std::time::{Duration, Instant};

use serde_json::Value as Json;
use stack_hcl_parse::syntax::Diagnostic;

use super::live::{Live, contains, declared};
use super::manifest::{DEFINITION, Object};
use super::precheck;
use crate::failure::Failure;
use crate::plan::{StagePlan, Warning};
use crate::step::Step;
use crate::system::json::{items, merge, text};
use crate::system::kube::{Api, ApiError, Collection, Write, version_path};

/// Not Helm's name: that would take away what a release has set on the same CRD.
pub(crate) const MANAGER: &str = "stack";
const POLL: Duration = Duration::from_millis(100);
const SERVED_WITHIN: Duration = Duration::from_secs(60);

/// How the cluster's CRD compares with `definition`, and why it would refuse that.
pub(crate) async fn compare(
    api: &Api,
    definition: &Object,
) -> Result<(Live, Option<Warning>), ApiError> {
    let Some(collection) = &definition.collection else {
        let why = "it is not a CRD that the cluster can read".to_owned();
        return Ok((Live::Unchecked(why), None));
    };
    let found = match api.get(collection, definition.name()).await {
        Err(error) if error.code() == Some(403) => {
            return Ok((Live::Unchecked(error.to_string()), None));
        }
        found => found?,
    };
    let Some(found) = found else {
        return Ok((Live::Missing, None));
    };
    let declared = declared(definition);
    // The versions are replaced as a whole, so a field that they lose counts too.
    let [own, theirs] = [&declared, &found].map(|it| &it["spec"]["versions"]);
    if contains(&found, &declared) && contains(own, theirs) {
        return Ok((Live::Same, None));
    }
    match (api.dry_run(Write::Apply(MANAGER), collection, &declared)).await {
        Ok(wanted) => Ok((Live::between(found, wanted), None)),
        Err(error) if error.code().is_none() => Err(error),
        Err(error) => {
            let mut wanted = found.clone();
            merge(&mut wanted, &declared);
            let refusal = precheck::refusal(definition, &error);
            Ok((Live::between(found, wanted), refusal))
        }
    }
}

/// Applies `objects`, and waits until the kinds that they define are served.
pub(crate) async fn apply(
    step: &Step,
    api: &Api,
    manager: &'static str,
    objects: &[Object],
) -> Result<(), Failure> {
    for object in objects {
        step.may_start()?;
        step.status(format!("applying {}", object.address()));
        if let Some(collection) = &object.collection {
            api.apply(manager, collection, &declared(object)).await?;
        }
    }
    let began = Instant::now();
    for definition in objects.iter().filter_map(Object::definition) {
        for version in &definition.versions {
            let api_version = format!("{}/{version}", definition.group);
            let is_listed =
                |list: Json| items(&list["resources"]).any(|it| it["kind"] == definition.kind);
            while !(api.read(&version_path(&api_version)).await?).is_some_and(is_listed) {
                if began.elapsed() > SERVED_WITHIN {
                    let kind = &definition.kind;
                    let message = format!("the cluster does not serve {kind} in {api_version}");
                    return Err(Diagnostic::error(message)
                        .with_help("its CRD was applied: see that CRD's conditions")
                        .into());
                }
                step.sleep(POLL).await?;
            }
        }
    }
    Ok(())
}

/// Says how many objects go with each CRD among those that are `dropped`.
pub(crate) async fn count_losses(api: &Api, mut dropped: Vec<&Object>, plan: &mut StagePlan) {
    dropped.retain(|it| it.kind() == DEFINITION && !it.is_kept());
    for definition in dropped {
        let address = definition.address();
        let kind = text(&definition.body["spec"]["names"]["kind"]);
        let lost = match count(api, definition).await {
            Ok(0) => {
                let note = format!("deleting {address} takes 0 {kind} objects with it");
                plan.notes.push(note);
                continue;
            }
            Ok(1) => format!("1 {kind} object"),
            Ok(count) => format!("{count} {kind} objects"),
            Err(why) => format!("all {kind} objects, which cannot be counted: {why}"),
        };
        plan.warn(Warning::new(format!(
            "deleting {address} also deletes {lost}"
        )));
    }
}

/// In all namespaces.
async fn count(api: &Api, definition: &Object) -> Result<usize, String> {
    let collection = definition.collection.as_ref();
    let collection = collection.ok_or("the cluster does not serve the CRD's own version")?;
    let found = api.get(collection, definition.name()).await;
    let Some(found) = found.map_err(|error| error.to_string())? else {
        return Ok(0);
    };
    let spec = &found["spec"];
    // The stored version needs no conversion webhook, which may be gone.
    let served = items(&spec["versions"]).filter(|it| it["served"] == true);
    let version = served.max_by_key(|it| it["storage"] == true);
    let version = version.ok_or("no version of them is served")?;
    let api_version = format!("{}/{}", text(&spec["group"]), text(&version["name"]));
    let all = Collection::everywhere(&api_version, text(&spec["names"]["plural"]));
    let listed = api.list_metadata(&all, &[]).await;
    listed.map(|it| it.len()).map_err(|error| error.to_string())
}
