//! The tokens of a text that is being typed.

use std::ops::Range;

use crate::syntax::{Scanner, Token, TokenKind as Kind};

/// The tokens, and apart from them the comments. A quote that is still open ends with its line, and
/// so does each `${` around it. Empty tokens close those.
pub(super) fn of(text: &str) -> (Vec<Token>, Vec<Range<usize>>) {
    let (mut tokens, mut comments) = (Vec::new(), Vec::new());
    let mut restart = Some(0);
    while let Some(start) = restart.take() {
        // What will close each open template and sequence, and whether it is a quote.
        let mut open: Vec<(Kind, bool)> = Vec::new();
        for Token { kind, range } in Scanner::new(text.get(start..).unwrap_or_default()) {
            let mut range = start + range.start..start + range.end;
            let written = text.get(range.clone()).unwrap_or_default();
            match kind {
                Kind::Comment => {
                    comments.push(range);
                    continue;
                }
                Kind::OpenTemplate => open.push((Kind::CloseTemplate, written == "\"")),
                Kind::OpenSequence => open.push((Kind::CloseSequence, false)),
                Kind::CloseTemplate | Kind::CloseSequence => drop(open.pop()),
                Kind::Text if written.ends_with('\n') && open.last().is_some_and(|it| it.1) => {
                    range.end -= 1;
                    restart = Some(range.end);
                }
                _ => {}
            }
            tokens.push(Token { kind, range });
            if let Some(end) = restart {
                let closers = open.iter().rev().map(|(kind, _)| Token {
                    kind: *kind,
                    range: end..end,
                });
                tokens.extend(closers);
                break;
            }
        }
    }
    (tokens, comments)
}
