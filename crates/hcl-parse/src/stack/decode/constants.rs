//! The arguments that are read as the file is loaded, before any variable has a value.

use std::cell::Cell;

use crate::eval::{Scope, Traversal, Value, evaluate};
use crate::stack::configure::shape;
use crate::stack::kinds::terraform::schema::gate;
use crate::stack::model::body::Body;
use crate::stack::model::stack::Stack;
use crate::stack::schema::rule::Rule;
use crate::stack::schema::values::{settings, variable};
use crate::syntax::{Diagnostic, Diagnostics, Expr, Span};

pub struct Constants<'a> {
    pub stack: &'a Stack,
    pub problems: &'a mut Diagnostics,
}

impl Constants<'_> {
    pub fn value(&mut self, rule: &Rule, expr: &Expr) -> Option<Value> {
        let scope = LoadScope {
            stack: self.stack,
            argument: rule.name,
            asked_for_env: Cell::new(false),
        };
        let mut value = evaluate(expr, &scope);
        if scope.asked_for_env.get() {
            value = Err(scope.too_early("`env()`", &expr.span()).into());
        }
        let value = self.problems.keep(value)?;
        self.problems
            .keep(shape::conform(rule.name, rule.shape, &value, &expr.span()))
    }

    /// The default if the argument is left out, and `None` after a mistake.
    pub fn flag(&mut self, body: &Body, rule: &Rule) -> Option<bool> {
        match body.expr(rule) {
            Some(expr) => self.value(rule, expr)?.as_bool(),
            None => rule.default.value()?.as_bool(),
        }
    }

    pub fn text(&mut self, body: &Body, rule: &Rule) -> Option<String> {
        let expr = body.expr(rule)?;
        if rule.name == variable::DESCRIPTION.name && expr.node().as_str() == Some("") {
            return None;
        }
        shape::as_text(&self.value(rule, expr)?)
    }

    /// Each item of a list, and where it is written.
    pub(super) fn texts(&mut self, body: &Body, rule: &Rule) -> Vec<(String, Span)> {
        let Some(expr) = body.expr(rule) else {
            return Vec::new();
        };
        let items = self.value(rule, expr).map(|list| shape::as_texts(&list));
        let spans = (0..).map(|position| {
            let item = expr.node().as_array().and_then(|all| all.get(position));
            Span::of(expr.file(), item.unwrap_or(expr.node()))
        });
        items.into_iter().flatten().zip(spans).collect()
    }

    /// The parsed text, and where it is written.
    pub fn parsed<T>(
        &mut self,
        body: &Body,
        rule: &Rule,
        parse: fn(&str) -> Result<T, String>,
    ) -> Option<(T, Span)> {
        let span = body.expr(rule)?.span();
        let parsed =
            parse(&self.text(body, rule)?).map_err(|why| shape::invalid(rule.name, &why, &span));
        Some((self.problems.keep(parsed)?, span))
    }
}

struct LoadScope<'a> {
    stack: &'a Stack,
    argument: &'a str,
    asked_for_env: Cell<bool>,
}

impl LoadScope<'_> {
    fn too_early(&self, what: &str, span: &Span) -> Diagnostic {
        let help = match self.argument {
            name if name == gate::AFTER.name => {
                "write each address in quotes: after = [\"helm_release.vault\"]"
            }
            name if name == settings::LEDGER.name => {
                "write the URL out; one ledger keeps the environments apart by itself, and an `environment` block can name its own"
            }
            _ => "write the value out",
        };
        Diagnostic::error(format!("`{}` cannot use {what}", self.argument))
            .at(span, "needed as soon as the file is read")
            .with_help(help)
    }
}

impl Scope for LoadScope<'_> {
    fn resolve(&self, traversal: &Traversal) -> Result<(Value, usize), Diagnostic> {
        match (traversal.root.as_str(), traversal.name(0)) {
            ("stack", Some("root")) => Ok((Value::string(self.stack.root.to_string_lossy()), 1)),
            ("stack", Some("name")) if self.argument == settings::LEDGER.name => {
                Ok((Value::string(&self.stack.name), 1))
            }
            _ => Err(self.too_early(&format!("`{}`", traversal.span.text()), &traversal.span)),
        }
    }

    fn env(&self, _name: &str) -> Option<String> {
        self.asked_for_env.set(true);
        None
    }
}
