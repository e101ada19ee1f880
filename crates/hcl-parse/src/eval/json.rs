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
        let mut text = self.expose_json()?.to_string();
        // Go escapes these too, and hashes of the result must agree with Terraform's.
        for character in ['<', '>', '&', '\u{2028}', '\u{2029}'] {
            text = text.replace(character, &format!("\\u{:04x}", u32::from(character)));
        }
        Some(text)
    }
}
