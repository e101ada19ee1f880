//! Holds a stage's plan against all that the engine said, so that a part which `stack` does not
//! know of is reported and not dropped.

use std::collections::{BTreeMap, BTreeSet};

use stack_hcl_parse::eval::Value;
use stack_hcl_parse::terraform::InstanceAddress;

use crate::kinds::terraform::formats::outcome::PlanOutcome;
use crate::kinds::terraform::formats::plan_file::Verb;
use crate::plan::{FieldChange, StagePlan, Warning, omitted};

/// `is_planned` says which outputs the plan can speak for.
pub(crate) fn check(
    outcome: &PlanOutcome,
    is_planned: impl Fn(&str) -> bool,
    plan: &mut StagePlan,
) {
    let mut shown: BTreeMap<&str, Vec<&[FieldChange]>> = BTreeMap::new();
    for change in plan.all_changes() {
        shown
            .entry(&change.address)
            .or_default()
            .push(&change.fields);
    }
    let mut missing = BTreeSet::new();
    let mut hold = |address: String, before: Value, after: Value| {
        // A deposed object has the address of the current one.
        let entries = shown.get(address.as_str()).into_iter().flatten();
        let each = entries.map(|fields| omitted(&before, &after, fields));
        match each.min_by_key(BTreeSet::len) {
            Some(paths) => missing.extend(paths.iter().map(|path| format!("{address}: {path}"))),
            None => missing.extend([address]),
        }
    };
    for resource in (outcome.plan.resources.iter()).filter(|it| it.is_change() || it.is_read()) {
        let (before, after) = match resource.verb {
            Verb::Forget | Verb::Keep => (Value::null(), Value::null()),
            Verb::Read => (Value::null(), resource.sides.after()),
            _ => (resource.sides.before(), resource.sides.after()),
        };
        hold(resource.address.to_string(), before, after);
    }
    for invocation in &outcome.plan.invocations {
        hold(
            invocation.address.clone(),
            Value::null(),
            invocation.config(),
        );
    }
    // A plan that failed announces more than its file holds.
    for text in outcome
        .announced
        .iter()
        .filter(|_| outcome.errors.is_empty())
    {
        let address = text
            .parse::<InstanceAddress>()
            .map_or(text.clone(), |it| it.to_string());
        let is_in_file = || {
            outcome
                .plan
                .resources
                .iter()
                .any(|it| it.address.to_string() == address)
        };
        if !shown.contains_key(address.as_str()) && !is_in_file() {
            missing.insert(address);
        }
    }
    let outputs = || {
        outcome
            .plan
            .outputs
            .iter()
            .filter(|(name, _)| is_planned(name))
    };
    let before = outputs().map(|(name, sides)| (name.clone(), sides.before()));
    let after = outputs().map(|(name, sides)| (name.clone(), sides.after()));
    let (before, after) = (
        Value::object(before.collect()),
        Value::object(after.collect()),
    );
    let paths = omitted(&before, &after, &plan.outputs).into_iter();
    missing.extend(paths.map(|path| format!("output {path}")));
    if let Some(warning) = Warning::of_omissions(Vec::from_iter(missing)) {
        plan.warn(warning);
    }
}
