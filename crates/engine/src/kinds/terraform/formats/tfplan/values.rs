//! A plan file's MessagePack values, as the JSON that `show` makes of them.

use std::sync::LazyLock;

use regex::Regex;
use rmpv::Value as Pack;
use serde_json::{Map, Value as Json};

use super::messages::{Packed, Path};

/// The reader takes two for each level, and JSON is read to 128 levels.
const DEEPEST: usize = 240;

/// A value before or after a change.
#[derive(Default)]
pub(super) struct Side {
    /// An unknown element is null here, and an unknown attribute is left out.
    pub value: Json,
    /// A tree of the value's shape, with `true` for each unknown.
    pub unknown: Json,
    /// Only a value that may have any type comes with one.
    pub ty: Option<Json>,
}

/// What tells a number from a text. A number such as 0.1, which no float holds, is packed as text.
#[derive(Clone, Copy)]
enum Guide<'a> {
    Type(&'a Json),
    /// What the state has in the same place.
    Stored(&'a Json),
}

impl<'a> Guide<'a> {
    fn inside(self, key: impl serde_json::value::Index) -> Self {
        match self {
            Self::Type(ty) if ty[0] == "object" || ty[0] == "tuple" => Self::Type(&ty[1][key]),
            Self::Type(ty) => Self::Type(&ty[1]),
            Self::Stored(value) => Self::Stored(&value[key]),
        }
    }

    fn is_a_number(self, text: &str) -> Option<bool> {
        match self {
            Self::Type(ty) => Some(ty == "number"),
            Self::Stored(_) if !may_be_a_packed_number(text) => Some(false),
            Self::Stored(Json::String(_)) => Some(false),
            Self::Stored(Json::Number(_)) => Some(true),
            Self::Stored(_) => None,
        }
    }
}

fn may_be_a_packed_number(text: &str) -> bool {
    static NUMBER: LazyLock<Option<Regex>> =
        LazyLock::new(|| Regex::new(r"^-?(0|[1-9][0-9]*)(\.[0-9]*[1-9])?$").ok());
    // No float has more digits after its point.
    let fits_a_float = |it: f64| format!("{it:.1074}").trim_end_matches('0') == text;
    NUMBER.as_ref().is_none_or(|it| it.is_match(text))
        && text.parse::<i64>().is_err()
        && !text.parse().is_ok_and(fits_a_float)
}

impl Side {
    /// `stored` is the same object in the state, or null. `None` if only the schema could tell.
    pub(super) fn unpack(packed: &Packed, stored: &Json) -> Option<Self> {
        let mut bytes = &packed.message_pack[..];
        let pack = rmpv::decode::read_value_with_max_depth(&mut bytes, DEEPEST).ok()?;
        Self::of(&pack, Guide::Stored(stored))
    }

    fn of(pack: &Pack, guide: Guide<'_>) -> Option<Self> {
        let known = |value: Json| Some((value, Json::Bool(false)));
        let (value, unknown) = match pack {
            Pack::Ext(..) => Some((Json::Null, Json::Bool(true))),
            Pack::Nil => known(Json::Null),
            Pack::Boolean(flag) => known((*flag).into()),
            Pack::Integer(number) => known(Json::Number(number.to_string().parse().ok()?)),
            Pack::F64(number) => known(Json::Number(number.to_string().parse().ok()?)),
            Pack::String(text) => {
                let text = text.as_str()?;
                match guide.is_a_number(text)? {
                    true => known(Json::Number(text.parse().ok()?)),
                    false => known(text.into()),
                }
            }
            Pack::Array(items) => match &items[..] {
                [Pack::Binary(ty), value] => return Self::with_type(value, ty),
                items => Self::sequence(items, guide),
            },
            Pack::Map(entries) => Self::mapping(entries, guide),
            Pack::F32(_) | Pack::Binary(_) => None,
        }?;
        Some(Self {
            value,
            unknown,
            ty: None,
        })
    }

    fn with_type(pack: &Pack, ty: &[u8]) -> Option<Self> {
        let ty: Json = serde_json::from_slice(ty).ok()?;
        let side = Self::of(pack, Guide::Type(&ty))?;
        Some(Self {
            ty: Some(ty),
            ..side
        })
    }

    fn sequence(items: &[Pack], guide: Guide<'_>) -> Option<(Json, Json)> {
        let item = |(at, item)| Self::of(item, guide.inside(at)).map(|it| (it.value, it.unknown));
        let (values, unknowns): (Vec<_>, Vec<_>) =
            items.iter().enumerate().map(item).collect::<Option<_>>()?;
        Some((values.into(), unknowns.into()))
    }

    fn mapping(entries: &[(Pack, Pack)], guide: Guide<'_>) -> Option<(Json, Json)> {
        let (mut values, mut unknowns) = (Map::new(), Map::new());
        for (name, pack) in entries {
            let name = name.as_str()?;
            let Self { value, unknown, .. } = Self::of(pack, guide.inside(name))?;
            values.extend((unknown != true).then(|| (name.to_owned(), value)));
            unknowns.extend((unknown != false).then(|| (name.to_owned(), unknown)));
        }
        Some((values.into(), unknowns.into()))
    }

    /// A tree of the value's shape, with `true` at each of `paths`.
    pub(super) fn marks(&self, paths: &[Vec<Json>]) -> Json {
        let paths = Vec::from_iter(paths.iter().map(Vec::as_slice));
        marks(&self.value, &self.unknown, &paths)
    }
}

fn marks(value: &Json, unknown: &Json, paths: &[&[Json]]) -> Json {
    if paths.is_empty() || paths.iter().any(|path| path.is_empty()) {
        return Json::Bool(!paths.is_empty());
    }
    let below = |step: Json| {
        let rests = paths.iter().filter_map(|path| path.split_first());
        Vec::from_iter(rests.filter(|it| *it.0 == step).map(|it| it.1))
    };
    match value {
        Json::Array(items) => (items.iter().enumerate())
            .map(|(at, item)| marks(item, &unknown[at], &below(at.into())))
            .collect(),
        Json::Object(entries) => {
            let unknown_names = unknown.as_object().into_iter().flat_map(Map::keys);
            let entry = |name: &String| {
                let mark = marks(&value[name], &unknown[name], &below(name.as_str().into()));
                (mark != false).then(|| (name.clone(), mark))
            };
            let names = entries.keys().chain(unknown_names);
            Json::Object(names.filter_map(entry).collect())
        }
        _ => Json::Bool(false),
    }
}

/// Each path as its names and indexes. `None` if one leads to an element of a set.
pub(super) fn paths(paths: &[Path]) -> Option<Vec<Vec<Json>>> {
    let key = |key| {
        let key = Side::unpack(key, &Json::Null)?.value;
        (key.is_string() || key.is_u64()).then_some(key)
    };
    let steps = paths.iter().map(|path| {
        let steps = path.steps.iter().map(|step| match &step.key {
            Some(packed) => key(packed),
            None => Some(step.attribute.as_str().into()),
        });
        steps.collect()
    });
    steps.collect()
}

/// Whether `other` has an object wherever `value` has one with attributes.
pub(super) fn has_objects_of(other: &Json, value: &Json) -> bool {
    match value {
        Json::Array(items) => {
            (items.iter().enumerate()).all(|(at, item)| has_objects_of(&other[at], item))
        }
        Json::Object(entries) => (entries.iter())
            .all(|(name, item)| other.is_object() && has_objects_of(&other[name], item)),
        _ => true,
    }
}
