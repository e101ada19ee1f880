//! Finds the one type that several values can all take: the two results of a conditional, or the
//! elements of a list.

use std::collections::BTreeMap;

use super::types::Type;
use super::value::{Value, View};

/// The most general of `types`, if they have anything in common. `Any` fits everything.
fn unify<'a>(types: impl IntoIterator<Item = &'a Type>) -> Option<Type> {
    let mut types = Vec::from_iter(types.into_iter().filter(|ty| **ty != Type::Any));
    types.dedup();
    let first = match types[..] {
        [] => return Some(Type::Any),
        [only] => return Some(only.clone()),
        [first, ..] => first,
    };
    let all = |test: fn(&Type) -> bool| types.iter().all(|ty| test(ty));
    if all(Type::is_primitive) {
        return types.contains(&&Type::String).then_some(Type::String);
    }

    let parts: Vec<Vec<&Type>> = types.iter().map(|ty| ty.parts()).collect();
    if types.iter().all(|ty| same_layout(first, ty)) {
        let column = |index| {
            let column = parts.iter().filter_map(|parts| parts.get(index).copied());
            unify(column.collect::<Vec<&Type>>())
        };
        let columns: Vec<Type> = (0..first.parts().len())
            .map(column)
            .collect::<Option<_>>()?;
        return Some(match first {
            Type::Object(attributes) => Type::object(attributes.keys().cloned().zip(columns)),
            _ => Type::tuple(columns),
        });
    }

    let collection = if all(|ty| matches!(ty, Type::Map(_) | Type::Object(_))) {
        Type::map
    } else if !all(|ty| matches!(ty, Type::List(_) | Type::Set(_) | Type::Tuple(_))) {
        return None;
    } else if all(|ty| !matches!(ty, Type::List(_))) && !all(|ty| matches!(ty, Type::Tuple(_))) {
        Type::set
    } else {
        Type::list
    };
    unify(parts.concat()).map(collection)
}

/// Tuples of one length, or objects with the same attributes.
fn same_layout(left: &Type, right: &Type) -> bool {
    match (left, right) {
        (Type::Tuple(left), Type::Tuple(right)) => left.len() == right.len(),
        (Type::Object(left), Type::Object(right)) => left.keys().eq(right.keys()),
        _ => false,
    }
}

/// The values converted to their common type, and that type.
pub(crate) fn unify_values(values: Vec<Value>) -> Option<(Type, Vec<Value>)> {
    let is_open = values.iter().any(Value::has_untyped_unknown);
    let values = withhold_unsettled(values);
    let types: Vec<Type> = values.iter().map(Value::ty).collect();
    let ty = unify(&types)?;
    let converted = values.iter().map(|value| value.convert(&ty).ok());
    let converted: Vec<Value> = converted.collect::<Option<_>>()?;
    if is_open && !ty.is_primitive() {
        let converted = converted.iter().map(without_guessed_types);
        return Some((Type::Any, converted.collect()));
    }
    Some((ty, converted))
}

/// An unknown value beside `{ a = 1 }` may have other attributes, so it must not take that type.
fn without_guessed_types(value: &Value) -> Value {
    if value.is_wholly_known() || value.ty().is_primitive() {
        return value.clone();
    }
    let parts = value.parts().into_iter().map(without_guessed_types);
    with_parts(value, parts.collect())
}

/// Makes unknown each part that a sibling of unknown type could still change. Next to such a
/// sibling, `1` may yet become `"1"`, and a tuple may become a set. Strings and the keys of
/// mappings never change.
fn withhold_unsettled(peers: Vec<Value>) -> Vec<Value> {
    if peers.len() < 2 || !peers.iter().any(Value::has_untyped_unknown) {
        return peers;
    }
    if peers.iter().any(|peer| !peer.is_known()) {
        return peers.iter().map(settled_part).collect();
    }
    let first = peers.iter().map(Value::ty).find(|ty| *ty != Type::Any);
    let first = first.unwrap_or(Type::Any);
    let in_columns = peers
        .iter()
        .map(Value::ty)
        .all(|ty| ty == Type::Any || same_layout(&first, &ty));
    let column_of = |index| if in_columns { index } else { 0 };

    let mut columns: BTreeMap<usize, Vec<Value>> = BTreeMap::new();
    for peer in &peers {
        for (index, part) in peer.parts().into_iter().cloned().enumerate() {
            columns.entry(column_of(index)).or_default().push(part);
        }
    }
    let mut columns: Vec<_> = columns
        .into_values()
        .map(|column| withhold_unsettled(column).into_iter())
        .collect();
    let rebuild = |peer: &Value| {
        let parts =
            (0..peer.parts().len()).filter_map(|index| columns.get_mut(column_of(index))?.next());
        with_parts(peer, parts.collect())
    };
    peers.iter().map(rebuild).collect()
}

fn settled_part(value: &Value) -> Value {
    match value.expose() {
        _ if value.ty() == Type::String => value.clone(),
        View::Sequence([]) => value.clone(),
        View::Null => Value::null().sensitive_if(value.is_sensitive()),
        View::Mapping(items) => with_parts(value, items.values().map(settled_part).collect()),
        _ => Value::unknown().sensitive_if(value.has_sensitive()),
    }
}

/// A copy of `value` with its parts replaced. The new parts' types may be less specific than the
/// old ones.
fn with_parts(value: &Value, parts: Vec<Value>) -> Value {
    let element = |parts: &[Value]| {
        let types: Vec<Type> = parts.iter().map(Value::ty).collect();
        let is_open = parts.iter().any(Value::has_untyped_unknown);
        unify(&types)
            .filter(|ty| !is_open || *ty == Type::String)
            .unwrap_or(Type::Any)
    };
    let rebuilt = match (value.expose(), value.ty()) {
        (View::Unknown, _) => Value::unknown(),
        _ if parts.is_empty() => value.clone(),
        (View::Mapping(items), Type::Map(_)) => {
            Value::map(element(&parts), items.keys().cloned().zip(parts).collect())
        }
        (View::Mapping(items), _) => Value::object(items.keys().cloned().zip(parts).collect()),
        (_, Type::List(_)) => Value::list(element(&parts), parts),
        (_, Type::Set(_)) => Value::set(element(&parts), parts),
        _ => Value::tuple(parts),
    };
    rebuilt.sensitive_if(value.is_sensitive())
}
