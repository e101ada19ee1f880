//! A text's tokens, told apart as finely as spacing needs.

use crate::syntax::scan::{Kind, Scanner};

const OPERATORS: [&str; 9] = ["...", "==", "!=", "<=", ">=", "&&", "||", "=>", "::"];

#[derive(Clone, Copy, PartialEq)]
pub(super) struct Piece<'a> {
    pub kind: Kind,
    pub text: &'a str,
}

impl Piece<'_> {
    /// Whether it is this operator, bracket or word, and not such text in a string.
    pub fn is(&self, code: &str) -> bool {
        self.text == code && !matches!(self.kind, Kind::Text | Kind::CloseTemplate)
    }

    pub fn is_line_comment(&self) -> bool {
        self.kind == Kind::Comment && !self.text.starts_with("/*")
    }

    /// 1 if it opens a bracket or a sequence, and -1 if it closes one.
    pub fn nesting(&self) -> isize {
        match self.kind {
            Kind::Open | Kind::OpenSequence => 1,
            Kind::Close | Kind::CloseSequence => -1,
            _ => 0,
        }
    }
}

pub(super) fn of(text: &str) -> Vec<Piece<'_>> {
    let mut pieces = Vec::new();
    let mut end = 0;
    for token in Scanner::new(text) {
        let rest = text.get(token.range.start..).unwrap_or_default();
        if token.range.start < end {
            continue;
        }
        let (kind, length) = match token.kind {
            Kind::OpenSequence if rest.get(2..3) == Some("~") => (Kind::OpenSequence, 3),
            Kind::Symbol if rest.starts_with("~}") => (Kind::CloseSequence, 2),
            Kind::Symbol if let Some(long) = OPERATORS.iter().find(|it| rest.starts_with(**it)) => {
                (Kind::Symbol, long.len())
            }
            kind => (kind, token.range.len()),
        };
        end = token.range.start + length;
        let text = rest.get(..length).unwrap_or_default();
        pieces.push(Piece { kind, text });
    }
    pieces
}
