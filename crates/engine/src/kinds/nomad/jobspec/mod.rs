//! Renders a jobspec or a pack, and finds the fields of each job that are unknown or sensitive.

mod cli;
pub(super) mod document;
pub(super) mod fields;
pub(super) mod masking;
pub(super) mod of_pack;
pub(super) mod render;
mod rendered;
mod stand_ins;
mod submission;

pub(super) use self::fields::{FieldPath, Key};
pub(super) use self::masking::FieldValues;
pub(super) use self::render::ENV_PREFIX;
pub(super) use self::rendered::{Rendered, Rendering};
