//! Asks the server whether it would take an object. Helm's own dry run does not.
//!
//! A refusal stops a stage, so each dry run is made the way that Helm will write.

use futures::{StreamExt, stream};

use super::live::{AS_A_PLAN, AT_ONCE, declared};
use super::manifest::Object;
use crate::system::kube::{Api, ApiError, Write};

/// How Helm writes an object that exists.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Method {
    ServerSide,
    Patch,
    Replace,
}

/// A line for each object that the server finds invalid.
pub(crate) async fn refusals(api: &Api, objects: &[Object], method: Method) -> Vec<String> {
    let each: Vec<_> = objects.iter().map(|it| refusal(api, it, method)).collect();
    let answers = stream::iter(each).buffered(AT_ONCE);
    answers.filter_map(std::future::ready).collect().await
}

async fn refusal(api: &Api, object: &Object, method: Method) -> Option<String> {
    let (collection, mut body) = (object.collection.as_ref()?, declared(object));
    let error = if method == Method::ServerSide {
        let answer = api.dry_run(Write::Apply("helm"), collection, &body).await;
        answer.err()?
    } else if let Some(found) = api.get(collection, object.name()).await.ok()? {
        // Helm's patch lies between an apply, which keeps the fields that Helm drops, and a
        // replacement, which drops those that Helm keeps. So it is refused if both are.
        if method == Method::Patch {
            let answer = api.dry_run(AS_A_PLAN, collection, &body).await;
            answer.err().filter(is_invalid)?;
        }
        let metadata = body.get_mut("metadata")?.as_object_mut()?;
        let version = found["metadata"]["resourceVersion"].clone();
        metadata.insert("resourceVersion".to_owned(), version);
        api.dry_run(Write::Replace, collection, &body).await.err()?
    } else {
        api.dry_run(Write::Create, collection, &body).await.err()?
    };
    explain(object, &error)
}

/// `None` unless the server finds the object itself wrong.
pub(super) fn explain(object: &Object, error: &ApiError) -> Option<String> {
    let why = match object.is_secret() {
        true => "it is not valid".to_owned(),
        false => error.to_string(),
    };
    let address = object.address();
    is_invalid(error).then(|| format!("the cluster is likely to refuse {address}: {why}"))
}

fn is_invalid(error: &ApiError) -> bool {
    let said = error.to_string();
    error.code() == Some(422)
        || said.contains("typed patch object")
        || said.contains("cannot be handled as")
}
