//! Which provider each of a module's local names stands for.

use std::collections::HashMap;

use hcl::edit::expr::{Expression, ObjectKey};

use super::body::{Attribute, word};
use super::folder::Folder;
use super::name::ProviderName;

/// A provider's source address. The host is left out, as each engine has its own default.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct ProviderSource {
    namespace: String,
    pub type_name: String,
}

impl ProviderSource {
    pub fn parse(text: &str) -> Self {
        let text = text.to_lowercase();
        let mut parts = text.rsplit('/');
        let type_name = parts.next().unwrap_or_default().to_owned();
        let namespace = match parts.next() {
            Some(namespace) if namespace != "-" => namespace,
            _ if type_name == "terraform" => "builtin",
            _ => "hashicorp",
        };
        Self {
            namespace: namespace.to_owned(),
            type_name,
        }
    }
}

/// A folder's `required_providers`.
#[derive(Debug, Default)]
pub(crate) struct Requirements(pub HashMap<String, ProviderSource>);

impl Requirements {
    pub fn of(folder: &Folder) -> Self {
        let entries = required(folder).map(|entry| {
            let source = source_in(entry.expr.node()).unwrap_or(&entry.name);
            (entry.name.clone(), ProviderSource::parse(source))
        });
        Self(entries.collect())
    }

    pub fn source(&self, local_name: &str) -> ProviderSource {
        let required = self.0.get(local_name).cloned();
        required.unwrap_or_else(|| ProviderSource::parse(local_name))
    }

    pub fn key(&self, name: &ProviderName) -> ProviderKey {
        (self.source(&name.name), name.alias.clone())
    }
}

pub(crate) fn required(folder: &Folder) -> impl Iterator<Item = &Attribute> {
    let settings = folder.settings.iter();
    let blocks = settings.flat_map(|it| it.body.blocks_of("required_providers"));
    blocks.flat_map(|block| &block.body.attributes)
}

pub(crate) fn source_in(requirement: &Expression) -> Option<&str> {
    requirement.as_object()?.iter().find_map(|(key, value)| {
        let key = match key {
            ObjectKey::Ident(name) => name.as_str(),
            ObjectKey::Expression(key) => word(key)?,
        };
        value.expr().as_str().filter(|_| key == "source")
    })
}

/// Configurations are inherited by source address and alias, not by local name.
pub(crate) type ProviderKey = (ProviderSource, Option<String>);
