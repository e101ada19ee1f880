//! A term: an expression of the stack file, and what is known of its value.

use std::collections::BTreeMap;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::{Path, PathBuf};
use std::rc::Rc;

use stack_hcl_parse::eval::{Type, Value, View};
use stack_hcl_parse::syntax::Span;

/// Why something cannot be carried over.
#[derive(Clone, Debug)]
pub struct Problem {
    pub span: Span,
    pub message: String,
    /// Terragrunt fails here too, so `try` moves on.
    pub is_catchable: bool,
}

impl Problem {
    pub fn new(span: &Span, message: impl Into<String>) -> Self {
        Self {
            span: span.clone(),
            message: message.into(),
            is_catchable: false,
        }
    }
}

/// What does not make two terms differ.
#[derive(Clone)]
pub struct Aside<T>(pub T);

impl<T> Hash for Aside<T> {
    fn hash<H: Hasher>(&self, _: &mut H) {}
}

/// Each comment says what the term's parts are.
#[derive(Clone, Hash)]
pub enum Kind {
    Known,
    Failed,
    /// HCL text that binds as tightly as a name.
    Raw(String),
    /// An absolute path, to be written from the stack file's folder.
    Path(PathBuf),
    /// The outputs of the unit in this folder.
    Outputs(PathBuf, Aside<Span>),
    /// The default, if there is one.
    Variable {
        name: String,
        is_sensitive: bool,
        /// The file that has the value, if that must not be copied.
        private_file: Option<PathBuf>,
        span: Aside<Span>,
    },
    /// The list of its words. The term stands for what it prints.
    Command {
        name: String,
        dir: Option<PathBuf>,
        is_sensitive: bool,
    },
    /// What the name stands for in that file. It becomes a local if that makes the file shorter.
    Named(String, Aside<PathBuf>),
    /// The pieces to join.
    Text,
    List,
    /// A value for each key.
    Object(Vec<String>),
    /// Keys that are computed, each followed by its value.
    Pairs,
    Call(String),
    /// The arguments of a call that ends in `...`.
    Expansion(String),
    /// The collection and the key.
    Index,
    /// The collection, and the steps into each element, which start from an empty `Raw`.
    Splat,
    Unary(&'static str),
    /// With the operator's precedence.
    Binary(&'static str, u8),
    Conditional,
    /// The collection, the key if the result is an object, the value, and any condition.
    For {
        names: String,
        is_object: bool,
        is_grouped: bool,
    },
}

#[derive(Clone)]
pub struct Term(Rc<Node>);

struct Node {
    kind: Kind,
    parts: Vec<Term>,
    /// Unknown wherever it depends on a look-up.
    value: Value,
    problem: Option<Rc<Problem>>,
    digest: u64,
    depth: usize,
    /// Roughly the length of its text, with every name spelt out.
    size: usize,
}

impl PartialEq for Term {
    fn eq(&self, other: &Self) -> bool {
        self.digest() == other.digest()
    }
}

impl From<Problem> for Term {
    fn from(problem: Problem) -> Self {
        let text = format!("{}: {}", problem.span, problem.message);
        Self::leaf(
            Kind::Failed,
            Value::unknown(),
            Some(Rc::new(problem)),
            &text,
        )
    }
}

impl Term {
    pub fn new(kind: Kind, parts: Vec<Self>) -> Self {
        let mut hasher = DefaultHasher::new();
        kind.hash(&mut hasher);
        parts.iter().for_each(|it| it.digest().hash(&mut hasher));
        let problems = parts.iter().filter_map(|it| it.0.problem.as_ref());
        Self(Rc::new(Node {
            value: value_of(&kind, &parts).unwrap_or_else(Value::unknown),
            problem: problems.min_by_key(|it| it.is_catchable).cloned(),
            digest: hasher.finish(),
            depth: parts
                .iter()
                .map(|it| it.0.depth + 1)
                .max()
                .unwrap_or_default(),
            size: parts
                .iter()
                .map(|it| it.0.size)
                .fold(1, usize::saturating_add),
            kind,
            parts,
        }))
    }

    pub fn known(value: Value) -> Self {
        let text = value.expose_hcl("");
        Self::leaf(Kind::Known, value, None, &text)
    }

    fn leaf(kind: Kind, value: Value, problem: Option<Rc<Problem>>, text: &str) -> Self {
        let mut hasher = DefaultHasher::new();
        (&kind, text).hash(&mut hasher);
        Self(Rc::new(Node {
            kind,
            parts: Vec::new(),
            value,
            problem,
            digest: hasher.finish(),
            depth: 0,
            size: text.len(),
        }))
    }

    pub fn string(text: impl Into<String>) -> Self {
        Self::known(Value::string(text))
    }

    pub fn bool(truth: bool) -> Self {
        Self::known(Value::bool(truth))
    }

    pub fn raw(text: impl Into<String>) -> Self {
        Self::new(Kind::Raw(text.into()), Vec::new())
    }

    pub fn path(path: &Path) -> Self {
        Self::new(Kind::Path(path.to_owned()), Vec::new())
    }

    pub fn list(items: impl IntoIterator<Item = Self>) -> Self {
        Self::new(Kind::List, items.into_iter().collect())
    }

    /// A key that is given twice keeps its first place and its last value.
    pub fn object(entries: impl IntoIterator<Item = (String, Self)>) -> Self {
        let (mut keys, mut values, mut places) = (Vec::new(), Vec::new(), BTreeMap::new());
        for (key, value) in entries {
            match places.get(&key).and_then(|at: &usize| values.get_mut(*at)) {
                Some(earlier) => *earlier = value,
                None => {
                    places.insert(key.clone(), keys.len());
                    keys.push(key);
                    values.push(value);
                }
            }
        }
        Self::new(Kind::Object(keys), values)
    }

    pub fn call(name: &str, arguments: impl IntoIterator<Item = Self>) -> Self {
        Self::new(Kind::Call(name.to_owned()), arguments.into_iter().collect())
    }

    /// Joins `pieces` into a string.
    pub fn text(pieces: impl IntoIterator<Item = Self>) -> Self {
        let (mut parts, mut literal) = (Vec::new(), String::new());
        let flat = pieces.into_iter().flat_map(|it| match it.kind() {
            Kind::Text => it.parts().to_vec(),
            _ => vec![it],
        });
        for piece in flat {
            match (piece.kind(), piece.as_text()) {
                (Kind::Known, Some(text)) => literal += &text,
                _ => {
                    let before = std::mem::take(&mut literal);
                    parts.extend((!before.is_empty()).then(|| Self::string(before)));
                    parts.push(piece);
                }
            }
        }
        if !literal.is_empty() || parts.is_empty() {
            parts.push(Self::string(literal));
        }
        match &parts[..] {
            [only] if only.is_string() => only.clone(),
            [only] => Self::call("tostring", [only.clone()]),
            _ => Self::new(Kind::Text, parts),
        }
    }

    /// Later layers win, as in `merge`.
    pub fn merged(layers: impl IntoIterator<Item = Self>) -> Self {
        let mut parts: Vec<Self> = Vec::new();
        let flat = layers.into_iter().flat_map(|it| match it.is_call("merge") {
            true => it.parts().to_vec(),
            false => vec![it],
        });
        for layer in flat {
            let is_written_out = |it: &Self| matches!(it.kind(), Kind::Object(_) | Kind::Known);
            match (parts.last_mut(), layer.entries()) {
                _ if layer.value().is_null() => {}
                (_, Some(entries)) if entries.is_empty() => {}
                (Some(last), Some(entries)) if is_written_out(last) && is_written_out(&layer) => {
                    *last = Self::object(last.entries().into_iter().flatten().chain(entries));
                }
                _ => parts.push(layer),
            }
        }
        match &parts[..] {
            [] => Self::object([]),
            [only] if only.entries().is_some() => only.clone(),
            _ => Self::call("merge", parts),
        }
    }

    /// The term under a name that it has in `file`, unless it has one or is as short as one.
    pub fn named(self, name: &str, file: &Path) -> Self {
        let has_name = matches!(
            self.kind(),
            Kind::Named(..) | Kind::Failed | Kind::Variable { .. } | Kind::Command { .. }
        );
        let is_trivial = match self.value().expose() {
            View::Null | View::Bool(_) => true,
            View::String(text) => text.is_empty(),
            View::Sequence(items) => items.is_empty(),
            View::Mapping(items) => items.is_empty(),
            _ => false,
        };
        if has_name || is_trivial {
            return self;
        }
        let kind = Kind::Named(name.to_owned(), Aside(file.to_owned()));
        Self::new(kind, vec![self])
    }

    pub fn kind(&self) -> &Kind {
        &self.0.kind
    }

    pub fn parts(&self) -> &[Self] {
        &self.0.parts
    }

    pub fn value(&self) -> &Value {
        &self.0.value
    }

    pub fn digest(&self) -> u64 {
        self.0.digest
    }

    /// Whether going through it could use up the stack or the memory.
    pub fn is_too_large(&self) -> bool {
        self.0.depth > 200 || self.0.size > 16 << 20
    }

    /// That of any part.
    pub fn problem(&self) -> Option<&Problem> {
        self.0.problem.as_deref()
    }

    pub fn is_constant(&self) -> bool {
        self.value().is_wholly_known()
    }

    pub fn is_call(&self, function: &str) -> bool {
        matches!(self.kind(), Kind::Call(name) if name == function)
    }

    fn is_string(&self) -> bool {
        let inner = self.unnamed();
        matches!(
            inner.kind(),
            Kind::Text | Kind::Command { .. } | Kind::Path(_)
        ) || matches!(inner.value().expose(), View::String(_))
    }

    /// A constant string, number or bool as text.
    pub fn as_text(&self) -> Option<String> {
        match self.value().convert(&Type::String).ok()?.expose() {
            View::String(text) => Some(text.to_owned()),
            _ => None,
        }
    }

    pub fn as_bool(&self) -> Option<bool> {
        match self.value().convert(&Type::Bool).ok()?.expose() {
            View::Bool(truth) => Some(truth),
            _ => None,
        }
    }

    pub fn unnamed(&self) -> &Self {
        match (self.kind(), self.parts()) {
            (Kind::Named(..), [inner]) => inner.unnamed(),
            _ => self,
        }
    }

    /// The elements, if it is known which there are.
    pub fn items(&self) -> Option<Vec<Self>> {
        let inner = self.unnamed();
        match (inner.kind(), inner.value().expose()) {
            (Kind::List, _) => Some(inner.parts().to_vec()),
            (_, View::Sequence(items)) => Some(items.iter().cloned().map(Self::known).collect()),
            _ => None,
        }
    }

    /// The keys and values in the order of writing, if it is known which keys there are.
    pub fn entries(&self) -> Option<Vec<(String, Self)>> {
        let inner = self.unnamed();
        let parts = inner.parts().iter();
        match (inner.kind(), inner.value().expose()) {
            (Kind::Object(keys), _) => Some(keys.iter().cloned().zip(parts.cloned()).collect()),
            (Kind::Known, View::Mapping(items)) => {
                let entry = |(key, it): (&String, &Value)| (key.clone(), Self::known(it.clone()));
                Some(items.iter().map(entry).collect())
            }
            (_, View::Mapping(_)) => {
                Self::object(parts.flat_map(Self::entries).flatten()).entries()
            }
            _ => None,
        }
    }

    /// A computed collection, as one that is written out.
    pub fn unpacked(&self) -> Option<Self> {
        if !matches!(self.kind(), Kind::Known) {
            return None;
        }
        Some(match self.items() {
            Some(items) if self.is_set() => Self::call("toset", [Self::list(items)]),
            Some(items) => Self::list(items),
            None => Self::object(self.entries()?),
        })
    }

    pub fn is_set(&self) -> bool {
        matches!(self.value().ty(), Type::Set(_))
    }
}

/// The value of the kinds that stay as they are written even when it is known.
fn value_of(kind: &Kind, parts: &[Term]) -> Option<Value> {
    let values = parts.iter().map(|it| it.value().clone());
    Some(match kind {
        Kind::Named(..) => parts.first()?.value().clone(),
        Kind::Text => Value::string(
            parts
                .iter()
                .map(Term::as_text)
                .collect::<Option<String>>()?,
        ),
        Kind::List => Value::tuple(values.collect()),
        Kind::Object(keys) => Value::object(keys.iter().cloned().zip(values).collect()),
        Kind::Call(name) if name == "merge" => {
            let mut all = BTreeMap::new();
            for layer in values {
                let View::Mapping(entries) = layer.expose() else {
                    return None;
                };
                all.extend(entries.clone());
            }
            Value::object(all)
        }
        _ => return None,
    })
}
