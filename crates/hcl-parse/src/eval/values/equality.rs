//! Equality as the language has it.

use unicode_normalization::UnicodeNormalization;

use super::types::Type;
use super::value::{Value, View};

pub(crate) fn truth_value(truth: Option<bool>) -> Value {
    truth.map_or(Value::unknown_of(Type::Bool), Value::bool)
}

/// The language's `==`, or `None` if unknown parts leave it open. Nothing is converted.
pub(crate) fn equals(left: &Value, right: &Value) -> Option<bool> {
    let same_content = match (left.expose(), right.expose()) {
        (View::Unknown, _) | (_, View::Unknown) => return None,
        (View::Null, View::Null) => return Some(true),
        (View::Bool(left), View::Bool(right)) => left == right,
        (View::Number(left), View::Number(right)) => left == right,
        (View::String(left), View::String(right)) => {
            left == right || !(left.is_ascii() && right.is_ascii()) && left.nfc().eq(right.nfc())
        }
        (View::Sequence(left), View::Sequence(right)) => {
            left.len() == right.len() && all_equal(left.iter().zip(right))?
        }
        (View::Mapping(left), View::Mapping(right)) => {
            left.keys().eq(right.keys()) && all_equal(left.values().zip(right.values()))?
        }
        _ => false,
    };
    Some(same_content && left.ty() == right.ty())
}

fn all_equal<'a>(pairs: impl Iterator<Item = (&'a Value, &'a Value)>) -> Option<bool> {
    let mut verdict = Some(true);
    for (left, right) in pairs {
        match equals(left, right) {
            Some(false) => return Some(false),
            Some(true) => {}
            None => verdict = None,
        }
    }
    verdict
}
