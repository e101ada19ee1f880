//! Names the usual mistakes behind a syntax error, where the parser only lists what it expected.

use std::ops::Range;
use std::sync::Arc;

use super::diagnostic::Diagnostic;
use super::scan::{Kind, Scanner, Token};
use super::source::{SourceFile, Span};

/// What was found, and what to do about it.
type Mistake = (String, &'static str);

/// The mistake that best explains an error at `offset`.
pub(super) fn of(file: &Arc<SourceFile>, offset: usize) -> Option<Diagnostic> {
    let text = file.text();
    let line_end = text
        .get(offset..)?
        .find('\n')
        .map_or(text.len(), |end| offset + end);
    let (range, (what, help)) = in_tokens(text, line_end).or_else(|| unclosed(text, offset))?;
    let problem = Diagnostic::error(format!("invalid syntax: {what}"));
    Some(problem.at(&Span::new(file, range), "here").with_help(help))
}

/// The first token before `end` that can never be right.
fn in_tokens(text: &str, end: usize) -> Option<(Range<usize>, Mistake)> {
    let mut templates = Vec::new();
    for Token { kind, range } in Scanner::new(text).take_while(|token| token.range.start <= end) {
        let (token, rest) = (text.get(range.clone())?, text.get(range.start..)?);
        let quote = templates
            .last()
            .filter(|open: &&Range<usize>| open.len() == 1);
        match (kind, quote) {
            (Kind::OpenTemplate, _) => templates.push(range),
            (Kind::CloseTemplate, _) => drop(templates.pop()),
            (Kind::Text, Some(quote)) if let Some(mistake) = in_string(token) => {
                return Some((quote.start..range.start + token.trim_end().len(), mistake));
            }
            (Kind::Symbol, _) if range.start == 0 && token == "\u{feff}" => {}
            (Kind::Symbol, _) if let Some(mistake) = stray(rest) => return Some((range, mistake)),
            _ => {}
        }
    }
    None
}

fn in_string(text: &str) -> Option<Mistake> {
    if text.ends_with('\n') && text.contains(['“', '”']) {
        let help = "type a straight quote (\") instead";
        return Some(("a string ends in a curly quote".to_owned(), help));
    }
    let mut characters = text.chars();
    while characters.any(|character| character == '\\') {
        let digits = match characters.next() {
            Some('n' | 'r' | 't' | '"' | '\\' | '/' | 'b' | 'f') => 0,
            Some('u') => 4,
            Some('U') => 8,
            _ => usize::MAX,
        };
        let code = characters.clone().take(digits);
        if code.take_while(char::is_ascii_hexdigit).count() != digits {
            let what = "a string has a backslash that starts no escape";
            let help = r"write \\ for a backslash, as in a Windows path or a regular expression";
            return Some((what.to_owned(), help));
        }
    }
    let help = r"close it with a quote; for several lines use \n or a heredoc (<<-EOT)";
    text.ends_with('\n')
        .then(|| ("a string is not closed on its line".to_owned(), help))
}

/// What is wrong with the first character of `rest`, outside a string or a comment.
fn stray(rest: &str) -> Option<Mistake> {
    let character = rest.chars().next()?;
    let (what, help) = match character {
        '<' if rest.starts_with("<<<<<<<") => {
            let help = "keep one side and remove the markers";
            return Some(("a merge conflict is not resolved".to_owned(), help));
        }
        '<' if rest.starts_with("<<") => {
            let help = "end the line right after the delimiter, with no space or comment";
            let what = "a heredoc does not start with `<<NAME` alone";
            return Some((what.to_owned(), help));
        }
        '“' | '”' | '„' | '‘' | '’' | '«' | '»' => (
            "a curly quote",
            "type a straight quote (\") instead; word processors and chat tools curl them",
        ),
        '\'' | '`' => {
            let what = if character == '`' {
                "backquotes"
            } else {
                "single quotes"
            };
            let help = "write \"text\" in double quotes";
            return Some((format!("a string cannot be in {what}"), help));
        }
        '\u{a0}' | '\u{202f}' | '\u{2007}' => {
            ("a non-breaking space", "type a plain space instead")
        }
        '\u{200b}'..='\u{200f}' | '\u{2060}' | '\u{ad}' => (
            "an invisible character",
            "delete it, or type the line again",
        ),
        '\u{feff}' => (
            "a byte order mark inside the file",
            "delete it; it comes from joining files",
        ),
        '‐'..='―' | '−' => ("a typographic dash", "type a hyphen (-) instead"),
        '！'..='～' => ("a full-width character", "type its ASCII form instead"),
        ';' => ("a semicolon", "put each argument on a line of its own"),
        '\r' => (
            "a carriage return with no line feed",
            "save the file with LF or CRLF line ends",
        ),
        '\0' => ("a zero byte", "save the file as UTF-8 text"),
        _ if character.is_whitespace() => ("an unusual space", "type a plain space instead"),
        _ if character.is_control() => ("a control character", "delete it"),
        _ => return None,
    };
    Some((format!("{what} (U+{:04X})", u32::from(character)), help))
}

/// A heredoc, a comment or a bracket that runs to the end of the text.
fn unclosed(text: &str, offset: usize) -> Option<(Range<usize>, Mistake)> {
    let mut open = Vec::new();
    for Token { kind, range } in Scanner::new(text) {
        let token = text.get(range.clone())?;
        match kind {
            Kind::Open | Kind::OpenTemplate | Kind::OpenSequence => open.push((range, token)),
            Kind::Close | Kind::CloseTemplate | Kind::CloseSequence => drop(open.pop()),
            Kind::Comment if (token.strip_prefix("/*")).is_some_and(|it| !it.ends_with("*/")) => {
                let mistake = ("a comment is never closed".to_owned(), "end it with */");
                return Some((range.start..range.start + 2, mistake));
            }
            _ => {}
        }
    }
    let (range, token) = open.pop().filter(|(range, _)| range.start <= offset)?;
    let token = token.trim_end();
    let mistake = if token.starts_with("<<") {
        let help = "end it with a line that holds only its delimiter";
        (format!("the heredoc `{token}` is never closed"), help)
    } else if text.get(offset..)?.trim().is_empty() {
        let help = "add the closing bracket or quote";
        (format!("`{token}` is never closed"), help)
    } else {
        // Before the end of the text, the parser's own position says more.
        return None;
    };
    Some((range.start..range.start + token.len(), mistake))
}
