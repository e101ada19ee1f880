//! Shows a cycle as a path, with each reference labelled.

use std::collections::HashMap;

use stack_hcl_parse::stack::BlockAddress;
use stack_hcl_parse::syntax::Diagnostic;

use super::component::Builder;
use super::parts::Export;

/// A block, and one of its references by position.
type Hop = (usize, usize);

/// `start` is a block that can never run.
pub(super) fn report(builder: &Builder<'_>, start: usize) -> Diagnostic {
    let hops = follow(builder, start);
    let address = |block: usize| builder.blocks[block].address();
    let path: Vec<String> = hops
        .iter()
        .chain(hops.first())
        .map(|(block, _)| address(*block).to_string())
        .collect();
    let mut diagnostic = Diagnostic::error(format!("dependency cycle: {}", path.join(" → ")));

    let mut labels = Vec::new();
    for (&(block, position), &(next, onward)) in hops.iter().zip(hops.iter().cycle().skip(1)) {
        let reference = &builder.blocks[block].references()[position];
        labels.push((
            format!("{} waits for {}", address(block), reference.target),
            reference.span.clone(),
        ));
        if let Some((links, export)) = builder.links.get(&next).zip(Export::read_by(reference)) {
            let inside = links.path(&export, onward).into_iter();
            labels.extend(
                inside.map(|(node, span)| (format!("in {}, through {node}", address(next)), span)),
            );
        }
    }
    for (number, (label, span)) in labels.iter().enumerate() {
        diagnostic = diagnostic.at(span, format!("{}. {label}", number + 1));
    }

    let could_interleave = hops.iter().any(|&(block, position)| {
        let reference = &builder.blocks[block].references()[position];
        Export::read_by(reference).is_none()
            && matches!(reference.target, BlockAddress::Stage(..))
            && builder.targets[block][position]
                .is_some_and(|stage| stage != block && builder.links.contains_key(&stage))
    });
    diagnostic.with_help(if could_interleave {
        "remove one of these references, or wait for only a part of the Terraform stage: \
         `outputs.NAME` or `resources[\"ADDRESS\"]`"
    } else {
        "remove one of these references"
    })
}

/// Follows references that cannot be answered until one comes up again.
fn follow(builder: &Builder<'_>, start: usize) -> Vec<Hop> {
    let mut hops: Vec<Hop> = Vec::new();
    let mut seen = HashMap::new();
    let mut next = builder
        .unanswered(start)
        .next()
        .map(|reference| (start, reference));
    while let Some(hop @ (block, reference)) = next {
        if let Some(first) = seen.insert(hop, hops.len()) {
            return hops.split_off(first);
        }
        hops.push(hop);
        let needed = builder.needs(block, reference).map(|(_, needed)| needed);
        next = builder.targets[block][reference].and_then(|target| {
            let mut stuck = builder.unanswered(target);
            Some((
                target,
                stuck.find(|link| needed.as_ref().is_none_or(|needed| needed.contains(link)))?,
            ))
        });
    }
    hops
}
