//! What a root module shows to the outside: variables, outputs, its backend and its moves.

use std::collections::BTreeMap;

use crate::eval::{Constraint, Value};
use crate::syntax::Span;
use crate::terraform::address::InstanceAddress;
use crate::terraform::node::ModuleId;
use crate::terraform::source::body::Body;

#[derive(Default)]
pub(crate) struct Interface {
    pub variables: Vec<RootVariable>,
    pub outputs: Vec<RootOutput>,
    pub moves: Vec<Move>,
    /// What `removed` blocks take out of the state without destroying it.
    pub forgotten: Vec<InstanceAddress>,
}

#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct RootVariable {
    pub name: String,
    pub description: Option<String>,
    pub required: bool,
    pub sensitive: bool,
    pub ephemeral: bool,
    /// Any type, if none is given or it cannot be read.
    pub constraint: Constraint,
    /// Whether a `type` is given.
    pub typed: bool,
    pub span: Span,
}

#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct RootOutput {
    pub name: String,
    pub sensitive: bool,
    pub span: Span,
}

/// A root module's `backend` or `cloud` block.
#[derive(Clone)]
#[non_exhaustive]
pub struct ModuleBackend {
    /// The backend's type, or `cloud`.
    pub kind: String,
    pub is_empty: bool,
    pub span: Span,
    /// The block as written. It may hold a secret.
    pub text: String,
    /// The arguments that are constants. Those of nested blocks are named `block.argument`.
    pub literal: BTreeMap<String, Value>,
    /// Whether it has other arguments too.
    #[doc(hidden)]
    pub is_computed: bool,
}

/// A `moved` block. Its addresses are relative to `module`.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Move {
    pub module: ModuleId,
    pub from: InstanceAddress,
    pub to: InstanceAddress,
    pub span: Span,
}

pub(crate) fn constraint_of(variable: &Body) -> Constraint {
    let declared = variable
        .attribute("type")
        .and_then(|kind| Constraint::parse(&kind.expr).ok());
    declared.unwrap_or_else(Constraint::any)
}
