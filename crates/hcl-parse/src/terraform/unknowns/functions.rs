//! What functions and type conversions make of values that are partly unknown.

use hcl::edit::expr::{Expression, FuncArgs, FuncCall};

use super::analysis::{Foresight, Position};
use super::expression::{keyed, operand};
use super::shape::{Confidence, Shape, Unknown};
use crate::eval::{self, Constraint, Scope, Traversal, Type, Value, View};
use crate::syntax::{Diagnostic, Expr};

/// Functions that are left to Terraform: they differ from call to call, or walk a file tree.
const NOT_EVALUATED: [&str; 6] = [
    "timestamp",
    "plantimestamp",
    "uuid",
    "bcrypt",
    "fileset",
    "env",
];

struct Operands<'a>(&'a [&'a Value]);

impl Scope for Operands<'_> {
    fn resolve(&self, traversal: &Traversal) -> Result<(Value, usize), Diagnostic> {
        let index = traversal.root.strip_prefix("operand");
        match index.and_then(|index| self.0.get(index.parse::<usize>().ok()?)) {
            Some(&value) => Ok((value.clone(), 0)),
            None => Err(Diagnostic::error("no such operand")),
        }
    }

    fn env(&self, _: &str) -> Option<String> {
        None
    }
}

impl Foresight<'_> {
    /// An operation on `operand(0)`, `operand(1)`… that needs each operand to be wholly known.
    pub(super) fn strict(&mut self, operation: Expression, operands: &[Shape]) -> Shape {
        if operands.iter().any(Shape::is_invalid) {
            return Shape::Invalid;
        }
        let Some(values): Option<Vec<_>> = operands.iter().map(Shape::exact).collect() else {
            return self.derived(operands);
        };
        match eval::evaluate(&Expr::new(&self.root_file, operation), &Operands(&values)) {
            Ok(value) if value.is_wholly_known() => Shape::Exact(value),
            // Terraform may have a function that this evaluator lacks, or the file may exist by
            // then.
            _ => Shape::Known,
        }
    }

    /// Something that is computed from all of `sources`.
    pub(super) fn derived(&mut self, sources: &[Shape]) -> Shape {
        let unknown = sources
            .iter()
            .filter_map(|source| self.unknown_in(source))
            .reduce(Unknown::and);
        unknown.map_or(Shape::Known, |unknown| {
            Shape::Unknown(Unknown {
                not_null: true,
                ..unknown
            })
        })
    }

    /// What is unknown in `shape`, at any depth.
    pub(super) fn unknown_in(&mut self, shape: &Shape) -> Option<Unknown> {
        let (mut found, mut pending) = (Vec::new(), vec![shape]);
        while let Some(shape) = pending.pop().filter(|_| self.spend()) {
            match shape {
                Shape::Unknown(unknown) => found.push(unknown.clone()),
                Shape::Tuple(items) => pending.extend(items.iter()),
                Shape::Object(items) => pending.extend(items.values()),
                Shape::Many(element) => pending.push(element),
                Shape::Resource(resource) => {
                    found.extend(self.attribute(*resource, "id").unknown())
                }
                Shape::Exact(_) | Shape::Known | Shape::Invalid | Shape::Module(_) => {}
            }
        }
        found.into_iter().reduce(Unknown::and)
    }

    pub(super) fn call(&mut self, at: &Position, call: &FuncCall) -> Shape {
        let name = call.name.name.as_str();
        if name == "try" {
            let mut attempts = call.args.iter().map(|argument| self.shape(at, argument));
            return attempts
                .find(|attempt| !attempt.is_invalid())
                .unwrap_or(Shape::Invalid);
        }
        let mut arguments: Vec<Shape> = call.args.iter().map(|it| self.shape(at, it)).collect();
        if let ("can", [attempt]) = (name, arguments.as_slice()) {
            return match attempt {
                Shape::Invalid => Shape::bool(false),
                Shape::Exact(_) => Shape::bool(true),
                other => other.unknown().map_or(Shape::Known, Shape::Unknown),
            };
        }
        if call.args.expand_final()
            && let Some(last) = arguments.pop()
        {
            match (last.items(), last) {
                (Some(items), _) => arguments.extend(items),
                (None, failed @ (Shape::Unknown(_) | Shape::Invalid)) => return failed,
                (None, other) => arguments.extend([Shape::many(other.element().element())]),
            }
        }
        if NOT_EVALUATED.contains(&name) {
            return self.derived(&arguments);
        }
        let is_partial = arguments.iter().any(|argument| argument.exact().is_none());
        if is_partial
            && !arguments.iter().any(Shape::is_invalid)
            && let Some(result) = self.structural(name, &arguments)
        {
            return result;
        }
        let operands = FuncArgs::from((0..arguments.len()).map(operand).collect::<Vec<_>>());
        let operation = FuncCall::new(call.name.clone(), operands);
        self.strict(operation.into(), &arguments)
    }

    /// The functions that keep a collection's keys known while its elements are not.
    fn structural(&mut self, name: &str, arguments: &[Shape]) -> Option<Shape> {
        let is_blank = |it: &Shape| it.is_null() || it.text().is_some_and(|it| it.is_empty());
        let is_empty = |it: &Shape| it.is_null() || it.items().is_some_and(|it| it.is_empty());
        let elements = || Shape::any_of(arguments.iter().map(Shape::element));
        Some(match (name, arguments) {
            ("coalesce", _) => arguments.iter().find(|it| !is_blank(it))?.clone(),
            ("coalescelist", _) => arguments.iter().find(|it| !is_empty(it))?.clone(),
            ("lookup", [map, key, default @ ..]) => match (self.index(map, key), default) {
                (Shape::Invalid, [default, ..]) => default.clone(),
                (found, _) => found,
            },
            ("sensitive" | "nonsensitive" | "tolist" | "tomap" | "tostring", [only]) => {
                only.clone()
            }
            ("one" | "element", [Shape::Unknown(list), ..]) => Shape::Unknown(list.clone()),
            _ if arguments.iter().any(|it| it.unknown().is_some()) => return None,
            ("length", [only]) => only
                .entries()
                .map_or(Shape::Known, |it| Shape::count(it.len())),
            ("keys", [only]) => only.entries().map_or(Shape::Known, |entries| {
                Shape::tuple(entries.into_iter().map(|(key, _)| key).collect())
            }),
            ("values", [only]) => only
                .items()
                .map_or_else(|| Shape::many(elements()), Shape::tuple),
            ("one" | "element", [list, ..]) => match list.element() {
                Shape::Invalid if name == "one" => Shape::Exact(Value::null()),
                element => element,
            },
            ("slice" | "reverse", [list, ..]) => Shape::many(list.element()),
            ("chunklist", [list, _]) => Shape::many(Shape::many(list.element())),
            ("setproduct", _) => {
                Shape::many(Shape::tuple(arguments.iter().map(Shape::element).collect()))
            }
            ("concat", _) => {
                match Option::<Vec<_>>::from_iter(arguments.iter().map(Shape::items)) {
                    Some(lists) if lists.iter().flatten().all(|_| self.spend()) => {
                        Shape::tuple(lists.concat())
                    }
                    _ => Shape::many(elements()),
                }
            }
            ("merge", _) => {
                let maps = arguments.iter().filter(|map| !map.is_null());
                maps.map(Shape::entries)
                    .collect::<Option<Vec<_>>>()
                    .map_or_else(|| Shape::many(elements()), |it| keyed(it.concat()))
            }
            ("zipmap", [keys, values]) => {
                match (self.unknown_in(keys), keys.items(), values.items()) {
                    (Some(unknown), ..) => Shape::Unknown(unknown),
                    (None, Some(keys), Some(values)) => {
                        keyed(keys.into_iter().zip(values).collect())
                    }
                    (None, ..) => Shape::many(values.element()),
                }
            }
            ("flatten", [list]) => self.flatten(list),
            // One known element may decide the result.
            ("contains" | "anytrue" | "alltrue" | "index", _) => match self.derived(arguments) {
                Shape::Unknown(unknown) => Shape::Unknown(unknown.at_most(Confidence::Likely)),
                other => other,
            },
            _ => return None,
        })
    }

    fn flatten(&mut self, list: &Shape) -> Shape {
        let (mut leaves, mut pending, mut is_counted) = (Vec::new(), vec![list.clone()], true);
        while let Some(shape) = pending.pop() {
            if !self.spend() {
                return Shape::Known;
            }
            is_counted &= !matches!(shape, Shape::Known | Shape::Many(_));
            match shape {
                Shape::Many(_) => pending.push(shape.element()),
                _ if shape.is_sequence() => {
                    pending.extend(shape.items().into_iter().flatten().rev())
                }
                leaf => leaves.push(leaf),
            }
        }
        if is_counted {
            Shape::tuple(leaves)
        } else {
            Shape::many(Shape::any_of(leaves))
        }
    }

    /// A value as a variable with that `type` has it.
    pub(super) fn convert(&mut self, shape: Shape, constraint: &Constraint) -> Shape {
        if matches!(constraint.ty(), Type::Set(_)) && shape.exact().is_none() {
            return self.derived(&[shape]);
        }
        match constraint.apply(&self.with_holes(&shape, 0)) {
            Ok(converted) => self.fill_holes(&converted, &shape),
            Err(_) if shape.exact().is_some() => Shape::Known,
            Err(_) => shape,
        }
    }

    fn with_holes(&mut self, shape: &Shape, depth: usize) -> Value {
        if depth > 16 || !self.spend() {
            return Value::unknown();
        }
        let mut inner = |item| self.with_holes(item, depth + 1);
        match shape {
            Shape::Exact(value) => value.clone(),
            Shape::Tuple(items) => Value::tuple(items.iter().map(inner).collect()),
            Shape::Object(items) => {
                Value::object(items.iter().map(|(k, v)| (k.clone(), inner(v))).collect())
            }
            _ => Value::unknown(),
        }
    }

    fn fill_holes(&mut self, converted: &Value, original: &Shape) -> Shape {
        if converted.is_wholly_known() {
            return Shape::Exact(converted.clone());
        }
        let mut part = |key: Shape, value: &Value| {
            let original = self.index(original, &key);
            self.fill_holes(value, &original)
        };
        match converted.expose() {
            View::Sequence(items) if !matches!(converted.ty(), Type::Set(_)) => {
                let keys = (0..).map(Shape::count);
                Shape::tuple(keys.zip(items).map(|(key, item)| part(key, item)).collect())
            }
            View::Sequence(_) => self.derived(std::slice::from_ref(original)),
            View::Mapping(items) => {
                let entry =
                    |(key, item): (&String, _)| (key.clone(), part(Shape::string(key), item));
                Shape::object(items.iter().map(entry).collect())
            }
            _ => original.clone().or_known(),
        }
    }
}
