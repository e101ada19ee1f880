//! What a plan does to a Kubernetes cluster, for the stages that are planned after it.

use std::collections::BTreeSet;

#[derive(Debug, Default)]
pub(crate) struct Footprint {
    pub server: String,
    /// Tells the same cluster under another address. Not everyone may read it.
    pub cluster_id: Option<String>,
    /// The objects that are created or updated.
    pub written: BTreeSet<ObjectId>,
    pub deleted: BTreeSet<ObjectId>,
    /// The custom kinds that are defined anew. One that is deleted has no versions.
    pub definitions: Vec<Definition>,
    /// It sets something to work, such as a pod, that may add more than this lists.
    pub is_open_ended: bool,
}

/// An object, in whichever version of its API.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct ObjectId {
    pub group: String,
    pub kind: String,
    pub namespace: Option<String>,
    pub name: String,
}

/// A kind, and the versions in which it is served.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Definition {
    pub group: String,
    pub kind: String,
    pub plural: String,
    pub namespaced: bool,
    pub versions: Vec<String>,
}

impl Definition {
    /// For a kind of which only the name is known.
    pub(crate) fn named(api_version: &str, kind: &str) -> Self {
        let (group, version) = api_version.split_once('/').unwrap_or(("", api_version));
        Self {
            group: group.to_owned(),
            kind: kind.to_owned(),
            plural: format!("{}s", kind.to_lowercase()),
            namespaced: true,
            versions: vec![version.to_owned()],
        }
    }

    pub(crate) fn defines(&self, group: &str, kind: &str) -> bool {
        self.group == group && self.kind == kind
    }
}
