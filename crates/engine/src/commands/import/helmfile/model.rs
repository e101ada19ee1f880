//! What Helmfile would install, in the words of a stack file. Strings may have holes for look-ups.

use std::collections::BTreeMap;

use serde_json::Value as Json;

use super::files::Location;

pub(super) struct Environment {
    pub name: String,
    /// In the order in which Helmfile goes through them.
    pub releases: Vec<Release>,
}

pub(super) struct Release {
    pub name: String,
    pub namespace: String,
    /// Empty for the current one.
    pub context: String,
    pub at: Location,
    /// Helmfile finishes the releases of one helmfile before it starts the next.
    pub helmfile: usize,
    pub is_installed: bool,
    /// Each is `[[CONTEXT/]NAMESPACE/]NAME`.
    pub needs: Vec<String>,
    pub labels: Vec<String>,
    /// The arguments of its `helm` block, other than those above and its values.
    pub arguments: BTreeMap<&'static str, Json>,
    pub values: Values,
    pub gaps: Vec<Gap>,
}

/// A later part wins over an earlier one.
#[derive(Default)]
pub(super) struct Values {
    /// The files that are no templates.
    pub files: Vec<String>,
    /// What the other layers change.
    pub overlay: Json,
    /// Whole layers that are looked up.
    pub layers: Vec<String>,
    /// What `set` gives, if there are such layers.
    pub set: Json,
}

/// Something that is not carried over.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Gap {
    pub at: Location,
    pub message: String,
}

impl Gap {
    pub fn new(at: Location, message: impl Into<String>) -> Self {
        let message = message.into();
        Self { at, message }
    }
}
