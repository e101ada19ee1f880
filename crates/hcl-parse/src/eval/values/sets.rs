//! Builds sets, whose members are kept in the order in which Terraform lists them.

use super::number::Number;
use super::types::Type;
use super::value::{Value, View};

/// The sort key of a member. Equal known values of one type have equal keys.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Rank {
    Number(Number),
    Text(String),
    Null,
}

pub(crate) fn rank(value: &Value) -> Rank {
    match value.expose() {
        View::Null => Rank::Null,
        View::Number(number) => Rank::Number(number.clone()),
        View::String(text) => Rank::Text(text.to_owned()),
        _ => {
            let mut text = String::new();
            spell(value, &mut text);
            Rank::Text(text)
        }
    }
}

fn sorted_and_distinct(members: impl Iterator<Item = Value>) -> Vec<Value> {
    let mut ranked: Vec<_> = members.map(|member| (rank(&member), member)).collect();
    ranked.sort_by(|left, right| left.0.cmp(&right.0));
    ranked.dedup_by(|left, right| left.0 == right.0);
    ranked.into_iter().map(|(_, member)| member).collect()
}

/// Terraform orders collections by a text of this shape, so `[10]` comes before `[9]`.
fn spell(value: &Value, out: &mut String) {
    match value.expose() {
        View::Null => out.push('~'),
        View::Unknown => out.push('?'),
        View::Bool(truth) => out.push(if truth { 'T' } else { 'F' }),
        View::Number(number) => out.push_str(&number.to_string()),
        View::String(text) => out.push_str(&format!("{text:?}")),
        View::Mapping(items) if matches!(value.ty(), Type::Map(_)) => {
            out.push('{');
            for (key, item) in items {
                out.push_str(&format!("{key:?}:"));
                spell(item, out);
                out.push(';');
            }
            out.push('}');
        }
        View::Sequence(_) | View::Mapping(_) => {
            let is_collection = matches!(value.ty(), Type::List(_) | Type::Set(_));
            out.push(if is_collection { '[' } else { '<' });
            for part in value.parts() {
                spell(part, out);
                out.push(';');
            }
            out.push(if is_collection { ']' } else { '>' });
        }
    }
}

impl Value {
    /// Builds a set from items of the type `element`. An unknown member makes the whole set
    /// unknown, since its size and order are then not known. A sensitive member makes the whole set
    /// sensitive, since the size and order could give it away.
    pub(crate) fn set(element: Type, items: Vec<Value>) -> Self {
        let sensitive = items.iter().any(Self::has_sensitive);
        let ty = Type::set(element);
        if !items.iter().all(Self::is_wholly_known) {
            return Self::unknown_of(ty).sensitive_if(sensitive);
        }
        let members = sorted_and_distinct(items.iter().map(Self::without_marks));
        Self::sequence(Some(ty), members).sensitive_if(sensitive)
    }
}
