//! The `action` blocks that a plan's changes trigger.

use std::sync::LazyLock;

use regex::Regex;
use stack_hcl_parse::eval::{Value, View};
use stack_hcl_parse::terraform::NodeKind;

use crate::kinds::terraform::formats::plan_file::{Invocation, Trigger};
use crate::kinds::terraform::instance::module::Module;
use crate::kinds::terraform::secrets::sensitivity::Sensitivity;
use crate::plan::{self, Change, ChangeAction};

pub(super) fn describe(invocation: &Invocation, config: &Value) -> Change {
    Change {
        fields: plan::diff(None, Some(config)),
        note: invocation.trigger.as_ref().map(when),
        ..Change::new(&invocation.address, ChangeAction::Invoke)
    }
}

/// The action's arguments. If its block reads a secret, there is no telling which of them holds it.
pub(super) fn config(
    module: &Module,
    invocation: &Invocation,
    sensitivity: &Sensitivity<'_>,
) -> Value {
    static KEY: LazyLock<Option<Regex>> =
        LazyLock::new(|| Regex::new(r#"\[(\d+|"([^"\\]|\\.)*")\]"#).ok());
    let (tree, config) = (&module.tree, invocation.config());
    let label = (KEY.as_ref()).map(|key| key.replace_all(&invocation.address, ""));
    let block = tree.nodes().find(|(id, node)| {
        matches!(node.kind, NodeKind::Action { .. }) && label.as_deref() == Some(&tree.label(*id))
    });
    let reads_secret = block.map_or(!sensitivity.is_empty(), |(id, _)| sensitivity.touches(id));
    let View::Mapping(arguments) = config.expose() else {
        return config.sensitive_if(reads_secret);
    };
    let set = arguments.iter().filter(|(_, value)| !value.is_null());
    let marked = set.map(|(name, value)| (name.clone(), value.clone().sensitive_if(reads_secret)));
    Value::object(marked.collect()).sensitive_if(config.is_sensitive())
}

/// Such as `after the create of aws_instance.web`.
fn when(Trigger { resource, event }: &Trigger) -> String {
    let mut timings = ["Before", "After"].into_iter();
    match timings.find_map(|timing| Some((timing, event.strip_prefix(timing)?))) {
        Some((timing, change)) => {
            format!(
                "{} of {resource}",
                format!("{timing} the {change}").to_lowercase()
            )
        }
        None => format!("on {event} of {resource}"),
    }
}
