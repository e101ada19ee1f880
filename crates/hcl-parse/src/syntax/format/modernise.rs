//! The old spellings that `terraform fmt` replaces: `"${x}"`, bare labels and types such as `"list"`.

use hcl::edit::Span;
use hcl::edit::structure::{BlockLabel, Body, Structure};

use super::pieces::{self, Piece};
use crate::syntax::scan::Kind;
use crate::syntax::source::{Edit, edited};

/// `body` was parsed from `source`.
pub(super) fn text(source: &str, body: &Body) -> String {
    let mut edits = Vec::new();
    collect(source, body, &mut Vec::new(), &mut edits);
    edited(source, 0..source.len(), edits)
}

/// `within` has the kinds of the blocks around `body`.
fn collect<'a>(source: &str, body: &'a Body, within: &mut Vec<&'a str>, edits: &mut Vec<Edit>) {
    let edit = |node: &dyn Span, rewrite: fn(&str) -> Option<String>| {
        let range = node.span()?;
        rewrite(source.get(range.clone())?).map(|new| (range, new))
    };
    for item in body {
        match item {
            Structure::Attribute(it) if it.has_key("type") && *within == ["variable"] => {
                edits.extend(edit(&it.value, modern_type));
            }
            Structure::Attribute(it) => edits.extend(edit(&it.value, unwrapped)),
            Structure::Block(block) => {
                let labels = block.labels.iter();
                let bare = labels.filter(|it| matches!(it, BlockLabel::Ident(_)));
                edits.extend(bare.filter_map(|it| edit(it, |name| Some(format!("\"{name}\"")))));
                within.push(block.ident.as_str());
                collect(source, &block.body, within, edits);
                within.pop();
            }
        }
    }
}

fn modern_type(text: &str) -> Option<String> {
    Some(match text {
        "list" | "map" | "set" => format!("{text}(any)"),
        "\"list\"" | "\"map\"" => format!("{}(string)", text.trim_matches('"')),
        "\"string\"" => "string".to_owned(),
        _ => return None,
    })
}

/// The expression in a string that holds nothing else.
fn unwrapped(text: &str) -> Option<String> {
    let inner = text.strip_prefix("\"${")?.strip_suffix("}\"")?;
    let whole = pieces::of(text);
    let [_, _, inside @ .., _, _] = whole.as_slice() else {
        return None;
    };
    // These need the line end that follows them.
    let ends_a_line = |piece: &Piece<'_>| {
        piece.is_line_comment() || piece.kind == Kind::OpenTemplate && piece.text != "\""
    };
    if !stays_open(inside) || inside.iter().any(ends_a_line) {
        return None;
    }
    let inner = inner.trim_matches('~').trim();
    let has_lines = |pieces: &[Piece<'_>]| pieces.iter().any(|piece| piece.kind == Kind::Newline);
    Some(match pieces::of(inner).as_slice() {
        [open, inside @ .., close] if open.is("(") && close.is(")") && stays_open(inside) => {
            inner.to_owned()
        }
        all if has_lines(all) => format!("({inner})"),
        _ => unwrapped(inner).unwrap_or_else(|| inner.to_owned()),
    })
}

/// Whether none of `inside` closes the bracket before it.
fn stays_open(inside: &[Piece<'_>]) -> bool {
    let mut depth = 0;
    inside.iter().all(|piece| {
        depth += piece.nesting();
        depth >= 0
    })
}
