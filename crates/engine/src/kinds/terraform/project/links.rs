//! How a Terraform stage's references to other blocks reach what others read from it.

use stack_hcl_parse::stack::{Block, Via};
use stack_hcl_parse::syntax::{Diagnostics, Span};
use stack_hcl_parse::terraform::{ModuleTree, NodeId, NodeSet};

use crate::graph::{Export, Links};
use crate::kinds::terraform::rounds;

pub(crate) struct ModuleLinks {
    tree: ModuleTree,
    /// One for each reference of the block; `None` if the whole stage waits for it.
    entries: Vec<Option<Entry>>,
}

/// Where a reference enters the module, and all that waits for it there.
struct Entry {
    node: Option<NodeId>,
    behind: NodeSet,
}

impl ModuleLinks {
    pub(crate) fn new(block: &Block, tree: ModuleTree) -> Result<Self, Diagnostics> {
        let gates = rounds::gates(&tree, &block.declared_gates(), &NodeSet::new())?;
        let entry = |node: Option<NodeId>, seeds: NodeSet| Entry {
            node,
            behind: rounds::behind(&tree, &gates, seeds),
        };
        let entries = (block.references().iter())
            .map(|reference| match &reference.via {
                Via::Input(name) => Some(entry(
                    tree.variable(name),
                    tree.variable(name).into_iter().collect(),
                )),
                Via::Gate(index) => {
                    let declared = || gates.iter().filter(|gate| gate.declared == Some(*index));
                    let seeds = declared()
                        .flat_map(|gate| gate.users.iter().copied())
                        .collect();
                    Some(entry(declared().next().map(|gate| gate.subject), seeds))
                }
                _ => None,
            })
            .collect();
        Ok(Self { tree, entries })
    }

    fn node_of(&self, export: &Export) -> Option<NodeId> {
        match export {
            Export::Output(name) => self.tree.output(name),
            Export::Resource(address) => self.tree.resource(&address.parse().ok()?),
        }
    }
}

impl Links for ModuleLinks {
    fn needed_for(&self, export: &Export) -> Vec<usize> {
        let node = self.node_of(export);
        let needs = |entry: &Option<Entry>| match (entry, node) {
            (Some(entry), Some(node)) => entry.behind.contains(&node),
            _ => true,
        };
        (0..self.entries.len())
            .filter(|position| needs(&self.entries[*position]))
            .collect()
    }

    fn path(&self, export: &Export, reference: usize) -> Vec<(String, Span)> {
        let entry = self.entries[reference]
            .as_ref()
            .and_then(|entry| entry.node);
        let Some((from, to)) = self.node_of(export).zip(entry) else {
            return Vec::new();
        };
        self.tree
            .chain(from, to)
            .into_iter()
            .map(|(node, span)| (self.tree.label(node), span))
            .collect()
    }
}
