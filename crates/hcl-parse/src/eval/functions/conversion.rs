//! Type conversion, sensitivity and the environment.

use super::signature::Kind::{Any, Bool, Nullable, Text};
use super::signature::{Answer, Call, Fault, Function, function};
use crate::eval::values::{Type, Value, View};

pub(super) const FUNCTIONS: &[Function] = &[
    function("env", &[Text, Nullable], Any, env)
        .last_optional()
        .unfiltered(),
    function("issensitive", &[Nullable], Bool, is_sensitive)
        .unfiltered()
        .quick(),
    function("nonsensitive", &[Nullable], Any, |call| {
        Ok(call.value(0)?.without_own_mark())
    })
    .unfiltered()
    .quick(),
    function("sensitive", &[Nullable], Any, |call| {
        Ok(call.value(0)?.clone().sensitive())
    })
    .unfiltered()
    .quick(),
    function("tobool", &[Nullable], Any, |call| to(call, &Type::Bool)).unfiltered(),
    function("tolist", &[Nullable], Any, |call| {
        to(call, &Type::list(Type::Any))
    })
    .unfiltered(),
    function("tomap", &[Nullable], Any, |call| {
        to(call, &Type::map(Type::Any))
    })
    .unfiltered(),
    function("tonumber", &[Nullable], Any, |call| to(call, &Type::Number)).unfiltered(),
    function("toset", &[Nullable], Any, |call| {
        to(call, &Type::set(Type::Any))
    })
    .unfiltered(),
    function("tostring", &[Nullable], Any, |call| to(call, &Type::String)).unfiltered(),
];

fn to(call: &Call, ty: &Type) -> Answer {
    let value = call.value(0)?;
    value.convert(ty).map_err(|problem| match value.expose() {
        View::String(_) => Fault::argument(0, problem).quoting(value.masked()),
        _ => Fault::argument(0, problem),
    })
}

/// An unknown value may still turn out to be sensitive.
fn is_sensitive(call: &mut Call) -> Answer {
    let value = call.value(0)?;
    if value.is_known() || value.is_sensitive() {
        Ok(Value::bool(value.is_sensitive()))
    } else {
        Ok(Value::unknown_of(Type::Bool))
    }
}

fn env(call: &mut Call) -> Answer {
    if !call.evaluator.scope.has_env() {
        return Err(Fault::limit(
            "the environment cannot be read here: this must be a constant",
        ));
    }
    let name = call.value(0)?;
    let View::String(text) = name.expose() else {
        return Ok(call.undecided(Type::Any));
    };
    let scope = call.evaluator.scope;
    let to_be_set = call.arguments.len() == 1 && scope.unset_env_is_unknown();
    let found = scope
        .env(text)
        .map(|found| Value::string(found).sensitive_if(scope.env_is_secret(text)));
    let found = found.or_else(|| to_be_set.then(|| Value::unknown_of(Type::String)));
    let Some(value) = found.or_else(|| call.arguments.get(1).cloned()) else {
        let problem = "this environment variable is not set, and no default is given";
        return Err(Fault::argument(0, problem).quoting(text));
    };
    Ok(value.sensitive_if(call.arguments.iter().any(Value::is_sensitive)))
}
