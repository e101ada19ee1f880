//! Which of a block's expressions are references, and in what role.

use super::body::{Attribute, Block, Body};
use super::name::Name;
use crate::eval::Traversal;
use crate::terraform::node::Role;

#[derive(Clone, Debug)]
pub(crate) struct Use {
    pub role: Role,
    pub traversal: Traversal,
}

pub(crate) fn of(name: &Name, body: &Body) -> Vec<Use> {
    let mut collector = Collector::default();
    for attribute in &body.attributes {
        let Some(role) = role_of(name, &attribute.name) else {
            continue;
        };
        match (name, attribute.name.as_str()) {
            // Only the instance key in `vault.by[local.key]` or `to = a.b[local.key]` is a value.
            (Name::Module(_), "providers")
            | (Name::Resource(..), "provider")
            | (Name::Import(_), "provider" | "to") => collector.keys(attribute, &role),
            _ => collector.attribute(attribute, &role),
        }
    }
    for block in &body.blocks {
        if block.kind == "lifecycle" {
            collector.lifecycle(&block.body);
        } else {
            collector.block(block, &Role::Argument(block.generates().to_owned()));
        }
    }
    collector.uses
}

fn role_of(owner: &Name, argument: &str) -> Option<Role> {
    Some(match (owner, argument) {
        (Name::Variable(_), _) => return None,
        (Name::Local(_), _) | (Name::Output(_), "value") => Role::Value,
        (Name::Import(_), "id" | "identity") => Role::ImportId,
        (_, "count") => Role::Count,
        (_, "for_each") => Role::ForEach,
        (_, "depends_on") => Role::DependsOn,
        _ => Role::Argument(argument.to_owned()),
    })
}

#[derive(Default)]
struct Collector<'a> {
    uses: Vec<Use>,
    /// The names that enclosing `dynamic` blocks bind.
    iterators: Vec<&'a str>,
}

impl<'a> Collector<'a> {
    fn attribute(&mut self, attribute: &Attribute, role: &Role) {
        let free = |found: &&Traversal| !self.iterators.contains(&found.root.as_str());
        let found = attribute.references.iter().filter(free).cloned();
        self.uses.extend(found.map(|traversal| Use {
            role: role.clone(),
            traversal,
        }));
    }

    fn keys(&mut self, attribute: &Attribute, role: &Role) {
        let is_key = |found: &&Traversal| matches!(found.root.as_str(), "var" | "local" | "data");
        let found = attribute.references.iter().filter(is_key).cloned();
        self.uses.extend(found.map(|traversal| Use {
            role: role.clone(),
            traversal,
        }));
    }

    fn block(&mut self, block: &'a Block, role: &Role) {
        let is_dynamic = block.kind == "dynamic";
        if is_dynamic {
            // The collection is evaluated outside the iterator's scope.
            if let Some(collection) = block.body.attribute("for_each") {
                self.attribute(collection, role);
            }
            let named = block.body.attribute("iterator").and_then(Attribute::word);
            self.iterators.push(named.unwrap_or(block.generates()));
        }
        for attribute in &block.body.attributes {
            if !(is_dynamic && attribute.name == "for_each") {
                self.attribute(attribute, role);
            }
        }
        for nested in &block.body.blocks {
            self.block(nested, role);
        }
        if is_dynamic {
            self.iterators.pop();
        }
    }

    fn lifecycle(&mut self, body: &'a Body) {
        let general = Role::Argument("lifecycle".to_owned());
        for attribute in &body.attributes {
            match attribute.name.as_str() {
                "ignore_changes" => {}
                "replace_triggered_by" => self.attribute(attribute, &Role::ReplaceTriggeredBy),
                "enabled" => self.attribute(attribute, &Role::Count),
                _ => self.attribute(attribute, &general),
            }
        }
        for nested in &body.blocks {
            self.block(nested, &general);
        }
    }
}
