//! Asks the server whether it would take an object. Helm's own dry run does not.
//!
//! A refusal stops a stage, so each dry run is made the way that Helm will write.

use futures::{StreamExt, stream};
use regex::Regex;
use serde_json::Value as Json;

use super::live::{AS_A_PLAN, AT_ONCE, declared};
use super::manifest::Object;
use super::masking::FieldsByObject;
use crate::plan::Warning;
use crate::secrets::MASK;
use crate::system::kube::{Api, ApiError, Collection, Write};

/// How Helm writes an object that exists.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Method {
    ServerSide,
    Patch,
    Replace,
}

/// A refusal for each object that the server finds invalid, and a warning for each that it would
/// take without one of its fields.
pub(crate) async fn objections(
    api: &Api,
    objects: &[Object],
    secret_fields: &FieldsByObject,
    method: Method,
) -> Vec<Warning> {
    let each = Vec::from_iter(objects.iter().map(|object| async move {
        let mut objection = objection(api, object, method).await?;
        if secret_fields.contains_key(&object.address()) {
            objection.message = without_values(&objection.message);
        }
        Some(objection)
    }));
    let answers = stream::iter(each).buffered(AT_ONCE);
    answers.filter_map(std::future::ready).collect().await
}

async fn objection(api: &Api, object: &Object, method: Method) -> Option<Warning> {
    let (collection, body) = (object.collection.as_ref()?, declared(object));
    if method == Method::ServerSide {
        let answer = api.dry_run(Write::Apply("helm"), collection, &body).await;
        return refusal(object, &answer.err()?);
    }
    // Helm's patch lies between an apply, which keeps the fields that Helm drops, and a
    // replacement, which drops those that Helm keeps. So it is refused if both are.
    let applied = api.dry_run(AS_A_PLAN, collection, &body).await.err();
    if method == Method::Replace || applied.as_ref().is_some_and(is_invalid) {
        let error = write_whole(api, collection, object.name(), body)
            .await
            .err();
        if let Some(refusal) = error.and_then(|error| refusal(object, &error)) {
            return Some(refusal);
        }
    }
    let said = applied?.to_string();
    let (before, _) = said.split_once(": field not declared in schema")?;
    let field = before.rsplit(' ').next()?.trim_start_matches('.');
    let address = object.address();
    Some(Warning::new(format!(
        "the cluster will drop {field} of {address}, as its schema has no such field"
    )))
}

async fn write_whole(
    api: &Api,
    collection: &Collection,
    name: &str,
    mut body: Json,
) -> Result<Json, ApiError> {
    let Some(found) = api.get(collection, name).await? else {
        return api.dry_run(Write::Create, collection, &body).await;
    };
    if let Some(Json::Object(metadata)) = body.get_mut("metadata") {
        let version = found["metadata"]["resourceVersion"].clone();
        metadata.insert("resourceVersion".to_owned(), version);
    }
    api.dry_run(Write::Replace, collection, &body).await
}

/// `None` unless the server finds the object itself wrong.
pub(super) fn refusal(object: &Object, error: &ApiError) -> Option<Warning> {
    let why = match object.is_secret() {
        true => "it is not valid".to_owned(),
        false => error.to_string(),
    };
    let message = format!(
        "the cluster is likely to refuse {}: {why}",
        object.address()
    );
    is_invalid(error).then(|| Warning::refusal(message))
}

/// The server quotes what it finds wrong, and that may be made of a secret.
fn without_values(message: &str) -> String {
    let quoted = Regex::new(r#"(?i)(value: ?)"(?:[^"\\]|\\.)*"?"#);
    quoted.map_or(MASK.to_owned(), |quoted| {
        (quoted.replace_all(message, format!("${{1}}{MASK}"))).into_owned()
    })
}

fn is_invalid(error: &ApiError) -> bool {
    let said = error.to_string();
    error.code() == Some(422)
        || said.contains("failed to create typed")
        || said.contains("cannot be handled as")
}
