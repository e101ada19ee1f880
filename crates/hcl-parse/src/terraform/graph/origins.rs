//! Follows a failing expression back to what it takes from outside the source.

use std::collections::HashSet;
use std::ops::Range;

use hcl::edit::expr::ObjectKey;

use super::tree::ModuleTree;
use crate::eval::{self, Step, Traversal};
use crate::syntax::Span;
use crate::terraform::address::Mode;
use crate::terraform::node::{ModuleId, NodeId, NodeKind, NodeSet};
use crate::terraform::source::body::{Attribute, Body};

#[derive(Debug, Default)]
#[non_exhaustive]
pub struct Origins {
    /// The data sources, and a resource in whose own values the error is.
    pub resources: NodeSet,
    /// The blocks in which a file function is called on the way.
    pub file_readers: NodeSet,
    /// What the paths of those calls refer to.
    pub file_arguments: NodeSet,
}

/// Some bytes of an argument's expression.
struct Part<'a> {
    argument: &'a Attribute,
    range: Range<usize>,
    /// The block that has the argument.
    block: NodeId,
    /// The module in which it is evaluated.
    module: ModuleId,
}

impl ModuleTree {
    /// What the expression around `at`, in the block of `id`, is made of. `None` if `at` is in no
    /// argument, as the block's header is.
    #[doc(hidden)]
    pub fn origins_at(&self, id: NodeId, at: &Span) -> Option<Origins> {
        let module = self.node(id).module;
        let (argument, collections) = argument_around(&self.declaration(id)?.body, at)?;
        // The expressions of a JSON file are translations, with positions of their own.
        let is_json = at.file().name().ends_with(".json");
        let ranges = match is_json {
            true => vec![argument.expr.span().range()],
            false => eval::parts_behind(&argument.expr, &at.range()),
        };
        let part = |range| Part {
            argument,
            range,
            block: id,
            module,
        };
        let mut pending = Vec::from_iter(ranges.into_iter().map(part));
        pending.extend(
            collections
                .into_iter()
                .map(|it| Part::of(it, &[], id, module)),
        );

        let (mut origins, mut seen) = (Origins::default(), HashSet::new());
        let blamed = (argument.references.iter())
            .filter(|it| !is_json && it.span.range().contains(&at.range().start))
            .filter_map(|it| self.resolve(module, it));
        let is_own_value = |(id, rest): &(NodeId, &[Step])| {
            self.node(*id).mode().is_some() && self.written(*id, rest).is_none()
        };
        origins
            .resources
            .extend(blamed.filter(is_own_value).map(|(id, _)| id));
        while let Some(part) = pending.pop() {
            if seen.insert((
                part.block,
                std::ptr::from_ref(part.argument),
                part.range.clone(),
            )) {
                pending.extend(self.follow(&part, &mut origins));
            }
        }
        Some(origins)
    }

    /// Adds what `part` reads itself, and gives the parts that its other values come from.
    fn follow<'a>(&'a self, part: &Part<'a>, origins: &mut Origins) -> Vec<Part<'a>> {
        let is_in = |span: &Span, range: &Range<usize>| range.contains(&span.range().start);
        let mut paths = eval::file_arguments(&part.argument.expr);
        paths.retain(|path| is_in(path, &part.range));
        origins
            .file_readers
            .extend((!paths.is_empty()).then_some(part.block));
        let mut next = Vec::new();
        for reference in eval::references(&part.argument.expr) {
            if !is_in(&reference.span, &part.range) {
                continue;
            }
            let is_path = paths
                .iter()
                .any(|path| is_in(&reference.span, &path.range()));
            let found = self.resolve(part.module, &reference).map(|(id, _)| id);
            origins.file_arguments.extend(found.filter(|_| is_path));
            let read = found.or((reference.root == "self").then_some(part.block));
            let is_data = |id: &NodeId| self.node(*id).mode().is_some_and(|it| it != Mode::Managed);
            origins.resources.extend(read.filter(is_data));
            next.extend(self.sources(part, &reference));
        }
        next
    }

    /// The parts of the source that give `reference` its value.
    fn sources<'a>(&'a self, part: &Part<'a>, reference: &Traversal) -> Vec<Part<'a>> {
        let argument = |id: NodeId, name: &str| {
            Some(Part::of(
                self.attribute(id, name)?,
                &[],
                id,
                self.node(id).module,
            ))
        };
        let Some((id, rest)) = self.resolve(part.module, reference) else {
            let collection = (reference.root == "each").then(|| argument(part.block, "for_each"));
            return Vec::from_iter(collection.flatten());
        };
        let node = self.node(id);
        match node.kind {
            NodeKind::Resource { .. } => Vec::from_iter(self.written(id, rest)),
            NodeKind::Whole => (node.edges.iter().map(|edge| edge.to))
                .filter(|it| matches!(self.node(*it).kind, NodeKind::Output(_)))
                .filter_map(|output| argument(output, "value"))
                .collect(),
            _ => Vec::from_iter(self.value_of(id).map(|(home, value)| {
                // A variable gets its value in the block that calls its module.
                let call = self
                    .module(node.module)
                    .call
                    .filter(|_| home != node.module);
                Part::of(value, rest, call.unwrap_or(id), home)
            })),
        }
    }

    /// The argument of a managed resource that `steps` read, if its block sets that.
    fn written(&self, resource: NodeId, steps: &[Step]) -> Option<Part<'_>> {
        let node = Some(self.node(resource)).filter(|node| node.is_applied())?;
        let name = steps.iter().find_map(|step| match step {
            Step::Attribute(name) => Some(name),
            _ => None,
        })?;
        Some(Part::of(
            self.attribute(resource, name)?,
            &[],
            resource,
            node.module,
        ))
    }
}

impl<'a> Part<'a> {
    /// The part of `argument` that `steps` select, as far as its objects are written out.
    fn of(argument: &'a Attribute, steps: &[Step], block: NodeId, module: ModuleId) -> Self {
        let mut node = argument.expr.node();
        for step in steps {
            let (Step::Attribute(name) | Step::Key(name)) = step else {
                break;
            };
            let is_that = |key: &ObjectKey| match key {
                ObjectKey::Ident(key) => key.as_str() == name,
                ObjectKey::Expression(key) => key.as_str() == Some(name),
            };
            let mut entries = node
                .as_object()
                .into_iter()
                .flat_map(|object| object.iter());
            match entries.find(|(key, _)| is_that(key)) {
                Some((_, value)) => node = value.expr(),
                None => break,
            }
        }
        let range = Span::of(argument.expr.file(), node).range();
        Self {
            argument,
            range,
            block,
            module,
        }
    }
}

/// The argument that holds `at`, and the collection of each `dynamic` block around it.
fn argument_around<'a>(body: &'a Body, at: &Span) -> Option<(&'a Attribute, Vec<&'a Attribute>)> {
    let holds = |it: &&Attribute| {
        let (name, value) = (&it.name_span, &it.value_span);
        value.file().path().file_name() == at.file().path().file_name()
            && (name.range().start..value.range().end).contains(&at.range().start)
    };
    let own = body.attributes.iter().find(holds);
    own.map(|it| (it, Vec::new())).or_else(|| {
        body.blocks.iter().find_map(|block| {
            let (argument, mut collections) = argument_around(&block.body, at)?;
            collections.extend(block.body.attribute("for_each"));
            Some((argument, collections))
        })
    })
}
