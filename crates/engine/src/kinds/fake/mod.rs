//! A kind for tests. It starts no process: what it builds is in memory.
//!
//! It stands in for the driver of any real kind, and keeps that kind's [`Traits`](super::kind::Traits).
//! A stage's place is its `workspace`, its `release`, or the first word of its `command`. Each entry of
//! its `inputs`, `values` or `triggers` is one resource. Three names mean more:
//!
//! - `v` decides the outputs: `token` changes with it, and `keys` is `a`, with `b` if it is odd.
//! - A change to a resource whose name starts with `disk` is a replacement.
//! - `late` can only be planned in a second round, once the others exist.

mod driver;
mod servers;

pub(crate) use driver::drivers;
pub(crate) use servers::{Fault, Servers, Thing, Write};
