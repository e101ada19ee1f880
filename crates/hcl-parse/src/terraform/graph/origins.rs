//! Follows an argument's value back to what it takes from outside the source.

use std::collections::HashSet;

use super::tree::ModuleTree;
use crate::eval::{Step, may_read_files};
use crate::syntax::Span;
use crate::terraform::address::Mode;
use crate::terraform::node::{ModuleId, NodeId, NodeKind, NodeSet};
use crate::terraform::source::body::{Attribute, Body};

#[derive(Debug, Default)]
#[non_exhaustive]
pub struct Origins {
    /// The data sources, and the resources of which it reads more than their blocks set.
    pub resources: NodeSet,
    /// The blocks in which a file function is called on the way.
    pub file_readers: NodeSet,
    /// What the arguments with such a call refer to.
    pub file_arguments: NodeSet,
}

/// An argument, the block that has it, and the module in which it is evaluated.
type Argument<'a> = (&'a Attribute, NodeId, ModuleId);

impl ModuleTree {
    /// What the argument around `at`, in the block of `id`, is made of. `None` if `at` is in no
    /// argument, as the block's header is.
    #[doc(hidden)]
    pub fn origins_at(&self, id: NodeId, at: &Span) -> Option<Origins> {
        let module = self.node(id).module;
        let around = arguments_around(&self.declaration(id)?.body, at)?;
        let mut pending = Vec::from_iter(around.into_iter().map(|it| (it, id, module)));
        let (mut origins, mut seen) = (Origins::default(), HashSet::new());
        while let Some(argument @ (attribute, block, _)) = pending.pop() {
            if seen.insert((block, std::ptr::from_ref(attribute))) {
                self.follow(argument, &mut origins, &mut pending);
            }
        }
        Some(origins)
    }

    fn follow<'a>(
        &'a self,
        (attribute, block, module): Argument<'a>,
        origins: &mut Origins,
        pending: &mut Vec<Argument<'a>>,
    ) {
        let reads_files = may_read_files(attribute.value_span.text());
        origins.file_readers.extend(reads_files.then_some(block));
        let argument =
            |id: NodeId, name: &str| Some((self.attribute(id, name)?, id, self.node(id).module));
        for reference in &attribute.references {
            match reference.root.as_str() {
                "each" => pending.extend(argument(block, "for_each")),
                "self" => drop(origins.resources.insert(block)),
                _ => {}
            }
            let Some((id, rest)) = self.resolve(module, reference) else {
                continue;
            };
            origins.file_arguments.extend(reads_files.then_some(id));
            let node = self.node(id);
            let name = rest.iter().find_map(|step| match step {
                Step::Attribute(name) => Some(name),
                _ => None,
            });
            match node.kind {
                NodeKind::Resource { mode, .. } => match name.and_then(|name| argument(id, name)) {
                    Some(written) if mode == Mode::Managed => pending.push(written),
                    _ => drop(origins.resources.insert(id)),
                },
                NodeKind::Whole => {
                    let inside = node.edges.iter().map(|edge| edge.to);
                    let outputs =
                        inside.filter(|it| matches!(self.node(*it).kind, NodeKind::Output(_)));
                    pending.extend(outputs.filter_map(|output| argument(output, "value")));
                }
                _ => pending.extend(self.value_of(id).map(|(home, value)| {
                    // A variable gets its value in the block that calls its module.
                    let call = self
                        .module(node.module)
                        .call
                        .filter(|_| home != node.module);
                    (value, call.unwrap_or(id), home)
                })),
            }
        }
    }
}

/// The argument that holds `at`, and the collection of each `dynamic` block around it.
fn arguments_around<'a>(body: &'a Body, at: &Span) -> Option<Vec<&'a Attribute>> {
    let holds = |it: &&Attribute| {
        let (name, value) = (&it.name_span, &it.value_span);
        value.file().path().file_name() == at.file().path().file_name()
            && (name.range().start..value.range().end).contains(&at.range().start)
    };
    let own = body.attributes.iter().find(holds).map(|it| vec![it]);
    own.or_else(|| {
        body.blocks.iter().find_map(|block| {
            let mut found = arguments_around(&block.body, at)?;
            found.extend(block.body.attribute("for_each"));
            Some(found)
        })
    })
}
