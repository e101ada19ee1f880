//! Finds where a key of `values` is written in the stack file.

use hcl::edit::Span as _;
use hcl::edit::expr::{Expression, ObjectKey, Traversal, TraversalOperator};
use stack_hcl_parse::stack::{BlockAddress, Entries, Stack};
use stack_hcl_parse::syntax::Span;

use super::outline::Step;

/// Locals may refer to each other in a cycle.
const MOST_LOCALS: usize = 4;

/// The last key that has most of `path`. With `stack`, it may be in a local.
pub(super) fn span(values: &Entries, path: &[Step], stack: Option<&Stack>) -> Span {
    let entry = (path.first().and_then(Step::key)).map_or(&values.span, |it| values.span_of(it));
    let search = Search {
        within: entry,
        stack,
        locals: 0,
    };
    // An entry is `key = value`, which parses only in braces.
    let found = (search.inside(['{', '}'], path)).or_else(|| search.inside(['(', ')'], path));
    found.map_or_else(|| entry.clone(), |(_, span)| span)
}

/// How many steps of the path were found, and where the last of them is.
type Found = Option<(usize, Span)>;

struct Search<'a> {
    within: &'a Span,
    stack: Option<&'a Stack>,
    locals: usize,
}

impl Search<'_> {
    fn inside(&self, [open, close]: [char; 2], path: &[Step]) -> Found {
        let text = format!("{open}{}\n{close}", self.within.text());
        self.find(&hcl::edit::parser::parse_expr(&text).ok()?, path)
    }

    fn find(&self, expression: &Expression, path: &[Step]) -> Found {
        let (step, rest) = path.split_first()?;
        let (inner, here) = match (expression, step) {
            (Expression::Object(object), Step::Key(name)) => {
                let is_named = |key: &ObjectKey| match key {
                    ObjectKey::Ident(key) => key.as_str() == name,
                    ObjectKey::Expression(key) => key.as_str() == Some(name),
                };
                let (key, value) = object.iter().find(|(key, _)| is_named(key))?;
                (value.expr(), key.span()?)
            }
            (Expression::Array(items), Step::Item(index)) => {
                let item = items.get(*index)?;
                (item, item.span()?)
            }
            (Expression::Traversal(traversal), _) => return self.in_local(traversal, path),
            _ => {
                let found = parts(expression)
                    .into_iter()
                    .filter_map(|it| self.find(it, path));
                return found.max_by_key(|(steps, _)| *steps);
            }
        };
        let start = (self.within.range().start + here.start).checked_sub(1)?;
        let here = || (0, Span::new(self.within.file(), start..start + here.len()));
        let (steps, span) = self.find(inner, rest).unwrap_or_else(here);
        Some((steps + 1, span))
    }

    fn in_local(&self, traversal: &Traversal, path: &[Step]) -> Found {
        let is_local = traversal.expr.as_variable()?.as_str() == "local";
        let stack = self
            .stack
            .filter(|_| is_local && self.locals < MOST_LOCALS)?;
        let names = traversal.operators.iter().map(|it| match it.value() {
            TraversalOperator::GetAttr(name) => Some(Step::Key(name.as_str().to_owned())),
            _ => None,
        });
        let names: Vec<Step> = names.collect::<Option<_>>()?;
        let local = stack.block(&BlockAddress::Local(names.first()?.key()?.to_owned()))?;
        let start = local.span().range().start;
        let search = Search {
            within: &Span::new(
                local.span().file(),
                start..start + local.source_text().len(),
            ),
            locals: self.locals + 1,
            ..*self
        };
        let (steps, span) = search.inside(['{', '}'], &[&names[..], path].concat())?;
        Some((steps.checked_sub(names.len()).filter(|it| *it > 0)?, span))
    }
}

/// The expressions that may each give a part of its value.
fn parts(expression: &Expression) -> Vec<&Expression> {
    match expression {
        Expression::Array(layers) => layers.iter().collect(),
        Expression::FuncCall(call) => call.args.iter().collect(),
        Expression::Conditional(it) => vec![&it.false_expr, &it.true_expr],
        Expression::Parenthesis(it) => vec![it.inner()],
        _ => Vec::new(),
    }
}
