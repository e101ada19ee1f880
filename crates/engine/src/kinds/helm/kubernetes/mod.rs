//! Compares Kubernetes objects with each other and with a cluster. It knows how Helm treats an
//! object, and nothing of charts or stages.

pub(super) mod changes;
pub(super) mod definitions;
pub(super) mod diagnosis;
pub(super) mod document;
pub(super) mod ignored;
pub(super) mod live;
mod managed_fields;
mod manifest;
pub(super) mod masking;
pub(super) mod precheck;
pub(crate) mod yaml;

pub(super) use self::changes::{Comparison, abridged};
pub(super) use self::diagnosis::PodMonitor;
pub(super) use self::ignored::Ignored;
pub(super) use self::live::{Live, Written};
pub(super) use self::manifest::{DEFINITION, Manifest, Object};
pub(super) use self::masking::{FieldsByObject, map_leaves};
