//! Orders blocks that refer to each other, by giving stages early parts.

use std::collections::{BTreeMap, BTreeSet};

use stack_hcl_parse::stack::Block;
use stack_hcl_parse::syntax::Diagnostics;

use super::node::{Node, NodeId, NodeMap};
use super::parts::{EarlyReads, Export, Links, LinksOf};

/// Blocks are named by their positions in `blocks`, and references by theirs in a block.
pub(super) struct Builder<'a> {
    pub blocks: &'a [Block],
    /// For each reference of each block, the block that it names. Then come the stages whose states
    /// it reads, which are never on a cycle with it.
    pub targets: &'a [Vec<Option<usize>>],
    pub nodes: NodeMap<Node>,
    pub links: BTreeMap<usize, Box<dyn Links>>,
    /// The node that completes each block.
    whole: Vec<Option<NodeId>>,
    /// The latest early part of each block.
    early: BTreeMap<usize, NodeId>,
}

impl<'a> Builder<'a> {
    pub(super) fn new(blocks: &'a [Block], targets: &'a [Vec<Option<usize>>]) -> Self {
        let whole = vec![None; blocks.len()];
        Self {
            blocks,
            targets,
            nodes: NodeMap::default(),
            links: BTreeMap::new(),
            whole,
            early: BTreeMap::new(),
        }
    }

    /// Adds one strongly connected component, all of whose dependencies have been added. The blocks
    /// that stay in `left` are on a cycle that no early part breaks, or behind one.
    pub(super) fn add_component(
        &mut self,
        left: &mut BTreeSet<usize>,
        links_of: LinksOf<'_>,
    ) -> Result<(), Diagnostics> {
        self.add_complete(left);
        for &member in left.iter() {
            self.links
                .extend(links_of(&self.blocks[member])?.map(|links| (member, links)));
        }
        while let Some(stage) = self.stage_with_something_to_give(left) {
            self.add(stage, Some(EarlyReads::new()));
            self.add_complete(left);
        }
        Ok(())
    }

    fn add_complete(&mut self, left: &mut BTreeSet<usize>) {
        while let Some(&block) = left
            .iter()
            .find(|block| self.unanswered(**block).next().is_none())
        {
            self.add(block, None);
            left.remove(&block);
        }
    }

    /// A stage that could answer a waiting reference now, from a part of its module.
    fn stage_with_something_to_give(&self, left: &BTreeSet<usize>) -> Option<usize> {
        let waiting = left.iter().flat_map(|&block| {
            self.unanswered(block)
                .map(move |reference| (block, reference))
        });
        waiting.into_iter().find_map(|(block, reference)| {
            let (stage, needed) = self.needs(block, reference)?;
            let late: BTreeSet<usize> = self.unanswered(stage).collect();
            needed
                .iter()
                .all(|link| !late.contains(link))
                .then_some(stage)
        })
    }

    /// The stage that a reference reads a part of, and that stage's references which the part needs.
    pub(super) fn needs(&self, block: usize, reference: usize) -> Option<(usize, Vec<usize>)> {
        let stage = self.targets[block][reference].filter(|stage| *stage != block)?;
        let export = Export::read_by(self.blocks[block].references().get(reference)?)?;
        Some((stage, self.links.get(&stage)?.needed_for(&export)))
    }

    pub(super) fn unanswered(&self, block: usize) -> impl Iterator<Item = usize> {
        (0..self.targets[block].len()).filter(move |&reference| {
            self.targets[block][reference].is_some() && self.answer(block, reference).is_none()
        })
    }

    fn answer(&self, block: usize, reference: usize) -> Option<NodeId> {
        self.whole[self.targets[block][reference]?].or_else(|| {
            let (stage, needed) = self.needs(block, reference)?;
            let part = *self.early.get(&stage)?;
            let given = |link: &usize| {
                self.targets[stage][*link].is_none() || self.nodes[part].answers[*link].is_some()
            };
            needed.iter().all(given).then_some(part)
        })
    }

    pub(super) fn add(&mut self, block: usize, early: Option<EarlyReads>) {
        let source = &self.blocks[block];
        let answers: Vec<_> = (0..self.targets[block].len())
            .map(|reference| self.answer(block, reference))
            .collect();
        for (reference, answer) in source.references().iter().zip(&answers) {
            if let Some(reads) = answer.and_then(|node| self.nodes[node].early.as_mut())
                && let Some(export) = Export::read_by(reference)
            {
                reads
                    .entry(export)
                    .or_default()
                    .insert(source.address().clone());
            }
        }
        let (previous, is_early) = (self.early.get(&block).copied(), early.is_some());
        let node = self.nodes.push(Node {
            block,
            answers,
            previous,
            early,
        });
        if is_early {
            self.early.insert(block, node);
        } else {
            self.whole[block] = Some(node);
        }
    }
}
