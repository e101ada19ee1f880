//! Maps and objects.

use crate::eval::values::merge::{Marks, deep_merge};
use std::collections::BTreeMap;

use crate::eval::functions::signature::Kind::{Any, Nullable, Text, Texts};
use crate::eval::functions::signature::{Answer, Call, Fault, Function, function, text_list};
use crate::eval::values::{Type, Value, View};

pub(in crate::eval) const FUNCTIONS: &[Function] = &[
    function("deepmerge", &[Nullable], Any, merge_deeply)
        .last_optional()
        .variadic()
        .structural(),
    function("keys", &[Any], Any, keys).structural().quick(),
    function("lookup", &[Any, Text, Nullable], Any, lookup)
        .last_optional()
        .unfiltered()
        .quick(),
    function("merge", &[Nullable], Any, merge)
        .last_optional()
        .variadic()
        .structural()
        .quick(),
    function("transpose", &[Any], Any, transpose),
    function("values", &[Any], Any, values).structural().quick(),
    function("zipmap", &[Texts, Any], Any, zip).structural(),
];

/// Counts the work of reading the top level of the arguments, which is all that these functions
/// read.
fn spend_on_entries(call: &mut Call) -> Answer<()> {
    let entries = call.arguments.iter().map(|it| it.parts().len()).sum();
    Ok(call.evaluator.spend(entries, call.node)?)
}

fn keys(call: &mut Call) -> Answer {
    spend_on_entries(call)?;
    let keys = call.mapping(0)?.keys();
    match call.value(0)?.ty() {
        Type::Map(_) => text_list(keys),
        _ => Ok(Value::tuple(keys.map(Value::string).collect())),
    }
}

fn values(call: &mut Call) -> Answer {
    spend_on_entries(call)?;
    let values = call.mapping(0)?.values().cloned().collect();
    Ok(match call.value(0)?.ty() {
        Type::Map(element) => Value::list((*element).clone(), values),
        _ => Value::tuple(values),
    })
}

fn lookup(call: &mut Call) -> Answer {
    let (source, key) = (call.value(0)?, call.value(1)?);
    let (true, View::String(name)) = (source.is_known(), key.expose()) else {
        return Ok(call.undecided(Type::Any));
    };
    let found = call.mapping(0)?.get(name).cloned();
    let default = match (call.arguments.get(2), source.ty()) {
        (Some(default), Type::Map(element)) if found.is_none() && source.has_untyped_unknown() => {
            Some(match *element {
                Type::String => default
                    .convert(&element)
                    .map_err(|why| Fault::argument(2, why))?,
                _ => call.undecided(Type::Any),
            })
        }
        (Some(default), Type::Map(element)) => {
            Some(default.convert(&element).map_err(|problem| {
                Fault::argument(2, "the default must have the type of the map's elements")
                    .quoting(problem)
            })?)
        }
        (default, _) => default.cloned(),
    };
    let value = found.or(default).ok_or_else(|| {
        Fault::argument(1, "there is no such key, and no default is given").quoting(name)
    })?;
    Ok(value.sensitive_if(source.is_sensitive() || key.is_sensitive()))
}

/// Maps of one type give a map; anything else an object.
fn merge(call: &mut Call) -> Answer {
    spend_on_entries(call)?;
    let mut merged = BTreeMap::new();
    for (index, value) in call.arguments.iter().enumerate() {
        if !value.is_null() {
            merged.extend(call.mapping(index)?.clone());
        }
    }
    let mut types = call.arguments.iter().map(Value::ty);
    Ok(match types.next() {
        Some(Type::Map(element)) if types.all(|ty| ty == Type::Map(element.clone())) => {
            Value::map((*element).clone(), merged)
        }
        _ => Value::object(merged),
    })
}

fn merge_deeply(call: &mut Call) -> Answer {
    let mut merged = Value::object(BTreeMap::new());
    for (index, value) in call.arguments.iter().enumerate() {
        if !value.is_null() {
            call.mapping(index)?;
            merged = deep_merge(&merged, value, Marks::Whole);
        }
    }
    Ok(merged)
}

fn transpose(call: &mut Call) -> Answer {
    let ty = Type::list(Type::String);
    let source = call.value(0)?.convert(&Type::map(ty.clone()));
    let source = source.map_err(|problem| {
        Fault::argument(0, "a map of lists of strings is required").quoting(problem)
    })?;
    let null = || Fault::argument(0, "no list or element may be null");
    let View::Mapping(lists) = source.expose() else {
        return Err(null());
    };
    let mut transposed: BTreeMap<String, Vec<Value>> = BTreeMap::new();
    for (key, list) in lists {
        let View::Sequence(items) = list.expose() else {
            return Err(null());
        };
        let key = Value::string(key);
        for item in items {
            let text = item.as_str().ok_or_else(null)?.to_owned();
            transposed.entry(text).or_default().push(key.clone());
        }
    }
    let lists = transposed
        .into_iter()
        .map(|(key, items)| (key, Value::list(Type::String, items)));
    Ok(Value::map(ty, lists.collect()))
}

fn zip(call: &mut Call) -> Answer {
    let (keys, values) = (call.value(0)?, call.ordered(1)?);
    if call.sequence(0)?.len() != values.len() {
        return Err(Fault::argument(1, "there must be as many values as keys"));
    }
    if !keys.is_wholly_known() {
        return Ok(call.undecided(Type::Any));
    }
    let names = call.texts(0)?.into_iter().map(str::to_owned);
    let entries = names.zip(values.iter().cloned()).collect();
    let zipped = match call.value(1)?.ty() {
        Type::List(element) => Value::map((*element).clone(), entries),
        _ => Value::object(entries),
    };
    Ok(zipped.sensitive_if(keys.has_sensitive()))
}
