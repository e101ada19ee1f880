//! Parses a file's text as a body or as an expression.

use std::sync::Arc;

use hcl::edit::parser;
use hcl::edit::structure::Body;
use hcl::edit::visit_mut::VisitMut;

use super::cause;
use super::diagnostic::Diagnostic;
use super::expr::Expr;
use super::repair::{Grammar, Repair};
use super::source::{SourceFile, Span};

/// The tree's spans are true to `file`. Its comments and white space may not be.
pub fn parse_body(file: &Arc<SourceFile>) -> Result<Body, Diagnostic> {
    parse(
        file,
        Grammar::Body,
        parser::parse_body,
        Repair::visit_body_mut,
    )
}

/// Parses the whole of `file` as one expression.
pub fn parse_expression(file: &Arc<SourceFile>) -> Result<Expr, Diagnostic> {
    let restore = Repair::visit_expr_mut;
    let node = parse(file, Grammar::Expression, parser::parse_expr, restore)?;
    Ok(Expr::new(file, node))
}

fn parse<'a, T>(
    file: &'a Arc<SourceFile>,
    grammar: Grammar,
    parser: fn(&str) -> Result<T, parser::Error>,
    restore: fn(&mut Repair<'a>, &mut T),
) -> Result<T, Diagnostic> {
    file.check_size()?;
    // Only a heredoc can be misread without an error.
    if !file.text().contains("<<")
        && let Ok(tree) = parser(file.text())
    {
        return Ok(tree);
    }
    let mut repair = Repair::of(file.text(), grammar);
    let mut tree = parser(repair.text()).map_err(|error| syntax_error(file, &error))?;
    restore(&mut repair, &mut tree);
    Ok(tree)
}

/// Parses a file that [`parse_body`] refuses, if the mistakes are all in the values of arguments.
/// Returns the body, in which each such value is the bare name `_`, and the spans of those values.
pub(crate) fn salvage_body(file: &Arc<SourceFile>) -> Option<(Body, Vec<Span>)> {
    file.check_size().ok()?;
    let mut repair = Repair::of(file.text(), Grammar::Body);
    let text = repair.text().to_owned();
    let mut lost = std::mem::take(&mut repair.values);
    lost.retain(|value| {
        text.get(value.clone())
            .is_some_and(|it| parser::parse_expr(it.trim()).is_err())
    });
    for value in &lost {
        repair.overwrite(value.clone(), "_");
    }
    let mut body = parser::parse_body(repair.text()).ok()?;
    repair.visit_body_mut(&mut body);
    let spans = lost.into_iter().map(|value| Span::new(file, value));
    Some((body, spans.collect()))
}

fn syntax_error(file: &Arc<SourceFile>, error: &parser::Error) -> Diagnostic {
    let offset = file.text().floor_char_boundary(error.location().offset());
    cause::of(file, offset).unwrap_or_else(|| {
        Diagnostic::error("invalid syntax").at(&Span::new(file, offset..offset), error.message())
    })
}
