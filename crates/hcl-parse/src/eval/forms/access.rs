//! Variables, attributes, indexes and splats.

use std::collections::BTreeMap;

use hcl::edit::expr::{self, TraversalOperator};
use hcl::edit::{Decorated, Ident};

use crate::eval::evaluator::{Evaluator, Outcome};
use crate::eval::references::{Operators, Step, Traversal};
use crate::eval::values::quote::object_key;
use crate::eval::values::{Type, Value, View};
use crate::syntax::{Diagnostic, ProblemKind, Span};

type Operator = Decorated<TraversalOperator>;

impl Evaluator<'_> {
    pub(in crate::eval) fn traversal(&mut self, traversal: &expr::Traversal) -> Outcome {
        if let expr::Expression::Variable(root) = &traversal.expr {
            return self.variable(root, &traversal.operators);
        }
        let source = self.evaluate(&traversal.expr)?;
        self.follow(source, &traversal.operators)
    }

    pub(in crate::eval) fn variable(
        &mut self,
        root: &Decorated<Ident>,
        operators: &Operators,
    ) -> Outcome {
        let (value, used) = self.resolve(root, operators)?;
        self.follow(value, operators.get(used..).unwrap_or_default())
    }

    fn resolve(
        &mut self,
        root: &Decorated<Ident>,
        operators: &Operators,
    ) -> Outcome<(Value, usize)> {
        let bound = self
            .bindings
            .iter()
            .rfind(|(name, _)| name == root.as_str());
        if let Some((_, value)) = bound {
            return Ok((value.clone(), 0));
        }
        let traversal = Traversal::starting_at(&self.file, root, operators);
        self.scope.resolve(&traversal).or_else(|diagnostic| {
            let names = self.bindings.iter().map(|(name, _)| name);
            let diagnostic = diagnostic.suggest(root.as_str(), names);
            self.report(diagnostic)
        })
    }

    fn follow(&mut self, mut value: Value, mut operators: &Operators) -> Outcome {
        while let Some((operator, rest)) = operators.split_first() {
            self.spend(1, operator)?;
            // `[*]` applies all that follows to each element; `.*` only the dotted steps.
            let taken = match operator.value() {
                TraversalOperator::FullSplat(_) => rest.len(),
                TraversalOperator::AttrSplat(_) => {
                    rest.iter().take_while(|it| is_dotted(it)).count()
                }
                _ => 0,
            };
            let (each, rest) = rest.split_at(taken);
            value = match operator.value() {
                TraversalOperator::GetAttr(name) => self.attribute(&value, name.as_str(), operator),
                TraversalOperator::Index(key) => {
                    let key = self.evaluate(key)?;
                    self.index(&value, &key, operator)
                }
                TraversalOperator::LegacyIndex(index) => {
                    let index = Value::int(i64::try_from(*index.value()).unwrap_or(i64::MAX));
                    self.index(&value, &index, operator)
                }
                TraversalOperator::AttrSplat(_) | TraversalOperator::FullSplat(_) => {
                    self.deeper(operator, |this| this.splat(&value, each, operator))
                }
            }?;
            operators = rest;
        }
        Ok(value)
    }

    fn attribute(&mut self, value: &Value, name: &str, operator: &Operator) -> Outcome {
        if let Some(found) = value.get(name) {
            return Ok(found);
        }
        let help = match (value.expose(), value.ty()) {
            (View::Null, _) => "guard it with a condition, or give a default with try()",
            (_, Type::Any | Type::Map(_) | Type::Object(_)) => {
                return self.index(value, &Value::string(name), operator);
            }
            (_, Type::List(_) | Type::Tuple(_) | Type::Set(_)) => {
                "pick one element with [0], or read the attribute of each with [*]"
            }
            _ => "only objects and maps have attributes",
        };
        let diagnostic = Diagnostic::error(format!("cannot read `{name}` of {}", value.noun()));
        self.fail_access(diagnostic.at(&self.span(operator), "").with_help(help))
    }

    fn fail_access(&mut self, problem: Diagnostic) -> Outcome {
        self.report(problem.of_kind(ProblemKind::FailedAccess))
    }

    fn index(&mut self, value: &Value, key: &Value, operator: &Operator) -> Outcome {
        let ty = value.ty();
        let key = match ty {
            _ if value.is_null() => Err("the value is null".into()),
            _ if key.is_null() => Err("the key is null".into()),
            Type::Any => Ok(key.clone()),
            Type::List(_) | Type::Tuple(_) => key.convert(&Type::Number),
            Type::Map(_) | Type::Object(_) => key.convert(&Type::String),
            Type::Set(_) => Err("a set has no indexes; convert it with tolist() or sort()".into()),
            _ => Err(format!("{} has no elements", ty.noun())),
        };
        let key = key.or_else(|why| {
            let problem = Diagnostic::error("invalid index").at(&self.span(operator), why);
            self.fail_access(problem)
        })?;
        let position = key.as_i64().and_then(|it| usize::try_from(it).ok());
        let found = match (value.expose(), key.expose(), &ty) {
            (View::Mapping(items), View::String(name), _) => items.get(name).cloned(),
            (View::Sequence(items), View::Number(_), _) => {
                position.and_then(|at| items.get(at)).cloned()
            }
            (_, View::String(name), Type::Object(types)) => {
                types.get(name).cloned().map(Value::unknown_of)
            }
            (_, View::Number(_), Type::Tuple(types)) => position
                .and_then(|at| types.get(at))
                .cloned()
                .map(Value::unknown_of),
            (_, _, Type::List(element) | Type::Map(element)) => {
                Some(Value::unknown_of((**element).clone()).sensitive_if(value.has_sensitive()))
            }
            _ => Some(Value::unknown().sensitive_if(value.has_sensitive())),
        };
        match found {
            Some(found) => Ok(found.sensitive_if(value.is_sensitive() || key.is_sensitive())),
            None => self.fail_access(self.no_such_element(value, &key, operator)),
        }
    }

    fn no_such_element(&self, value: &Value, key: &Value, operator: &Operator) -> Diagnostic {
        let span = self.span(operator);
        let is_written = Step::of(operator).is_some();
        let quotable = is_written || self.may_quote(key);
        match (key.expose(), value.ty()) {
            (View::String(name), ty) if quotable => {
                let names = match (value.expose(), &ty) {
                    _ if !self.may_quote(value) => Vec::new(),
                    (View::Mapping(items), _) => keys(items),
                    (_, Type::Object(types)) => keys(types),
                    _ => Vec::new(),
                };
                no_such_key(name, &ty, &names, &span)
            }
            (View::String(_), _) => {
                Diagnostic::error("invalid index").at(&span, "no element has this key")
            }
            (View::Number(index), _) if quotable && self.may_quote(value) && value.is_known() => {
                let label = match value.parts().len() {
                    0 => "the collection is empty".to_owned(),
                    count => format!("the indexes are 0 to {}", count - 1),
                };
                Diagnostic::error(format!("there is no element {index}")).at(&span, label)
            }
            _ => Diagnostic::error("invalid index").at(&span, "no element has this index"),
        }
    }

    fn splat(&mut self, source: &Value, each: &Operators, operator: &Operator) -> Outcome {
        let ty = source.ty();
        let is_sequence = matches!(ty, Type::List(_) | Type::Set(_) | Type::Tuple(_));
        let items = match source.expose() {
            View::Unknown => return Ok(Value::unknown().sensitive_if(source.is_sensitive())),
            View::Null if is_sequence => {
                return self.fail("invalid splat", operator, "the collection is null");
            }
            View::Null => Vec::new(),
            View::Sequence(items) => items.to_vec(),
            _ => vec![source.without_own_mark()],
        };
        let outer = self.within_sensitive;
        self.within_sensitive |= source.is_sensitive();
        let results = self.spend(items.len(), operator).and_then(|()| {
            items
                .into_iter()
                .map(|item| self.follow(item, each))
                .collect()
        });
        self.within_sensitive = outer;

        let mut result = Value::tuple(results?);
        if let Type::List(element) | Type::Set(element) = ty {
            let element = if result.parts().is_empty() {
                let sample = self
                    .tentatively(|this| this.follow(Value::unknown_of((*element).clone()), each));
                sample.map_or(Type::Any, |sample| sample.ty())
            } else {
                Type::Any
            };
            result = result.convert(&Type::list(element)).unwrap_or(result);
        }
        Ok(result.sensitive_if(source.is_sensitive()))
    }
}

fn is_dotted(operator: &Operator) -> bool {
    matches!(
        operator.value(),
        TraversalOperator::GetAttr(_) | TraversalOperator::LegacyIndex(_)
    )
}

fn keys<T>(items: &BTreeMap<String, T>) -> Vec<&String> {
    items.keys().take(1000).collect()
}

fn no_such_key(name: &str, ty: &Type, names: &[&String], span: &Span) -> Diagnostic {
    const LISTED: usize = 12;
    let what = if matches!(ty, Type::Map(_)) {
        "map has no key"
    } else {
        "object has no attribute"
    };
    let shown: String = name.chars().take(200).collect();
    let diagnostic =
        Diagnostic::error(format!("this {what} `{}`", object_key(&shown))).at(span, "");
    if names.is_empty() {
        return diagnostic;
    }
    let listed = Vec::from_iter(names.iter().take(LISTED).map(|name| object_key(name)));
    let more = if names.len() > LISTED { ", …" } else { "" };
    diagnostic
        .with_help(format!("it has {}{more}", listed.join(", ")))
        .suggest(&shown, names)
}
