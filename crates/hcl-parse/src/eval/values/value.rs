//! A value, any part of which may be unknown or sensitive.

use std::collections::BTreeMap;
use std::fmt;
use std::sync::{Arc, OnceLock};

use super::number::Number;
use super::types::Type;
use crate::eval::limits::ELEMENT_BYTES;

/// A value. It is cheap to clone. Its `Debug` form is masked, and its `expose…` methods give the
/// content even if that is sensitive.
///
/// `==` compares structure, types and marks; it is not the language's operator.
#[derive(Clone, PartialEq)]
pub struct Value {
    data: Data,
    sensitive: bool,
}

#[derive(Clone, PartialEq)]
enum Data {
    Null(Type),
    Unknown(Type),
    Bool(bool),
    Number(Number),
    String(Arc<str>),
    Sequence(Arc<Container<Vec<Value>>>),
    Mapping(Arc<Container<BTreeMap<String, Value>>>),
}

struct Container<T> {
    summary: Summary,
    /// The type of a list, set or map.
    declared: Option<Type>,
    /// The type of a tuple or object. It is as large as the value, so it is made only when asked
    /// for. It is then kept, so that values which share parts also share those parts' types.
    derived: OnceLock<Type>,
    items: T,
}

impl<T> Container<T> {
    fn new(summary: Summary, declared: Option<Type>, items: T) -> Arc<Self> {
        Arc::new(Self {
            summary,
            declared,
            derived: OnceLock::new(),
            items,
        })
    }

    fn ty(&self, derive: impl FnOnce(&T) -> Type) -> Type {
        let derived = || self.derived.get_or_init(|| derive(&self.items));
        self.declared.as_ref().unwrap_or_else(derived).clone()
    }
}

impl<T: PartialEq> PartialEq for Container<T> {
    fn eq(&self, other: &Self) -> bool {
        self.summary == other.summary
            && self.declared == other.declared
            && self.items == other.items
    }
}

/// Facts about everything inside a value. They are stored so that no query has to walk the value.
#[derive(Clone, Copy, Default, PartialEq)]
struct Summary {
    bytes: usize,
    depth: usize,
    unknown: bool,
    untyped_unknown: bool,
    sensitive: bool,
}

/// The top level of a value. The parts of a sensitive collection carry no mark of their own here.
#[derive(Clone, Copy)]
pub enum View<'a> {
    Null,
    Unknown,
    Bool(bool),
    Number(&'a Number),
    String(&'a str),
    /// A list, set or tuple.
    Sequence(&'a [Value]),
    /// A map or object.
    Mapping(&'a BTreeMap<String, Value>),
}

impl Value {
    fn new(data: Data) -> Self {
        Self {
            data,
            sensitive: false,
        }
    }

    pub fn null() -> Self {
        Self::null_of(Type::Any)
    }

    pub(crate) fn null_of(ty: Type) -> Self {
        Self::new(Data::Null(ty))
    }

    pub fn unknown() -> Self {
        Self::unknown_of(Type::Any)
    }

    pub(crate) fn unknown_of(ty: Type) -> Self {
        Self::new(Data::Unknown(ty))
    }

    pub fn string(text: impl Into<String>) -> Self {
        Self::new(Data::String(text.into().into()))
    }

    pub fn bool(truth: bool) -> Self {
        Self::new(Data::Bool(truth))
    }

    pub fn int(integer: i64) -> Self {
        Self::number(integer.into())
    }

    pub fn number(number: Number) -> Self {
        Self::new(Data::Number(number))
    }

    pub fn tuple(items: Vec<Value>) -> Self {
        Self::sequence(None, items)
    }

    pub fn object(items: BTreeMap<String, Value>) -> Self {
        Self::mapping(None, items)
    }

    /// The items must be of the type `element` already, here and in `map`.
    pub(crate) fn list(element: Type, items: Vec<Value>) -> Self {
        Self::sequence(Some(Type::list(element)), items)
    }

    pub(crate) fn map(element: Type, items: BTreeMap<String, Value>) -> Self {
        Self::mapping(Some(Type::map(element)), items)
    }

    pub(crate) fn sequence(ty: Option<Type>, items: Vec<Value>) -> Self {
        let summary = Summary::of(items.iter().map(|item| (0, item)));
        Self::new(Data::Sequence(Container::new(summary, ty, items)))
    }

    fn mapping(ty: Option<Type>, items: BTreeMap<String, Value>) -> Self {
        let summary = Summary::of(items.iter().map(|(key, item)| (key.len(), item)));
        Self::new(Data::Mapping(Container::new(summary, ty, items)))
    }

    pub fn ty(&self) -> Type {
        match &self.data {
            Data::Null(ty) | Data::Unknown(ty) => ty.clone(),
            Data::Bool(_) => Type::Bool,
            Data::Number(_) => Type::Number,
            Data::String(_) => Type::String,
            Data::Sequence(container) => {
                container.ty(|items| Type::tuple(items.iter().map(Self::ty)))
            }
            Data::Mapping(container) => container.ty(|items| {
                Type::object(items.iter().map(|(name, item)| (name.clone(), item.ty())))
            }),
        }
    }

    /// "null", "a string", "an object": for messages.
    pub fn noun(&self) -> &'static str {
        if self.is_null() {
            "null"
        } else {
            self.ty().noun()
        }
    }

    #[must_use]
    pub fn sensitive(self) -> Self {
        self.sensitive_if(true)
    }

    /// Adds the mark if `condition` holds, and never removes it.
    #[must_use]
    pub fn sensitive_if(mut self, condition: bool) -> Self {
        self.sensitive |= condition;
        self
    }

    /// Whether the value as a whole is marked.
    pub fn is_sensitive(&self) -> bool {
        self.sensitive
    }

    /// Whether the value or any part of it is marked.
    pub fn has_sensitive(&self) -> bool {
        self.summary().sensitive
    }

    pub(crate) fn without_own_mark(&self) -> Self {
        Self::new(self.data.clone())
    }

    pub(crate) fn without_marks(&self) -> Self {
        let value = self.without_own_mark();
        match &value.data {
            Data::Sequence(all) if value.has_sensitive() => Self::sequence(
                all.declared.clone(),
                all.items.iter().map(Self::without_marks).collect(),
            ),
            Data::Mapping(all) if value.has_sensitive() => {
                let items =
                    (all.items.iter()).map(|(key, item)| (key.clone(), item.without_marks()));
                Self::mapping(all.declared.clone(), items.collect())
            }
            _ => value,
        }
    }

    pub fn is_null(&self) -> bool {
        matches!(self.data, Data::Null(_))
    }

    /// Whether the top level is known. Parts may still be unknown.
    pub fn is_known(&self) -> bool {
        !matches!(self.data, Data::Unknown(_))
    }

    pub fn is_wholly_known(&self) -> bool {
        !self.summary().unknown
    }

    /// Whether the type may still change once the unknown parts are known.
    pub(crate) fn has_untyped_unknown(&self) -> bool {
        self.summary().untyped_unknown
    }

    /// Roughly the memory that the value would take if it shared nothing.
    pub(crate) fn bytes(&self) -> usize {
        self.summary().bytes
    }

    pub(crate) fn depth(&self) -> usize {
        self.summary().depth
    }

    /// An attribute of an object or an element of a map. It inherits the mark.
    pub fn get(&self, key: &str) -> Option<Value> {
        match self.expose() {
            View::Mapping(items) => Some(items.get(key)?.clone().sensitive_if(self.sensitive)),
            _ => None,
        }
    }

    /// The values directly inside this one, without its mark.
    pub(crate) fn parts(&self) -> Vec<&Value> {
        match self.expose() {
            View::Sequence(items) => items.iter().collect(),
            View::Mapping(items) => items.values().collect(),
            _ => Vec::new(),
        }
    }

    /// The key and the value of each element, as `for` sees them. `None` if it is no collection.
    pub(crate) fn entries(&self) -> Option<Vec<(Value, Value)>> {
        let items = self.parts().into_iter().cloned();
        Some(match self.expose() {
            View::Sequence(members) if matches!(self.ty(), Type::Set(_)) => {
                members.iter().cloned().zip(items).collect()
            }
            View::Sequence(_) => (0..).map(Self::int).zip(items).collect(),
            View::Mapping(all) => all.keys().map(Self::string).zip(items).collect(),
            _ => return None,
        })
    }

    /// The text of a known string, sensitive or not.
    pub(crate) fn as_str(&self) -> Option<&str> {
        match self.expose() {
            View::String(text) => Some(text),
            _ => None,
        }
    }

    pub(crate) fn as_bool(&self) -> Option<bool> {
        match self.expose() {
            View::Bool(truth) => Some(truth),
            _ => None,
        }
    }

    /// The number, if it is known, whole and fits.
    pub(crate) fn as_i64(&self) -> Option<i64> {
        match self.expose() {
            View::Number(number) => number.as_i64(),
            _ => None,
        }
    }

    /// The content, sensitive or not.
    pub fn expose(&self) -> View<'_> {
        match &self.data {
            Data::Null(_) => View::Null,
            Data::Unknown(_) => View::Unknown,
            Data::Bool(truth) => View::Bool(*truth),
            Data::Number(number) => View::Number(number),
            Data::String(text) => View::String(text),
            Data::Sequence(container) => View::Sequence(&container.items),
            Data::Mapping(container) => View::Mapping(&container.items),
        }
    }

    /// Every string and number under a sensitive mark.
    pub fn expose_secrets(&self) -> Vec<String> {
        let mut secrets = Vec::new();
        let mut pending = vec![(self, false)];
        while let Some((value, inherited)) = pending.pop() {
            let marked = inherited || value.sensitive;
            match value.expose() {
                View::String(text) if marked => secrets.push(text.to_owned()),
                View::Number(number) if marked => secrets.push(number.to_string()),
                _ if marked || value.has_sensitive() => {
                    pending.extend(value.parts().into_iter().rev().map(|part| (part, marked)));
                }
                _ => {}
            }
        }
        secrets
    }

    fn summary(&self) -> Summary {
        let mut summary = Summary {
            bytes: ELEMENT_BYTES,
            ..Summary::default()
        };
        match &self.data {
            Data::Unknown(ty) => {
                summary.unknown = true;
                summary.untyped_unknown = ty.has_any();
            }
            // A wide number is both larger and much slower to write out.
            Data::Number(number) if number.as_i64().is_none() => summary.bytes *= 16,
            Data::Null(_) | Data::Bool(_) | Data::Number(_) => {}
            Data::String(text) => summary.bytes += text.len(),
            Data::Sequence(container) => summary = container.summary,
            Data::Mapping(container) => summary = container.summary,
        }
        summary.sensitive |= self.sensitive;
        summary
    }
}

impl Summary {
    fn of<'a>(items: impl Iterator<Item = (usize, &'a Value)>) -> Self {
        let mut all = Self {
            bytes: ELEMENT_BYTES,
            depth: 1,
            ..Self::default()
        };
        for (key_bytes, item) in items {
            let item = item.summary();
            all.bytes = all
                .bytes
                .saturating_add(item.bytes)
                .saturating_add(key_bytes);
            all.depth = all.depth.max(item.depth + 1);
            all.unknown |= item.unknown;
            all.untyped_unknown |= item.untyped_unknown;
            all.sensitive |= item.sensitive;
        }
        all
    }
}

impl fmt::Debug for Value {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.masked())
    }
}
