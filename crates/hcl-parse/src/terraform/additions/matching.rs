//! Which of a stack's providers a module takes, and under which names.

use std::collections::HashSet;

use super::given::GivenProvider;
use crate::syntax::{Diagnostic, Diagnostics};
use crate::terraform::graph::tree::ModuleTree;
use crate::terraform::node::{ModuleId, NodeId};
use crate::terraform::source::requirements::{ProviderKey, ProviderSource, required, source_in};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Need {
    No,
    /// Only a part of the module that could not be read may use it.
    Maybe,
    Yes,
}

pub(crate) struct Match<'a> {
    pub provider: &'a GivenProvider,
    pub need: Need,
    /// The root's name for the provider.
    pub local_name: String,
    /// The source address to require under that name, if the root does not know it.
    pub requirement: Option<String>,
    /// The root has a block for it that sets nothing.
    pub has_empty_block: bool,
    /// A block of the root, or else of a child, that configures the same provider.
    rival: Option<NodeId>,
}

impl ModuleTree {
    /// `in_state` are the providers that the state's resources use, as it writes them.
    pub(crate) fn matches<'a>(
        &self,
        providers: &'a [GivenProvider],
        in_state: &[String],
    ) -> Vec<Match<'a>> {
        let stored: Vec<_> = in_state.iter().filter_map(|it| of_root(it)).collect();
        let root = &self.contents(ModuleId::ROOT).requirements;
        let mut providers = Vec::from_iter(providers);
        // Two blocks may mean one provider: by its type, and by the module's name for it.
        providers.sort_by_key(|it| (!it.is_own, !root.0.contains_key(&it.name)));
        let mut taken = HashSet::new();
        let one = |provider: &'a GivenProvider| {
            let (source, address) = self.source_named(&provider.name, &stored);
            let key = (source, provider.alias.clone());
            let node = self.configurations.first().and_then(|it| it.get(&key));
            let node = node.copied();
            let is_stored = |(address, alias): &(&str, Option<&str>)| {
                ProviderSource::parse(address) == key.0 && *alias == key.1.as_deref()
            };
            let may_hide_a_use = |module| {
                self.contents(module).opaque.is_some()
                    && (module == ModuleId::ROOT || key.1.is_none())
            };
            let need = if node.is_some_and(|it| self.is_configured(it)) || taken.contains(&key) {
                Need::No
            } else if node.is_some() || stored.iter().any(is_stored) {
                Need::Yes
            } else if self.modules().any(|(id, _)| may_hide_a_use(id)) {
                Need::Maybe
            } else {
                Need::No
            };
            let known_names = root.0.iter().filter(|(_, source)| **source == key.0);
            // The engine looks a configuration up by the name that the root requires it under.
            let is_implied = root.source(&provider.name) == key.0;
            let known_name = (known_names.map(|(name, _)| name))
                .min_by_key(|name| (**name != provider.name, *name))
                .or(is_implied.then_some(&provider.name));
            let block = node.and_then(|it| self.declaration(it));
            let found = Match {
                provider,
                need,
                local_name: known_name.unwrap_or(&provider.name).clone(),
                requirement: known_name.is_none().then_some(address),
                has_empty_block: block.is_some(),
                rival: self.configured_block(&key),
            };
            taken.insert(key);
            found
        };
        providers.into_iter().map(one).collect()
    }

    /// The provider that a block's name means, and its source address. The name is the root's own
    /// for it, or else its type, or else a child's name for it.
    fn source_named(
        &self,
        name: &str,
        stored: &[(&str, Option<&str>)],
    ) -> (ProviderSource, String) {
        let root = &self.contents(ModuleId::ROOT).requirements;
        let implied = root.source(name);
        let mut used = self.configurations.first().into_iter().flatten();
        if root.0.contains_key(name) || used.any(|(key, _)| key.0 == implied) {
            return (implied, name.to_owned());
        }
        let entries = self.contents.iter().flat_map(|it| required(&it.folder));
        let entries = entries.map(|it| (&*it.name, source_in(it.expr.node()).unwrap_or(&it.name)));
        let entries: Vec<(&str, &str)> = entries.collect();
        let mut addresses = (entries.iter().map(|it| it.1)).chain(stored.iter().map(|it| it.0));
        let by_type = addresses.find(|address| ProviderSource::parse(address).type_name == name);
        let by_name = || Some(entries.iter().find(|it| it.0 == name)?.1);
        let address = by_type.or_else(by_name).unwrap_or(name);
        (ProviderSource::parse(address), address.to_owned())
    }

    /// An empty block only says that the module expects a configuration.
    fn is_configured(&self, provider: NodeId) -> bool {
        self.settings(provider).iter().any(|name| *name != "alias")
    }

    fn configured_block(&self, key: &ProviderKey) -> Option<NodeId> {
        let mut blocks = self.configurations.iter().filter_map(|it| it.get(key));
        blocks.find(|it| self.is_configured(**it)).copied()
    }

    /// The errors and warnings about `providers`, for a tree that was read without them.
    pub(crate) fn provider_problems(&self, matches: &[Match<'_>]) -> Diagnostics {
        matches.iter().filter_map(|it| self.problem(it)).collect()
    }

    fn problem(&self, found: &Match<'_>) -> Option<Diagnostic> {
        let (label, span) = (found.provider.label(), &found.provider.span);
        if found.provider.is_withheld && found.need == Need::Yes {
            let message = format!("this stage needs {label}, and does not wait for what it reads");
            return Some(Diagnostic::error(message).at(span, "").with_help(
                "give the stage a `provider` block of its own; a stack's provider is not for the \
                 stages that it reads, or for a module that no longer names it",
            ));
        }
        if !found.provider.is_own {
            return None;
        }
        let Some(rival) = found.rival else {
            let warning = Diagnostic::warning(format!("the module does not use {label}"));
            let help = "check the block's name and its `alias`, or remove it";
            return (found.need == Need::No).then(|| warning.at(span, "").with_help(help));
        };
        let module = self.module_address(self.node(rival).module).to_string();
        let module = Some(module).filter(|it| !it.is_empty());
        let message = format!(
            "{} configures {label} itself, at {}",
            module.as_deref().unwrap_or("the module"),
            self.node(rival).span
        );
        let help = "remove one of the two blocks; `generate` can put another file in the place of \
                    the module's, or add an override file";
        Some(match found.need {
            Need::No => (Diagnostic::error(message))
                .at(span, "this block would have no effect")
                .with_help(help),
            _ => Diagnostic::warning(message).at(span, "this block is only for the rest"),
        })
    }
}

/// The source address and the alias in `provider["host/namespace/type"].alias`.
fn of_root(in_state: &str) -> Option<(&str, Option<&str>)> {
    let (address, rest) = in_state.strip_prefix("provider[\"")?.split_once("\"]")?;
    Some((address, rest.strip_prefix('.')))
}
