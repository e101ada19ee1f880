//! Values to and from JSON.

use serde_json::Value as Json;

use super::functions::{Fault, json_reader};
use super::values::{Number, Type, Value, View};

impl Value {
    /// Arrays become tuples and objects become objects, as in `jsondecode`.
    pub fn from_json(json: &Json) -> Value {
        match json {
            Json::Null => Value::null(),
            Json::Bool(truth) => Value::bool(*truth),
            // One that is out of range keeps its digits, as text.
            Json::Number(number) => Number::parse(&number.to_string())
                .map_or_else(|_| Value::string(number.to_string()), Value::number),
            Json::String(text) => Value::string(text),
            Json::Array(items) => Value::tuple(items.iter().map(Self::from_json).collect()),
            Json::Object(items) => {
                let items = items
                    .iter()
                    .map(|(key, item)| (key.clone(), Self::from_json(item)));
                Value::object(items.collect())
            }
        }
    }

    /// As `jsondecode`. `None` if the text is not JSON; an error names the limit that it is past.
    #[doc(hidden)]
    pub fn from_json_text(text: &str) -> Result<Option<Value>, String> {
        match json_reader::read(text) {
            Ok(value) => Ok(Some(value)),
            Err(Fault::New {
                problem,
                is_limit: true,
                ..
            }) => Err(problem),
            Err(_) => Ok(None),
        }
    }

    /// A value and its type as `terraform output -json` gives them. A type that does not fit is
    /// left out.
    pub fn from_typed_json(json: &Json, cty_type: &Json) -> Value {
        let value = Self::from_json(json);
        value.convert(&Type::from_json(cty_type)).unwrap_or(value)
    }

    /// The content, sensitive or not, or `None` if any part is unknown.
    pub fn expose_json(&self) -> Option<Json> {
        Some(match self.expose() {
            View::Unknown => return None,
            View::Null => Json::Null,
            View::Bool(truth) => truth.into(),
            View::Number(number) => {
                let text = number.to_string();
                text.parse().map_or(Json::String(text), Json::Number)
            }
            View::String(text) => text.into(),
            View::Sequence(items) => items.iter().map(Self::expose_json).collect::<Option<_>>()?,
            View::Mapping(items) => {
                let items = items
                    .iter()
                    .map(|(key, item)| Some((key.clone(), item.expose_json()?)));
                Json::Object(items.collect::<Option<_>>()?)
            }
        })
    }

    /// What `jsonencode` gives, sensitive or not, or `None` if any part is unknown.
    pub fn expose_json_text(&self) -> Option<String> {
        self.is_wholly_known().then(|| {
            let mut text = String::new();
            write(self, &mut text);
            text
        })
    }
}

fn write(value: &Value, out: &mut String) {
    match value.expose() {
        View::Null | View::Unknown => out.push_str("null"),
        View::Bool(truth) => out.push_str(&truth.to_string()),
        View::Number(number) => out.push_str(&number.to_string()),
        View::String(text) => write_string(text, out),
        View::Sequence(items) => {
            out.push('[');
            for (index, item) in items.iter().enumerate() {
                out.push_str(if index == 0 { "" } else { "," });
                write(item, out);
            }
            out.push(']');
        }
        View::Mapping(items) => {
            out.push('{');
            for (index, (key, item)) in items.iter().enumerate() {
                out.push_str(if index == 0 { "" } else { "," });
                write_string(key, out);
                out.push(':');
                write(item, out);
            }
            out.push('}');
        }
    }
}

/// Escapes what Go escapes, markup included, so that hashes of the result agree with Terraform's.
fn write_string(text: &str, out: &mut String) {
    out.push('"');
    for character in text.chars() {
        match character {
            '"' => out.push_str("\\\""),
            '\\' => out.push_str("\\\\"),
            '\n' => out.push_str("\\n"),
            '\r' => out.push_str("\\r"),
            '\t' => out.push_str("\\t"),
            '\u{8}' => out.push_str("\\b"),
            '\u{c}' => out.push_str("\\f"),
            '\0'..='\u{1f}' | '<' | '>' | '&' | '\u{2028}' | '\u{2029}' => {
                out.push_str(&format!("\\u{:04x}", u32::from(character)));
            }
            _ => out.push(character),
        }
    }
    out.push('"');
}
