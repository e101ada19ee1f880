//! Groups the stages' cards into the blocks of the page's graph.

use std::collections::BTreeMap;

use super::cards::Card;
use super::layout::{self, Layout};
use crate::view::run::history::History;

pub(super) struct Graph<'a> {
    /// A block's id is its index here.
    blocks: Vec<Block<'a>>,
    pub layout: Layout,
}

/// Arrows join blocks, not their instances.
pub(super) struct Block<'a> {
    /// The ids of the blocks that run before this one.
    pub needs: Vec<usize>,
    /// The card of each instance, with its index among all cards.
    pub cards: Vec<(usize, &'a Card)>,
}

impl<'a> Graph<'a> {
    /// A teardown runs in reverse, so its arrows are reversed too.
    pub fn new(cards: &'a [Card], history: &History, is_teardown: bool) -> Self {
        let mut by_block: BTreeMap<&str, Vec<(usize, &Card)>> = BTreeMap::new();
        for (index, card) in cards.iter().enumerate() {
            by_block.entry(&card.block).or_default().push((index, card));
        }
        let order: BTreeMap<&str, usize> =
            history.order.iter().map(String::as_str).zip(0..).collect();
        let mut blocks = Vec::from_iter(by_block);
        blocks.sort_by_key(|(name, _)| order.get(name).copied().unwrap_or(usize::MAX));
        if is_teardown {
            blocks.reverse();
        }
        let ids: BTreeMap<&str, usize> = blocks.iter().map(|(name, _)| *name).zip(0..).collect();
        let mut needs = vec![Vec::new(); blocks.len()];
        for (id, (name, _)) in blocks.iter().enumerate() {
            let nearest = history.nearest(name, |other| ids.contains_key(other));
            for &other in nearest.into_iter().filter_map(|other| ids.get(other)) {
                match (other == id, is_teardown) {
                    (true, _) => {}
                    (false, true) => needs[other].push(id),
                    (false, false) => needs[id].push(other),
                }
            }
        }
        Self {
            layout: layout::arrange(&needs),
            blocks: (blocks.into_iter().zip(needs))
                .map(|((_, cards), needs)| Block { needs, cards })
                .collect(),
        }
    }

    pub fn block(&self, id: &usize) -> Option<&Block<'a>> {
        self.blocks.get(*id)
    }
}
