//! What an apply does before Helm starts, so that Helm does not stop halfway.

use std::time::{Duration, Instant};

use super::instance::Helm;
use super::kubernetes::live::MANAGED_BY;
use super::kubernetes::precheck::{self, Method};
use super::kubernetes::{Manifest, Object, definitions};
use super::plan::ticket::Upgrade;
use super::release::Connection;
use crate::failure::Failure;
use crate::plan::Warning;

/// The server takes a moment to judge objects by a new schema.
const SCHEMA_WITHIN: Duration = Duration::from_secs(5);
const POLL: Duration = Duration::from_millis(250);

pub(super) fn stop_if_refused(
    helm: &Helm,
    connection: &Connection,
    objections: &[Warning],
) -> Result<(), Failure> {
    let refusals = objections.iter().filter(|it| it.refusal);
    let refusals = Vec::from_iter(refusals.map(|it| it.message.as_str()));
    if refusals.is_empty() || !helm.config.precheck {
        return Ok(());
    }
    let message = format!("the precheck stops release {}", connection.release);
    let help = "Helm was not started. Mend the objects, or set `crds = \"upgrade\"` if a CRD is out of date, or `precheck = false` if a hook clears the way";
    let problem = helm.error(message).with_detail(refusals.join("\n"));
    Err(problem.with_help(help).into())
}

/// Applies the chart's CRDs, and asks the server about the objects of their kinds.
pub(super) async fn upgrade_definitions(
    helm: &Helm,
    connection: &mut Connection,
    upgrade: &Upgrade,
    method: Method,
) -> Result<(), Failure> {
    if upgrade.definitions.is_empty() {
        return Ok(());
    }
    let manager = definitions::MANAGER;
    definitions::apply(&helm.step, &connection.api, manager, &upgrade.definitions).await?;
    // The connection remembers which kinds were served.
    connection.reconnect().await?;
    let mut unchecked = Manifest {
        objects: upgrade.unchecked.clone(),
        hooks: Vec::new(),
    };
    unchecked.locate(&connection.api, &[]).await?;
    let began = Instant::now();
    loop {
        let objections = precheck::objections(
            &connection.api,
            &unchecked.objects,
            &upgrade.secret_fields,
            method,
        )
        .await;
        if objections.is_empty() || began.elapsed() > SCHEMA_WITHIN {
            return stop_if_refused(helm, connection, &objections);
        }
        helm.step.sleep(POLL).await?;
    }
}

/// Plain manifests may hold their own namespace, or a CRD beside its objects. Helm fails on both
/// unless they exist, so they are made first, as the release's.
pub(super) async fn make_prerequisites(
    helm: &Helm,
    connection: &Connection,
    manifest: &Manifest,
) -> Result<(), Failure> {
    let lacks_namespace = connection.lacks_namespace().await?;
    let is_needed = |object: &&Object| match object.definition() {
        Some(definition) => (manifest.all()).any(|it| {
            it.collection.is_none() && it.defined_by(std::slice::from_ref(&definition)).is_some()
        }),
        None => {
            lacks_namespace
                && (object.kind(), object.name()) == ("Namespace", &connection.namespace)
        }
    };
    let mut needed = Vec::from_iter(manifest.objects.iter().filter(is_needed).cloned());
    for object in &mut needed {
        object.mark("labels", MANAGED_BY, "Helm");
        for (part, value) in [
            ("name", &connection.release),
            ("namespace", &connection.namespace),
        ] {
            object.mark(
                "annotations",
                &format!("meta.helm.sh/release-{part}"),
                value,
            );
        }
    }
    definitions::apply(&helm.step, &connection.api, "helm", &needed).await
}
