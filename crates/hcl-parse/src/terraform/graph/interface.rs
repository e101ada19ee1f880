//! What a root module shows to the outside: variables, outputs, its backend and its moves.

use std::collections::BTreeMap;

use crate::eval::{Constraint, Type, Value, View, evaluate_constant};
use crate::syntax::{SourceFile, Span, parse_expression};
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

impl RootVariable {
    /// What the variable gets if `value` is passed in `TF_VAR_`: a string as it is, and anything else
    /// as JSON. The engine parses that text only for a type other than a string, a number or a bool.
    #[doc(hidden)]
    pub fn through_environment(&self, value: &Value) -> Value {
        let ty = self.constraint.ty();
        let is_text = !self.typed || ty == Type::String;
        let passed = match value.expose() {
            View::Unknown | View::Null => None,
            View::String(text) if !is_text && !ty.is_primitive() => {
                let expr = parse_expression(&SourceFile::new("", "", text.trim())).ok();
                expr.and_then(|expr| evaluate_constant(&expr).ok())
            }
            View::String(_) => None,
            _ if is_text => Some(
                value
                    .expose_json_text()
                    .map_or(Value::unknown(), Value::string),
            ),
            _ => None,
        };
        passed.map_or_else(
            || value.clone(),
            |it| it.sensitive_if(value.has_sensitive()),
        )
    }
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
