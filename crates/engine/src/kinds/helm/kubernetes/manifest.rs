//! The Kubernetes objects in what Helm renders.

use std::collections::BTreeSet;

use base64::Engine as _;
use base64::prelude::BASE64_STANDARD;
use serde_json::{Value as Json, json};
use sha2::{Digest, Sha256};

use super::yaml;
use crate::plan::{Definition, ObjectId};
use crate::system::json::{items, merge, text};
use crate::system::kube::{Api, ApiError, Collection};

pub(crate) const DEFINITION: &str = "CustomResourceDefinition";

/// The built-in kinds that have no namespace, for when there is no cluster to ask.
const CLUSTER_WIDE: &[&str] = &[
    "APIService",
    "CSIDriver",
    "ClusterRole",
    "ClusterRoleBinding",
    DEFINITION,
    "IngressClass",
    "MutatingWebhookConfiguration",
    "Namespace",
    "PersistentVolume",
    "PriorityClass",
    "RuntimeClass",
    "StorageClass",
    "ValidatingAdmissionPolicy",
    "ValidatingAdmissionPolicyBinding",
    "ValidatingWebhookConfiguration",
];

#[derive(Clone)]
pub(crate) struct Object {
    pub body: Json,
    /// `None` for a kind that has no namespaces.
    pub namespace: Option<String>,
    /// `None` until it is looked up, or if the cluster does not serve the kind.
    pub collection: Option<Collection>,
}

impl Object {
    fn api_version(&self) -> &str {
        text(&self.body["apiVersion"])
    }

    pub(crate) fn kind(&self) -> &str {
        text(&self.body["kind"])
    }

    pub(crate) fn name(&self) -> &str {
        let metadata = &self.body["metadata"];
        metadata["name"]
            .as_str()
            .unwrap_or_else(|| text(&metadata["generateName"]))
    }

    pub(crate) fn annotation(&self, name: &str) -> &str {
        text(&self.body["metadata"]["annotations"][name])
    }

    /// Sets one of its `labels` or `annotations`.
    pub(crate) fn mark(&mut self, group: &str, name: &str, value: &str) {
        merge(&mut self.body, &json!({"metadata": {group: {name: value}}}));
    }

    pub(crate) fn address(&self) -> String {
        match &self.namespace {
            Some(namespace) => format!("{}/{namespace}/{}", self.kind(), self.name()),
            None => format!("{}/{}", self.kind(), self.name()),
        }
    }

    fn group(&self) -> &str {
        self.api_version()
            .split_once('/')
            .map_or("", |(group, _)| group)
    }

    pub(crate) fn id(&self) -> ObjectId {
        ObjectId {
            group: self.group().to_owned(),
            kind: self.kind().to_owned(),
            namespace: self.namespace.clone(),
            name: self.name().to_owned(),
        }
    }

    /// The same object in `others`, in whichever version of its API.
    pub(crate) fn find_in<'a>(&self, others: &'a [Self]) -> Option<&'a Self> {
        others.iter().find(|other| {
            (other.name(), other.kind(), other.group(), &other.namespace)
                == (self.name(), self.kind(), self.group(), &self.namespace)
        })
    }

    pub(crate) fn is_namespace(&self) -> bool {
        (self.group(), self.kind()) == ("", "Namespace")
    }

    pub(crate) fn is_secret(&self) -> bool {
        self.kind() == "Secret"
    }

    /// Whether it stands for a document that Helm can parse and we cannot.
    pub(crate) fn is_opaque(&self) -> bool {
        self.api_version().is_empty()
    }

    /// Whether Helm leaves it in place when it is dropped from the release.
    pub(crate) fn is_kept(&self) -> bool {
        self.annotation("helm.sh/resource-policy")
            .trim()
            .eq_ignore_ascii_case("keep")
    }

    /// Such as `pre-install`; none unless it is a hook.
    fn hook_events(&self) -> impl Iterator<Item = &str> {
        self.annotation("helm.sh/hook")
            .split(',')
            .map(str::trim)
            .filter(|event| !event.is_empty())
    }

    fn runs_on(&self, operation: &str) -> bool {
        self.hook_events()
            .any(|event| event.split_once('-').is_some_and(|(_, on)| on == operation))
    }

    /// The kind that it defines, if it is a CRD.
    pub(crate) fn definition(&self) -> Option<Definition> {
        let spec = &self.body["spec"];
        let served = items(&spec["versions"]).filter(|version| version["served"] == true);
        (self.kind() == DEFINITION).then(|| Definition {
            group: text(&spec["group"]).to_owned(),
            kind: text(&spec["names"]["kind"]).to_owned(),
            plural: text(&spec["names"]["plural"]).to_owned(),
            namespaced: spec["scope"] != "Cluster",
            versions: served.map(|it| text(&it["name"]).to_owned()).collect(),
        })
    }

    /// Whether a program acts on it: it starts pods, adds an API server, or is an operator's.
    pub(crate) fn sets_something_to_work(&self) -> bool {
        let group = self.group();
        matches!(group, "apps" | "batch" | "apiregistration.k8s.io")
            || matches!(self.kind(), "Pod" | "ReplicationController")
            || (group.contains('.') && !group.ends_with(".k8s.io"))
            || self.is_opaque()
    }

    /// Whether neither the cluster nor one of `definitions` has its kind.
    pub(crate) fn is_undefined(&self, definitions: &[Definition]) -> bool {
        self.collection.is_none() && !self.is_opaque() && self.defined_by(definitions).is_none()
    }

    pub(crate) fn defined_by<'a>(&self, definitions: &'a [Definition]) -> Option<&'a Definition> {
        (definitions.iter()).find(|it| it.defines(self.group(), self.kind()))
    }
}

#[derive(Clone, Default)]
pub(crate) struct Manifest {
    pub objects: Vec<Object>,
    /// Test hooks are left out: no apply runs them, and their names are often random.
    pub hooks: Vec<Object>,
}

impl Manifest {
    /// `namespace` is the release's, for objects that name none.
    pub(crate) fn parse(rendered: &str, namespace: &str) -> Self {
        let mut manifest = Self::default();
        for mut body in split(rendered).iter().flat_map(|document| bodies(document)) {
            encode_string_data(&mut body);
            let own = body["metadata"]["namespace"]
                .as_str()
                .filter(|name| !name.is_empty());
            let namespace = Some(own.unwrap_or(namespace).to_owned())
                .filter(|_| !CLUSTER_WIDE.contains(&text(&body["kind"])));
            let object = Object {
                body,
                namespace,
                collection: None,
            };
            if object.hook_events().next().is_none() {
                manifest.objects.push(object);
            } else if !object
                .hook_events()
                .all(|event| matches!(event, "test" | "test-success"))
            {
                manifest.hooks.push(object);
            }
        }
        manifest
    }

    /// From a release as Helm stores it and as `--output json` prints it.
    pub(crate) fn of_release(release: &Json, namespace: &str) -> Self {
        let hooks = items(&release["hooks"]).map(|hook| text(&hook["manifest"]));
        let mut parts = vec![text(&release["manifest"])];
        parts.extend(hooks);
        Self::parse(&parts.join("\n---\n"), namespace)
    }

    pub(crate) fn all(&self) -> impl Iterator<Item = &Object> {
        self.objects.iter().chain(&self.hooks)
    }

    /// The same object in this manifest, as a hook or not.
    pub(crate) fn find(&self, object: &Object) -> Option<&Object> {
        (object.find_in(&self.objects)).or_else(|| object.find_in(&self.hooks))
    }

    /// Whether both have the same objects, in any order, and whether or not they spell out their
    /// namespace. Both must have been located.
    pub(crate) fn has_same_objects(&self, other: &Self) -> bool {
        let body = |object: &Object| {
            let mut body = object.body.clone();
            if let Some(Json::Object(metadata)) = body.get_mut("metadata") {
                metadata.shift_remove("namespace");
            }
            body
        };
        let is_in = |one: &Self, other: &Self| {
            (one.all()).all(|it| other.find(it).is_some_and(|own| body(own) == body(it)))
        };
        is_in(self, other) && is_in(other, self)
    }

    /// The hooks that `operation` runs: `install`, `upgrade` or `delete`.
    pub(crate) fn hooks_of(&self, operation: &str) -> impl Iterator<Item = &Object> {
        self.hooks
            .iter()
            .filter(move |hook| hook.runs_on(operation))
    }

    pub(crate) fn definitions(&self) -> impl Iterator<Item = Definition> {
        self.all().filter_map(Object::definition)
    }

    /// Finds where each object is served, and so whether it has a namespace.
    pub(crate) async fn locate(
        &mut self,
        api: &Api,
        definitions: &[Definition],
    ) -> Result<(), ApiError> {
        let definitions: Vec<_> = self.definitions().chain(definitions.to_vec()).collect();
        let all = self.objects.iter_mut().chain(&mut self.hooks);
        for object in all.filter(|object| !object.is_opaque()) {
            let namespace = object.namespace.as_deref().unwrap_or_default();
            let found = api.collection(object.api_version(), object.kind(), namespace);
            object.collection = match found.await {
                // An extension's own server is down, perhaps the one that this release is to mend.
                Err(error) if error.code() == Some(503) => None,
                found => found?,
            };
            let namespaced = match &object.collection {
                Some(collection) => collection.namespaced,
                None => (object.defined_by(&definitions)).is_none_or(|it| it.namespaced),
            };
            object.namespace.take_if(|_| !namespaced);
        }
        Ok(())
    }

    /// The kinds that neither the cluster nor the chart defines.
    pub(crate) fn undefined_kinds(&self, definitions: &[Definition]) -> Vec<String> {
        let kinds: BTreeSet<_> = (self.all())
            .filter(|object| object.is_undefined(definitions))
            .map(|object| format!("{} ({})", object.kind(), object.api_version()))
            .collect();
        Vec::from_iter(kinds)
    }
}

/// Each document by itself, so that one that we cannot parse does not hide the rest.
pub(super) fn split(rendered: &str) -> Vec<String> {
    let mut documents = Vec::new();
    let mut current = String::new();
    for line in rendered.split_inclusive('\n') {
        match line.trim_end() {
            "---" => documents.push(std::mem::take(&mut current)),
            _ => current.push_str(line),
        }
    }
    documents.push(current);
    documents
}

fn bodies(document: &str) -> Vec<Json> {
    let Ok(parsed) = yaml::documents(document) else {
        let line = |start| {
            let mut lines = document.lines();
            lines.find_map(|line| Some(line.strip_prefix(start)?.trim()))
        };
        return vec![json!({
            "kind": line("kind:").unwrap_or("Document"),
            "metadata": { "name": line("# Source:").unwrap_or_default() },
            "sha256": hex::encode(Sha256::digest(document)),
        })];
    };
    (parsed.into_iter())
        .flat_map(|mut body| {
            match text(&body["kind"]).ends_with("List") && body["items"].is_array() {
                true => serde_json::from_value(body["items"].take()).unwrap_or_default(),
                false => vec![body],
            }
        })
        .filter(Json::is_object)
        .collect()
}

/// The server keeps a Secret's `stringData` as `data`.
fn encode_string_data(body: &mut Json) {
    let all_text = |plain: &serde_json::Map<_, _>| plain.values().all(Json::is_string);
    let convertible = body["kind"] == "Secret"
        && body["stringData"].as_object().is_some_and(all_text)
        && (body["data"].is_object() || body["data"].is_null());
    let taken = body
        .as_object_mut()
        .filter(|_| convertible)
        .and_then(|fields| fields.remove("stringData"));
    if let Some(Json::Object(plain)) = taken {
        for (key, value) in plain {
            body["data"][key] = BASE64_STANDARD.encode(text(&value)).into();
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const RENDERED: &str = "---
# Source: c/templates/empty.yaml
---
apiVersion: v1
kind: List
items:
- {apiVersion: v1, kind: Secret, metadata: {name: s}, stringData: {k: v}}
- {apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRole, metadata: {name: r, namespace: x}}
---
# Source: c/templates/odd.yaml
kind: Odd
a: b: c
---
{apiVersion: v1, kind: Pod, metadata: {name: t, annotations: {helm.sh/hook: test}}}
---
{apiVersion: batch/v1, kind: Job, metadata: {name: j, namespace: own, annotations: {helm.sh/hook: 'pre-install, post-upgrade'}}}
";

    #[test]
    fn objects_and_hooks_get_their_addresses() {
        let manifest = Manifest::parse(RENDERED, "ns");
        let addresses: Vec<_> = manifest.all().map(Object::address).collect();
        assert_eq!(
            addresses,
            [
                "Secret/ns/s",
                "ClusterRole/r",
                "Odd/ns/c/templates/odd.yaml",
                "Job/own/j"
            ]
        );
        assert_eq!(manifest.objects[0].body["data"], json!({"k": "dg=="}));
        assert!(manifest.hooks[0].runs_on("upgrade") && !manifest.hooks[0].runs_on("delete"));
    }
}
