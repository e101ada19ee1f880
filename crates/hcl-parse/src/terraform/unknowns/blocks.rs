//! The shape of what a reference names: a variable, a local, a module or a resource.

use std::collections::HashSet;

use super::analysis::{Foresight, Position, RootValues, Slot};
use super::shape::{Confidence, MAX_ELEMENTS, Shape, Unknown};
use crate::eval::{Operators, Step, Traversal};
use crate::terraform::address::Mode;
use crate::terraform::graph::interface::constraint_of;
use crate::terraform::node::{ModuleId, NodeId, NodeKind, NodeSet, Role};
use crate::terraform::source::body::attribute_name;
use crate::terraform::source::name::Name;

/// The last word of attributes that only a provider's API can fill in.
const COMPUTED: [&str; 22] = [
    "id",
    "ids",
    "arn",
    "arns",
    "output",
    "result",
    "hex",
    "dec",
    "ip",
    "ips",
    "address",
    "addresses",
    "endpoint",
    "host",
    "hostname",
    "cidr",
    "url",
    "uri",
    "link",
    "fqdn",
    "token",
    "pem",
];

impl Foresight<'_> {
    pub(super) fn reference(&mut self, at: &Position, root: &str, operators: &Operators) -> Shape {
        let names = Vec::from_iter(operators.iter().take(2).map_while(|it| attribute_name(it)));
        let bound = at.bound.iter().rfind(|(name, _)| name == root);
        let (shape, used) = match (bound, root, names.as_slice()) {
            (Some((_, shape)), ..) => (shape.clone(), 0),
            (_, "each", [part, ..]) => (self.each(at.block, part), 1),
            (_, "path", [part, ..]) => {
                let dir = self.tree.path_dir(at.module, Some(part));
                (Shape::string(dir.to_string_lossy()), 1)
            }
            (_, "module", &[name, ..]) => {
                let call = self.tree.declared(at.module, &Name::Module(name.into()));
                (call.map_or(Shape::Known, |call| self.of_node(call)), 1)
            }
            _ => {
                let traversal = Traversal {
                    root: root.to_owned(),
                    steps: names.iter().map(|&it| Step::Attribute(it.into())).collect(),
                    span: self.tree.node(at.block).span.clone(),
                };
                match self.tree.resolve(at.module, &traversal) {
                    Some((node, rest)) => (self.of_node(node), names.len() - rest.len()),
                    None => return Shape::Known,
                }
            }
        };
        self.traverse(at, shape, operators.get(used..).unwrap_or_default())
    }

    fn each(&mut self, block: NodeId, part: &str) -> Shape {
        let collection = self.argument(block, "for_each").unwrap_or(Shape::Known);
        let shape = match (part, collection.entries()) {
            ("key", Some(entries)) => Shape::any_of(entries.into_iter().map(|(key, _)| key)),
            ("value", _) if collection.unknown().is_none() => collection.element(),
            // By the time that an instance is planned, its keys are known.
            _ => Shape::Known,
        };
        shape.or_known()
    }

    fn of_node(&mut self, id: NodeId) -> Shape {
        match (&self.tree.node(id).kind, self.tree.called(id)) {
            (NodeKind::Resource { .. }, _) => self.instances(id, Shape::Resource(id)),
            (_, Some(module)) => self.instances(id, Shape::Module(module)),
            (NodeKind::Opaque, _) => Shape::Unknown(Unknown::new([id].into(), Confidence::Likely)),
            _ => self.slot(Slot::Value(id)),
        }
    }

    fn instances(&mut self, block: NodeId, one: Shape) -> Shape {
        if !self.tree.is_keyed(block) {
            return one;
        }
        let keys = self.keys(block).filter(|keys| keys.len() <= MAX_ELEMENTS);
        match keys {
            Some(keys) if self.argument(block, "count").is_some() => {
                Shape::tuple(vec![one; keys.len()])
            }
            Some(keys) => Shape::object(keys.into_iter().map(|key| (key, one.clone())).collect()),
            None => Shape::many(one),
        }
    }

    /// The instance keys or indexes of a block with `count` or `for_each`.
    pub(super) fn keys(&mut self, block: NodeId) -> Option<Vec<String>> {
        if let Some(count) = self.argument(block, "count") {
            let count: usize = count.text()?.parse().ok()?;
            return (count <= 1 << 12).then(|| (0..count).map(|it| it.to_string()).collect());
        }
        let entries = self.argument(block, "for_each")?.entries()?;
        entries.iter().map(|(key, _)| key.text()).collect()
    }

    pub(super) fn argument(&mut self, block: NodeId, name: &str) -> Option<Shape> {
        let arguments = &self.tree.declaration(block)?.body.attributes;
        let position = arguments.iter().position(|it| it.name == name)?;
        Some(self.slot(Slot::Argument(block, position)))
    }

    pub(super) fn output(&mut self, module: ModuleId, name: &str) -> Shape {
        let output = self.tree.declared(module, &Name::Output(name.to_owned()));
        output
            .or(self.tree.contents(module).opaque)
            .map_or(Shape::Invalid, |id| self.of_node(id))
    }

    /// An argument keeps the value that it was given. The provider computes the other attributes.
    pub(super) fn attribute(&mut self, resource: NodeId, name: &str) -> Shape {
        if let Some(given) = self.argument(resource, name).filter(|it| !it.is_null()) {
            return given.or_known();
        }
        let body = self.tree.declaration(resource).map(|block| &block.body);
        let is_block = body.is_some_and(|body| body.blocks.iter().any(|it| it.generates() == name));
        // The AWS provider works the keys of this one out while it plans.
        if is_block || name == "domain_validation_options" {
            return Shape::Known;
        }
        let confidence = match name.rsplit('_').next() {
            Some(word) if COMPUTED.contains(&word) => Confidence::Certain,
            _ => Confidence::Likely,
        };
        match self.tree.node(resource).mode() {
            Some(Mode::Managed) => Shape::Unknown(Unknown::new([resource].into(), confidence)),
            _ => self.slot(Slot::Deferral(resource)),
        }
    }

    pub(super) fn compute(&mut self, slot: Slot) -> Shape {
        match slot {
            Slot::Value(id) => self.value(id),
            Slot::Deferral(id) => self.deferral(id).map_or(Shape::Known, Shape::Unknown),
            Slot::Argument(block, position) => {
                let tree = self.tree;
                let at = Position::new(tree.node(block).module, block);
                let body = tree.declaration(block).map(|it| &it.body);
                let argument = body.and_then(|body| body.attributes.get(position));
                argument.map_or(Shape::Known, |it| self.shape(&at, it.expr.node()))
            }
        }
    }

    fn value(&mut self, id: NodeId) -> Shape {
        let tree = self.tree;
        let home = tree.node(id).module;
        let (Some((module, value)), Some(block)) = (tree.value_of(id), tree.declaration(id)) else {
            return Shape::Known;
        };
        if !matches!(block.name, Name::Variable(_)) {
            return self.shape(&Position::new(module, id), value.expr.node());
        }
        if home == ModuleId::ROOT && self.root_values == RootValues::Any {
            return Shape::Known;
        }
        let at = Position::new(module, tree.module(home).call.unwrap_or(id));
        let mut shape = self.shape(&at, value.expr.node());
        if shape.is_null() && self.argument(id, "nullable").and_then(|it| it.truth()) == Some(false)
        {
            shape = self.argument(id, "default").unwrap_or(Shape::Known);
        }
        self.convert(shape, &constraint_of(&block.body))
    }

    /// Why a data source is read only during apply: it has an unknown argument, or refers
    /// directly to a resource, or waits for one through its own or its module's `depends_on`.
    fn deferral(&mut self, data: NodeId) -> Option<Unknown> {
        let tree = self.tree;
        let node = tree.node(data);
        let mut reasons = Vec::new();
        let at = Position::new(node.module, data);
        for argument in tree.declaration(data)?.body.all_attributes() {
            if !["count", "for_each", "depends_on", "provider"].contains(&argument.name.as_str()) {
                let shape = self.shape(&at, argument.expr.node());
                reasons.extend(self.unknown_in(&shape));
            }
        }
        let calls = tree.calls_above(node.module);
        let edges = calls.chain([data]).flat_map(|id| &tree.node(id).edges);
        let waits = edges
            .filter(|edge| edge.role == Role::DependsOn)
            .map(|edge| edge.to);
        let is_direct = |id: &NodeId| tree.node(*id).mode() == Some(Mode::Managed);
        let direct = node.edges.iter().filter(|edge| is_direct(&edge.to));
        let only_waits = direct.clone().all(|edge| edge.role == Role::DependsOn);
        let direct = direct.map(|edge| edge.to);
        let (mut pending, mut seen): (Vec<NodeId>, _) =
            (waits.chain(direct).collect(), HashSet::new());
        let (mut causes, mut confidence) = (NodeSet::new(), Confidence::Possible);
        while let Some(id) = pending.pop() {
            if !seen.insert(id) {
                continue;
            }
            if !tree.node(id).is_applied() {
                let edges = tree.node(id).edges.iter();
                pending.extend(edges.filter(|it| it.role != Role::Provider).map(|it| it.to));
            } else if let Some(exists) = self.presence(id) {
                causes.insert(id);
                confidence = confidence.max(exists);
            }
        }
        reasons.extend((!causes.is_empty()).then(|| Unknown {
            held_back: only_waits.then_some(data),
            ..Unknown::new(causes, confidence)
        }));
        reasons.into_iter().reduce(Unknown::and)
    }

    /// How sure it is that a block has an instance. It is `None` if the block has none.
    pub(super) fn presence(&mut self, id: NodeId) -> Option<Confidence> {
        let tree = self.tree;
        let mut confidence = match tree.node(id).kind {
            NodeKind::Opaque => Confidence::Likely,
            _ => Confidence::Certain,
        };
        for block in tree.calls_above(tree.node(id).module).chain([id]) {
            let count = self.argument(block, "count");
            let Some(size) = count.or_else(|| self.argument(block, "for_each")) else {
                continue;
            };
            match (size.text(), size.entries()) {
                (Some(count), _) if count == "0" => return None,
                (_, Some(entries)) if entries.is_empty() => return None,
                (None, None) if size.unknown().is_none() => confidence = Confidence::Likely,
                _ => {}
            }
        }
        Some(confidence)
    }
}
