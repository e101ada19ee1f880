//! The shape of an expression.

use hcl::edit::expr::{
    BinaryOp, BinaryOperator, Conditional, Expression, ForExpr, Object, ObjectKey,
    TraversalOperator, UnaryOp,
};
use hcl::edit::template::{Directive, Element, Template};
use hcl::edit::{Decorated, Ident};

use super::analysis::{Foresight, Position};
use super::shape::{Confidence, MAX_ELEMENTS, Shape, Unknown};
use crate::eval::{Operators, Value};

/// The name of an operand in an expression that is handed to the evaluator.
pub(super) fn operand(index: usize) -> Expression {
    Ident::new_sanitized(format!("operand{index}")).into()
}

impl Foresight<'_> {
    pub(super) fn shape(&mut self, at: &Position, expression: &Expression) -> Shape {
        if !self.spend() {
            return Shape::Known;
        }
        self.depth += 1;
        let shape = match expression {
            Expression::Null(_) => Shape::Exact(Value::null()),
            Expression::Bool(truth) => Shape::bool(*truth.value()),
            Expression::String(text) => Shape::string(text.value()),
            Expression::Number(number) => match number.value().as_i64() {
                Some(integer) => Shape::Exact(Value::int(integer)),
                None => Shape::Known,
            },
            Expression::Array(items) => {
                Shape::tuple(items.iter().map(|item| self.shape(at, item)).collect())
            }
            Expression::Object(items) => self.object(at, items),
            Expression::StringTemplate(template) => self.template(at, template),
            Expression::HeredocTemplate(heredoc) => self.template(at, &heredoc.template),
            Expression::Parenthesis(inner) => self.shape(at, inner.inner()),
            Expression::Variable(root) => self.reference(at, root.as_str(), &[]),
            Expression::Traversal(traversal) => match &traversal.expr {
                Expression::Variable(root) => {
                    self.reference(at, root.as_str(), &traversal.operators)
                }
                source => {
                    let source = self.shape(at, source);
                    self.traverse(at, source, &traversal.operators)
                }
            },
            Expression::Conditional(choice) => self.conditional(at, choice),
            Expression::FuncCall(call) => self.call(at, call),
            Expression::UnaryOp(operation) => {
                let operands = [self.shape(at, &operation.expr)];
                let operation = UnaryOp::new(*operation.operator.value(), operand(0));
                self.strict(operation.into(), &operands)
            }
            Expression::BinaryOp(operation) => self.binary(at, operation),
            Expression::ForExpr(comprehension) => self.comprehension(at, comprehension),
        };
        self.depth -= 1;
        shape
    }

    fn object(&mut self, at: &Position, items: &Object) -> Shape {
        let mut entries = Vec::new();
        for (key, value) in items.iter() {
            let key = match key {
                ObjectKey::Ident(name) => Shape::string(name.as_str()),
                ObjectKey::Expression(key) => self.shape(at, key),
            };
            entries.push((key, self.shape(at, value.expr())));
        }
        keyed(entries)
    }

    fn template(&mut self, at: &Position, template: &Template) -> Shape {
        if let (1, Some(Element::Interpolation(only))) = (template.len(), template.iter().next()) {
            return self.shape(at, &only.expr);
        }
        let mut parts = Vec::new();
        for element in template.iter() {
            match element {
                Element::Literal(text) => parts.push(Shape::string(text.value())),
                Element::Interpolation(value) => parts.push(self.shape(at, &value.expr)),
                Element::Directive(directive) => {
                    let subject = match &**directive {
                        Directive::If(directive) => &directive.if_expr.cond_expr,
                        Directive::For(directive) => &directive.for_expr.collection_expr,
                    };
                    let unknown = self.shape(at, subject).unknown();
                    parts.push(unknown.map_or(Shape::Known, Shape::Unknown));
                }
            }
        }
        match parts.iter().map(Shape::text).collect::<Option<Vec<_>>>() {
            Some(texts) if texts.iter().map(String::len).sum::<usize>() < 1 << 16 => {
                Shape::string(texts.concat())
            }
            _ if parts.iter().any(|part| part.is_invalid() || part.is_null()) => Shape::Invalid,
            _ => self.derived(&parts),
        }
    }

    fn conditional(&mut self, at: &Position, choice: &Conditional) -> Shape {
        let condition = self.shape(at, &choice.cond_expr);
        match (condition.truth(), condition) {
            (Some(true), _) => self.shape(at, &choice.true_expr),
            (Some(false), _) => self.shape(at, &choice.false_expr),
            (None, Shape::Unknown(unknown)) => Shape::Unknown(unknown.nullable()),
            (None, Shape::Invalid | Shape::Exact(_)) => Shape::Invalid,
            (None, _) => Shape::any_of([
                self.shape(at, &choice.true_expr),
                self.shape(at, &choice.false_expr),
            ]),
        }
    }

    fn binary(&mut self, at: &Position, operation: &BinaryOp) -> Shape {
        let operator = *operation.operator.value();
        let operands = [
            self.shape(at, &operation.lhs_expr),
            self.shape(at, &operation.rhs_expr),
        ];
        let any = |test: &dyn Fn(&Shape) -> bool| operands.iter().any(test);
        let mut limit = Confidence::Certain;
        match operator {
            BinaryOperator::And | BinaryOperator::Or => {
                let deciding = operator == BinaryOperator::Or;
                if any(&|side| side.truth() == Some(deciding)) {
                    return Shape::bool(deciding);
                }
                if any(&|side| matches!(side, Shape::Known)) {
                    limit = Confidence::Possible;
                }
            }
            BinaryOperator::Eq | BinaryOperator::NotEq => {
                let is_refined = |side: &Shape| side.unknown().is_some_and(|it| it.not_null);
                let is_structure = |side: &Shape| {
                    !matches!(
                        side,
                        Shape::Exact(_) | Shape::Known | Shape::Unknown(_) | Shape::Invalid
                    )
                };
                if any(&Shape::is_null) && (any(&is_refined) || any(&is_structure)) {
                    return Shape::bool(operator == BinaryOperator::NotEq);
                }
                // Terraform may decide the comparison from a known prefix or from a difference in
                // type.
                if any(&is_refined) || any(&is_structure) {
                    limit = Confidence::Likely;
                }
            }
            _ => {}
        }
        let operation = BinaryOp::new(operand(0), operator, operand(1));
        match self.strict(operation.into(), &operands) {
            Shape::Unknown(unknown) => Shape::Unknown(unknown.at_most(limit).nullable()),
            other => other,
        }
    }

    fn comprehension(&mut self, at: &Position, expression: &ForExpr) -> Shape {
        let collection = self.shape(at, &expression.intro.collection_expr);
        let listed = collection.entries().filter(|it| it.len() <= MAX_ELEMENTS);
        let mut is_counted = listed.is_some();
        let entries = match (listed, collection) {
            (Some(entries), _) => entries,
            (None, failed @ (Shape::Unknown(_) | Shape::Invalid)) => return failed,
            (None, other) if other.element().is_invalid() => return Shape::Invalid,
            (None, other) => vec![(Shape::Known, other.element())],
        };
        // If the collection is empty, nothing in the body matters.
        let limit = if is_counted {
            Confidence::Certain
        } else {
            Confidence::Likely
        };
        let (mut results, mut undecided) = (Vec::new(), Vec::new());
        for (key, value) in entries {
            let mut inner = at.clone();
            let intro = &expression.intro;
            if let Some(name) = &intro.key_var {
                inner.bound.push((name.as_str().into(), key));
            }
            inner.bound.push((intro.value_var.as_str().into(), value));
            let condition = expression.cond.as_ref();
            let condition = condition.map(|filter| self.shape(&inner, &filter.expr));
            match condition.unwrap_or(Shape::bool(true)) {
                Shape::Unknown(unknown) => undecided.push(unknown),
                condition if condition.truth() == Some(false) => {}
                condition => {
                    is_counted &= condition.truth().is_some();
                    let key = expression.key_expr.as_ref();
                    let key = key.map(|key| self.shape(&inner, key));
                    undecided.extend(key.as_ref().and_then(Shape::unknown));
                    let value = self.shape(&inner, &expression.value_expr);
                    results.push((key.unwrap_or(Shape::Known), value));
                }
            }
        }
        if let Some(unknown) = undecided.into_iter().reduce(Unknown::and) {
            return Shape::Unknown(unknown.at_most(limit));
        }
        if is_counted && expression.key_expr.is_some() && !expression.grouping {
            return keyed(results);
        }
        let values = results.into_iter().map(|(_, value)| value);
        match (is_counted, expression.grouping) {
            (_, true) => Shape::many(Shape::many(Shape::any_of(values))),
            (true, false) => Shape::tuple(values.collect()),
            (false, false) => Shape::many(Shape::any_of(values)),
        }
    }

    pub(super) fn traverse(
        &mut self,
        at: &Position,
        mut shape: Shape,
        mut rest: &Operators,
    ) -> Shape {
        while let Some((operator, after)) = rest.split_first() {
            rest = after;
            let key = match operator.value() {
                TraversalOperator::GetAttr(name) => Shape::string(name.as_str()),
                TraversalOperator::LegacyIndex(index) => {
                    usize::try_from(*index.value()).map_or(Shape::Known, Shape::count)
                }
                TraversalOperator::Index(key) => self.shape(at, key),
                TraversalOperator::FullSplat(_) => return self.splat(at, shape, rest),
                TraversalOperator::AttrSplat(_) => {
                    let is_index =
                        |next: &Decorated<_>| matches!(**next, TraversalOperator::Index(_));
                    let (each, after) =
                        rest.split_at(rest.iter().position(is_index).unwrap_or(rest.len()));
                    (shape, rest) = (self.splat(at, shape, each), after);
                    continue;
                }
            };
            shape = self.index(&shape, &key);
        }
        shape
    }

    fn splat(&mut self, at: &Position, source: Shape, each: &Operators) -> Shape {
        if !self.spend() || self.depth > super::analysis::MAX_DEPTH * 4 {
            return Shape::Known;
        }
        let items = match source {
            Shape::Known | Shape::Unknown(_) | Shape::Invalid => return source,
            Shape::Many(_) => vec![source.element()],
            _ if source.is_null() => Vec::new(),
            _ if source.is_sequence() => source.items().unwrap_or_default(),
            _ => vec![source.clone()],
        };
        self.depth += 1;
        let items: Vec<_> = items
            .into_iter()
            .map(|item| self.traverse(at, item, each))
            .collect();
        self.depth -= 1;
        match source {
            Shape::Many(_) => Shape::many(Shape::any_of(items)),
            _ => Shape::tuple(items),
        }
    }

    /// `source[key]` or `source.key`.
    pub(super) fn index(&mut self, source: &Shape, key: &Shape) -> Shape {
        let position = |text: &str| text.parse::<usize>().ok();
        let found = match (source, key, key.text()) {
            (Shape::Invalid, ..) | (_, Shape::Invalid, _) => None,
            (Shape::Unknown(unknown), ..) | (_, Shape::Unknown(unknown), _) => {
                Some(Shape::Unknown(unknown.clone().nullable()))
            }
            (Shape::Resource(resource), _, Some(name)) => Some(self.attribute(*resource, &name)),
            (Shape::Module(module), _, Some(name)) => Some(self.output(*module, &name)),
            (Shape::Object(items), _, Some(name)) => items.get(&name).cloned(),
            (Shape::Tuple(items), _, Some(text)) => {
                position(&text).and_then(|at| items.get(at).cloned())
            }
            (Shape::Exact(value), _, Some(text)) => match value.expose() {
                crate::eval::View::Sequence(items) => {
                    position(&text).and_then(|at| items.get(at).cloned())
                }
                _ => value.get(&text),
            }
            .map(Shape::Exact),
            // The key may not be there, so `try` cannot count on this value.
            _ => Some(match source.element() {
                Shape::Exact(_) => Shape::Known,
                element => element,
            }),
        };
        found.unwrap_or(Shape::Invalid)
    }
}

/// An object from its keys and values. One unknown key makes all of it unknown.
pub(super) fn keyed(entries: Vec<(Shape, Shape)>) -> Shape {
    let unknown_keys = entries.iter().filter_map(|(key, _)| key.unknown());
    if let Some(unknown) = unknown_keys.reduce(Unknown::and) {
        return Shape::Unknown(unknown);
    }
    let named = |(key, value): &(Shape, Shape)| Some((key.text()?, value.clone()));
    match entries.iter().map(named).collect() {
        Some(items) => Shape::object(items),
        None => Shape::many(Shape::any_of(entries.into_iter().map(|(_, value)| value))),
    }
}
