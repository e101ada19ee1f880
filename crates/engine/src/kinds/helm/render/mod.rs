//! Turns a chart and its values into Kubernetes objects.

pub(super) mod integers;
pub(super) mod prerendered;
mod renderer;
pub(super) mod sensitivity;
pub(super) mod values;

pub(super) use self::renderer::{NOT_OURS, Renderer, Rendering};
pub(super) use self::sensitivity::{hide_old_secrets, secret_keys, with_other_secrets};
pub(super) use self::values::ValuesFiles;
