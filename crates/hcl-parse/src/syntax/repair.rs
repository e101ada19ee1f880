//! Rewrites valid HCL that the parser crate rejects or misreads into HCL that it reads right.
//!
//! Every byte keeps its offset, so spans are true to the original text.

use std::collections::{HashMap, HashSet};
use std::ops::Range;

use hcl::edit::expr::{Expression, Object, ObjectKey, Traversal, TraversalOperator};
use hcl::edit::visit_mut::{self, VisitMut};
use hcl::edit::{Ident, Span as _};

use super::scan::{Kind, Scanner, Token};

/// What the text as a whole is.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Grammar {
    Body,
    Expression,
}

pub(super) struct Repair<'a> {
    original: &'a str,
    bytes: Vec<u8>,
    /// For each repeated object key that was renamed: where it starts, and where its first use does.
    renamed: HashMap<usize, usize>,
    /// The values of the arguments of bodies, at any depth.
    pub values: Vec<Range<usize>>,
}

/// A pair of brackets, a template or a sequence that is open.
enum Frame {
    /// With the start of the value that is being read.
    Body(Option<usize>),
    Object(Items),
    /// Line ends mean nothing here.
    Flowing,
    /// The token that opens it, and the literal text in it.
    Template(Range<usize>, Vec<Range<usize>>),
}

#[derive(Default)]
struct Items {
    keys: Vec<Range<usize>>,
    /// The start of the key that is being read.
    key: Option<usize>,
    in_value: bool,
}

impl<'a> Repair<'a> {
    pub fn of(original: &'a str, grammar: Grammar) -> Self {
        let bytes = original.as_bytes().to_vec();
        let mut repair = Self {
            original,
            bytes,
            renamed: HashMap::new(),
            values: Vec::new(),
        };
        let mut frames = match grammar {
            Grammar::Body => vec![Frame::Body(None)],
            Grammar::Expression => vec![Frame::Flowing],
        };
        let tokens: Vec<Token> = Scanner::new(original).collect();
        let mut previous_end = 0;
        for (index, token) in tokens.iter().enumerate() {
            let next = tokens.get(index + 1..).unwrap_or_default();
            repair.read(token, previous_end, &mut frames, next);
            if !matches!(token.kind, Kind::Comment | Kind::Newline) {
                previous_end = token.range.end;
            }
        }
        if let [Frame::Body(Some(start))] = frames.as_slice() {
            repair.values.push(*start..previous_end);
        }
        repair
    }

    pub fn text(&self) -> &str {
        str::from_utf8(&self.bytes).unwrap_or(self.original)
    }

    /// Replaces `range` with `text`, padded with spaces to the same length.
    pub fn overwrite(&mut self, range: Range<usize>, text: &str) {
        let padded = text.bytes().chain(std::iter::repeat(b' '));
        for (byte, new) in self.bytes.get_mut(range).into_iter().flatten().zip(padded) {
            *byte = new;
        }
    }

    fn slice(&self, range: &Range<usize>) -> &'a str {
        self.original.get(range.clone()).unwrap_or_default()
    }

    fn read(
        &mut self,
        token: &Token,
        previous_end: usize,
        frames: &mut Vec<Frame>,
        next: &[Token],
    ) {
        let (range, text) = (token.range.clone(), self.slice(&token.range));
        let Some(frame) = frames.last_mut() else {
            return;
        };
        match (&mut *frame, token.kind) {
            (_, Kind::Symbol) if range.start == 0 && text == "\u{feff}" => {
                self.overwrite(range.clone(), "")
            }
            (Frame::Flowing, Kind::Newline | Kind::Comment) => self.overwrite(range.clone(), ""),
            (Frame::Template(_, texts), Kind::Text) => texts.push(range.clone()),
            (Frame::Body(value @ None), Kind::Symbol) if text == "=" => *value = Some(range.end),
            (Frame::Body(value), Kind::Newline | Kind::Close) => {
                self.values
                    .extend(value.take().map(|start| start..previous_end));
            }
            (Frame::Object(_), Kind::Comment) => self.overwrite(range.clone(), ""),
            // After a list the crate reads on, and takes the sign of the next key for a minus.
            (Frame::Object(items), Kind::Newline) if items.in_value && self.is_next(next, "-") => {
                items.read(token, text, previous_end);
                self.overwrite(range.clone(), ",");
            }
            (Frame::Object(items), _) => items.read(token, text, previous_end),
            _ => {}
        }
        match token.kind {
            // The evaluator reads a number from the original text.
            Kind::Number if text.parse::<f64>().is_ok_and(f64::is_infinite) => {
                self.overwrite(range, &format!("0.{}", "5".repeat(text.len())));
            }
            // `list.01`
            Kind::Number if self.slice(&(0..range.start)).ends_with('.') => {
                if let Ok(index) = text.parse::<u64>() {
                    self.overwrite(range, &index.to_string());
                }
            }
            Kind::Open if text == "{" && matches!(frame, Frame::Body(None)) => {
                frames.push(Frame::Body(None))
            }
            Kind::Open if text == "{" && !self.starts_with_for(next) => {
                frames.push(Frame::Object(Items::default()))
            }
            Kind::Open | Kind::OpenSequence => frames.push(Frame::Flowing),
            Kind::OpenTemplate => frames.push(Frame::Template(range, Vec::new())),
            Kind::Close | Kind::CloseSequence | Kind::CloseTemplate => match frames.pop() {
                Some(Frame::Object(items)) => self.rename_repeats(&items.keys),
                Some(Frame::Template(open, texts)) => self.repair_heredoc(open, &texts, range),
                _ => {}
            },
            _ => {}
        }
    }

    fn is_next(&self, tokens: &[Token], text: &str) -> bool {
        significant(tokens)
            .next()
            .is_some_and(|next| self.slice(&next.range) == text)
    }

    fn starts_with_for(&self, tokens: &[Token]) -> bool {
        self.is_next(tokens, "for")
            && significant(tokens)
                .nth(1)
                .is_some_and(|it| it.kind == Kind::Word)
    }

    /// The crate refuses a repeated key, where HCL lets the last one win.
    fn rename_repeats(&mut self, keys: &[Range<usize>]) {
        let taken: HashSet<&str> = keys.iter().map(|key| self.slice(key)).collect();
        let mut first_uses = HashMap::new();
        let mut spare: HashMap<usize, _> = HashMap::new();
        for key in keys {
            let spelling: Vec<_> = Scanner::new(self.slice(key))
                .map(|token| self.slice(key).get(token.range))
                .collect();
            let first = *first_uses.entry(spelling).or_insert(key.start);
            if first != key.start
                && let Some(name) = (spare.entry(key.len()).or_insert_with(|| names(key.len())))
                    .find(|name| !taken.contains(name.as_str()))
            {
                self.overwrite(key.clone(), &name);
                self.renamed.insert(key.start, first);
            }
        }
    }

    /// The crate ends a heredoc at any line that starts with the delimiter, but for the first.
    fn repair_heredoc(&mut self, open: Range<usize>, texts: &[Range<usize>], close: Range<usize>) {
        let Some(opening) = self.slice(&open).strip_prefix("<<") else {
            return;
        };
        if open.end == close.start {
            self.overwrite(open.start..close.end, "(\"\"");
            return self.overwrite(close.end - 1..close.end, ")");
        }
        let delimiter = opening.trim_start_matches('-').trim_end();
        // HCL allows any kind of space before the closing one.
        self.overwrite(close.start..close.end - delimiter.len(), "");
        let lines = || texts.iter().map(|text| self.slice(text).trim_start());
        let starts_a_line = |word: &str| lines().any(|line| line.starts_with(word));
        if starts_a_line(delimiter)
            && let Some(unused) = names(delimiter.len())
                .take(10_000)
                .find(|name| !starts_a_line(name))
        {
            let start = open.start + 2 + usize::from(opening.starts_with('-'));
            self.overwrite(start..start + delimiter.len(), &unused);
            self.overwrite(close.end - delimiter.len()..close.end, &unused);
        }
    }
}

impl Items {
    fn read(&mut self, token: &Token, text: &str, previous_end: usize) {
        match (token.kind, text) {
            (Kind::Newline, _) | (Kind::Symbol, ",") => (self.key, self.in_value) = (None, false),
            (Kind::Comment, _) => {}
            _ if self.in_value => {}
            (Kind::Symbol, "=" | ":") => {
                self.keys
                    .extend(self.key.take().map(|start| start..previous_end));
                self.in_value = true;
            }
            _ => self.key = self.key.or(Some(token.range.start)),
        }
    }
}

fn significant(tokens: &[Token]) -> impl Iterator<Item = &Token> {
    tokens
        .iter()
        .filter(|token| !matches!(token.kind, Kind::Newline | Kind::Comment))
}

/// Identifiers of exactly `length` bytes, none of them a keyword.
fn names(length: usize) -> impl Iterator<Item = String> {
    const LETTERS: &[u8] = b"ZYXWVUTSRQPONMLKJIHGFEDCBAzyxwvsqpomkjhgdcb_";
    let count = LETTERS
        .len()
        .saturating_pow(u32::try_from(length).unwrap_or(u32::MAX));
    (0..count).map(move |mut number| {
        let letter = |_| {
            let digit = number % LETTERS.len();
            number /= LETTERS.len();
            char::from(LETTERS[digit])
        };
        (0..length).map(letter).collect()
    })
}

/// Gives each renamed key its meaning back.
impl VisitMut for Repair<'_> {
    fn visit_object_mut(&mut self, object: &mut Object) {
        if self.renamed.is_empty() {
            return;
        }
        visit_mut::visit_object_mut(self, object);
        let start = |key: &ObjectKey| key.span().map(|span| span.start);
        let first_use = |key: &ObjectKey| self.renamed.get(&start(key)?).copied();
        if !object.iter().any(|(key, _)| first_use(key).is_some()) {
            return;
        }
        let items: Vec<_> = object
            .iter()
            .map(|(key, value)| (key.clone(), value.clone()))
            .collect();
        object.clear();
        let mut originals = HashMap::new();
        for (repeats, (key, value)) in (0u64..).zip(items) {
            let key = match first_use(&key).and_then(|first| originals.get(&Some(first))) {
                Some(original) => ObjectKey::Expression(distinct(original, repeats)),
                None => originals.entry(start(&key)).or_insert(key).clone(),
            };
            object.insert(key, value);
        }
    }
}

/// An expression with the value of `key`, which the crate's map tells apart by `serial`:
/// `{ key = KEY, serial = "N" }.key`.
fn distinct(key: &ObjectKey, serial: u64) -> Expression {
    let key = match key {
        ObjectKey::Ident(name) => Expression::from(name.as_str()),
        ObjectKey::Expression(key) => key.clone(),
    };
    let name = Ident::new_sanitized("key");
    let serial = Expression::from(serial.to_string());
    let mut pair = Object::new();
    pair.insert(name.clone(), key);
    pair.insert(Ident::new_sanitized("serial"), serial);
    Traversal::new(pair, vec![TraversalOperator::GetAttr(name.into()).into()]).into()
}
