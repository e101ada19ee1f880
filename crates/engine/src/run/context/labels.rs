//! `--label`: the stages that have a label.

use std::collections::BTreeSet;

use stack_hcl_parse::stack::{Block, Stack};
use stack_hcl_parse::syntax::{Diagnostic, Diagnostics};

use super::options::Options;
use super::pattern;
use crate::graph::stage_of;

/// The addresses of the blocks that have one of the labels. `None` if no label is asked for.
pub(crate) fn labelled(
    stack: &Stack,
    options: &Options,
) -> Result<Option<BTreeSet<String>>, Diagnostics> {
    let wanted = &options.labels;
    if wanted.is_empty() {
        return Ok(None);
    }
    let known: BTreeSet<&String> = stack.blocks().iter().flat_map(Block::labels).collect();
    let unknown = wanted.iter().filter(|label| !known.contains(label));
    let errors: Diagnostics = unknown.map(|label| no_such(label, &known)).collect();
    errors.or(())?;

    let has_one = |block: &&Block| block.labels().iter().any(|label| wanted.contains(label));
    let blocks = Vec::from_iter(stack.blocks().iter().filter(has_one).map(Block::address));
    let stages = Vec::from_iter(
        blocks
            .iter()
            .filter_map(|it| Some(stage_of(it)?.to_string())),
    );
    let mut overlaps = options.only.is_empty();
    for text in &options.only {
        let (name, _) = pattern::parse("--only", text)?;
        overlaps |= stages.iter().any(|stage| name.is_match(stage));
    }
    if !overlaps {
        let (only, labels) = (options.only.join("` or `"), wanted.join("` or `"));
        let message = format!("no stage matches `{only}` and has the label `{labels}`");
        let help = "a stage must match both `--only` and `--label`: leave one of them out";
        return Err(Diagnostic::error(message).with_help(help).into());
    }
    Ok(Some(blocks.iter().map(ToString::to_string).collect()))
}

fn no_such(label: &str, known: &BTreeSet<&String>) -> Diagnostic {
    let help = match Vec::from_iter(known.iter().map(|it| it.as_str())).join(", ") {
        all if all.is_empty() => format!("give a stage `labels = [{label:?}]`"),
        all => format!("the labels are {all}"),
    };
    Diagnostic::error(format!("no stage has the label `{label}`"))
        .with_help(help)
        .suggest(label, known)
}
