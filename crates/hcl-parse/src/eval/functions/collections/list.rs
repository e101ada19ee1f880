//! Lists and tuples, and the functions that take any collection.

use std::collections::BTreeSet;

use unicode_segmentation::UnicodeSegmentation;

use crate::eval::functions::signature::Kind::{Any, AnyList, Bool, Bools, Nullable, Num, Texts};
use crate::eval::functions::signature::{
    Answer, Call, Fault, Function, count_value, function, text_list,
};
use crate::eval::values::equality::{equals, truth_value};
use crate::eval::values::sets::rank;
use crate::eval::values::unify::unify_values;
use crate::eval::values::{Type, Value, View};

pub(in crate::eval) const FUNCTIONS: &[Function] = &[
    function("alltrue", &[Bools], Bool, |call| decided_by(call, false)).structural(),
    function("anytrue", &[Bools], Bool, |call| decided_by(call, true)).structural(),
    function("chunklist", &[AnyList, Num], Any, chunk).structural(),
    function("coalesce", &[Nullable], Any, coalesce)
        .variadic()
        .unfiltered(),
    function("coalescelist", &[Nullable], Any, coalesce_list)
        .variadic()
        .unfiltered()
        .quick(),
    function("compact", &[Texts], Texts, compact),
    function("concat", &[Any], Any, concat)
        .variadic()
        .structural(),
    function("contains", &[Any, Any], Bool, contains).structural(),
    function("distinct", &[AnyList], Any, distinct),
    function("element", &[Any, Num], Any, element)
        .structural()
        .quick(),
    function("flatten", &[Any], Any, flatten).structural(),
    function("index", &[Any, Any], Num, index),
    function("length", &[Any], Num, length).structural().quick(),
    function("matchkeys", &[AnyList, AnyList, AnyList], Any, match_keys),
    function("one", &[Any], Any, one).structural().quick(),
    function("reverse", &[Any], Any, |call| {
        let reversed = call.sequence(0)?.iter().rev().cloned();
        Ok(like(call.value(0)?, reversed.collect()))
    })
    .structural(),
    function("slice", &[Any, Num, Num], Any, slice).structural(),
    function("sort", &[Texts], Texts, |call| {
        let mut texts = call.texts(0)?;
        texts.sort_unstable();
        text_list(texts)
    }),
];

/// A tuple if `original` is one, else a list of its element type.
fn like(original: &Value, items: Vec<Value>) -> Value {
    match original.ty() {
        Type::List(element) | Type::Set(element) => Value::list((*element).clone(), items),
        _ => Value::tuple(items),
    }
}

/// The result is `deciding` if any verdict equals it. Otherwise it is unknown if any verdict is
/// unknown.
fn decide(call: &Call, verdicts: impl Iterator<Item = Option<bool>>, deciding: bool) -> Value {
    let verdicts: BTreeSet<Option<bool>> = verdicts.collect();
    let result = match () {
        () if verdicts.contains(&Some(deciding)) => Some(deciding),
        () if verdicts.contains(&None) => None,
        () => Some(!deciding),
    };
    truth_value(result).sensitive_if(call.arguments.iter().any(Value::has_sensitive))
}

fn decided_by(call: &Call, deciding: bool) -> Answer {
    let verdicts = call.sequence(0)?.iter().map(|item| {
        item.is_known()
            .then(|| matches!(item.expose(), View::Bool(true)))
    });
    Ok(decide(call, verdicts, deciding))
}

fn contains(call: &mut Call) -> Answer {
    let sought = call.value(1)?;
    let verdicts = call.sequence(0)?.iter().map(|item| equals(item, sought));
    Ok(decide(call, verdicts, true))
}

fn chunk(call: &mut Call) -> Answer {
    let (list, items) = (call.value(0)?, call.sequence(0)?);
    let size = Some(call.size(1)?)
        .filter(|size| *size > 0)
        .unwrap_or(usize::MAX);
    let chunks = items.chunks(size).map(|chunk| like(list, chunk.to_vec()));
    Ok(Value::list(list.ty(), chunks.collect()))
}

fn coalesce(call: &mut Call) -> Answer {
    let (_, values) = unify_values(call.arguments.clone())
        .ok_or_else(|| Fault::new("all arguments must have the same type"))?;
    let first = values.into_iter().find(|it| !is_blank(it));
    let first = first.ok_or_else(|| Fault::new("every argument is null or empty"))?;
    Ok(first.sensitive_if(call.arguments.iter().any(Value::has_sensitive)))
}

fn is_blank(value: &Value) -> bool {
    matches!(value.expose(), View::Null | View::String(""))
}

fn coalesce_list(call: &mut Call) -> Answer {
    let mut first = None;
    for (index, value) in call.arguments.iter().enumerate() {
        if !value.is_known() {
            first.get_or_insert_with(|| call.undecided(Type::Any));
        } else if !matches!(value.ty(), Type::List(_) | Type::Tuple(_)) {
            return Err(call.wrong_type(index, "a list or tuple"));
        } else if matches!(value.expose(), View::Sequence([_, ..])) {
            first.get_or_insert_with(|| value.clone());
        }
    }
    let first = first.ok_or_else(|| Fault::new("every argument is null or empty"))?;
    Ok(first.sensitive_if(call.arguments.iter().any(Value::is_sensitive)))
}

fn compact(call: &mut Call) -> Answer {
    let kept = call.sequence(0)?.iter().filter(|it| !is_blank(it));
    Ok(Value::list(Type::String, kept.cloned().collect()))
}

/// Lists with a common type give a list; anything else a tuple.
fn concat(call: &mut Call) -> Answer {
    for index in 0..call.arguments.len() {
        call.ordered(index)?;
    }
    let joined = |lists: &[Value]| lists.iter().flat_map(Value::parts).cloned().collect();
    let is_list = |it: &Value| matches!(it.ty(), Type::List(_));
    let lists = Some(call.arguments.clone()).filter(|all| all.iter().all(is_list));
    Ok(match lists.and_then(unify_values) {
        Some((Type::List(element), lists)) => Value::list((*element).clone(), joined(&lists)),
        // The element type cannot be decided while an element is unknown.
        Some((_, lists)) => Value::list(Type::Any, joined(&lists)),
        None => Value::tuple(joined(&call.arguments)),
    })
}

fn distinct(call: &mut Call) -> Answer {
    let mut seen = BTreeSet::new();
    let kept = call.sequence(0)?.iter().filter(|it| seen.insert(rank(it)));
    Ok(like(call.value(0)?, kept.cloned().collect()))
}

/// The index wraps around, in both directions.
fn element(call: &mut Call) -> Answer {
    let items = call.ordered(0)?;
    let position = call.integer(1)?.checked_rem_euclid(items.len() as i64);
    let found = position.and_then(|position| items.get(position as usize));
    found
        .cloned()
        .ok_or_else(|| Fault::argument(0, "it must not be empty"))
}

fn flatten(call: &mut Call) -> Answer {
    let mut pending: Vec<&Value> = call.sequence(0)?.iter().rev().collect();
    let (mut flat, mut sensitive) = (Vec::new(), false);
    while let Some(value) = pending.pop() {
        match (value.expose(), value.ty()) {
            (View::Sequence(items), _) => {
                sensitive |= value.is_sensitive();
                pending.extend(items.iter().rev());
            }
            (View::Unknown, Type::Any | Type::List(_) | Type::Set(_) | Type::Tuple(_)) => {
                return Ok(call.undecided(Type::Any));
            }
            (View::Null, Type::List(_) | Type::Set(_) | Type::Tuple(_)) => {
                sensitive |= value.is_sensitive();
                flat.push(value.clone());
            }
            _ => flat.push(value.clone()),
        }
    }
    Ok(Value::tuple(flat).sensitive_if(sensitive))
}

fn index(call: &mut Call) -> Answer {
    let sought = call.value(1)?;
    let position = call
        .ordered(0)?
        .iter()
        .position(|item| equals(item, sought) == Some(true));
    position.map(count_value).ok_or_else(|| {
        Fault::argument(1, "the list does not hold this value").quoting(sought.masked())
    })
}

fn length(call: &mut Call) -> Answer {
    let value = call.value(0)?.clone();
    Ok(count_value(match value.expose() {
        View::Sequence(items) => items.len(),
        View::Mapping(items) => items.len(),
        View::String(text) => {
            call.evaluator.spend(text.len() / 16, call.node)?;
            text.graphemes(true).count()
        }
        _ => return Err(call.wrong_type(0, "a string or a collection")),
    }))
}

fn match_keys(call: &mut Call) -> Answer {
    let values = call.sequence(0)?;
    if values.len() != call.sequence(1)?.len() {
        return Err(Fault::argument(1, "there must be as many keys as values"));
    }
    let unified = unify_values(vec![call.value(1)?.clone(), call.value(2)?.clone()]);
    let Some([keys, sought]) = unified.as_ref().map(|(_, lists)| &lists[..]) else {
        return Err(Fault::argument(2, "it must have the same type as the keys"));
    };
    let sought: BTreeSet<_> = sought.parts().into_iter().map(rank).collect();
    let pairs = values.iter().zip(keys.parts());
    let kept = pairs.filter_map(|(value, key)| sought.contains(&rank(key)).then_some(value));
    Ok(like(call.value(0)?, kept.cloned().collect()))
}

fn one(call: &mut Call) -> Answer {
    match (call.sequence(0)?, call.value(0)?.ty()) {
        ([], Type::List(element) | Type::Set(element)) => Ok(Value::null_of((*element).clone())),
        ([], _) => Ok(Value::null()),
        ([only], _) => Ok(only.clone()),
        _ => Err(Fault::argument(0, "it must have at most one element")),
    }
}

fn slice(call: &mut Call) -> Answer {
    let (items, start, end) = (call.ordered(0)?, call.size(1)?, call.size(2)?);
    if end > items.len() {
        return Err(Fault::argument(2, "the end is beyond the list's length").quoting(items.len()));
    }
    let part = items
        .get(start..end)
        .ok_or_else(|| Fault::argument(1, "the start is after the end"))?;
    Ok(like(call.value(0)?, part.to_vec()))
}
