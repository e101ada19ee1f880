//! Which provider configuration a name stands for in each module.

use std::collections::HashMap;

use super::tree::ModuleTree;
use crate::syntax::Span;
use crate::terraform::address::InstanceAddress;
use crate::terraform::node::{ModuleId, NodeId, NodeKind};
use crate::terraform::source::body::Block;
use crate::terraform::source::name::{Name, ProviderName};
use crate::terraform::source::requirements::{ProviderKey, ProviderSource, required};

impl ModuleTree {
    pub(crate) fn index_providers(&mut self) {
        for module in (0..self.modules.len()).map(ModuleId) {
            let contents = self.contents(module).clone();
            let mut own = HashMap::new();
            for (id, declaration) in contents.declarations() {
                if let Name::Provider(name) = &declaration.name {
                    own.insert(contents.requirements.key(name), id);
                }
            }
            // A configuration that is passed in replaces the module's own empty block. If that
            // block is not empty, Terraform reports an error.
            if let Some(call) = self.module(module).call {
                let (caller, span) = (self.node(call).module, self.node(call).span.clone());
                let passed = self.attribute(call, "providers");
                for (inner, outer) in passed.map_or(Vec::new(), ProviderName::passed_by) {
                    // An opaque module's own name for the provider is not known.
                    let source = if self.module(module).opaque {
                        self.contents(caller).requirements.source(&outer.name)
                    } else {
                        contents.requirements.source(&inner.name)
                    };
                    let provider = self.provider_or_default(caller, &outer, &span);
                    own.insert((source, inner.alias), provider);
                }
            }
            self.configurations.push(own);
        }
        // A provider that the root requires has a configuration even if only the state uses it.
        let root = self.contents(ModuleId::ROOT).folder.clone();
        for entry in required(&root) {
            let name = ProviderName::new(&entry.name, None);
            self.provider_or_default(ModuleId::ROOT, &name, &entry.name_span);
        }
    }

    fn find_provider(&self, module: ModuleId, key: &ProviderKey) -> Option<NodeId> {
        // An alias is never inherited.
        let levels = if key.1.is_some() { 1 } else { usize::MAX };
        let mut above = self.ancestry(module).take(levels);
        above.find_map(|module| self.configurations.get(module.0)?.get(key).copied())
    }

    /// The configuration that `module` means by `name` and `alias`, if any is declared or used.
    pub fn provider(&self, module: ModuleId, name: &str, alias: Option<&str>) -> Option<NodeId> {
        let source = self.contents(module).requirements.source(name);
        self.find_provider(module, &(source, alias.map(str::to_owned)))
    }

    /// Like Terraform, implies an empty configuration in the root where none is declared.
    pub(crate) fn provider_or_default(
        &mut self,
        module: ModuleId,
        name: &ProviderName,
        used_at: &Span,
    ) -> NodeId {
        let key = self.contents(module).requirements.key(name);
        if let Some(found) = self.find_provider(module, &key) {
            return found;
        }
        let home = match name.alias {
            Some(_) => module,
            None => ModuleId::ROOT,
        };
        let required = self.contents(home).requirements.0.iter();
        let local_names = required.filter_map(|(local, it)| (*it == key.0).then_some(local));
        let kind = NodeKind::Provider {
            name: local_names.min().unwrap_or(&name.name).clone(),
            type_name: key.0.type_name.clone(),
            alias: name.alias.clone(),
        };
        let id = self.add_node(home, kind, used_at);
        if let Some(own) = self.configurations.get_mut(home.0) {
            own.insert(key, id);
        }
        id
    }

    /// Every configuration that something in `module` could use.
    pub(crate) fn providers_in_reach(&self, module: ModuleId) -> Vec<NodeId> {
        let mut reach = HashMap::new();
        for above in self.ancestry(module) {
            for (key, id) in self.configurations.get(above.0).into_iter().flatten() {
                if above == module || key.1.is_none() {
                    reach.entry(key).or_insert(*id);
                }
            }
        }
        reach.into_values().collect()
    }

    /// Whether `module` declares `provider` or is passed it, and does not merely inherit it.
    #[doc(hidden)]
    pub fn is_given(&self, module: ModuleId, provider: NodeId) -> bool {
        let own = self.configurations.get(module.0);
        own.is_some_and(|own| own.values().any(|it| *it == provider))
    }

    /// The configuration that a state file calls `module.x.provider["host/ns/type"].alias`.
    pub fn provider_in_state(&self, text: &str) -> Option<NodeId> {
        let (module, rest) = text.split_once("provider[\"")?;
        let (source, rest) = rest.split_once("\"]")?;
        let module = match module.strip_suffix('.') {
            Some(path) => self.module_at(&path.parse::<InstanceAddress>().ok()?)?,
            None => ModuleId::ROOT,
        };
        // OpenTofu may add an instance key.
        let alias = rest.strip_prefix('.').and_then(|it| it.split('[').next());
        let key = (ProviderSource::parse(source), alias.map(str::to_owned));
        self.find_provider(module, &key)
    }

    /// The names of the arguments and nested blocks that a block sets, at any depth.
    pub fn settings(&self, id: NodeId) -> Vec<&str> {
        let mut names = Vec::new();
        let mut pending = Vec::from_iter(self.declaration(id).map(|it| &it.body));
        while let Some(body) = pending.pop() {
            names.extend(body.attributes.iter().map(|it| it.name.as_str()));
            names.extend(body.blocks.iter().map(Block::generates));
            pending.extend(body.blocks.iter().map(|block| &block.body));
        }
        names
    }
}
