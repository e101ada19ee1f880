//! A scanner that finds strings, heredocs, comments and brackets in text that the parser rejects.
//! It never fails: what is not closed runs to the end.

use std::ops::Range;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Kind {
    Word,
    Number,
    /// One character that is none of the others.
    Symbol,
    /// `(`, `[` or `{`.
    Open,
    Close,
    Newline,
    /// Without the line's end.
    Comment,
    /// `"` or `<<EOT` with its line end.
    OpenTemplate,
    /// `"` or a heredoc's delimiter.
    CloseTemplate,
    /// Literal text of a template. In a heredoc, at most one line.
    Text,
    /// `${` or `%{`.
    OpenSequence,
    CloseSequence,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Token {
    pub kind: Kind,
    pub range: Range<usize>,
}

#[derive(Clone, Copy)]
enum Inside<'a> {
    Brackets,
    Sequence,
    Quotes,
    Heredoc(&'a str),
    BareTemplate,
}

pub(crate) struct Scanner<'a> {
    text: &'a str,
    at: usize,
    open: Vec<Inside<'a>>,
}

/// The `${…}` and `%{…}` of a template that is not in quotes.
pub(crate) fn template_sequences(template: &str) -> Vec<Range<usize>> {
    let mut scanner = Scanner::new(template);
    scanner.open.push(Inside::BareTemplate);
    let (mut sequences, mut start) = (Vec::new(), 0);
    while let Some(token) = scanner.next() {
        match (token.kind, scanner.open.len()) {
            (Kind::OpenSequence, 2) => start = token.range.start,
            (Kind::CloseSequence, 1) => sequences.push(start..token.range.end),
            _ => {}
        }
    }
    sequences
}

fn is_word_part(character: char) -> bool {
    // Such as a combining accent.
    let joins = || hcl::edit::Ident::try_new(format!("a{character}")).is_ok();
    character.is_alphanumeric()
        || matches!(character, '_' | '-')
        || (!character.is_ascii() && joins())
}

fn length_while(text: &str, wanted: impl Fn(char) -> bool) -> usize {
    text.find(|character| !wanted(character))
        .unwrap_or(text.len())
}

fn first_line(text: &str) -> &str {
    text.lines().next().unwrap_or_default()
}

impl<'a> Scanner<'a> {
    pub fn new(text: &'a str) -> Self {
        Self {
            text,
            at: 0,
            open: Vec::new(),
        }
    }

    fn rest(&self) -> &'a str {
        self.text.get(self.at..).unwrap_or_default()
    }

    fn enter(&mut self, inside: Inside<'a>, kind: Kind, length: usize) -> (Kind, usize) {
        self.open.push(inside);
        (kind, length)
    }

    fn in_code(&mut self) -> Option<(Kind, usize)> {
        self.at += length_while(self.rest(), |c| c == ' ' || c == '\t');
        let rest = self.rest();
        Some(match rest.chars().next()? {
            '\n' => (Kind::Newline, 1),
            '\r' if rest.starts_with("\r\n") => (Kind::Newline, 2),
            '#' => (Kind::Comment, first_line(rest).len()),
            '/' if rest.starts_with("//") => (Kind::Comment, first_line(rest).len()),
            '/' if rest.starts_with("/*") => {
                let end = rest.get(2..).and_then(|inner| inner.find("*/"));
                (Kind::Comment, end.map_or(rest.len(), |end| end + 4))
            }
            '"' => self.enter(Inside::Quotes, Kind::OpenTemplate, 1),
            '<' => match heredoc_start(rest) {
                Some((word, length)) => {
                    self.enter(Inside::Heredoc(word), Kind::OpenTemplate, length)
                }
                None => (Kind::Symbol, 1),
            },
            '(' | '[' | '{' => self.enter(Inside::Brackets, Kind::Open, 1),
            ')' | ']' | '}' => match self.open.pop() {
                Some(Inside::Sequence) => (Kind::CloseSequence, 1),
                _ => (Kind::Close, 1),
            },
            '0'..='9' => (Kind::Number, number_length(rest)),
            c if c.is_alphabetic() || c == '_' => (Kind::Word, length_while(rest, is_word_part)),
            other => (Kind::Symbol, other.len_utf8()),
        })
    }

    fn in_template(&mut self, inside: Inside<'a>) -> Option<(Kind, usize)> {
        let rest = self.rest();
        let first = rest.chars().next()?;
        let at_line_start = self.text.get(..self.at)?.ends_with('\n');
        let closing = match inside {
            Inside::Quotes if first == '"' => Some(1),
            Inside::Heredoc(word) if at_line_start && first_line(rest).trim() == word => {
                Some(first_line(rest).trim_end().len())
            }
            _ => None,
        };
        if let Some(length) = closing {
            self.open.pop();
            return Some((Kind::CloseTemplate, length));
        }
        if rest.starts_with("${") || rest.starts_with("%{") {
            return Some(self.enter(Inside::Sequence, Kind::OpenSequence, 2));
        }
        let is_quoted = matches!(inside, Inside::Quotes);
        Some((Kind::Text, text_length(rest.as_bytes(), is_quoted)))
    }
}

impl Iterator for Scanner<'_> {
    type Item = Token;

    fn next(&mut self) -> Option<Token> {
        let (kind, length) = match self.open.last() {
            None | Some(Inside::Brackets | Inside::Sequence) => self.in_code()?,
            Some(template) => self.in_template(*template)?,
        };
        let start = self.at;
        self.at += length;
        Some(Token {
            kind,
            range: start..self.at,
        })
    }
}

fn text_length(text: &[u8], quoted: bool) -> usize {
    let mut length = 0;
    loop {
        length += match text.get(length..).unwrap_or_default() {
            [b'$', b'$', b'{', ..] | [b'%', b'%', b'{', ..] => 3,
            [] | [b'$' | b'%', b'{', ..] => return length,
            [b'"', ..] if quoted => return length,
            [b'\\', b'"' | b'\\', ..] if quoted => 2,
            [b'\n', ..] => return length + 1,
            _ => 1,
        };
    }
}

/// The delimiter, and the length of `<<-EOT` with its line end.
pub(super) fn heredoc_start(text: &str) -> Option<(&str, usize)> {
    let after = text.strip_prefix("<<")?;
    let after = after.strip_prefix('-').unwrap_or(after);
    let (word, rest) = after.split_at(length_while(after, is_word_part));
    let body = rest
        .strip_prefix('\n')
        .or_else(|| rest.strip_prefix("\r\n"))?;
    (!word.is_empty()).then_some((word, text.len() - body.len()))
}

fn number_length(text: &str) -> usize {
    let mut length = 0;
    loop {
        length += match text.as_bytes().get(length..).unwrap_or_default() {
            [b'0'..=b'9', ..] => 1,
            [b'.' | b'e' | b'E', b'0'..=b'9', ..] => 2,
            [b'e' | b'E', b'+' | b'-', b'0'..=b'9', ..] => 3,
            _ => return length,
        };
    }
}
