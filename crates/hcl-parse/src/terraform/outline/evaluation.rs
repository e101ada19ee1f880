//! Evaluates an outline's expressions on demand. Whatever fails, or needs a resource, is unknown.

use std::cell::{Cell, RefCell};
use std::collections::HashMap;
use std::path::Path;

use super::parts::{Outline, Variable};
use crate::eval::{Constraint, Scope, Traversal, Type, Typing, Value, evaluate, references};
use crate::syntax::{Diagnostic, Expr};
use crate::terraform::node::ModuleId;

/// How many references may be followed at once. Each uses stack space.
const DEEPEST: usize = 48;

/// What a variable is given.
pub(super) enum Argument {
    Value(Value),
    Nothing,
    /// Any value but null.
    NotNull,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Kind {
    Variable,
    Local,
    Output,
}

pub(super) struct Evaluation<'a> {
    outline: &'a Outline,
    typing: Typing,
    /// What each variable of the root is given.
    arguments: &'a dyn Fn(&str) -> Argument,
    values: RefCell<HashMap<(ModuleId, Kind, String), Value>>,
    depth: Cell<usize>,
}

impl<'a> Evaluation<'a> {
    pub fn new(
        outline: &'a Outline,
        typing: Typing,
        arguments: &'a dyn Fn(&str) -> Argument,
    ) -> Self {
        Self {
            outline,
            typing,
            arguments,
            values: RefCell::default(),
            depth: Cell::new(0),
        }
    }

    pub fn evaluate(&self, module: ModuleId, expr: &Expr) -> Value {
        let depth = self.depth.replace(self.depth.get() + 1);
        let names = Names {
            evaluation: self,
            module,
        };
        let value = (depth < DEEPEST).then(|| evaluate(expr, &names).ok());
        self.depth.set(depth);
        value.flatten().unwrap_or_else(Value::unknown)
    }

    pub fn output(&self, module: ModuleId, name: &str) -> Value {
        self.named(module, Kind::Output, name)
    }

    fn named(&self, module: ModuleId, kind: Kind, name: &str) -> Value {
        let key = (module, kind, name.to_owned());
        if let Some(value) = self.values.borrow().get(&key) {
            return value.clone();
        }
        // A cycle ends here.
        (self.values.borrow_mut()).insert(key.clone(), Value::unknown());
        let value = self.outline.part(module).and_then(|part| match kind {
            Kind::Variable => self.variable(module, name, part.variables.get(name)?),
            Kind::Local => Some(self.evaluate(module, part.locals.get(name)?)),
            Kind::Output => {
                let output = part.outputs.get(name)?;
                self.declared(module, output.ty.as_ref(), output.value.as_ref()?)
            }
        });
        let value = value.unwrap_or_else(Value::unknown);
        self.values.borrow_mut().insert(key, value.clone());
        value
    }

    /// The value of an output, which may declare a type.
    fn declared(&self, module: ModuleId, ty: Option<&Expr>, expr: &Expr) -> Option<Value> {
        let constraint = ty.map(Constraint::parse).transpose().ok()?;
        let Some(constraint) = constraint.filter(|it| it.ty() != Type::Any) else {
            return Some(self.evaluate(module, expr));
        };
        let is_nullable_variable = |it: &Traversal| {
            let name = it.name(0).filter(|_| it.root == "var").unwrap_or_default();
            let variable = self
                .outline
                .part(module)
                .and_then(|it| it.variables.get(name));
            variable.is_some_and(|it| it.has_type() || it.is_null_by_default())
                && self.named(module, Kind::Variable, name).ty() == Type::Any
        };
        let span = expr.span();
        let mut words = span
            .text()
            .split(|c: char| !c.is_alphanumeric() && c != '_');
        let may_be_null = self.typing == Typing::Sure
            && (words.any(|word| word == "null")
                || references(expr).iter().any(is_nullable_variable))
            && self.evaluate(module, expr).ty() == Type::Any;
        (!may_be_null && !expr.node().is_null()).then(|| self.any_of(&constraint))
    }

    fn any_of(&self, constraint: &Constraint) -> Value {
        Value::unknown_of(match self.typing {
            Typing::Sure => constraint.sure_type(),
            _ => constraint.ty(),
        })
    }

    fn variable(&self, module: ModuleId, name: &str, variable: &Variable) -> Option<Value> {
        let constraint = variable.constraint()?;
        let argument = match &self.outline.part(module)?.call {
            None => (self.arguments)(name),
            Some(call) => (call.arguments.get(name)).map_or(Argument::Nothing, |expr| {
                Argument::Value(self.evaluate(call.caller, expr))
            }),
        };
        let default = || Some(self.evaluate(module, variable.default.as_ref()?));
        let value = match argument {
            Argument::Nothing => constraint.apply(&default()?).ok()?,
            Argument::NotNull => self.any_of(&constraint),
            Argument::Value(value) if value.is_null() && !variable.is_nullable => {
                constraint.apply(&default()?).ok()?
            }
            Argument::Value(value) if value.is_known() => constraint.apply(&value).ok()?,
            Argument::Value(value) => {
                let may_be_null = self.typing == Typing::Sure && value.ty() == Type::Any;
                match variable.is_nullable && (may_be_null || constraint.ty() == Type::Any) {
                    true => value,
                    false => self.any_of(&constraint),
                }
            }
        };
        Some(value.sensitive_if(variable.is_secret))
    }

    /// `module.NAME`, and the steps that this takes of `traversal`.
    fn child(&self, module: ModuleId, traversal: &Traversal) -> Option<(Value, usize)> {
        let child = *self
            .outline
            .part(module)?
            .children
            .get(traversal.name(0)?)?;
        let part = self.outline.part(child)?;
        let collection = part.call.as_ref()?.collection;
        if let Some(name) = traversal.name(1)
            && collection.is_none()
            && part.outputs.contains_key(name)
        {
            return Some((self.output(child, name), 2));
        }
        let outputs = (part.outputs.keys()).map(|it| (it.clone(), self.output(child, it)));
        let instance = Value::object(outputs.collect());
        // Which instances there are is not worked out, so none of them is known to exist.
        let all = collection.map(|of| Value::unknown_of(of(shape(&instance).ty())));
        Some((all.unwrap_or(instance), 1))
    }
}

/// `value` with only its attributes, its positions and its types left.
pub(super) fn shape(value: &Value) -> Value {
    let entry = |name: &String| Some((name.clone(), shape(&value.get(name)?)));
    match value.ty() {
        _ if value.is_null() => Value::unknown(),
        Type::Tuple(_) if value.is_known() => {
            Value::tuple(value.parts().into_iter().map(shape).collect())
        }
        Type::Object(types) if value.is_known() => {
            Value::object(types.keys().filter_map(entry).collect())
        }
        ty => Value::unknown_of(ty),
    }
}

struct Names<'a> {
    evaluation: &'a Evaluation<'a>,
    module: ModuleId,
}

impl Scope for Names<'_> {
    fn resolve(&self, traversal: &Traversal) -> Result<(Value, usize), Diagnostic> {
        let Self { evaluation, module } = *self;
        let named = |kind| Some((evaluation.named(module, kind, traversal.name(0)?), 1));
        let found = match traversal.root.as_str() {
            "var" => named(Kind::Variable),
            "local" => named(Kind::Local),
            "module" => evaluation.child(module, traversal),
            "path" => Some((Value::unknown_of(Type::String), 1)),
            _ => None,
        };
        Ok(found.unwrap_or((Value::unknown(), traversal.steps.len())))
    }

    fn env(&self, _: &str) -> Option<String> {
        None
    }

    fn tools_dir(&self) -> Option<&Path> {
        Some(Path::new("."))
    }

    fn typing(&self) -> Typing {
        self.evaluation.typing
    }
}
