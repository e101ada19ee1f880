//! Which policies cover which stages.

use stack_hcl_parse::stack::{BlockAddress, Policy, Stack, StageAddress, StageKind};
use stack_hcl_parse::syntax::{Diagnostic, Diagnostics};

use super::pattern;
use crate::kinds;

pub(crate) fn covering<'a>(
    stack: &'a Stack,
    stage: &'a StageAddress,
) -> impl Iterator<Item = &'a Policy> {
    // An address with no key may stand for instances that are not known yet.
    let matches = |text: &str| {
        pattern::parse("stages", text).is_ok_and(|(block, keys)| {
            let key = keys.zip(stage.key.as_ref());
            block.is_match(&stage.block().to_string())
                && key.is_none_or(|(keys, key)| keys.is_match(key))
        })
    };
    (stack.policies().iter()).filter(move |policy| match policy.stages.as_slice() {
        [] => kinds::traits(stage.kind).is_checked_by_default,
        patterns => patterns.iter().any(|(text, _)| matches(text)),
    })
}

/// A mistyped pattern would switch its policy off. `KIND.*` holds for stages that are yet to come.
pub(crate) fn check_patterns(stack: &Stack) -> Diagnostics {
    let stages: Vec<String> = (stack.blocks().iter())
        .filter_map(|block| match block.address() {
            BlockAddress::Stage(kind, name) | BlockAddress::Removed(kind, name) => {
                Some(format!("{kind}.{name}"))
            }
            _ => None,
        })
        .collect();
    let any_of_a_kind = StageKind::ALL.map(|kind| format!("{kind}.*"));
    let check = |text: &str| {
        let (block, _) = pattern::parse("stages", text)?;
        let mut names = stages.iter().chain(&any_of_a_kind);
        if names.any(|name| block.is_match(name))
            || !stack.unread().is_empty()
            || stack.has_syntax_errors()
        {
            return Ok(());
        }
        Err(Diagnostic::error(format!("`{text}` matches no stage"))
            .with_help("give an address, such as `KIND.NAME`, or a glob, such as `KIND.*`")
            .suggest(text, stages.iter().chain(&any_of_a_kind)))
    };
    (stack.policies().iter().flat_map(|policy| &policy.stages))
        .filter_map(|(text, span)| Some(check(text).err()?.at(span, "")))
        .collect()
}
