//! What an expression in a template may be, whatever the values are.

use std::collections::BTreeMap;
use std::sync::{Arc, LazyLock};

use super::usage::Step;

/// In a text, this stands for any characters.
pub(super) const GAP: &str = "\0";
const MOST_TEXTS: usize = 48;
const LONGEST_TEXT: usize = 200;

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Shape {
    /// Anything that holds no value but those that already count as read.
    Other,
    /// The empty text also stands for nil.
    Text(Arc<str>),
    /// A number that may be a position in a list.
    Position(usize),
    /// The value at a path from the top chart's `.Values`.
    Value(Arc<[Step]>),
    /// The `$` of the chart with this number.
    Root(usize),
    /// One of that chart's built-in objects, or a method of its files.
    BuiltIn(usize, BuiltIn),
    Dict(Arc<Dict>),
    /// A list of just these items.
    Tuple(Arc<[Shapes]>),
    /// A list of any number of such items.
    List(Shapes),
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum BuiltIn {
    Chart,
    Template,
    Subcharts,
    Files,
    FileReader,
}

/// A map as it was made. What `set` and `merge` add to it is kept by its `site`.
#[derive(Clone, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Dict {
    /// Tells apart the calls that make maps.
    pub site: usize,
    pub entries: BTreeMap<Arc<str>, Shapes>,
    /// The entries whose keys are not known.
    pub rest: Shapes,
    /// Maps whose entries it has too.
    pub like: Shapes,
}

impl Dict {
    pub(super) fn parts(&self) -> impl Iterator<Item = &Shapes> {
        self.entries.values().chain([&self.rest, &self.like])
    }

    /// Each entry may be its own or that of `more`.
    pub(super) fn with(&self, more: &Self) -> Self {
        let mut all = self.clone();
        for (key, entry) in &more.entries {
            let own = all.entries.entry(Arc::clone(key)).or_default();
            *own = own.or(entry);
        }
        (all.rest, all.like) = (all.rest.or(&more.rest), all.like.or(&more.like));
        all
    }
}

/// Any one of these.
#[derive(Clone, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Shapes(Arc<[Shape]>);

impl From<Shape> for Shapes {
    fn from(shape: Shape) -> Self {
        Self(Arc::new([shape]))
    }
}

impl FromIterator<Shape> for Shapes {
    fn from_iter<T: IntoIterator<Item = Shape>>(shapes: T) -> Self {
        let mut all = Vec::from_iter(shapes);
        all.sort();
        all.dedup();
        let is_text = |it: &Shape| matches!(it, Shape::Text(_));
        if all.iter().filter(|it| is_text(it)).count() > MOST_TEXTS {
            all.retain(|it| !is_text(it) && *it != Shape::Other);
            all.insert(0, Shape::Other);
        }
        Self(all.into())
    }
}

impl Shapes {
    pub(super) fn other() -> Self {
        static OTHER: LazyLock<Shapes> = LazyLock::new(|| Shape::Other.into());
        OTHER.clone()
    }

    pub(super) fn text(text: &str) -> Self {
        Shape::text(text).into()
    }

    pub(super) fn any_of<'a>(all: impl IntoIterator<Item = &'a Self>) -> Self {
        all.into_iter().flat_map(Self::iter).cloned().collect()
    }

    pub(super) fn or(&self, other: &Self) -> Self {
        match Arc::ptr_eq(&self.0, &other.0) || self == other {
            true => self.clone(),
            false => Self::any_of([self, other]),
        }
    }

    pub(super) fn only(&self) -> Option<&Shape> {
        self.0.first().filter(|_| self.0.len() == 1)
    }

    /// Whether it is one of some texts that are known in full.
    pub(super) fn is_text(&self) -> bool {
        let is_known = |it: &Shape| matches!(it, Shape::Text(text) if !text.contains(GAP));
        !self.is_empty() && self.iter().all(is_known)
    }

    pub(super) fn iter(&self) -> std::slice::Iter<'_, Shape> {
        self.0.iter()
    }

    pub(super) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Each way that it may print, with gaps for what is not known.
    pub(super) fn patterns(&self) -> Vec<&str> {
        let all = self.iter().map(|it| match it {
            Shape::Text(text) => &**text,
            _ => GAP,
        });
        let all = Vec::from_iter(all);
        match all.is_empty() || all.contains(&GAP) {
            true => vec![GAP],
            false => all,
        }
    }

    /// Each text that it may be, if they are all known.
    pub(super) fn texts(&self) -> Option<Vec<&str>> {
        self.is_text().then(|| self.patterns())
    }

    /// How the two print, one after the other.
    pub(super) fn followed_by(&self, next: &Self) -> Self {
        let (heads, tails) = (self.patterns(), next.patterns());
        let joined = |head| (tails.iter()).map(move |it| Shape::text(&format!("{head}{it}")));
        heads.iter().flat_map(joined).collect()
    }

    /// How deeply its maps and lists are nested.
    pub(super) fn depth(&self) -> usize {
        let of = |shape: &Shape| shape.parts().iter().map(|it| it.depth() + 1).max();
        self.iter().filter_map(of).max().unwrap_or(0)
    }
}

impl Shape {
    pub(super) fn text(text: &str) -> Self {
        match text.len() > LONGEST_TEXT || text == GAP {
            true => Self::Other,
            false => Self::Text(text.into()),
        }
    }

    pub(super) fn parts(&self) -> Vec<&Shapes> {
        match self {
            Self::Dict(dict) => dict.parts().collect(),
            Self::Tuple(items) => items.iter().collect(),
            Self::List(items) => vec![items],
            _ => Vec::new(),
        }
    }
}

/// Whether `name` is `pattern` with its gaps filled.
pub(super) fn fits(pattern: &str, name: &str) -> bool {
    let Some((first, rest)) = pattern.split_once(GAP) else {
        return pattern == name;
    };
    let (middle, last) = rest.rsplit_once(GAP).unwrap_or(("", rest));
    let between = name
        .strip_prefix(first)
        .and_then(|it| it.strip_suffix(last));
    let after = |name| middle.split(GAP).try_fold(name, skip_past);
    between.and_then(after).is_some()
}

fn skip_past<'a>(text: &'a str, part: &str) -> Option<&'a str> {
    Some(text.split_once(part)?.1)
}
