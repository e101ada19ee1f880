//! What a reference reads of its block, and whether the block has it.

use super::traversal::Part;
use crate::stack::address::BlockAddress;
use crate::stack::model::stack::{Block, Reads};
use crate::syntax::Diagnostic;

pub(super) fn check_attribute(
    owner: &str,
    name: &str,
    attributes: &[&str],
) -> Result<(), Diagnostic> {
    if attributes.contains(&name) {
        return Ok(());
    }
    let help = match attributes {
        [] => "a task returns nothing: wait for it with `depends_on`, or read a value with `data \"command\"`".to_owned(),
        ["outputs", ..] => format!("an output is read as {owner}.outputs.{name}"),
        _ => format!("it has {}", attributes.join(", ")),
    };
    let problem = Diagnostic::error(format!("`{owner}` has no attribute `{name}`"));
    Err(problem.with_help(help).suggest(name, attributes))
}

/// Checks what follows a block's address.
pub(super) fn reads(block: &Block, mut parts: &[Part]) -> Result<Reads, Diagnostic> {
    let address = &block.address;
    if matches!(address, BlockAddress::Local(_)) {
        return Ok(Reads::Whole);
    }
    let attributes = block.body.schema.attribute_names();
    let is_attribute = |part: &Part| part.name().is_some_and(|name| attributes.contains(&name));
    match parts {
        [Part::Splat, ..] | [] => return Ok(Reads::Whole),
        [first @ Part::Attribute(name), rest @ ..]
            if block.is_keyed()
                && is_attribute(first)
                && !rest.first().is_some_and(is_attribute) =>
        {
            let message =
                format!("`{address}` has `for_each`, so `{name}` belongs to each instance");
            let help = format!("pick one: {address}[\"KEY\"].{name}");
            return Err(Diagnostic::error(message).with_help(help));
        }
        [_key, rest @ ..] if block.is_keyed() => parts = rest,
        [key @ Part::Key(_), ..] if !is_attribute(key) => {
            let message = format!("`{address}` has no `for_each`, so it takes no key");
            return Err(Diagnostic::error(message));
        }
        _ => {}
    }
    let name = |position: usize| parts.get(position).and_then(Part::name);
    if let Some(attribute) = name(0) {
        check_attribute(&address.to_string(), attribute, &attributes)?;
    }
    Ok(match (address, name(0), name(1)) {
        (BlockAddress::Stage(..), Some("outputs"), Some(output)) => {
            Reads::Output(output.to_owned())
        }
        (BlockAddress::Stage(..), Some("resources"), Some(resource)) => {
            Reads::Resource(resource.to_owned())
        }
        _ => Reads::Whole,
    })
}
