//! Renders a jobspec, and finds the fields of the job that are unknown or sensitive.

pub(super) mod document;
pub(super) mod fields;
pub(super) mod masking;
pub(super) mod render;
mod stand_ins;

pub(super) use self::fields::{FieldPath, Key};
pub(super) use self::masking::FieldValues;
pub(super) use self::render::{ENV_PREFIX, Rendered};
