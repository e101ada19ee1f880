//! Checks what others read of a Terraform stage against its local module.

use std::collections::{BTreeMap, HashSet};
use std::rc::Rc;

use super::local_module::Module;
use crate::eval::Value;
use crate::stack::configure::scope::missing_entry;
use crate::stack::model::stack::{Reads, Reference};
use crate::syntax::{Diagnostic, Diagnostics};
use crate::terraform::{InstanceAddress, NodeKind};

/// The module's outputs as unknown values, marked if they are sensitive. Each name in `readers` is
/// included even if the module lacks it, so that only [`check`] reports that.
pub fn output_values(module: &Module, readers: &[&Reference]) -> Value {
    if readers.is_empty() || !module.is_complete {
        return Value::unknown();
    }
    let mut outputs = BTreeMap::new();
    for reader in readers {
        if let Reads::Output(name) = &reader.reads {
            outputs.insert(name.clone(), Value::unknown());
        }
    }
    for output in &module.outputs {
        let value = Value::unknown().sensitive_if(output.sensitive);
        outputs.insert(output.name.clone(), value);
    }
    Value::object(outputs)
}

fn resources(module: &Module) -> impl Iterator<Item = String> {
    let resources = module
        .tree()
        .nodes()
        .filter(|(_, node)| matches!(node.kind, NodeKind::Resource { .. }));
    resources.filter_map(|(id, _)| Some(module.tree().address(id)?.to_string()))
}

/// Reports the outputs and resources that are read but that no instance's module has.
pub fn check(readers: &[&Reference], modules: Vec<Option<Rc<Module>>>, problems: &mut Diagnostics) {
    let mut modules: Vec<Rc<Module>> = Option::from_iter(modules).unwrap_or_default();
    let mut seen = HashSet::new();
    modules.retain(|module| seen.insert(Rc::as_ptr(module)));
    let if_all_lack = |has: &dyn Fn(&Module) -> bool| {
        let any_has = modules.iter().any(|module| has(module));
        modules.first().filter(|_| !any_has)
    };
    for reader in readers.iter().filter(|reader| !reader.optional) {
        let target = &reader.target;
        let problem = match &reader.reads {
            Reads::Whole => None,
            Reads::Output(name) => {
                if_all_lack(&|module| !module.is_complete || module.has_output(name)).map(
                    |module| {
                        let names = module.outputs.iter().map(|output| &output.name);
                        missing_entry(target, "output", name, names)
                    },
                )
            }
            Reads::Resource(text) => match text.parse::<InstanceAddress>() {
                Ok(address) if address.resource.is_some() => {
                    if_all_lack(&|module| module.tree().resource(&address).is_some())
                        .map(|module| missing_entry(target, "resource", text, resources(module)))
                }
                _ => Some(
                    Diagnostic::error(format!("{text:?} is not a resource's address")).with_help(
                        "write it as Terraform does: resources[\"module.db.aws_instance.main\"]",
                    ),
                ),
            },
        };
        problems.extend(problem.map(|problem| problem.at(&reader.span, "")));
    }
}
