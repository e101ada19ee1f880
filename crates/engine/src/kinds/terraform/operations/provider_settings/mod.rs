//! Keeps a provider that still has resources from running with a setting that has become null or
//! empty. It would fall back to its default server, and act on whatever is there.

mod check;
mod past;
mod values;

pub(crate) use check::{Against, check, need_state};
pub(crate) use past::{may_lack_a_provider, memo};
pub(super) use values::compare;
