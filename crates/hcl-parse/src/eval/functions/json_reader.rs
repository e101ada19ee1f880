//! Reads JSON straight into values, and stops at the limits of one.

use super::signature::{Answer, Fault};
use crate::eval::limits::{ELEMENTS, VALUE_DEPTH, too_deep};
use crate::eval::values::{Number, Value};

pub(in crate::eval) fn read(text: &str) -> Answer {
    let malformed = |error| Fault::argument(0, "this is not JSON").quoting(error);
    // From here on the text is known to be well formed, so punctuation can be skipped.
    serde_json::from_str::<serde::de::IgnoredAny>(text).map_err(malformed)?;
    let (mut outer, mut items) = (Vec::new(), Vec::new());
    let mut rest = text;
    for _ in 0..2 * ELEMENTS {
        rest = rest.trim_start_matches([' ', '\t', '\r', '\n', ',', ':']);
        let (token, after) = rest
            .split_at_checked(token_length(rest))
            .unwrap_or((rest, ""));
        rest = after;
        let value = match token {
            "" => return Ok(items.pop().unwrap_or_else(Value::null)),
            "[" | "{" if outer.len() >= VALUE_DEPTH => return Err(Fault::limit(too_deep())),
            "[" | "{" => {
                outer.push(std::mem::take(&mut items));
                continue;
            }
            "]" | "}" => {
                let inside = std::mem::replace(&mut items, outer.pop().unwrap_or_default());
                match token {
                    "]" => Value::tuple(inside),
                    _ => object(&inside),
                }
            }
            "null" => Value::null(),
            "true" | "false" => Value::bool(token == "true"),
            _ if token.starts_with('"') => {
                Value::string(serde_json::from_str::<String>(token).map_err(malformed)?)
            }
            _ => Value::number(Number::parse(token)?),
        };
        items.push(value);
    }
    Err(Fault::limit(format!(
        "the document is too large: the limit is {} tokens",
        2 * ELEMENTS
    )))
}

fn token_length(text: &str) -> usize {
    if text.starts_with(['[', ']', '{', '}']) {
        return 1;
    }
    if !text.starts_with('"') {
        return text
            .find([' ', '\t', '\r', '\n', ',', ']', '}'])
            .unwrap_or(text.len());
    }
    let mut escaped = true;
    let end = text.bytes().position(|byte| {
        let ends = byte == b'"' && !escaped;
        escaped = byte == b'\\' && !escaped;
        ends
    });
    end.map_or(text.len(), |end| end + 1)
}

fn object(keys_and_values: &[Value]) -> Value {
    let pairs = keys_and_values.as_chunks().0.iter();
    let entries = pairs.filter_map(|[key, value]| Some((key.as_str()?.to_owned(), value.clone())));
    Value::object(entries.collect())
}
