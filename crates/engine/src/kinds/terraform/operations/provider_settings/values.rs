//! A provider's settings, evaluated without the engine.

use std::cell::RefCell;
use std::collections::{BTreeMap, BTreeSet};
use std::ffi::OsStr;

use stack_hcl_parse::eval::{Value, View};
use stack_hcl_parse::syntax::Span;
use stack_hcl_parse::terraform::{InstanceAddress, ModuleValues, NodeId, NodeSet};

use crate::kinds::terraform::cli::workdir::Workdir;
use crate::kinds::terraform::formats::state::State;
use crate::kinds::terraform::instance::module::Module;
use crate::kinds::terraform::instance::request::Request;
use crate::kinds::terraform::project::variables;

pub(crate) type Resources = BTreeMap<String, Value>;

pub(crate) type Setting = (String, Value, Span);

pub(crate) fn in_use(module: &Module, state: &State) -> NodeSet {
    let providers: BTreeSet<&str> = state
        .managed()
        .map(|object| object.provider.as_str())
        .collect();
    providers
        .iter()
        .filter_map(|it| module.tree.provider_in_state(it))
        .collect()
}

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
        resources.get(&address.to_string()).cloned()
    };
    let variables = variables::variable_values(
        &request.common,
        &request.config,
        &workdir.module.tree,
        &|name| request.step.host().env.get(OsStr::new(name))?.to_str(),
    );
    let mut values = ModuleValues::new(&workdir.module.tree, &variables, &look_up);
    values.workspace = Some(
        workdir
            .storage
            .workspace
            .clone()
            .unwrap_or_else(|| "default".to_owned()),
    );
    values.has_stored_keys = has_stored_keys;
    values.home = request.step.host().var("HOME").map(str::to_owned);
    (values.provider_settings(provider), looked_up.take())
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
