//! The types of values.

use std::collections::BTreeMap;
use std::fmt;
use std::sync::Arc;

use serde_json::{Value as Json, json};

use super::quote::object_key;

/// A type. It displays as it is written in a `variable` block.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Type {
    /// Not decided: the type of a bare `null` and of a wholly unknown value, or "whatever fits".
    Any,
    Bool,
    Number,
    String,
    List(Arc<Type>),
    Set(Arc<Type>),
    Map(Arc<Type>),
    Tuple(Arc<[Type]>),
    Object(Arc<BTreeMap<String, Type>>),
}

impl Type {
    pub fn list(element: Type) -> Self {
        Self::List(Arc::new(element))
    }

    pub fn set(element: Type) -> Self {
        Self::Set(Arc::new(element))
    }

    pub fn map(element: Type) -> Self {
        Self::Map(Arc::new(element))
    }

    pub fn tuple(elements: impl IntoIterator<Item = Type>) -> Self {
        Self::Tuple(elements.into_iter().collect())
    }

    pub fn object(attributes: impl IntoIterator<Item = (String, Type)>) -> Self {
        Self::Object(Arc::new(attributes.into_iter().collect()))
    }

    /// The form that `terraform output -json` uses.
    pub fn to_json(&self) -> Json {
        match self {
            Self::Any => json!("dynamic"),
            Self::Bool | Self::Number | Self::String => json!(self.kind()),
            Self::List(element) | Self::Set(element) | Self::Map(element) => {
                json!([self.kind(), element.to_json()])
            }
            Self::Tuple(elements) => {
                json!(["tuple", Json::from_iter(elements.iter().map(Self::to_json))])
            }
            Self::Object(attributes) => {
                let attributes = attributes.iter().map(|(name, ty)| (name, ty.to_json()));
                json!(["object", Json::from_iter(attributes)])
            }
        }
    }

    /// Reads the form of [`Type::to_json`]. What is not understood is `Any`.
    pub fn from_json(json: &Json) -> Self {
        let kind = json.as_str().or_else(|| json.get(0)?.as_str());
        match (kind, json.get(1)) {
            (Some("bool"), _) => Self::Bool,
            (Some("number"), _) => Self::Number,
            (Some("string"), _) => Self::String,
            (Some("list"), Some(element)) => Self::list(Self::from_json(element)),
            (Some("set"), Some(element)) => Self::set(Self::from_json(element)),
            (Some("map"), Some(element)) => Self::map(Self::from_json(element)),
            (Some("tuple"), Some(Json::Array(elements))) => {
                Self::tuple(elements.iter().map(Self::from_json))
            }
            (Some("object"), Some(Json::Object(attributes))) => Self::object(
                attributes
                    .iter()
                    .map(|(name, ty)| (name.clone(), Self::from_json(ty))),
            ),
            _ => Self::Any,
        }
    }

    pub(crate) fn kind(&self) -> &'static str {
        match self {
            Self::Any => "any",
            Self::Bool => "bool",
            Self::Number => "number",
            Self::String => "string",
            Self::List(_) => "list",
            Self::Set(_) => "set",
            Self::Map(_) => "map",
            Self::Tuple(_) => "tuple",
            Self::Object(_) => "object",
        }
    }

    /// "a string", "an object": for messages. Unlike `Display`, it names no attribute.
    pub fn noun(&self) -> &'static str {
        match self {
            Self::Any => "a value",
            Self::Bool => "a bool",
            Self::Number => "a number",
            Self::String => "a string",
            Self::List(_) => "a list",
            Self::Set(_) => "a set",
            Self::Map(_) => "a map",
            Self::Tuple(_) => "a tuple",
            Self::Object(_) => "an object",
        }
    }

    pub(crate) fn is_primitive(&self) -> bool {
        matches!(self, Self::Bool | Self::Number | Self::String)
    }

    /// The types directly inside this one.
    pub(crate) fn parts(&self) -> Vec<&Type> {
        match self {
            Self::Any | Self::Bool | Self::Number | Self::String => Vec::new(),
            Self::List(element) | Self::Set(element) | Self::Map(element) => vec![element],
            Self::Tuple(elements) => elements.iter().collect(),
            Self::Object(attributes) => attributes.values().collect(),
        }
    }

    pub(crate) fn has_any(&self) -> bool {
        *self == Self::Any || self.parts().into_iter().any(Self::has_any)
    }
}

impl fmt::Display for Type {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.kind())?;
        match self {
            Self::Any | Self::Bool | Self::Number | Self::String => Ok(()),
            Self::List(element) | Self::Set(element) | Self::Map(element) => {
                write!(f, "({element})")
            }
            Self::Tuple(elements) => {
                let elements: Vec<_> = elements.iter().map(Self::to_string).collect();
                write!(f, "([{}])", elements.join(", "))
            }
            Self::Object(attributes) => {
                let attributes: Vec<_> = attributes
                    .iter()
                    .map(|(name, ty)| format!("{} = {ty}", object_key(name)))
                    .collect();
                write!(f, "({{{}}})", attributes.join(", "))
            }
        }
    }
}
