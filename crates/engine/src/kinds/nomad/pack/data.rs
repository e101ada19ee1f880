//! The values that a pack's templates work on, and the one that stands for what is not known yet.

use std::collections::BTreeMap;
use std::sync::Arc;

pub(super) use gotmpl::Value as Data;
use stack_hcl_parse::eval::{Value, View};

pub(super) type Dict = BTreeMap<Arc<str>, Data>;

/// What a template prints for an unknown value. It is valid HCL as a value, a key and a label, and
/// inside any text.
pub(crate) const UNKNOWN: &str = "stack_value_not_known_yet";

pub(super) fn is_unknown(data: &Data) -> bool {
    data.as_str().is_some_and(|text| text.contains(UNKNOWN))
}

pub(super) fn holds_unknown(data: &Data) -> bool {
    match data {
        Data::List(items) => items.iter().any(holds_unknown),
        Data::Map(entries) => entries.values().any(holds_unknown),
        _ => is_unknown(data),
    }
}

pub(super) fn dict<'a>(entries: impl IntoIterator<Item = (&'a str, Data)>) -> Data {
    let entries = entries.into_iter().map(|(key, data)| (key.into(), data));
    entries.collect::<Dict>().into()
}

pub(super) fn list<T: Into<Data>>(items: impl IntoIterator<Item = T>) -> Data {
    Data::List(items.into_iter().map(Into::into).collect())
}

/// With `disguises`, each secret in `value` becomes another value of its type.
pub(super) fn of(value: &Value, disguises: bool) -> Data {
    let is_secret = disguises && value.is_sensitive();
    let part = |part: &Value| of(&part.clone().sensitive_if(is_secret), disguises);
    match value.expose() {
        View::Null => Data::Nil,
        View::Unknown => UNKNOWN.into(),
        View::Bool(truth) => Data::Bool(truth != is_secret),
        View::Number(number) => match number.as_i64() {
            Some(integer) => Data::Int(integer.wrapping_add(is_secret.into())),
            None => {
                let float: f64 = number.to_string().parse().unwrap_or_default();
                Data::Float(if is_secret { float * 2.0 } else { float })
            }
        },
        View::String(text) if is_secret => disguised(text).into(),
        View::String(text) => text.into(),
        View::Sequence(items) => list(items.iter().map(part)),
        View::Mapping(entries) => dict(entries.iter().map(|(key, it)| (key.as_str(), part(it)))),
    }
}

/// It differs in its length and in every visible character, and keeps its lines.
fn disguised(text: &str) -> String {
    let other = |character: char| match character {
        '1' => '2',
        '0'..='9' => '1',
        'x' | 'X' => 'y',
        _ if character.is_whitespace() => character,
        _ => 'x',
    };
    text.chars()
        .take(1)
        .chain(text.chars())
        .map(other)
        .collect()
}
