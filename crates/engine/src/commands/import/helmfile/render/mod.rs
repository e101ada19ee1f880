//! Asks Helmfile what it would install, without letting it run or look up anything.
//!
//! Helmfile runs in a copy of the repository in which hooks and commands are disarmed, and in which
//! a marker stands for each secret. Several renders, with the markers spelled in several ways, show
//! where each secret lands and what cannot be followed.

mod calls;
mod disguise;
mod follow;
mod markers;
mod mirror;
mod private;
mod program;
mod releases;
mod renderer;
mod variables;

pub(super) use self::follow::is_text;
pub(super) use self::mirror::FAILURE_KEY;
pub(super) use self::releases::{Rendered, Source};
pub(super) use self::renderer::{Renderer, hook_message};
