//! A provider's settings, evaluated without the engine.

use crate::kinds::terraform::formats::{json, outcome::PlanOutcome, plan_file::Verb, state::State};
use crate::kinds::terraform::rounds::dependencies::{Settings, is_inside};
use std::cell::RefCell;
use std::collections::{BTreeMap, BTreeSet};
use std::ffi::OsStr;

use stack_hcl_parse::eval::{Value, View};
use stack_hcl_parse::syntax::Span;
use stack_hcl_parse::terraform::{InstanceAddress, ModuleValues, NodeId};

use crate::kinds::terraform::cli::workdir::Workdir;
use crate::kinds::terraform::instance::request::Request;
use crate::kinds::terraform::project::variables;
use crate::kinds::terraform::state::names::DEFAULT_WORKSPACE;

pub(crate) type Resources = BTreeMap<String, Value>;

pub(crate) type Setting = (String, Value, Span);

/// The provider's settings, and the resource instances that went into them.
pub(super) fn evaluate(
    request: &Request,
    workdir: &Workdir,
    provider: NodeId,
    resources: &Resources,
    has_stored_keys: bool,
) -> (Vec<Setting>, BTreeSet<InstanceAddress>) {
    let looked_up = RefCell::new(BTreeSet::new());
    let look_up = |address: &InstanceAddress| {
        looked_up.borrow_mut().insert(address.clone());
        let module = &workdir.module;
        let is_open =
            (module.tree.resource(address)).is_some_and(|it| module.pending_reads.is_open(it));
        resources
            .get(&address.to_string())
            .filter(|_| !is_open)
            .cloned()
    };
    let tree = &workdir.module.tree;
    let variables = variables::variable_values(&request.common, &request.config, tree, &|name| {
        request.step.host().env.get(OsStr::new(name))?.to_str()
    });
    let mut values = ModuleValues::new(tree, &variables, &look_up);
    let workspace = workdir.storage.workspace.as_deref();
    values.workspace = Some(workspace.unwrap_or(DEFAULT_WORKSPACE).to_owned());
    values.has_stored_keys = has_stored_keys;
    values.home = request.step.host().var("HOME").map(str::to_owned);
    (values.provider_settings(provider), looked_up.take())
}

/// The resources as they will be once the plan is applied.
pub(super) fn planned(state: &State, outcome: &PlanOutcome) -> Resources {
    let refreshed = outcome.refreshed_state();
    let state = refreshed.as_ref().unwrap_or(state);
    let stored = state
        .objects()
        .iter()
        .map(|object| (object.address.clone(), state.attributes(object)));
    let mut all: BTreeMap<InstanceAddress, Value> = stored.collect();
    for change in outcome.plan.resources.iter().filter(|it| !it.is_deposed) {
        match change.verb {
            Verb::Delete | Verb::Forget => all.remove(&change.address),
            _ => all.insert(change.address.clone(), change.sides.after()),
        };
    }
    json::by_address(all.into_iter())
}

/// Compares the provider's settings before and after the plan is applied.
pub(crate) fn compare(
    request: &Request,
    workdir: &Workdir,
    provider: NodeId,
    state: &State,
    outcome: &PlanOutcome,
) -> Settings {
    let before = outcome.refreshed_state();
    let before = before.as_ref().unwrap_or(state).resources();
    let before = evaluate(request, workdir, provider, &before, true).0;
    let after = evaluate(request, workdir, provider, &planned(state, outcome), false).0;
    // An object's entries share its expression, as do the instances of a provider.
    let values_at = |settings: &[Setting], at: &Span| -> Option<Vec<String>> {
        (settings.iter().filter(|(.., span)| is_inside(span, at)))
            .map(|(_, value, _)| value.is_wholly_known().then(|| value.expose_hcl("")))
            .collect()
    };
    let is_steady = |span: &Span| {
        values_at(&after, span).is_some_and(|values| Some(values) == values_at(&before, span))
    };
    let text = |(_, value, _): &Setting| match value.expose() {
        View::String(text) if !text.is_empty() => Some(text.to_owned()),
        _ => None,
    };
    Settings {
        steady: (after
            .iter()
            .map(|(.., span)| span.clone())
            .filter(is_steady))
        .collect(),
        texts: after.iter().filter_map(text).collect(),
    }
}

/// `None` for an unknown, and for what names no server or login, such as a flag or a map of tags.
pub(crate) fn has_value(value: &Value) -> Option<bool> {
    match value.expose() {
        View::Null => Some(false),
        View::String(text) => Some(!text.trim().is_empty()),
        View::Sequence(items) => Some(!items.is_empty()),
        _ => None,
    }
}
