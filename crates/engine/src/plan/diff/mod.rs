//! Compares two values, field by field.

mod embedded;
mod fields;
mod members;
mod omissions;
mod path;

pub(crate) use fields::diff;
pub(crate) use omissions::omitted;
pub(super) use path::field_path;
