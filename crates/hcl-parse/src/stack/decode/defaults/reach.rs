//! What an expression waits for, before the references are linked.

use std::cell::RefCell;
use std::collections::{BTreeSet, HashMap};

use crate::eval::references;
use crate::stack::address::BlockAddress;
use crate::stack::configure::scope::block_address;
use crate::stack::model::body::Body;
use crate::stack::model::stack::Stack;
use crate::syntax::Expr;

pub(super) struct Reach<'a> {
    stack: &'a Stack,
    /// For each block, itself and those that it reads, as far back as the nearest stages.
    found: RefCell<HashMap<BlockAddress, BTreeSet<BlockAddress>>>,
}

impl<'a> Reach<'a> {
    pub fn new(stack: &'a Stack) -> Self {
        Self {
            stack,
            found: RefCell::default(),
        }
    }

    /// Whether `expr` reads a block that passes `test`: directly, or through blocks that are no stages.
    pub fn any(&self, expr: &Expr, test: impl Fn(&BlockAddress) -> bool) -> bool {
        let mut found = self.found.borrow_mut();
        blocks_in(expr).into_iter().any(|start| {
            let behind = found.entry(start).or_insert_with_key(|it| self.behind(it));
            behind.iter().any(&test)
        })
    }

    fn behind(&self, start: &BlockAddress) -> BTreeSet<BlockAddress> {
        let (mut seen, mut open) = (BTreeSet::new(), vec![start.clone()]);
        while let Some(address) = open.pop() {
            let is_stage = matches!(address, BlockAddress::Stage(..));
            let block = self.stack.block(&address).filter(|_| !is_stage);
            if seen.insert(address) {
                open.extend(block.into_iter().flat_map(|it| read_by(&it.body)));
            }
        }
        seen
    }
}

fn read_by(body: &Body) -> Vec<BlockAddress> {
    let own = body.arguments.iter().flat_map(|it| blocks_in(&it.expr));
    own.chain(body.blocks.iter().flat_map(read_by)).collect()
}

fn blocks_in(expr: &Expr) -> Vec<BlockAddress> {
    let all = references(expr);
    all.iter()
        .filter_map(|it| Some(block_address(it)?.0))
        .collect()
}
