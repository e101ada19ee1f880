//! `data "kubernetes"`: one object, as the API server has it.

use std::collections::BTreeMap;

use stack_hcl_parse::eval::Value;
use stack_hcl_parse::stack::{KubernetesData, Setting};
use stack_hcl_parse::syntax::Diagnostic;

use crate::failure::Failure;
use crate::step::Step;
use crate::system::kube::Access;

pub(crate) async fn read(step: &Step, data: &KubernetesData) -> Result<Value, Failure> {
    let api_version = data.api_version.required()?;
    let (kind, name) = (data.kind.required()?, data.name.required()?);
    let namespace = data.namespace.as_ref().map(Setting::required).transpose()?;
    let namespace = namespace.map_or("default", String::as_str);
    let cluster = data.cluster.as_ref().map(Setting::required).transpose()?;
    let access = Access::new(step, cluster, &BTreeMap::new())?;
    let api = access.api().await?;
    let cluster = access.description();
    let Some(collection) = api.collection(api_version, kind, namespace).await? else {
        return Err(Diagnostic::error(format!(
            "{cluster} has no kind `{kind}` in `{api_version}`"
        ))
        .at(data.kind.span(), "")
        .with_help("check `api_version` and `kind`, and that its CRD is installed")
        .suggest(kind, api.kinds(api_version).await?)
        .into());
    };
    let Some(mut object) = api.get(&collection, name).await? else {
        let place = if collection.namespaced {
            format!(" in namespace {namespace}")
        } else {
            String::new()
        };
        return Err(
            Diagnostic::error(format!("there is no {kind} `{name}`{place} on {cluster}"))
                .at(data.name.span(), "")
                .with_help("if a stage makes it, name that stage in `depends_on`")
                .into(),
        );
    };
    if let Some(serde_json::Value::Object(metadata)) = object.get_mut("metadata") {
        metadata.remove("managedFields");
    }
    let is_secret = kind == "Secret";
    if is_secret {
        hide_content(step, &object);
    }
    let object = Value::from_json(&object).sensitive_if(is_secret);
    Ok(Value::object([("object".to_owned(), object)].into()))
}

/// Tools print what a Secret holds decoded, too.
fn hide_content(step: &Step, secret: &serde_json::Value) {
    use base64::Engine as _;
    for (_, encoded) in secret["data"].as_object().into_iter().flatten() {
        let decoded = base64::prelude::BASE64_STANDARD.decode(encoded.as_str().unwrap_or_default());
        step.secrets()
            .add(&String::from_utf8_lossy(&decoded.unwrap_or_default()));
    }
}
