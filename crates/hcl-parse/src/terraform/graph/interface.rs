//! What a root module shows to the outside: variables, outputs, its backend and its moves.

use std::collections::BTreeMap;

use crate::eval::{Constraint, Type, Value, View, evaluate_constant};
use crate::syntax::{Diagnostic, SourceFile, Span, parse_expression};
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
    /// It has `const = true`, so `init` reads it, and it may choose a module's source or version.
    pub is_const: bool,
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

impl ModuleBackend {
    /// The constant arguments, with each nested block as an object.
    pub(crate) fn arguments(&self) -> BTreeMap<String, Value> {
        let mut all = BTreeMap::new();
        let mut blocks: BTreeMap<&str, BTreeMap<String, Value>> = BTreeMap::new();
        for (name, value) in &self.literal {
            let (entries, name) = match name.split_once('.') {
                Some((block, name)) => (blocks.entry(block).or_default(), name),
                None => (&mut all, name.as_str()),
            };
            entries.insert(name.to_owned(), value.clone());
        }
        all.extend((blocks.into_iter()).map(|(name, it)| (name.to_owned(), Value::object(it))));
        all
    }

    /// Whether it leaves it to `-backend-config` to say where the state is.
    pub(crate) fn is_partial(&self) -> bool {
        let arguments = Value::object(self.arguments());
        self.is_empty || !(self.is_computed || names_a_state(&self.kind, &arguments))
    }

    /// The error for `stage`, if this backend cannot have a workspace of that name.
    #[doc(hidden)]
    pub fn refuses_workspace(&self, workspace: &str, stage: &str) -> Option<Diagnostic> {
        let name = self.literal.get("workspaces.name").and_then(Value::as_str);
        let (only, why) = match (self.kind.as_str(), name) {
            ("http", _) => ("default", "an `http` backend has no workspaces"),
            ("remote", Some(_)) => ("default", "with `name`, this has only one workspace"),
            ("cloud", Some(name)) => (name, "with `name`, this has only one workspace"),
            _ => return None,
        };
        let instead = match self.kind.as_str() {
            "http" => {
                "give the stage a `backend \"http\"` whose addresses hold `stack.environment` and `stage.id`"
            }
            "remote" => "use `prefix` in place of `name`",
            _ => "use `tags` in place of `name`",
        };
        let message = format!(
            "`{stage}` needs the workspace `{workspace}`, which its module's backend cannot have"
        );
        let help = format!(
            "{instead}; or, if only one environment and instance uses it, set `workspace = {only:?}`"
        );
        (workspace != only).then(|| {
            Diagnostic::error(message)
                .at(&self.span, why)
                .with_help(help)
        })
    }
}

/// Whether `arguments` has all that a backend of this type needs to tell which state is meant.
pub(crate) fn names_a_state(kind: &str, arguments: &Value) -> bool {
    let needed: &[&str] = match kind {
        "azurerm" => &["storage_account_name", "container_name", "key"],
        "consul" => &["path"],
        "cos" | "gcs" | "oci" | "oss" => &["bucket"],
        "http" => &["address"],
        "kubernetes" => &["secret_suffix"],
        "pg" => &["conn_str"],
        "remote" => &["organization", "workspaces"],
        "s3" => &["bucket", "key"],
        _ => &[],
    };
    (needed.iter()).all(|name| arguments.get(name).is_some_and(|it| !it.is_null()))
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
