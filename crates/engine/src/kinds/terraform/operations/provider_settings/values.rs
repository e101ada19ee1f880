//! A provider's settings, evaluated without the engine.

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
        resources.get(&address.to_string()).cloned()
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

/// `None` for an unknown, and for what names no server or login, such as a flag or a map of tags.
pub(crate) fn has_value(value: &Value) -> Option<bool> {
    match value.expose() {
        View::Null => Some(false),
        View::String(text) => Some(!text.trim().is_empty()),
        View::Sequence(items) => Some(!items.is_empty()),
        _ => None,
    }
}
