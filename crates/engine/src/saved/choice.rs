//! The flags that a saved plan keeps.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

/// The options that decide what a run changes. A saved plan keeps them.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Choice {
    pub only: Vec<String>,
    /// The blocks that `--since` and `--label` found.
    pub within: Option<BTreeSet<String>>,
    pub with_dependencies: bool,
    pub with_dependents: bool,
    pub replace: Vec<String>,
    pub forget: Vec<String>,
    pub migrate_state: bool,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub changed: bool,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub skip_refresh: bool,
}
