//! The tokens of a text that is being typed.

use std::ops::Range;

use crate::syntax::{Scanner, Token, TokenKind as Kind};

/// The tokens, and apart from them the comments. A quote that is still open ends with its line, and
/// so does each `${` around it. A `${` in a heredoc ends with the heredoc. Empty tokens close those.
pub(super) fn of(text: &str) -> (Vec<Token>, Vec<Range<usize>>) {
    let (mut tokens, mut comments) = (Vec::new(), Vec::new());
    let mut restart = Some(0);
    while let Some(start) = restart.take() {
        // What will close each open template and sequence, and the quote or the word that it takes.
        let mut open: Vec<(Kind, &str)> = Vec::new();
        for Token { kind, range } in Scanner::new(text.get(start..).unwrap_or_default()) {
            let mut range = start + range.start..start + range.end;
            let written = text.get(range.clone()).unwrap_or_default();
            match kind {
                Kind::Comment => {
                    comments.push(range);
                    continue;
                }
                Kind::OpenTemplate => {
                    let delimiter = written.trim_start_matches(['<', '-']).trim_end();
                    open.push((Kind::CloseTemplate, delimiter));
                }
                Kind::OpenSequence => open.push((Kind::CloseSequence, "}")),
                Kind::Word
                    if tokens
                        .last()
                        .is_some_and(|it: &Token| it.kind == Kind::Newline)
                        && open.iter().any(|it| it.1 == written) =>
                {
                    restart = Some(range.end);
                }
                Kind::CloseTemplate | Kind::CloseSequence => drop(open.pop()),
                Kind::Text
                    if written.ends_with('\n') && open.last().is_some_and(|it| it.1 == "\"") =>
                {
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
