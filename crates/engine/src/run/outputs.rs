//! The stack's outputs, from the values of a walk.

use stack_hcl_parse::eval::{Value, View};
use stack_hcl_parse::stack::BlockAddress;

use super::context::run::Run;
use super::job::values::Values;

/// Every output that has a value, by name. A passthrough stage's outputs are the stack's too.
pub(crate) fn outputs(run: &Run, values: &Values) -> Vec<(String, Value)> {
    let (stack, graph) = (run.analysis.stack(), run.graph());
    let is_free =
        |(name, _): &(String, Value)| stack.block(&BlockAddress::Output(name.clone())).is_none();
    let mut outputs = Vec::new();
    for (node, value) in graph
        .ids()
        .filter_map(|node| Some((node, values.value(node)?)))
    {
        if let BlockAddress::Output(name) = graph.address(node) {
            outputs.push((name.clone(), value.clone()));
        } else if stack.passes_through_to(graph.address(node))
            && let Some(View::Mapping(entries)) = value.get("outputs").as_ref().map(Value::expose)
        {
            outputs.extend(entries.clone().into_iter().filter(is_free));
        }
    }
    outputs.retain(|(_, value)| value.is_wholly_known() && !value.is_null());
    outputs.sort_by(|(left, _), (right, _)| left.cmp(right));
    outputs
}
