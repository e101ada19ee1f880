//! What a reference reads of its block, and whether the block has it.

use super::traversal::{Part, Written};
use crate::stack::address::{BlockAddress, StageKind};
use crate::stack::model::stack::{Block, Reads, Stack};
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

/// The error for a reference as Terraform or Terragrunt has it, with the stack file's own form.
pub(super) fn translation(stack: &Stack, written: &Written) -> Option<Diagnostic> {
    let name = |position, otherwise| written.name(position).unwrap_or(otherwise);
    let output = |stage, output| format!("write terraform.{stage}.outputs.{output}");
    let root = written.root.as_str();
    let help = match (root, written.name(0)) {
        ("terraform", Some(name @ "workspace")) => {
            let stage = BlockAddress::Stage(StageKind::Terraform, name.to_owned());
            let problem = Diagnostic::error("a stack file has no `terraform.workspace`");
            let problem = problem.with_help("write stack.environment, which `-e NAME` chooses");
            return (stack.block(&stage).is_none() && !stack.incomplete).then_some(problem);
        }
        ("dependency", _) => output(name(0, "NAME"), name(2, "OUTPUT")),
        ("module", _) => output(name(0, "NAME"), name(1, "OUTPUT")),
        ("helm_release", _) => format!("write helm.{}.release", name(0, "NAME")),
        ("feature" | "values", Some(variable)) => {
            format!("declare variable \"{variable}\" {{}}, and write var.{variable}")
        }
        ("include", Some(_)) => format!(
            "included files share their names, so write local.{}",
            name(2, "NAME")
        ),
        ("self", Some(_)) => "a stage's own name is stage.name, or stage.id with its key".into(),
        // Every type of resource is named PROVIDER_THING.
        (_, Some(resource)) if root.contains('_') && written.parts.len() > 1 => {
            format!(
                "a resource is read through its stage: terraform.NAME.resources[\"{root}.{resource}\"], or an output of the module"
            )
        }
        _ => return None,
    };
    // Then it is rather the `var.` or `local.` that was forgotten.
    let is_declared = stack.variables.contains_key(root)
        || stack.blocks.iter().any(|it| it.address.name() == root);
    (!is_declared).then(|| Diagnostic::error(format!("unknown name `{root}`")).with_help(help))
}
