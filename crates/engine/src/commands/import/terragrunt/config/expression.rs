//! Turns an expression into a term.

use hcl::edit::Decorated;
use hcl::edit::expr::{
    BinaryOp, BinaryOperator, Conditional, Expression, FuncCall, Object, ObjectKey,
    TraversalOperator,
};
use stack_hcl_parse::eval::{Value, View, evaluate_constant};
use stack_hcl_parse::syntax::{SourceFile, Span, parse_expression};

use super::reader::{Reader, Scope};
use crate::commands::import::terragrunt::term::{Kind, Term};

/// Marks a place in a generated file, as in `HOLE3__`.
pub(super) const HOLE: &str = "stack__hole";

/// Counted through locals and files, so that a file that reads itself cannot overflow the stack.
const DEEPEST: usize = 256;
const MOST_STEPS: usize = 2_000_000;

type Operator = Decorated<TraversalOperator>;

impl Reader<'_> {
    pub(super) fn evaluate(&mut self, node: &Expression, scope: &Scope) -> Term {
        let at = scope.span(node);
        self.steps += 1;
        if self.depth >= DEEPEST || self.steps > MOST_STEPS {
            return Term::unsupported(&at, "this is nested too deeply, or takes too much work");
        }
        self.depth += 1;
        let term = self.dispatch(node, scope, &at);
        self.depth -= 1;
        match term.is_too_large() {
            true => Term::unsupported(&at, "this value is too large"),
            false => term,
        }
    }

    fn dispatch(&mut self, node: &Expression, scope: &Scope, at: &Span) -> Term {
        match node {
            Expression::Null(_) => Term::known(Value::null()),
            Expression::Bool(truth) => Term::bool(*truth.value()),
            Expression::Number(_) => number(at),
            Expression::String(text) => literal(text, scope),
            Expression::Array(items) => Term::list(items.iter().map(|it| self.evaluate(it, scope))),
            Expression::Object(items) => self.object(items, scope, at),
            Expression::StringTemplate(_) | Expression::HeredocTemplate(_) => {
                self.template(node, scope)
            }
            Expression::Parenthesis(inner) => self.evaluate(inner.inner(), scope),
            Expression::Variable(root) => self.traversal(root, &[], scope, at),
            Expression::Traversal(it) => match &it.expr {
                Expression::Variable(root) => self.traversal(root, &it.operators, scope, at),
                base => {
                    let base = self.evaluate(base, scope);
                    self.follow(base, &it.operators, scope)
                }
            },
            Expression::Conditional(it) => self.conditional(it, scope, at),
            Expression::FuncCall(call) => self.call(call, scope, at),
            Expression::UnaryOp(it) => {
                let operand = self.evaluate(&it.expr, scope);
                Term::apply(Kind::Unary(it.operator.as_str()), vec![operand], at)
            }
            Expression::BinaryOp(it) => self.binary(it, scope, at),
            Expression::ForExpr(it) => self.for_expression(it, scope, at),
        }
    }

    fn object(&mut self, items: &Object, scope: &Scope, at: &Span) -> Term {
        let mut pairs = Vec::new();
        for (key, value) in items.iter() {
            let key = match key {
                ObjectKey::Ident(name) => literal(name, scope),
                ObjectKey::Expression(node) => self.evaluate(node, scope),
            };
            pairs.push([key, self.evaluate(value.expr(), scope)]);
        }
        let entries = pairs
            .iter()
            .map(|[key, it]| Some((key.as_text()?, it.clone())));
        match Option::<Vec<_>>::from_iter(entries) {
            Some(entries) => Term::object(entries),
            None => Term::apply(Kind::Pairs, pairs.concat(), at),
        }
    }

    fn traversal(&mut self, root: &str, steps: &[Operator], scope: &Scope, at: &Span) -> Term {
        let name = |step: &Operator| match step.value() {
            TraversalOperator::GetAttr(name) => Some(name.as_str().to_owned()),
            TraversalOperator::Index(Expression::String(key)) => Some(key.value().clone()),
            _ => None,
        };
        let (term, used) = match (scope.bindings.iter().rfind(|it| it.0 == root), scope.frame) {
            (Some((_, bound)), _) => (bound.clone(), 0),
            (None, Some(frame)) => {
                let names = Vec::from_iter(steps.iter().map_while(name));
                self.resolve(frame, root, &names, at)
            }
            // JSON is HCL, so that is how a whole value gets into a generated file.
            (None, None) => match literal(root, scope).unnamed() {
                hole if hole.is_call("jsonencode") => {
                    (Term::function("jsondecode", vec![hole.clone()], at), 0)
                }
                _ => (Term::unsupported(at, "this is a name of the module"), 0),
            },
        };
        self.follow(term, steps.get(used..).unwrap_or_default(), scope)
    }

    fn follow(&mut self, mut term: Term, mut steps: &[Operator], scope: &Scope) -> Term {
        while let Some((step, rest)) = steps.split_first() {
            let at = scope.span(step);
            let is_dotted = |it: &&Operator| {
                use TraversalOperator::{GetAttr, LegacyIndex};
                matches!(it.value(), GetAttr(_) | LegacyIndex(_))
            };
            // `[*]` applies all that follows to each element; `.*` only the dotted steps.
            let (each, rest) = rest.split_at(match step.value() {
                TraversalOperator::FullSplat(_) => rest.len(),
                TraversalOperator::AttrSplat(_) => rest.iter().take_while(is_dotted).count(),
                _ => 0,
            });
            term = match step.value() {
                TraversalOperator::GetAttr(name) => term.attribute(name, &at),
                TraversalOperator::Index(key) => term.index(&self.evaluate(key, scope), &at),
                TraversalOperator::LegacyIndex(index) => {
                    let index = i64::try_from(*index.value()).unwrap_or(i64::MAX);
                    term.index(&Term::known(Value::int(index)), &at)
                }
                _ => match term.items() {
                    Some(items) => {
                        Term::list(items.into_iter().map(|it| self.follow(it, each, scope)))
                    }
                    None if term.value().is_null() => Term::list([]),
                    None if term.value().is_known() => Term::list([self.follow(term, each, scope)]),
                    None => {
                        let each = self.follow(Term::raw(""), each, scope);
                        Term::deferred(Kind::Splat, vec![term, each])
                    }
                },
            };
            steps = rest;
        }
        term
    }

    fn conditional(&mut self, node: &Conditional, scope: &Scope, at: &Span) -> Term {
        let test = self.evaluate(&node.cond_expr, scope);
        let (taken, other) = match test.as_bool() {
            Some(true) => (&node.true_expr, &node.false_expr),
            Some(false) => (&node.false_expr, &node.true_expr),
            None => {
                let branches = [&node.true_expr, &node.false_expr];
                return Term::either(
                    test,
                    branches.map(|it| self.evaluate(it, &scope.optional())),
                );
            }
        };
        let taken = self.evaluate(taken, scope);
        if !taken.is_constant() || matches!(taken.value().expose(), View::String(_) | View::Null) {
            return taken;
        }
        // The other branch has a say in the type: `true ? 1 : "a"` is `"1"`.
        let other = self.evaluate(other, &scope.optional());
        let both = vec![Term::bool(true), taken.clone(), other];
        let unified = Term::apply(Kind::Conditional, both, at);
        match unified.value().expose_json() {
            Some(json) if Some(&json) != taken.value().expose_json().as_ref() => unified,
            _ => taken,
        }
    }

    fn binary(&mut self, node: &BinaryOp, scope: &Scope, at: &Span) -> Term {
        let operator = *node.operator.value();
        let sides = [&node.lhs_expr, &node.rhs_expr].map(|it| self.evaluate(it, scope));
        if let BinaryOperator::And | BinaryOperator::Or = operator {
            let deciding = operator == BinaryOperator::Or;
            if sides.iter().any(|it| it.as_bool() == Some(deciding)) {
                return Term::bool(deciding);
            }
            let mut open = sides.iter().filter(|it| it.as_bool().is_none());
            if let (Some(only), None) = (open.next(), open.next())
                && matches!(only.unnamed().kind(), Kind::Binary(..) | Kind::Unary(_))
            {
                return only.clone();
            }
        }
        Term::apply(
            Kind::Binary(operator.as_str(), operator.precedence()),
            sides.into(),
            at,
        )
    }

    fn call(&mut self, call: &FuncCall, scope: &Scope, at: &Span) -> Term {
        let name = call.name.name.as_str();
        let mut inner = scope.clone();
        if let "try" | "can" = name {
            (inner.is_optional, inner.is_in_try) = (true, true);
        }
        let mut arguments = Vec::from_iter(call.args.iter().map(|it| self.evaluate(it, &inner)));
        if call.args.expand_final() {
            let Some(items) = arguments.last().and_then(Term::items) else {
                return Term::apply(Kind::Expansion(name.to_owned()), arguments, at);
            };
            arguments.pop();
            arguments.extend(items);
        }
        match (name, &arguments[..]) {
            _ if !call.name.namespace.is_empty() => {
                Term::unsupported(at, "this function is a provider's")
            }
            ("try", _) => Term::first_success(arguments, at),
            ("can", [only]) => only.succeeds(),
            _ => self.function(name, arguments, scope, at),
        }
    }
}

/// Read from the text, since the parser rounds a number to 64 bits.
fn number(at: &Span) -> Term {
    let value = at.text().parse().ok().map(Value::int).or_else(|| {
        evaluate_constant(&parse_expression(&SourceFile::new("", "", at.text())).ok()?).ok()
    });
    value.map_or_else(|| Term::mistake(at, "invalid number"), Term::known)
}

/// Text, with its holes filled.
pub(super) fn literal(text: &str, scope: &Scope) -> Term {
    if scope.holes.is_empty() {
        return Term::string(text);
    }
    let mut pieces: Vec<Term> = Vec::new();
    for (at, piece) in text.split(HOLE).enumerate() {
        let marker = piece.split_once("__").filter(|_| at > 0);
        let hole = marker.and_then(|(number, _)| scope.holes.get(number.parse::<usize>().ok()?));
        pieces.extend(hole.cloned());
        let rest = marker.map_or(piece, |(_, rest)| rest);
        pieces.extend((!rest.is_empty()).then(|| Term::string(rest)));
    }
    match &pieces[..] {
        [only] => only.clone(),
        _ => Term::text(pieces),
    }
}
