//! A `policy` block.

use std::time::Duration;

use crate::syntax::Span;

/// Its arguments are constants, so no variable can switch it off.
#[doc(hidden)]
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Policy {
    pub name: String,
    pub span: Span,
    pub command: Vec<String>,
    /// Each pattern, and where it is written. There are none if `stages` is left out.
    pub stages: Vec<(String, Span)>,
    pub is_advisory: bool,
    pub timeout: Duration,
}
