//! How much of a value Terraform knows while it plans the first apply.

use std::collections::BTreeMap;
use std::rc::Rc;

use crate::eval::{Value, View};
use crate::terraform::node::{ModuleId, NodeId, NodeSet};

/// Collections up to this size are followed element by element.
pub(super) const MAX_ELEMENTS: usize = 256;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Confidence {
    /// It depends on values that the source does not show.
    Possible,
    /// It depends on a provider's schema or an opaque module, and is taken to be so.
    Likely,
    Certain,
}

/// A value that is known only after apply.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Unknown {
    /// The managed resources and opaque modules that it waits for.
    pub causes: Rc<NodeSet>,
    pub confidence: Confidence,
    /// A data source that it is made from, if only `depends_on` keeps it from being known.
    #[doc(hidden)]
    pub held_back: Option<NodeId>,
    /// The value is known not to be null, as the result of a template or of most functions is.
    pub(super) not_null: bool,
}

#[derive(Clone, Debug)]
pub(super) enum Shape {
    /// Terraform knows the value, and the source shows what it is.
    Exact(Value),
    /// Terraform knows the value, but the source does not show it. A data source's result is one.
    Known,
    Unknown(Unknown),
    /// An error, which `try` and `can` catch.
    Invalid,
    Tuple(Rc<[Shape]>),
    Object(Rc<BTreeMap<String, Shape>>),
    /// A collection whose keys Terraform knows, with what its elements have in common.
    Many(Rc<Shape>),
    /// One instance of a resource.
    Resource(NodeId),
    /// One instance of a module.
    Module(ModuleId),
}

impl Unknown {
    pub(super) fn new(causes: NodeSet, confidence: Confidence) -> Self {
        Self {
            causes: Rc::new(causes),
            confidence,
            held_back: None,
            not_null: false,
        }
    }

    #[must_use]
    pub(super) fn at_most(self, limit: Confidence) -> Self {
        Self {
            confidence: self.confidence.min(limit),
            ..self
        }
    }

    /// The same, for a result that may be null.
    pub(super) fn nullable(mut self) -> Self {
        self.not_null = false;
        self
    }

    /// The result of an operation that depends on both unknown values.
    pub(super) fn and(self, other: Self) -> Self {
        let causes = if other.causes.is_subset(&self.causes) {
            self.causes
        } else {
            Rc::new(&*self.causes | &*other.causes)
        };
        Self {
            causes,
            confidence: self.confidence.max(other.confidence),
            held_back: other.held_back.and(self.held_back),
            not_null: false,
        }
    }
}

impl Shape {
    pub fn tuple(items: Vec<Self>) -> Self {
        match items.iter().map(|item| item.exact().cloned()).collect() {
            Some(values) => Self::Exact(Value::tuple(values)),
            None if items.iter().any(Self::is_invalid) => Self::Invalid,
            None => Self::Tuple(items.into()),
        }
    }

    pub fn object(items: BTreeMap<String, Self>) -> Self {
        let exact = |(key, item): (&String, &Self)| Some((key.clone(), item.exact()?.clone()));
        match items.iter().map(exact).collect() {
            Some(values) => Self::Exact(Value::object(values)),
            None if items.values().any(Self::is_invalid) => Self::Invalid,
            None => Self::Object(Rc::new(items)),
        }
    }

    pub fn many(element: Self) -> Self {
        match element {
            Self::Known | Self::Invalid => Self::Known,
            element => Self::Many(Rc::new(element)),
        }
    }

    pub fn bool(truth: bool) -> Self {
        Self::Exact(Value::bool(truth))
    }

    pub fn string(text: impl Into<String>) -> Self {
        Self::Exact(Value::string(text))
    }

    pub fn count(count: usize) -> Self {
        i64::try_from(count).map_or(Self::Known, |count| Self::Exact(Value::int(count)))
    }

    pub fn is_invalid(&self) -> bool {
        matches!(self, Self::Invalid)
    }

    /// The shape, or `Known` in place of an error.
    pub fn or_known(self) -> Self {
        match self {
            Self::Invalid => Self::Known,
            valid => valid,
        }
    }

    pub fn is_null(&self) -> bool {
        self.exact().is_some_and(Value::is_null)
    }

    pub fn exact(&self) -> Option<&Value> {
        match self {
            Self::Exact(value) => Some(value),
            _ => None,
        }
    }

    pub fn unknown(&self) -> Option<Unknown> {
        match self {
            Self::Unknown(unknown) => Some(unknown.clone()),
            _ => None,
        }
    }

    pub fn truth(&self) -> Option<bool> {
        match self.exact()?.expose() {
            View::Bool(truth) => Some(truth),
            View::String(text) => text.parse().ok(),
            _ => None,
        }
    }

    /// An exact string, number or bool, as a key.
    pub fn text(&self) -> Option<String> {
        match self.exact()?.expose() {
            View::String(text) => Some(text.to_owned()),
            View::Number(number) => Some(number.to_string()),
            View::Bool(truth) => Some(truth.to_string()),
            _ => None,
        }
    }

    /// The keys and values that a `for` sees, if we know how many there are.
    pub fn entries(&self) -> Option<Vec<(Self, Self)>> {
        let named = |(key, item): (&String, &Self)| (Self::string(key), item.clone());
        let exact = |(key, item)| (Self::Exact(key), Self::Exact(item));
        Some(match self {
            Self::Tuple(items) => (0..).map(Self::count).zip(items.iter().cloned()).collect(),
            Self::Object(items) => items.iter().map(named).collect(),
            Self::Exact(value) => value.entries()?.into_iter().map(exact).collect(),
            _ => return None,
        })
    }

    pub fn items(&self) -> Option<Vec<Self>> {
        Some(self.entries()?.into_iter().map(|(_, item)| item).collect())
    }

    pub fn is_sequence(&self) -> bool {
        matches!(self, Self::Tuple(_))
            || matches!(self.exact().map(Value::expose), Some(View::Sequence(_)))
    }

    /// What any element of a collection may be. `Invalid` if it has none.
    pub fn element(&self) -> Self {
        match self {
            Self::Many(element) => (**element).clone(),
            Self::Known | Self::Unknown(_) => self.clone(),
            Self::Resource(_) | Self::Module(_) => Self::Known,
            _ => Self::any_of(self.items().unwrap_or_default()),
        }
    }

    pub fn any_of(shapes: impl IntoIterator<Item = Self>) -> Self {
        shapes.into_iter().fold(Self::Invalid, |a, b| a.or(b, 4))
    }

    /// The shape of a value that may be either of the two. Parts below `depth` count as known.
    fn or(self, other: Self, depth: usize) -> Self {
        match (self, other) {
            (Self::Invalid, shape) | (shape, Self::Invalid) => shape,
            (Self::Unknown(a), Self::Unknown(b)) => Self::Unknown(Unknown {
                confidence: a.confidence.min(b.confidence),
                not_null: a.not_null && b.not_null,
                ..a.and(b)
            }),
            (Self::Unknown(unknown), _) | (_, Self::Unknown(unknown)) => {
                Self::Unknown(unknown.at_most(Confidence::Possible))
            }
            (Self::Exact(a), Self::Exact(b)) if a == b => Self::Exact(a),
            (Self::Resource(a), Self::Resource(b)) if a == b => Self::Resource(a),
            (Self::Module(a), Self::Module(b)) if a == b => Self::Module(a),
            (Self::Exact(_) | Self::Known, Self::Exact(_) | Self::Known) => Self::Known,
            _ if depth == 0 => Self::Known,
            (a, b) => a.or_by_parts(&b, depth - 1),
        }
    }

    fn or_by_parts(&self, other: &Self, depth: usize) -> Self {
        let keys =
            |entries: &[(Self, Self)]| entries.iter().map(|e| e.0.text()).collect::<Vec<_>>();
        if let (Some(ours), Some(theirs)) = (self.entries(), other.entries())
            && keys(&ours) == keys(&theirs)
        {
            let both = ours
                .into_iter()
                .zip(theirs)
                .map(|((key, a), (_, b))| (key, a.or(b, depth)));
            return if self.is_sequence() {
                Self::tuple(both.map(|(_, item)| item).collect())
            } else {
                let named = both.filter_map(|(key, item)| Some((key.text()?, item)));
                Self::object(named.collect())
            };
        }
        // Objects with different attributes have nothing in common but that they are known.
        let is_record = |shape: &Self| matches!(shape, Self::Object(_));
        if is_record(self) && is_record(other) {
            return Self::Known;
        }
        Self::many(self.element().or(other.element(), depth))
    }
}
