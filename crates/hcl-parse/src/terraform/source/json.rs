//! JSON with a span on every value. Terraform's JSON syntax may repeat a key, and `serde_json`
//! keeps neither repeated keys nor spans.

use std::fmt;
use std::ops::Range;
use std::sync::Arc;

use crate::syntax::{Diagnostic, SourceFile, Span};

const MAX_DEPTH: usize = 128;

#[derive(Clone, Debug)]
pub(crate) struct Json {
    pub range: Range<usize>,
    pub value: JsonValue,
}

#[derive(Clone, Debug)]
pub(crate) enum JsonValue {
    /// A number, `true`, `false` or `null`, as written.
    Word(String),
    String(String),
    Array(Vec<Json>),
    Object(Vec<Member>),
}

#[derive(Clone, Debug)]
pub(crate) struct Member {
    pub key: String,
    pub key_range: Range<usize>,
    pub value: Json,
}

impl Json {
    pub fn parse(file: &Arc<SourceFile>) -> Result<Self, Diagnostic> {
        file.check_size()?;
        let mut reader = Reader {
            text: file.text(),
            at: 0,
        };
        reader.eat("\u{feff}");
        let document = reader.value(0).and_then(|value| {
            reader.skip_space();
            if reader.rest().is_empty() {
                Ok(value)
            } else {
                Err("expected the end of the file")
            }
        });
        document.map_err(|problem| {
            Diagnostic::error("invalid JSON").at(&Span::new(file, reader.at..reader.at), problem)
        })
    }

    /// The members of an object, or of each object in an array.
    pub fn members(&self) -> Vec<&Member> {
        match &self.value {
            JsonValue::Object(members) => members.iter().collect(),
            JsonValue::Array(items) => items.iter().flat_map(Self::members).collect(),
            JsonValue::Word(_) | JsonValue::String(_) => Vec::new(),
        }
    }
}

impl fmt::Display for Json {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let quoted = |text: &str| serde_json::Value::from(text);
        match &self.value {
            JsonValue::Word(word) => f.write_str(word),
            JsonValue::String(text) => write!(f, "{}", quoted(text)),
            JsonValue::Array(items) => {
                let items: Vec<_> = items.iter().map(Self::to_string).collect();
                write!(f, "[{}]", items.join(",\n"))
            }
            JsonValue::Object(members) => {
                let written = |it: &Member| format!("{}: {}", quoted(&it.key), it.value);
                let members: Vec<_> = members.iter().map(written).collect();
                write!(f, "{{{}}}", members.join(",\n"))
            }
        }
    }
}

struct Reader<'a> {
    text: &'a str,
    at: usize,
}

type Parsed<T> = Result<T, &'static str>;

impl<'a> Reader<'a> {
    fn rest(&self) -> &'a str {
        self.text.get(self.at..).unwrap_or_default()
    }

    fn skip_space(&mut self) {
        self.at = self.text.len() - self.rest().trim_ascii_start().len();
    }

    fn eat(&mut self, token: &str) -> bool {
        self.skip_space();
        let found = self.rest().starts_with(token);
        if found {
            self.at += token.len();
        }
        found
    }

    fn value(&mut self, depth: usize) -> Parsed<Json> {
        if depth > MAX_DEPTH {
            return Err("this is nested more than 128 levels deep");
        }
        self.skip_space();
        let start = self.at;
        let value = if self.eat("[") {
            JsonValue::Array(self.items("]", |reader| reader.value(depth + 1))?)
        } else if self.eat("{") {
            JsonValue::Object(self.items("}", |reader| reader.member(depth + 1))?)
        } else if self.rest().starts_with('"') {
            JsonValue::String(self.string()?)
        } else {
            JsonValue::Word(self.word()?)
        };
        Ok(Json {
            range: start..self.at,
            value,
        })
    }

    fn items<T>(&mut self, close: &str, item: impl Fn(&mut Self) -> Parsed<T>) -> Parsed<Vec<T>> {
        let mut items = Vec::new();
        while !self.eat(close) {
            if !items.is_empty() && !self.eat(",") {
                return Err("expected a comma or a closing bracket");
            }
            items.push(item(self)?);
        }
        Ok(items)
    }

    fn member(&mut self, depth: usize) -> Parsed<Member> {
        self.skip_space();
        let start = self.at;
        let key = self.string()?;
        let key_range = start..self.at;
        if !self.eat(":") {
            return Err("expected a colon");
        }
        Ok(Member {
            key,
            key_range,
            value: self.value(depth)?,
        })
    }

    fn string(&mut self) -> Parsed<String> {
        let mut strings = serde_json::Deserializer::from_str(self.rest()).into_iter::<String>();
        let Some(Ok(text)) = strings.next() else {
            return Err("expected a valid string");
        };
        self.at += strings.byte_offset();
        Ok(text)
    }

    fn word(&mut self) -> Parsed<String> {
        let is_part = |c: char| c.is_ascii_alphanumeric() || matches!(c, '+' | '-' | '.');
        let word = self.rest().split(|c| !is_part(c)).next().unwrap_or("");
        let is_number = word.ends_with(|c: char| c.is_ascii_digit()) && word.parse::<f64>().is_ok();
        if !is_number && !matches!(word, "true" | "false" | "null") {
            return Err("expected a value");
        }
        self.at += word.len();
        Ok(word.to_owned())
    }
}
