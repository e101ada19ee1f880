//! References as they are written, including the steps after a computed key:
//! `terraform.a[each.key].outputs.x`.

use std::collections::HashMap;
use std::ops::Range;

use hcl::edit::Span as _;
use hcl::edit::expr::{self, TraversalOperator};
use hcl::edit::visit::{self, Visit};

use crate::eval;
use crate::syntax::{Expr, Span};

#[derive(Clone)]
pub(super) enum Part {
    Attribute(String),
    Key(String),
    Computed,
    Splat,
}

impl Part {
    pub fn name(&self) -> Option<&str> {
        match self {
            Self::Attribute(name) | Self::Key(name) => Some(name),
            Self::Computed | Self::Splat => None,
        }
    }
}

pub(super) struct Written {
    pub root: String,
    pub parts: Vec<Part>,
    pub span: Span,
    /// Inside `try` or `can`.
    pub optional: bool,
}

impl Written {
    pub fn name(&self, position: usize) -> Option<&str> {
        self.parts.get(position)?.name()
    }
}

fn part(operator: &TraversalOperator) -> Part {
    match operator {
        TraversalOperator::GetAttr(name) => Part::Attribute(name.as_str().to_owned()),
        TraversalOperator::Index(expr::Expression::String(key)) => Part::Key(key.value().clone()),
        TraversalOperator::Index(_) | TraversalOperator::LegacyIndex(_) => Part::Computed,
        TraversalOperator::AttrSplat(_) | TraversalOperator::FullSplat(_) => Part::Splat,
    }
}

/// The references in `expr`. The evaluator finds the free names, and the syntax tree gives the
/// steps after each.
pub(super) fn written_in(expr: &Expr) -> Vec<Written> {
    let free = eval::references(expr);
    if free.is_empty() {
        return Vec::new();
    }
    let mut finder = Finder::default();
    finder.visit_expr(expr.node());
    let written = free.into_iter().map(|eval::Traversal { root, span, .. }| {
        let Range { start, end } = span.range();
        let found = finder.found.remove(&start);
        let (parts, end, optional) = found.unwrap_or((Vec::new(), end, false));
        Written {
            root,
            parts,
            span: Span::new(span.file(), start..end),
            optional,
        }
    });
    written.collect()
}

#[derive(Default)]
struct Finder {
    /// For the offset at which each traversal starts: its parts, its end, and whether it is
    /// optional.
    found: HashMap<usize, (Vec<Part>, usize, bool)>,
    guards: usize,
}

impl Visit for Finder {
    fn visit_traversal(&mut self, node: &expr::Traversal) {
        if let (Some(root), Some(whole)) = (node.expr.span(), node.span())
            && node.expr.is_variable()
        {
            let parts = node.operators.iter().map(|it| part(it)).collect();
            self.found
                .insert(root.start, (parts, whole.end, self.guards > 0));
        }
        visit::visit_traversal(self, node);
    }

    fn visit_func_call(&mut self, node: &expr::FuncCall) {
        let guards = usize::from(matches!(node.name.name.as_str(), "try" | "can"));
        self.guards += guards;
        visit::visit_func_call(self, node);
        self.guards -= guards;
    }
}
