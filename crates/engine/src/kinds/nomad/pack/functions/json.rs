//! JSON, as Go writes and reads it.

use serde_json::Value as Json;

use super::call::Function;
use crate::kinds::nomad::pack::data::{Data, dict, list};

pub(super) const FUNCTIONS: &[Function] = &[
    ("toJson", Some(1), |args| {
        Ok(escaped(&json(args.get(0)?).to_string()))
    }),
    ("toPrettyJson", Some(1), |args| {
        Ok(escaped(&format!("{:#}", json(args.get(0)?))))
    }),
    ("toRawJson", Some(1), |args| {
        Ok(json(args.get(0)?).to_string().into())
    }),
    ("fromJson", Some(1), |args| {
        Ok(serde_json::from_str(args.text(0)?).map_or(Data::Nil, |json| data(&json)))
    }),
];

/// Go escapes what a web page would misread.
fn escaped(text: &str) -> Data {
    let escape = |character: char| match character {
        '<' | '>' | '&' | '\u{2028}' | '\u{2029}' => format!("\\u{:04x}", u32::from(character)),
        _ => character.to_string(),
    };
    text.chars().map(escape).collect::<String>().into()
}

fn json(data: &Data) -> Json {
    match data {
        Data::Bool(truth) => (*truth).into(),
        Data::Int(integer) => (*integer).into(),
        Data::Uint(integer) => (*integer).into(),
        // This writes a whole number without a fraction.
        Data::Float(float) => float.to_string().parse().unwrap_or_default(),
        Data::String(text) => (**text).into(),
        Data::List(items) => items.iter().map(json).collect(),
        Data::Map(entries) => {
            (entries.iter().map(|(key, it)| (key.to_string(), json(it)))).collect()
        }
        _ => Json::Null,
    }
}

fn data(json: &Json) -> Data {
    match json {
        Json::Null => Data::Nil,
        Json::Bool(truth) => Data::Bool(*truth),
        Json::Number(number) => Data::Float(number.as_f64().unwrap_or_default()),
        Json::String(text) => text.as_str().into(),
        Json::Array(items) => list(items.iter().map(data)),
        Json::Object(entries) => dict(entries.iter().map(|(key, it)| (key.as_str(), data(it)))),
    }
}
