//! The parts of a module tree's graph.

use std::collections::BTreeSet;
use std::path::PathBuf;

use super::address::Mode;
use crate::syntax::Span;

/// A node of the tree that gave it out.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct NodeId(pub(super) usize);

/// A module of the tree that gave it out. A parent's is less than its children's.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct ModuleId(pub(super) usize);

impl ModuleId {
    pub const ROOT: Self = Self(0);
}

pub type NodeSet = BTreeSet<NodeId>;

/// The root, or one call of a module. All the instances of a call share it.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Module {
    /// The names of the calls that lead here.
    pub path: Vec<String>,
    /// Absolute, with links resolved. Empty for a module that is not installed.
    pub dir: PathBuf,
    pub parent: Option<ModuleId>,
    pub children: Vec<ModuleId>,
    pub call: Option<NodeId>,
    pub whole: Option<NodeId>,
    /// Its own call has `count` or `for_each`.
    pub keyed: bool,
    /// It could not be read, and one [`NodeKind::Opaque`] stands for all that it holds.
    pub opaque: bool,
}

#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Node {
    /// Where it is declared: for a `Call` and a `Whole`, the calling module.
    pub module: ModuleId,
    pub kind: NodeKind,
    /// The block's header, or the name of a local.
    pub span: Span,
    /// What it depends on.
    pub edges: Vec<Edge>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum NodeKind {
    Resource {
        mode: Mode,
        type_name: String,
        name: String,
    },
    Variable(String),
    Local(String),
    Output(String),
    /// A provider configuration, written or implied. `name` is its module's name for it.
    Provider {
        name: String,
        type_name: String,
        alias: Option<String>,
    },
    Import {
        to: Option<NodeId>,
    },
    /// A module call's `count`, `for_each` and `depends_on`. Everything in the module depends on
    /// it.
    Call,
    /// Depends on everything in a module. It is what `module.m` means as a value, or in
    /// `depends_on`.
    Whole,
    /// Stands for all of a module or file that could not be read.
    Opaque,
    Check(String),
    Action {
        type_name: String,
        name: String,
    },
}

impl Node {
    /// The mode, if it is a resource.
    pub fn mode(&self) -> Option<Mode> {
        match self.kind {
            NodeKind::Resource { mode, .. } => Some(mode),
            _ => None,
        }
    }

    /// The type, if it is a resource.
    pub fn resource_type(&self) -> Option<&str> {
        match &self.kind {
            NodeKind::Resource { type_name, .. } => Some(type_name),
            _ => None,
        }
    }

    /// The type, if it is a provider configuration.
    pub fn provider_type(&self) -> Option<&str> {
        match &self.kind {
            NodeKind::Provider { type_name, .. } => Some(type_name),
            _ => None,
        }
    }

    /// A managed resource, or something unread that may hold one.
    pub fn is_applied(&self) -> bool {
        self.mode() == Some(Mode::Managed) || self.kind == NodeKind::Opaque
    }

    /// The provider configurations that it uses: one for a resource, any number if opaque.
    pub fn providers(&self) -> impl Iterator<Item = NodeId> {
        self.edges
            .iter()
            .filter(|edge| edge.role == Role::Provider)
            .map(|edge| edge.to)
    }
}

#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Edge {
    pub to: NodeId,
    pub role: Role,
    /// The attribute that is read from the target, or `None` if the whole target is read.
    pub attribute: Option<String>,
    pub span: Span,
}

impl Edge {
    pub(super) fn new(to: NodeId, role: Role, span: &Span) -> Self {
        Self {
            to,
            role,
            attribute: None,
            span: span.clone(),
        }
    }
}

/// Why a node depends on another.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Role {
    /// A top-level argument or nested block, by name.
    Argument(String),
    /// The value of a local, a variable or an output.
    Value,
    Count,
    ForEach,
    DependsOn,
    Provider,
    ReplaceTriggeredBy,
    ImportId,
    /// From a resource to the `import` block that names it.
    Import,
    /// From inside a module to its `Call`, or from its `Whole` to the inside.
    Module,
}
