//! Writes the `moved` block of a rename, so that it fits those that are there.

use super::derived::Stage;
use super::draft::Renaming;
use crate::stack::address::{BlockAddress, StageAddress};
use crate::stack::editor::outline::Outline;
use crate::stack::editor::outline::node::Node;
use crate::stack::model::stack::Moved;

pub(super) fn record(stage: &Stage<'_, '_>, renaming: &mut Renaming) -> Result<(), String> {
    let moves = &stage.stack.moves;
    let address =
        |name: &str, key: Option<&str>| StageAddress::new(stage.kind, name, key.map(str::to_owned));
    let (old, new) = (address(stage.old, None), address(stage.new, None));
    let block_of = |moved: &Moved| {
        let is_it = |(outline, block): &(&Outline, &Node)| {
            outline.file.path() == moved.span.file().path()
                && block.range.start == moved.span.range().start
        };
        stage.view.blocks().find(is_it)
    };

    // Back to an earlier name. An environment may be at any step of the chain, so all its other
    // names must still lead here.
    let names = |moved: &Moved, block: &BlockAddress| {
        moved.from.block() == *block || moved.to.block() == *block
    };
    let mut deleted = None;
    if moves.iter().any(|it| names(it, &new.block())) {
        let from = |name: &StageAddress| moves.iter().find(|it| it.from == *name);
        let mut chain = std::iter::successors(from(&new), |it| from(&it.to)).take(moves.len());
        let mut involved = moves.iter().filter(|it| names(it, &new.block()));
        let is_plain = involved.all(|it| it.from.key.is_none() && it.to.key.is_none());
        let (Some(first), true) = (from(&new), is_plain && chain.any(|it| it.to == old)) else {
            return Err(format!(
                "`{new}` is taken by a `moved` block: delete that once every environment has been applied"
            ));
        };
        deleted = block_of(first);
        let earlier = moves.iter().find(|it| it.to == new).and_then(block_of);
        if let Some((outline, block)) = earlier
            && let Some(chain) = block.child("to").and_then(|it| it.chains.first())
        {
            renaming.replace(outline.span(&chain.range), first.to.to_string());
        }
    }

    // Only one block can lead from the bare name, so if one does, each instance needs its own.
    let mut pairs = vec![(old.clone(), new)];
    if moves.iter().any(|it| it.from == old) {
        let why = format!(
            "a `moved` block leads from `{old}` already, and the stage's keys are not known: delete it once every environment has been applied"
        );
        let keys = stage.keys().ok_or(why)?.into_iter();
        pairs = Vec::from_iter(
            keys.map(|key| (address(stage.old, Some(key)), address(stage.new, Some(key)))),
        );
    }
    let blocks = pairs
        .iter()
        .map(|(from, to)| format!("moved {{\n  from = {from}\n  to   = {to}\n}}"));
    let text = Vec::from_iter(blocks)
        .join("\n\n")
        .replace("${", "$${")
        .replace("%{", "%%{");

    // The first block that fits a name wins, so those for the stage's instances have to come first.
    let last = moves.iter().rfind(|it| it.from.block() == old.block());
    let own = (stage.declaration.outline, stage.declaration.node);
    let (outline, after) = match (last.and_then(block_of), deleted) {
        (None, Some((outline, block))) => {
            renaming.replace(outline.span(&block.range), text);
            return Ok(());
        }
        (last, _) => last.unwrap_or(own),
    };
    let rest_of_line = outline
        .text(after.range.end..outline.file.text().len())
        .lines()
        .next();
    let end = after.range.end
        + rest_of_line
            .filter(|it| !it.contains("/*"))
            .map_or(0, str::len);
    renaming.insert(outline, end, format!("\n\n{text}"));
    if let Some((outline, block)) = deleted {
        renaming.delete(outline, &block.range);
    }
    Ok(())
}
