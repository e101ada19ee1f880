//! The graph, and the questions that it answers.

use crate::eval::Value;
use crate::terraform::source::added::AddedFiles;
use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::interface::Interface;
use super::search::{reachable, shortest};
use crate::syntax::{Diagnostics, Span};
use crate::terraform::address::{InstanceAddress, ModuleStep, ResourceStep};
use crate::terraform::node::{Edge, Module, ModuleId, Node, NodeId, NodeKind, NodeSet, Role};
use crate::terraform::source::body::Attribute;
use crate::terraform::source::folder::{Declaration, Folder};
use crate::terraform::source::manifest::Manifest;
use crate::terraform::source::name::Name;
use crate::terraform::source::requirements::{ProviderKey, Requirements};

/// A root module and all that it calls, as a graph of references between blocks.
///
/// It has the edges of Terraform's own graph, so it may have cycles where that has, and also
/// between opaque modules.
pub struct ModuleTree {
    pub(crate) nodes: Vec<Node>,
    pub(crate) modules: Vec<Module>,
    pub(crate) contents: Vec<Contents>,
    pub(crate) called: HashMap<NodeId, ModuleId>,
    /// For each module, the provider configurations that it declares or is passed.
    pub(crate) configurations: Vec<HashMap<ProviderKey, NodeId>>,
    pub(crate) interface: Interface,
    pub(crate) warnings: Diagnostics,
    pub(crate) added: AddedFiles,
    /// The value of each variable that configures a provider from the stack file.
    pub(crate) given_settings: BTreeMap<String, Value>,
    dependents: Vec<Vec<NodeId>>,
}

/// What a module declares. Its nodes are numbered from `first`, in the folder's order.
#[derive(Clone)]
pub(crate) struct Contents {
    pub folder: Arc<Folder>,
    pub requirements: Arc<Requirements>,
    pub first: usize,
    pub opaque: Option<NodeId>,
}

impl Contents {
    pub fn declarations(&self) -> impl Iterator<Item = (NodeId, &Declaration)> {
        (self.first..).map(NodeId).zip(&self.folder.declarations)
    }
}

impl ModuleTree {
    pub(crate) fn empty() -> Self {
        Self {
            nodes: Vec::new(),
            modules: Vec::new(),
            contents: Vec::new(),
            called: HashMap::new(),
            configurations: Vec::new(),
            interface: Interface::default(),
            warnings: Diagnostics::new(),
            added: AddedFiles::new(),
            given_settings: BTreeMap::new(),
            dependents: Vec::new(),
        }
    }

    pub(crate) fn add_node(&mut self, module: ModuleId, kind: NodeKind, span: &Span) -> NodeId {
        self.nodes.push(Node {
            module,
            kind,
            span: span.clone(),
            edges: Vec::new(),
        });
        NodeId(self.nodes.len() - 1)
    }

    pub(crate) fn add_edge(&mut self, from: NodeId, edge: Edge) {
        self.nodes[from.0].edges.push(edge);
    }

    pub(crate) fn index_dependents(&mut self) {
        let mut dependents = vec![Vec::new(); self.nodes.len()];
        for (id, node) in self.nodes() {
            for edge in &node.edges {
                if dependents[edge.to.0].last() != Some(&id) {
                    dependents[edge.to.0].push(id);
                }
            }
        }
        self.dependents = dependents;
    }

    pub(crate) fn contents(&self, module: ModuleId) -> &Contents {
        &self.contents[module.0]
    }

    pub(crate) fn declared(&self, module: ModuleId, name: &Name) -> Option<NodeId> {
        let contents = self.contents(module);
        Some(NodeId(contents.first + contents.folder.position(name)?))
    }

    pub(crate) fn declaration(&self, id: NodeId) -> Option<&Declaration> {
        let contents = self.contents(self.node(id).module);
        let position = id.0.checked_sub(contents.first)?;
        contents.folder.declarations.get(position)
    }

    /// A top-level argument of the node's block.
    pub(crate) fn attribute(&self, id: NodeId, name: &str) -> Option<&Attribute> {
        self.declaration(id)?.body.attribute(name)
    }

    /// The arguments of the node's block, at any depth.
    pub(crate) fn all_attributes(&self, id: NodeId) -> Vec<&Attribute> {
        let block = self.declaration(id);
        block.map_or(Vec::new(), |block| block.body.all_attributes())
    }

    /// The folder that `path.NAME` stands for inside `module`.
    pub(crate) fn path_dir(&self, module: ModuleId, name: Option<&str>) -> &Path {
        match name {
            Some("module") => &self.module(module).dir,
            _ => &self.module(ModuleId::ROOT).dir,
        }
    }

    /// The calls that lead to `module`, innermost first.
    pub(crate) fn calls_above(&self, module: ModuleId) -> impl Iterator<Item = NodeId> {
        self.ancestry(module).filter_map(|it| self.module(it).call)
    }

    /// Warnings about files and folders that could not be read. A module that is merely not
    /// installed causes none.
    pub fn warnings(&self) -> &Diagnostics {
        &self.warnings
    }

    pub fn nodes(&self) -> impl Iterator<Item = (NodeId, &Node)> {
        (0..).map(NodeId).zip(&self.nodes)
    }

    pub fn node(&self, id: NodeId) -> &Node {
        &self.nodes[id.0]
    }

    /// Parents come before their children.
    pub fn modules(&self) -> impl Iterator<Item = (ModuleId, &Module)> {
        (0..).map(ModuleId).zip(&self.modules)
    }

    pub fn module(&self, id: ModuleId) -> &Module {
        &self.modules[id.0]
    }

    /// `module`, its parent, and so on up to the root.
    pub fn ancestry(&self, module: ModuleId) -> impl Iterator<Item = ModuleId> {
        std::iter::successors(Some(module), |module| self.module(*module).parent)
    }

    /// The module that a `Call` or a `Whole` stands for.
    pub fn called(&self, id: NodeId) -> Option<ModuleId> {
        self.called.get(&id).copied()
    }

    /// Whether the block itself has `count` or `for_each`.
    pub fn is_keyed(&self, id: NodeId) -> bool {
        self.attribute(id, "count").is_some() || self.attribute(id, "for_each").is_some()
    }

    /// The module that `address` is or is in. Keys are ignored.
    pub fn module_at(&self, address: &InstanceAddress) -> Option<ModuleId> {
        address
            .module
            .iter()
            .try_fold(ModuleId::ROOT, |module, step| self.child(module, step))
    }

    fn child(&self, module: ModuleId, step: &ModuleStep) -> Option<ModuleId> {
        self.called(self.declared(module, &Name::Module(step.name.clone()))?)
    }

    /// The module's address, with no instance keys. It is empty for the root.
    pub fn module_address(&self, module: ModuleId) -> InstanceAddress {
        let step = |name: &String| ModuleStep {
            name: name.clone(),
            key: None,
        };
        InstanceAddress {
            module: self.module(module).path.iter().map(step).collect(),
            resource: None,
        }
    }

    /// The keyless address of a resource, a module call or an opaque module.
    pub fn address(&self, id: NodeId) -> Option<InstanceAddress> {
        let node = self.node(id);
        match &node.kind {
            NodeKind::Resource {
                mode,
                type_name,
                name,
            } => {
                let mut address = self.module_address(node.module);
                address.resource = Some(ResourceStep {
                    mode: *mode,
                    type_name: type_name.clone(),
                    name: name.clone(),
                    key: None,
                });
                Some(address)
            }
            NodeKind::Call | NodeKind::Whole => Some(self.module_address(self.called(id)?)),
            NodeKind::Opaque
                if self.module(node.module).opaque && node.module != ModuleId::ROOT =>
            {
                Some(self.module_address(node.module))
            }
            _ => None,
        }
    }

    /// A name for any node, such as `module.m.local.x` or `provider.vault.boot`.
    pub fn label(&self, id: NodeId) -> String {
        if let Some(address) = self.address(id) {
            return address.to_string();
        }
        let node = self.node(id);
        let own = match &node.kind {
            NodeKind::Variable(name) => format!("var.{name}"),
            NodeKind::Local(name) => format!("local.{name}"),
            NodeKind::Output(name) => format!("output.{name}"),
            NodeKind::Check(name) => format!("check.{name}"),
            NodeKind::Action { type_name, name } => format!("action.{type_name}.{name}"),
            NodeKind::Provider { name, alias, .. } => match alias {
                None => format!("provider.{name}"),
                Some(alias) => format!("provider.{name}.{alias}"),
            },
            NodeKind::Import { to: Some(to) } => return format!("import to {}", self.label(*to)),
            NodeKind::Import { to: None } => return format!("import at {}", node.span),
            _ => return node.span.file().name().to_owned(),
        };
        match node.module {
            ModuleId::ROOT => own,
            module => format!("{}.{own}", self.module_address(module)),
        }
    }

    /// The resource at `address`, or the opaque node that may hold it. Keys are ignored.
    pub fn resource(&self, address: &InstanceAddress) -> Option<NodeId> {
        let resource = address.resource.as_ref()?;
        let mut module = ModuleId::ROOT;
        for step in &address.module {
            match self.child(module, step) {
                Some(child) => module = child,
                None => return self.contents(module).opaque,
            }
        }
        let (type_name, name) = (resource.type_name.clone(), resource.name.clone());
        self.declared(module, &Name::Resource(resource.mode, type_name, name))
            .or(self.contents(module).opaque)
    }

    /// A variable of the root.
    pub fn variable(&self, name: &str) -> Option<NodeId> {
        self.declared(ModuleId::ROOT, &Name::Variable(name.to_owned()))
    }

    /// An output of the root.
    pub fn output(&self, name: &str) -> Option<NodeId> {
        self.declared(ModuleId::ROOT, &Name::Output(name.to_owned()))
    }

    /// The nodes with an edge to `id`.
    pub fn dependents(&self, id: NodeId) -> &[NodeId] {
        self.dependents.get(id.0).map_or(&[], Vec::as_slice)
    }

    /// `seeds` and all that they depend on.
    pub fn upstream(&self, seeds: impl IntoIterator<Item = NodeId>) -> NodeSet {
        reachable(seeds, |id| self.node(id).edges.iter().map(|edge| edge.to))
    }

    /// `seeds` and all that depends on them.
    pub fn downstream(&self, seeds: impl IntoIterator<Item = NodeId>) -> NodeSet {
        reachable(seeds, |id| self.dependents(id).iter().copied())
    }

    /// A shortest path by which `from` depends on `to`: each node after `from`, with the
    /// reference that leads to it. Empty if there is none.
    pub fn chain(&self, from: NodeId, to: NodeId) -> Vec<(NodeId, Span)> {
        self.chain_to_nearest(from, None, &[to].into())
    }

    /// Like [`chain`](Self::chain), but to the nearest of `ends`. A path whose first reference has
    /// the role `first` is preferred.
    pub fn chain_to_nearest(
        &self,
        from: NodeId,
        first: Option<&Role>,
        ends: &NodeSet,
    ) -> Vec<(NodeId, Span)> {
        let is_allowed = |id, edge: &Edge| id != from || first.is_none_or(|it| edge.role == *it);
        let route = self.route(from, ends, is_allowed);
        if route.is_empty() && first.is_some() {
            return self.chain_to_nearest(from, None, ends);
        }
        route.iter().map(|it| (it.to, it.span.clone())).collect()
    }

    /// The edges of a shortest path to the nearest of `ends`, among those that `follows` accepts
    /// from a node. Empty if there is none.
    #[doc(hidden)]
    pub fn route(
        &self,
        from: NodeId,
        ends: &NodeSet,
        follows: impl Fn(NodeId, &Edge) -> bool,
    ) -> Vec<&Edge> {
        let follows = &follows;
        shortest(from, ends, |id| {
            let edges = self.node(id).edges.iter();
            edges.filter(move |edge| edge.to != from && follows(id, edge))
        })
    }

    /// The nodes whose block holds that byte of `file`: one for each call of its module.
    /// A relative `file` starts from the root's folder, as in Terraform's diagnostics.
    pub fn nodes_at(&self, file: &Path, byte: usize) -> Vec<NodeId> {
        let file = self.module(ModuleId::ROOT).dir.join(file);
        let dir = (file.parent()).map(|dir| dir.canonicalize().unwrap_or_else(|_| dir.to_owned()));
        let is_file = |span: &Span| span.file().path().file_name() == file.file_name();
        let holds = |span: &Span| span.range().contains(&byte) && is_file(span);
        let mut found = Vec::new();
        let modules = self.modules.iter().zip(&self.contents);
        for (_, contents) in modules.filter(|(module, _)| Some(&module.dir) == dir.as_ref()) {
            // A check's data source is declared before the check that holds it.
            let block = contents
                .declarations()
                .find(|(_, block)| block.extents.iter().any(holds));
            let unread = contents
                .opaque
                .filter(|_| contents.folder.unread.iter().any(is_file));
            found.extend(block.map(|(id, _)| id).or(unread));
        }
        found
    }

    /// The local `source` of each module call, as a path in which links are not resolved.
    #[doc(hidden)]
    pub fn local_sources(&self) -> impl Iterator<Item = PathBuf> {
        self.modules().filter_map(|(id, _)| self.local_source(id))
    }

    /// `None` for the root, and for a module that has to be installed.
    #[doc(hidden)]
    pub fn local_source(&self, module: ModuleId) -> Option<PathBuf> {
        let module = self.module(module);
        let source = self.attribute(module.call?, "source")?.string();
        Manifest::default().locate(&module.path, &self.module(module.parent?).dir, source)
    }

    /// Every configuration file of the tree, sorted.
    pub fn files(&self) -> Vec<PathBuf> {
        let paths = self.contents.iter().flat_map(|it| &it.folder.paths);
        BTreeSet::from_iter(paths).into_iter().cloned().collect()
    }
}
