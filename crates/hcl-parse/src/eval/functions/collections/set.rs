//! Sets.

use std::collections::BTreeSet;

use crate::eval::functions::signature::Kind::{Any, AnySet};
use crate::eval::functions::signature::{Answer, Call, Fault, Function, check_count, function};
use crate::eval::values::sets::rank;
use crate::eval::values::unify::unify_values;
use crate::eval::values::{Type, Value};

pub(in crate::eval) const FUNCTIONS: &[Function] = &[
    function("setintersection", &[AnySet], Any, |call| {
        filter_first(call, true)
    })
    .variadic(),
    function("setproduct", &[Any, Any], Any, product)
        .variadic()
        .structural(),
    function("setsubtract", &[AnySet, AnySet], Any, |call| {
        filter_first(call, false)
    }),
    function("setunion", &[AnySet], Any, union).variadic(),
];

fn of_one_type(call: &Call) -> Answer<(Type, Vec<Value>)> {
    match unify_values(call.arguments.clone()) {
        Some((Type::Set(element), sets)) => Ok(((*element).clone(), sets)),
        _ => Err(Fault::new(
            "the elements of all sets must have the same type",
        )),
    }
}

fn union(call: &mut Call) -> Answer {
    let (element, sets) = of_one_type(call)?;
    let members = sets.iter().flat_map(Value::parts);
    Ok(Value::set(element, members.cloned().collect()))
}

/// The members of the first set that are in all the others, or in none.
fn filter_first(call: &Call, in_others: bool) -> Answer {
    let (element, sets) = of_one_type(call)?;
    let mut sets = sets.iter().map(Value::parts);
    let mut kept = sets.next().unwrap_or_default();
    for other in sets {
        let other: BTreeSet<_> = other.into_iter().map(rank).collect();
        kept.retain(|member| other.contains(&rank(member)) == in_others);
    }
    Ok(Value::set(element, kept.into_iter().cloned().collect()))
}

/// A list of tuples, or a set of them if any argument is a set.
fn product(call: &mut Call) -> Answer {
    let mut lists = Vec::new();
    for (index, argument) in call.arguments.iter().enumerate() {
        call.sequence(index)?;
        let list = argument.convert(&Type::list(Type::Any));
        lists.push(list.map_err(|problem| Fault::argument(index, problem))?);
    }
    let factors: Vec<Vec<&Value>> = lists.iter().map(Value::parts).collect();
    let count = factors.iter().map(Vec::len).fold(1, usize::saturating_mul);
    check_count(count)?;
    let shares = lists
        .iter()
        .zip(&factors)
        .map(|(list, items)| list.bytes().saturating_mul(count / items.len().max(1)));
    call.evaluator
        .admit_bytes(shares.fold(0, usize::saturating_add), call.node)?;
    call.evaluator.spend(count * factors.len(), call.node)?;

    let rows = (0..count).map(|mut position| {
        let mut row = Vec::new();
        for items in factors.iter().rev() {
            row.extend(items.get(position % items.len()).copied().cloned());
            position /= items.len();
        }
        row.reverse();
        Value::tuple(row)
    });
    let types = lists.iter().map(|list| match list.ty() {
        Type::List(element) => (*element).clone(),
        _ => Type::Any,
    });
    let is_set = |it: &Value| matches!(it.ty(), Type::Set(_));
    let has_set = call.arguments.iter().any(is_set);
    let build = if has_set { Value::set } else { Value::list };
    Ok(build(Type::tuple(types), rows.collect()))
}
