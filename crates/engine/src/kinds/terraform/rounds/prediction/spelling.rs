//! Targets as a person would type them.

use std::collections::BTreeSet;

use stack_hcl_parse::terraform::{Foresight, ModuleId, ModuleTree, NodeId, RootValues};

/// More addresses than this for one target are written as one, with `[*]`.
const MAX_INSTANCES: usize = 64;

/// Adds the instance keys without which a target inside a module with `count` or `for_each`
/// matches nothing.
pub(crate) struct Speller<'a> {
    tree: &'a ModuleTree,
    foresight: Foresight<'a>,
    /// The modules whose keys the source does not give.
    pub without_keys: BTreeSet<ModuleId>,
}

impl<'a> Speller<'a> {
    pub fn new(tree: &'a ModuleTree) -> Self {
        let foresight = Foresight::new(tree, RootValues::Defaults);
        Self {
            tree,
            foresight,
            without_keys: BTreeSet::new(),
        }
    }

    /// The addresses of a resource or a module call. An unknown key is `[*]`, which Terraform
    /// refuses, where leaving it out would be taken for a success.
    pub fn spell(&mut self, target: NodeId) -> Vec<String> {
        let Some(mut address) = self.tree.address(target) else {
            return Vec::new();
        };
        let above: Vec<ModuleId> = self.tree.ancestry(self.tree.node(target).module).collect();
        let mut prefixes = vec![String::new()];
        for (module, step) in above
            .iter()
            .rev()
            .skip(1)
            .zip(address.module.drain(..above.len() - 1))
        {
            let keys = self.keys(*module, MAX_INSTANCES / prefixes.len());
            let extend = |prefix: &String| {
                keys.iter()
                    .map(|key| format!("{prefix}{step}{key}."))
                    .collect::<Vec<_>>()
            };
            prefixes = prefixes.iter().flat_map(extend).collect();
        }
        prefixes
            .into_iter()
            .map(|prefix| format!("{prefix}{address}"))
            .collect()
    }

    /// Never empty.
    fn keys(&mut self, id: ModuleId, limit: usize) -> Vec<String> {
        let module = self.tree.module(id);
        let Some(call) = module.call.filter(|_| module.keyed) else {
            return vec![String::new()];
        };
        match self.foresight.instance_keys(call) {
            Some(keys) if (1..=limit).contains(&keys.len()) => {
                keys.iter().map(ToString::to_string).collect()
            }
            // A module that is off by default has this index once it is on.
            Some(keys) if keys.is_empty() && self.tree.settings(call).contains(&"count") => {
                vec!["[0]".to_owned()]
            }
            _ => {
                self.without_keys.insert(id);
                vec!["[*]".to_owned()]
            }
        }
    }
}
