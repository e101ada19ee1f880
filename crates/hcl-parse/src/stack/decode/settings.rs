//! The `stack` block, and the other arguments that are fixed before any variable has a value.

use std::cell::Cell;
use std::sync::Arc;

use hcl::edit::expr::Expression;
use hcl::edit::structure;

use super::{Decoder, Includes};
use crate::eval::{Scope, Traversal, Value, evaluate};
use crate::stack::Stack;
use crate::stack::body::{Body, duplicate};
use crate::stack::configure::{literal, shape};
use crate::stack::schema::{self, Shape};
use crate::syntax::{Diagnostic, Expr, SourceFile, Span};

const LEDGER_SCHEMES: [&str; 4] = ["s3", "gs", "az", "file"];

struct LoadScope<'a> {
    stack: &'a Stack,
    argument: &'a str,
    asked_for_env: Cell<bool>,
}

impl LoadScope<'_> {
    fn too_early(&self, what: &str, span: &Span) -> Diagnostic {
        let help = match self.argument {
            "after" => "write each address in quotes: after = [\"helm_release.vault\"]",
            "ledger" => "write the URL out; one ledger keeps the environments apart by itself",
            _ => "write the value out",
        };
        Diagnostic::error(format!("`{}` cannot use {what}", self.argument))
            .at(span, "needed as soon as the file is read")
            .with_help(help)
    }
}

impl Scope for LoadScope<'_> {
    fn resolve(&self, traversal: &Traversal) -> Result<(Value, usize), Diagnostic> {
        match (
            traversal.root.as_str(),
            traversal.steps.first().and_then(|step| step.name()),
        ) {
            ("stack", Some("root")) => Ok((Value::string(self.stack.root.to_string_lossy()), 1)),
            ("stack", Some("name")) if self.argument == "ledger" => {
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

impl Decoder {
    fn constant(&mut self, argument: &str, expr: &Expr, wanted: Shape) -> Option<Value> {
        let scope = LoadScope {
            stack: &self.stack,
            argument,
            asked_for_env: Cell::new(false),
        };
        let mut value = evaluate(expr, &scope);
        if scope.asked_for_env.get() {
            value = Err(scope.too_early("`env()`", &expr.span()).into());
        }
        let value = self.problems.keep(value)?;
        self.problems
            .keep(shape::conform(argument, wanted, &value, &expr.span()))
    }

    pub(super) fn flag(&mut self, argument: &str, expr: &Expr) -> Option<bool> {
        shape::as_flag(&self.constant(argument, expr, Shape::Flag)?)
    }

    pub(super) fn constant_flag(&mut self, body: &Body, argument: &str) -> Option<bool> {
        self.flag(argument, body.expr(argument)?)
    }

    pub(super) fn constant_text(&mut self, body: &Body, argument: &str) -> Option<String> {
        let expr = body.expr(argument)?;
        if argument == "description" && expr.node().as_str() == Some("") {
            return None;
        }
        shape::as_text(&self.constant(argument, expr, Shape::Text)?)
    }

    /// Each item of a list, and where it is written.
    pub(super) fn constant_texts(&mut self, body: &Body, argument: &str) -> Vec<(String, Span)> {
        let Some(expr) = body.expr(argument) else {
            return Vec::new();
        };
        let items = self
            .constant(argument, expr, Shape::Texts)
            .map(|list| shape::as_texts(&list))
            .unwrap_or_default();
        let span = |position| match expr.node() {
            Expression::Array(array) => array
                .get(position)
                .map_or(expr.span(), |item| Span::of(expr.file(), item)),
            _ => expr.span(),
        };
        items
            .into_iter()
            .enumerate()
            .map(|(position, item)| (item, span(position)))
            .collect()
    }

    pub(super) fn stack_block(
        &mut self,
        file: &Arc<SourceFile>,
        block: structure::Block,
    ) -> Includes {
        let Some(body) = self.body(file, block, &schema::STACK) else {
            return Vec::new();
        };
        let includes = self.constant_texts(&body, "include");
        if !self.stack.files.is_empty() {
            for argument in body
                .arguments
                .iter()
                .filter(|argument| argument.name != "include")
            {
                self.problems.push(
                    Diagnostic::error(format!("an included file cannot set the stack's `{}`", argument.name))
                        .at(&argument.name_span, "")
                        .with_help("set it in the main file; here, a `stack` block can only `include` more files"),
                );
            }
        } else if let Some(first) = &self.settings {
            self.problems
                .push(duplicate("the `stack` block", &body.header, &first.header));
        } else {
            self.settings = Some(body);
        }
        includes
    }

    pub(super) fn apply_settings(&mut self) {
        let settings = self.settings.take();
        if let Some(body) = &settings {
            if let Some((name, _)) = self.setting(body, "name", stack_name) {
                (self.stack.name, self.stack.is_named) = (name, true);
            }
            self.stack.engine = self
                .setting(body, "engine", literal::engine)
                .map(|(engine, _)| engine);
            self.stack.ledger = self.setting(body, "ledger", ledger_url);
        }
        let argument = |name| settings.as_ref().and_then(|body| body.argument(name));
        let shared = argument("ledger").map(|ledger| ("ledger", &ledger.name_span));
        let shared = shared.or(self
            .stack
            .backend
            .as_ref()
            .map(|backend| ("backend", &backend.header)));
        if let (None, Some((what, span))) = (argument("name"), shared) {
            self.problems.push(
                Diagnostic::error(format!("a stack with a `{what}` needs a `name`"))
                    .at(
                        span,
                        "shared between checkouts, whose folders may be named differently",
                    )
                    .with_help(format!(
                        "set it in the `stack` block: stack {{ name = {:?} }}",
                        self.stack.name
                    )),
            );
        }
    }

    fn setting<T>(
        &mut self,
        body: &Body,
        argument: &str,
        parse: fn(&str) -> Result<T, String>,
    ) -> Option<(T, Span)> {
        let span = body.expr(argument)?.span();
        let parsed = parse(&self.constant_text(body, argument)?)
            .map_err(|why| shape::invalid(argument, &why, &span));
        Some((self.problems.keep(parsed)?, span))
    }
}

fn stack_name(name: &str) -> Result<String, String> {
    if name.starts_with('.') || name.contains(|c: char| c.is_control() || "/\\".contains(c)) {
        return Err("it names a folder, so it cannot start with a dot or hold a slash or a control character".into());
    }
    Ok(name.to_owned())
}

fn ledger_url(url: &str) -> Result<String, String> {
    match url.split_once("://") {
        Some((scheme, place)) if LEDGER_SCHEMES.contains(&scheme) && !place.is_empty() => {
            Ok(url.to_owned())
        }
        _ => Err("it must be a URL that starts with s3://, gs://, az:// or file://".into()),
    }
}
