//! Checks a value against the shape of its argument. No message quotes the value.

use crate::eval::{Type, Value, View};
use crate::stack::config::Setting;
use crate::stack::schema::rule::Shape;
use crate::syntax::{Diagnostic, Span};

pub fn invalid(argument: &str, why: &str, span: &Span) -> Diagnostic {
    Diagnostic::error(format!("invalid `{argument}`: {why}")).at(span, "")
}

pub fn needed_early(argument: &str, span: &Span) -> Diagnostic {
    Diagnostic::error(format!("`{argument}` cannot depend on a stage's result"))
        .at(span, "not known until that stage is applied")
        .with_help("it is needed before anything runs: use a literal or a variable")
}

/// `value`, converted. Null passes only as [`Shape::Any`]; unknown parts always do.
pub fn conform(
    argument: &str,
    shape: Shape,
    value: &Value,
    span: &Span,
) -> Result<Value, Diagnostic> {
    let must_be = |wanted: &str| {
        Diagnostic::error(format!("`{argument}` must be {wanted}"))
            .at(span, format!("this is {}", describe(value)))
    };
    let convert = |ty: Type, wanted: &str| match value.convert(&ty) {
        Ok(converted) if !converted.is_null() => Ok(converted),
        _ => Err(must_be(wanted)),
    };
    let converted = match (shape, value.expose()) {
        (Shape::Any | Shape::Dependencies, _)
        | (Shape::Object | Shape::Cluster, View::Unknown | View::Mapping(_)) => {
            return Ok(value.clone());
        }
        (Shape::Object, View::String(_)) => {
            let help = "decode text with yamldecode() or jsondecode()";
            return Err(must_be("an object").with_help(help));
        }
        (Shape::Object, _) => return Err(must_be("an object, such as { name = \"value\" }")),
        (Shape::Cluster, _) => {
            return Err(must_be(
                "a cluster block, such as cluster.main (without quotes)",
            ));
        }
        (Shape::Quoted, View::Number(_)) => {
            return Err(must_be("a string")
                .with_help("put it in quotes: as a number, 1.10 is the same as 1.1"));
        }
        (Shape::Text | Shape::Quoted, _) => convert(Type::String, "a string")?,
        (Shape::Flag, _) => convert(Type::Bool, "true or false")?,
        (Shape::Integer, _) | (Shape::Integers, View::Number(_)) => {
            convert(Type::Number, "a whole number")?
        }
        (Shape::Integers, View::Unknown) => value.clone(),
        (Shape::Integers, _) => convert(Type::list(Type::Number), "a list of whole numbers")?,
        (Shape::Texts, _) => convert(Type::list(Type::String), "a list of strings")?,
        (Shape::Command, View::String(_)) => {
            return Err(must_be("a list: the program, then each argument")
                .with_help("no shell reads it; to use one, write [\"sh\", \"-c\", \"…\"]"));
        }
        (Shape::Command, _) if matches!(value.ty(), Type::Set(_)) => {
            return Err(must_be("a list, since order matters"));
        }
        (Shape::Command, _) => convert(Type::list(Type::String), "a list of strings")?,
        (Shape::Env, _) => convert(Type::map(Type::String), "a map of strings")?,
    };
    match flaw(shape, &converted) {
        Some(why) => Err(invalid(argument, &why, span)),
        None => Ok(converted),
    }
}

fn flaw(shape: Shape, value: &Value) -> Option<String> {
    let has_nul = |value: &Value| value.as_str().is_some_and(|text| text.contains('\0'));
    let is_blank = |value: &Value| value.as_str().is_some_and(|text| text.trim().is_empty());
    match value.expose() {
        _ if is_blank(value) => Some("it is empty".into()),
        _ if has_nul(value) => Some("it holds a NUL character".into()),
        View::Sequence(items) if shape == Shape::Command && items.first().is_none_or(is_blank) => {
            Some("it names no program".into())
        }
        View::Sequence(items) => items.iter().zip(1..).find_map(|(item, number)| match item {
            _ if item.is_null() => Some(format!("item {number} is null")),
            _ if has_nul(item) => Some(format!("item {number} holds a NUL character")),
            _ if shape == Shape::Texts && is_blank(item) => Some(format!("item {number} is empty")),
            _ => None,
        }),
        View::Mapping(entries) => entries.iter().find_map(|(name, item)| {
            let shown = if value.is_sensitive() {
                "an entry".to_owned()
            } else {
                format!("{name:?}")
            };
            match item {
                _ if name.is_empty() || name.contains(['=', '\0']) => {
                    Some("a name is empty, or holds `=` or NUL".into())
                }

                _ if has_nul(item) => Some(format!("{shown} holds a NUL character")),
                _ => None,
            }
        }),
        _ => None,
    }
}

pub fn describe(value: &Value) -> &'static str {
    match (value.expose(), value.ty()) {
        (View::Null, _) => "null",
        (_, Type::Bool) => "a bool",
        (_, Type::Number) => "a number",
        (_, Type::String) => "a string",
        (_, Type::Set(_)) => "a set",
        (_, Type::List(_) | Type::Tuple(_)) => "a list",
        (View::Unknown, Type::Any) => "not known yet",
        _ => "an object",
    }
}

pub fn unknown_text() -> Value {
    Value::unknown_of(Type::String)
}

pub fn as_text(value: &Value) -> Option<String> {
    value.as_str().map(str::to_owned)
}

pub fn as_texts(value: &Value) -> Vec<String> {
    match value.expose() {
        View::Sequence(items) => items.iter().filter_map(as_text).collect(),
        _ => Vec::new(),
    }
}

pub fn object<const N: usize>(entries: [(&str, Value); N]) -> Value {
    Value::object(entries.map(|(name, value)| (name.to_owned(), value)).into())
}

/// A text setting as a value again, which is unknown or sensitive if the setting is.
pub fn text_value(setting: &Setting<String>) -> Value {
    setting
        .known()
        .map_or_else(unknown_text, Value::string)
        .sensitive_if(setting.is_sensitive())
}
