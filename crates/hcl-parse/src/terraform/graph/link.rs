//! Turns references into edges, as Terraform's graph builder does.

use std::collections::{BTreeMap, HashSet};

use super::tree::ModuleTree;
use crate::eval::{Step, Traversal};
use crate::terraform::address::{InstanceAddress, Mode};
use crate::terraform::node::{Edge, ModuleId, NodeId, NodeKind, Role};
use crate::terraform::source::body::{attribute_name, word};
use crate::terraform::source::folder::Declaration;
use crate::terraform::source::name::{Name, ProviderName};
use crate::terraform::source::uses::Use;

pub(crate) fn connect(tree: &mut ModuleTree) {
    tree.index_providers();
    for module in (0..tree.modules.len()).map(ModuleId) {
        let contents = tree.contents(module).clone();
        for (id, declaration) in contents.declarations() {
            connect_references(tree, id, declaration);
            connect_provider(tree, id, declaration);
        }
    }
    connect_imports(tree);
    connect_modules(tree);
    for node in &mut tree.nodes {
        let mut seen = HashSet::new();
        node.edges
            .retain(|edge| seen.insert((edge.to, edge.role.clone(), edge.attribute.clone())));
    }
    tree.index_dependents();
    if tree.contents.iter().any(|it| it.opaque.is_some()) {
        guess_in_unread_files(tree);
        guess_providers(tree);
        tree.index_dependents();
    }
}

fn connect_references(tree: &mut ModuleTree, id: NodeId, declaration: &Declaration) {
    let module = tree.node(id).module;
    for Use { role, traversal } in &declaration.uses {
        let Some((to, rest)) = tree.resolve(module, traversal) else {
            continue;
        };
        let (from, role) = reader(tree, id, role);
        if from != to {
            let mut edge = Edge::new(to, role, &traversal.span);
            edge.attribute = attribute_read(tree, to, rest).map(str::to_owned);
            tree.add_edge(from, edge);
        }
    }
}

/// A module's argument belongs to the variable that it sets.
fn reader(tree: &ModuleTree, id: NodeId, role: &Role) -> (NodeId, Role) {
    match (tree.called(id), role) {
        (Some(child), Role::Argument(name)) if !is_call_setting(name) => {
            match tree.declared(child, &Name::Variable(name.clone())) {
                Some(variable) => (variable, Role::Value),
                None => (tree.contents(child).opaque.unwrap_or(id), role.clone()),
            }
        }
        _ => (id, role.clone()),
    }
}

fn is_call_setting(name: &str) -> bool {
    matches!(name, "source" | "version" | "providers" | "lifecycle")
}

fn attribute_read<'a>(tree: &ModuleTree, target: NodeId, rest: &'a [Step]) -> Option<&'a str> {
    let is_keyed = tree.node(target).mode().is_some() && tree.is_keyed(target);
    rest.get(usize::from(is_keyed))?.name()
}

fn connect_provider(tree: &mut ModuleTree, id: NodeId, declaration: &Declaration) {
    let module = tree.node(id).module;
    for (name, span) in &declaration.function_providers {
        if let Some(provider) = tree.provider(module, &name.name, name.alias.as_deref())
            && provider != id
        {
            let role = Role::Argument("provider".to_owned());
            tree.add_edge(id, Edge::new(provider, role, span));
        }
    }
    let (Name::Resource(_, type_name, _) | Name::Action(type_name, _)) = &declaration.name else {
        return;
    };
    let chosen = declaration.body.attribute("provider");
    let name = chosen.and_then(|chosen| ProviderName::from_expression(chosen.expr.node()));
    let implied = type_name.split('_').next().unwrap_or_default();
    let name = name.unwrap_or_else(|| ProviderName::new(implied, None));
    let span = chosen.map_or(&declaration.header, |chosen| &chosen.value_span);
    let provider = tree.provider_or_default(module, &name, span);
    tree.add_edge(id, Edge::new(provider, Role::Provider, span));
}

fn connect_imports(tree: &mut ModuleTree) {
    let is_import = |id: &NodeId| matches!(tree.node(*id).kind, NodeKind::Import { .. });
    let imports: Vec<NodeId> = tree.nodes().map(|(id, _)| id).filter(is_import).collect();
    for import in imports {
        let Some(target) = import_target(tree, import) else {
            continue;
        };
        let span = tree.node(import).span.clone();
        for provider in tree.node(target).providers().collect::<Vec<_>>() {
            tree.add_edge(import, Edge::new(provider, Role::Provider, &span));
        }
        tree.add_edge(target, Edge::new(import, Role::Import, &span));
        tree.nodes[import.0].kind = NodeKind::Import { to: Some(target) };
    }
}

fn import_target(tree: &ModuleTree, import: NodeId) -> Option<NodeId> {
    let to = tree.attribute(import, "to")?.expr.node().as_traversal()?;
    let names = to.operators.iter().filter_map(|it| attribute_name(it));
    let names: Vec<&str> = word(&to.expr).into_iter().chain(names).collect();
    let mut address: InstanceAddress = names.join(".").parse().ok()?;
    let home = tree.module_address(tree.node(import).module);
    address.module.splice(..0, home.module);
    tree.resource(&address)
}

fn connect_modules(tree: &mut ModuleTree) {
    for id in (0..tree.nodes.len()).map(NodeId) {
        let span = tree.node(id).span.clone();
        let home = tree.module(tree.node(id).module);
        if let (Some(call), Some(whole)) = (home.call, home.whole) {
            let call_span = tree.node(call).span.clone();
            tree.add_edge(id, Edge::new(call, Role::Module, &call_span));
            tree.add_edge(whole, Edge::new(id, Role::Module, &span));
        }
        if tree.node(id).kind == NodeKind::Whole
            && let Some(call) = tree.called(id).and_then(|child| tree.module(child).call)
        {
            tree.add_edge(id, Edge::new(call, Role::Module, &span));
        }
    }
}

/// A file that could not be read may refer to anything in its module that does not depend on it.
fn guess_in_unread_files(tree: &mut ModuleTree) {
    for module in (0..tree.modules.len()).map(ModuleId) {
        let contents = tree.contents(module).clone();
        let Some(opaque) = contents.opaque.filter(|_| !tree.module(module).opaque) else {
            continue;
        };
        let after = tree.downstream([opaque]);
        let span = tree.node(opaque).span.clone();
        for (id, declaration) in contents.declarations() {
            let whole = tree.called(id).and_then(|child| tree.module(child).whole);
            let id = whole.unwrap_or(id);
            if !after.contains(&id) && !matches!(declaration.name, Name::Provider(_)) {
                tree.add_edge(opaque, Edge::new(id, Role::Value, &span));
            }
        }
    }
}

/// A file or module that could not be read is taken to use every provider in its reach, except
/// those whose configuration depends on it.
fn guess_providers(tree: &mut ModuleTree) {
    let mut candidates: BTreeMap<(bool, NodeId), Vec<NodeId>> = BTreeMap::new();
    for module in (0..tree.modules.len()).map(ModuleId) {
        let Some(opaque) = tree.contents(module).opaque else {
            continue;
        };
        for provider in tree.providers_in_reach(module) {
            // If two guesses would form a cycle, the first wins. Cluster providers go first, since
            // a service runs on a cluster more often than the reverse.
            let kind = tree.node(provider).provider_type();
            let is_service = !matches!(kind, Some("kubernetes" | "helm" | "kubectl"));
            let users = candidates.entry((is_service, provider)).or_default();
            users.push(opaque);
        }
    }
    for ((_, provider), users) in candidates {
        let before = tree.upstream([provider]);
        for user in users.into_iter().filter(|user| !before.contains(user)) {
            let span = tree.node(user).span.clone();
            tree.add_edge(user, Edge::new(provider, Role::Provider, &span));
        }
    }
}

impl ModuleTree {
    /// What reads the `each.value` of a resource or a module call, and in what role.
    pub fn readers_of_each_value(&self, id: NodeId) -> Vec<(NodeId, Role)> {
        let uses = self.declaration(id).into_iter().flat_map(|it| &it.uses);
        uses.filter(|it| it.traversal.root == "each" && it.traversal.name(0) != Some("key"))
            .map(|used| reader(self, id, &used.role))
            .collect()
    }

    /// The node that `traversal` means inside `module`, and the steps that are left over.
    pub(crate) fn resolve<'a>(
        &self,
        module: ModuleId,
        traversal: &'a Traversal,
    ) -> Option<(NodeId, &'a [Step])> {
        let steps = traversal.steps.as_slice();
        let name = |index| traversal.name(index).map(str::to_owned);
        let (name, used) = match traversal.root.as_str() {
            "count" | "each" | "self" | "path" | "terraform" | "tofu" => return None,
            "var" => (Name::Variable(name(0)?), 1),
            "local" => (Name::Local(name(0)?), 1),
            "module" => (Name::Module(name(0)?), 1),
            "resource" => (Name::Resource(Mode::Managed, name(0)?, name(1)?), 2),
            "data" => (Name::Resource(Mode::Data, name(0)?, name(1)?), 2),
            "ephemeral" => (Name::Resource(Mode::Ephemeral, name(0)?, name(1)?), 2),
            "action" if steps.len() > 1 => (Name::Action(name(0)?, name(1)?), 2),
            type_name => (Name::Resource(Mode::Managed, type_name.into(), name(0)?), 1),
        };
        let rest = steps.get(used..)?;
        let Some(found) = self.declared(module, &name) else {
            return Some((self.contents(module).opaque?, rest));
        };
        let Some(child) = self.called(found) else {
            return Some((found, rest));
        };
        // Only a literal key and a plain name select one output. Anything else is the module.
        let after_key = match rest {
            [Step::Key(_) | Step::Index(_), after @ ..] => after,
            _ => rest,
        };
        let output = match after_key {
            [Step::Attribute(output), after @ ..] => {
                let declared = self.declared(child, &Name::Output(output.clone()));
                let unread = || Some((self.contents(child).opaque?, rest));
                declared.map(|output| (output, after)).or_else(unread)
            }
            _ => None,
        };
        output.or(Some((self.module(child).whole?, &[])))
    }
}
