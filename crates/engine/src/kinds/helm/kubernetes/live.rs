//! Compares a release's objects with those in the cluster.
//!
//! The server normalises what it stores (`0.5Gi` becomes `512Mi`), so wherever the two seem to
//! differ it is asked what applying the object would do. Fields that others add do not count.

use futures::{StreamExt, TryStreamExt, stream};
use serde_json::{Value as Json, json};

use super::managed_fields;
use super::manifest::Object;
use crate::system::kube::{Api, ApiError, Write};

pub(super) const AT_ONCE: usize = 8;
pub(crate) const MANAGED_BY: &str = "app.kubernetes.io/managed-by";
/// Under Helm's own name, the fields that Helm adds by itself would seem to go.
pub(super) const AS_A_PLAN: Write = Write::Apply("stack-plan");

pub(crate) enum Live {
    Missing,
    Same,
    /// Both as the server has or would have them.
    Differs {
        found: Json,
        wanted: Json,
    },
    /// It exists or may exist, and this is why no more can be said.
    Unchecked(String),
}

impl Live {
    pub(super) fn between(found: Json, wanted: Json) -> Self {
        let (found, wanted) = (without_bookkeeping(found), without_bookkeeping(wanted));
        match found == wanted {
            true => Self::Same,
            false => Self::Differs { found, wanted },
        }
    }
}

/// Whether the objects to compare are what Helm last wrote to the cluster.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Written {
    Last,
    Unsure,
}

pub(crate) async fn compare_all(
    api: &Api,
    objects: &[Object],
    written: Written,
) -> Result<Vec<Live>, ApiError> {
    let each: Vec<_> = objects.iter().map(|it| compare(api, it, written)).collect();
    stream::iter(each).buffered(AT_ONCE).try_collect().await
}

async fn compare(api: &Api, object: &Object, written: Written) -> Result<Live, ApiError> {
    if object.is_opaque() {
        return Ok(Live::Unchecked("its YAML is not understood".to_owned()));
    }
    let Some(collection) = &object.collection else {
        return Ok(Live::Missing);
    };
    let compared = async {
        let Some(found) = api.get(collection, object.name()).await? else {
            return Ok(Live::Missing);
        };
        let declared = declared(object);
        if contains(&found, &declared) {
            return Ok(Live::Same);
        }
        let wanted = match api.dry_run(AS_A_PLAN, collection, &declared).await {
            // A dry run needs the right to write.
            Err(error) if error.code() == Some(403) && written == Written::Last => {
                managed_fields::restored(&found, &declared).ok_or(error)?
            }
            answer => answer?,
        };
        Ok::<_, ApiError>(Live::between(found, wanted))
    };
    match compared.await {
        Err(error) if error.code().is_some() => Ok(Live::Unchecked(error.to_string())),
        other => other,
    }
}

/// Sets what still differs after an upgrade: without server-side apply, Helm leaves a custom
/// resource as it finds it unless the chart has changed it.
pub(crate) async fn repair(api: &Api, object: &Object) -> Result<(), ApiError> {
    if let (Live::Differs { found, wanted }, Some(collection)) = (
        compare(api, object, Written::Unsure).await?,
        &object.collection,
    ) {
        let patch = merge_patch(&found, &wanted);
        api.patch(collection, object.name(), "helm", &patch).await?;
    }
    Ok(())
}

fn merge_patch(from: &Json, to: &Json) -> Json {
    let (Json::Object(old), Json::Object(new)) = (from, to) else {
        return to.clone();
    };
    let removed = old
        .keys()
        .filter(|key| !new.contains_key(*key))
        .map(|key| (key.clone(), Json::Null));
    let changed = new.iter().filter(|(key, item)| from[key] != **item);
    removed
        .chain(changed.map(|(key, item)| (key.clone(), merge_patch(&from[key], item))))
        .collect()
}

/// What the manifest declares of the object, without the fields that others fill in.
pub(super) fn declared(object: &Object) -> Json {
    let mut body = object.body.clone();
    prune(&mut body);
    if let Some(fields) = body.as_object_mut() {
        fields.remove("status");
        if fields.contains_key("aggregationRule") {
            fields.remove("rules");
        }
    }
    if let Some(metadata) = body.get_mut("metadata").and_then(Json::as_object_mut) {
        metadata.remove("namespace");
        // Helm overwrites this label.
        let labels = metadata.get_mut("labels");
        if let Some(manager) = labels.and_then(|labels| labels.get_mut(MANAGED_BY)) {
            *manager = json!("Helm");
        }
    }
    body
}

fn prune(json: &mut Json) {
    match json {
        Json::Object(fields) => {
            // An empty `caBundle`, or a lone newline, stands in for one that is injected later.
            fields.retain(|key, item| {
                !item.is_null() && !(key == "caBundle" && (*item == "" || *item == "Cg=="))
            });
            fields.values_mut().for_each(prune);
        }
        Json::Array(items) => items.iter_mut().for_each(prune),
        _ => {}
    }
}

pub(super) fn contains(whole: &Json, part: &Json) -> bool {
    match (whole, part) {
        (Json::Object(_) | Json::Null, Json::Object(fields)) => {
            fields.iter().all(|(key, item)| contains(&whole[key], item))
        }
        (Json::Array(all), Json::Array(items)) => {
            let mut pairs = all.iter().zip(items);
            all.len() == items.len() && pairs.all(|(whole, part)| contains(whole, part))
        }
        _ => whole == part,
    }
}

fn without_bookkeeping(mut object: Json) -> Json {
    if let Some(fields) = object.as_object_mut() {
        fields.remove("status");
    }
    if let Some(metadata) = object.get_mut("metadata").and_then(Json::as_object_mut) {
        let bookkeeping = ["managedFields", "resourceVersion", "generation"];
        metadata.retain(|key, _| !bookkeeping.contains(&key.as_str()));
    }
    object
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_merge_patch_names_only_what_differs() {
        let patch = merge_patch(
            &json!({"a": {"b": 1, "c": 2}, "d": [1]}),
            &json!({"a": {"b": 3}, "d": [1]}),
        );
        assert_eq!(patch, json!({"a": {"b": 3, "c": null}}));
    }

    #[test]
    fn what_controllers_fill_in_is_not_declared() {
        let body = json!({
            "metadata": {"name": "r", "annotations": null, "labels": {MANAGED_BY: "Tiller"}},
            "aggregationRule": {}, "rules": [], "webhooks": [{"caBundle": "Cg=="}], "status": {"a": 1},
        });
        let expected = json!({
            "metadata": {"name": "r", "labels": {MANAGED_BY: "Helm"}}, "aggregationRule": {}, "webhooks": [{}],
        });
        assert_eq!(
            declared(&Object {
                body,
                namespace: None,
                collection: None
            }),
            expected
        );
    }
}
