//! A stage that interleaves with others is applied in parts: each does what needs no later stage.

use std::collections::{BTreeMap, BTreeSet};

use stack_hcl_parse::stack::{Block, BlockAddress, Reads, Reference};
use stack_hcl_parse::syntax::{Diagnostics, Span};

/// What is read from a stage before all of it is applied, and by which blocks.
pub(crate) type EarlyReads = BTreeMap<Export, BTreeSet<BlockAddress>>;

/// What another block can read of a stage without waiting for all of it.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Export {
    Output(String),
    Resource(String),
}

impl Export {
    pub(super) fn read_by(reference: &Reference) -> Option<Self> {
        match &reference.reads {
            Reads::Output(name) => Some(Self::Output(name.clone())),
            Reads::Resource(address) => Some(Self::Resource(address.clone())),
            Reads::Whole => None,
        }
    }
}

/// The inputs and gates of a stage that one of its parts has to do without.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct LateLinks {
    pub inputs: BTreeSet<String>,
    pub gates: BTreeSet<usize>,
}

/// How a stage's references to other blocks reach what others read from it.
pub(crate) trait Links {
    /// The references of the block, by position, that have to be answered before `export` exists.
    fn needed_for(&self, export: &Export) -> Vec<usize>;

    /// The steps inside the stage that lead from `export` to the block's `reference`.
    fn path(&self, export: &Export, reference: usize) -> Vec<(String, Span)>;
}

/// Gives `None` for a block that cannot be applied in parts.
pub(crate) type LinksOf<'a> = &'a dyn Fn(&Block) -> Result<Option<Box<dyn Links>>, Diagnostics>;
