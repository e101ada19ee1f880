//! The questions that the analysis answers, and the state that keeps each answer.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use super::shape::{Confidence, Shape, Unknown};
use crate::syntax::SourceFile;
use crate::terraform::address::InstanceKey;
use crate::terraform::graph::tree::ModuleTree;
use crate::terraform::node::{ModuleId, NodeId};

/// How deep evaluation may nest before it stops and works out the innermost value first. See
/// `settle`.
pub(super) const MAX_DEPTH: usize = 48;

/// The analysis may take this many steps for each node, plus the base. Once they are used up,
/// everything counts as known.
const STEPS_PER_NODE: usize = 1_000;
const BASE_STEPS: usize = 500_000;

/// What the root's variables are taken to be.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum RootValues {
    Defaults,
    Any,
}

/// Predicts which values of a module tree are unknown in its first plan.
pub struct Foresight<'a> {
    pub(super) tree: &'a ModuleTree,
    pub(super) root_values: RootValues,
    /// File functions start from the root's folder.
    pub(super) root_file: Arc<SourceFile>,
    settled: HashMap<Slot, Shape>,
    in_progress: HashSet<Slot>,
    postponed: Option<Slot>,
    pub(super) depth: usize,
    steps_left: usize,
}

/// Something whose shape is worked out once and then kept.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Slot {
    /// Of a local, a variable or an output.
    Value(NodeId),
    /// A block's argument, by position.
    Argument(NodeId, usize),
    /// What a data source or an ephemeral resource returns.
    Deferral(NodeId),
}

/// Where an expression stands.
#[derive(Clone)]
pub(super) struct Position {
    pub(super) module: ModuleId,
    /// The block whose `for_each` gives `each` its value.
    pub(super) block: NodeId,
    pub(super) bound: Vec<(String, Shape)>,
}

impl Position {
    pub(super) fn new(module: ModuleId, block: NodeId) -> Self {
        Self {
            module,
            block,
            bound: Vec::new(),
        }
    }
}

impl<'a> Foresight<'a> {
    pub fn new(tree: &'a ModuleTree, root_values: RootValues) -> Self {
        Self {
            tree,
            root_values,
            root_file: SourceFile::new(tree.module(ModuleId::ROOT).dir.join("main.tf"), "", ""),
            settled: HashMap::new(),
            in_progress: HashSet::new(),
            postponed: None,
            depth: 0,
            steps_left: BASE_STEPS + STEPS_PER_NODE * tree.nodes.len(),
        }
    }

    /// How sure it is that a block has an instance. It is `None` if the block has none.
    pub fn exists(&mut self, block: NodeId) -> Option<Confidence> {
        self.settle(|this| this.presence(block))
    }

    /// Why an argument such as `count` or `for_each` is unknown as a whole, if it is.
    pub fn unknown_argument(&mut self, block: NodeId, name: &str) -> Option<Unknown> {
        self.settle(|this| this.argument(block, name)?.unknown())
    }

    /// Why any part of an argument is unknown, if one is.
    pub fn unknown_within(&mut self, block: NodeId, name: &str) -> Option<Unknown> {
        self.settle(|this| {
            let shape = this.argument(block, name)?;
            this.unknown_in(&shape)
        })
    }

    /// Whether a data source is read only during apply.
    pub fn is_deferred(&mut self, data: NodeId) -> bool {
        self.settle(|this| this.slot(Slot::Deferral(data)).unknown().is_some())
    }

    /// The string at `path` inside an argument, if it is a constant.
    pub fn text(&mut self, block: NodeId, argument: &str, path: &[&str]) -> Option<String> {
        self.settle(|this| {
            let mut shape = this.argument(block, argument)?;
            for name in path {
                shape = this.index(&shape, &Shape::string(*name));
            }
            shape.text()
        })
    }

    /// The instances of a block with `count` or `for_each`, if the source says which they are.
    pub fn instance_keys(&mut self, block: NodeId) -> Option<Vec<InstanceKey>> {
        self.settle(|this| {
            let is_counted = this.argument(block, "count").is_some();
            let keys = this.keys(block)?;
            Some(match is_counted {
                true => (0..).map(InstanceKey::Index).take(keys.len()).collect(),
                false => keys.into_iter().map(InstanceKey::Name).collect(),
            })
        })
    }

    /// Answers `question` with a bounded stack, however long a chain of locals is: evaluation
    /// that gets too deep is given up, and starts again once the slot that it reached is settled.
    fn settle<T>(&mut self, question: impl Fn(&mut Self) -> T) -> T {
        loop {
            let answer = question(self);
            let Some(first) = self.postponed.take() else {
                return answer;
            };
            let mut waiting = vec![first];
            while let Some(slot) = waiting.pop() {
                self.in_progress.remove(&slot);
                self.slot(slot);
                if let Some(deeper) = self.postponed.take() {
                    self.in_progress.insert(slot);
                    waiting.extend([slot, deeper]);
                }
            }
        }
    }

    pub(super) fn slot(&mut self, slot: Slot) -> Shape {
        if let Some(shape) = self.settled.get(&slot) {
            return shape.clone();
        }
        // A slot that needs itself is a cycle, which Terraform will report.
        if self.postponed.is_some() || self.in_progress.contains(&slot) {
            return Shape::Known;
        }
        if self.depth > MAX_DEPTH {
            self.postponed = Some(slot);
            return Shape::Known;
        }
        self.in_progress.insert(slot);
        self.depth += 1;
        let shape = self.compute(slot);
        self.depth -= 1;
        self.in_progress.remove(&slot);
        if self.postponed.is_none() {
            self.settled.insert(slot, shape.clone());
        }
        shape
    }

    /// Takes one step, if any is left.
    pub(super) fn spend(&mut self) -> bool {
        self.steps_left = self.steps_left.saturating_sub(1);
        self.steps_left > 0 && self.postponed.is_none()
    }
}
