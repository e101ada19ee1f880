//! What single arguments come to, and which files each of them looks at.

use std::collections::{BTreeSet, HashMap};
use std::path::PathBuf;

use super::evaluate::ModuleValues;
use super::seen::Seen;
use crate::eval::Value;
use crate::syntax::Span;
use crate::terraform::node::{NodeId, NodeKind};

/// One argument of a block, over all the block's instances.
#[derive(Debug)]
#[non_exhaustive]
pub struct ArgumentReads {
    pub node: NodeId,
    pub name: String,
    pub span: Span,
    /// What its own file functions look at, as [`Scope::note_file`](crate::eval::Scope::note_file) tells it.
    pub files: BTreeSet<PathBuf>,
    /// It could not be evaluated, as when one of those files is missing.
    pub has_failed: bool,
    /// Its value where that is a text, or the texts in a list.
    pub texts: BTreeSet<String>,
}

impl ModuleValues<'_> {
    /// For each instance of the block, the values of these arguments. One that is not set is null.
    pub fn arguments<const N: usize>(&self, block: NodeId, names: [&str; N]) -> Vec<[Value; N]> {
        let mut all = Vec::new();
        for outer in self.frames_of(self.tree.node(block).module) {
            for frame in self.instances(block, &outer).frames() {
                let value = |name| self.argument(block, name, frame);
                all.push(names.map(|name| value(name).unwrap_or_else(Value::null)));
            }
        }
        all
    }

    /// [`Self::reads`], told apart by argument.
    pub fn reads_by_argument(self) -> Vec<ArgumentReads> {
        self.by_argument.replace(Some(HashMap::new()));
        self.read_everything();
        let seen = self.by_argument.take().unwrap_or_default();
        let mut all = Vec::new();
        for (id, node) in self.tree.nodes() {
            let (module, arguments) = match (&node.kind, self.tree.value_of(id)) {
                (NodeKind::Variable(_), Some((module, passed))) => (module, vec![passed]),
                _ => (node.module, self.tree.all_attributes(id)),
            };
            for argument in arguments {
                // What a call passes on is told of the variable that takes it.
                let is_passed_on = node.kind == NodeKind::Call
                    && !matches!(argument.name.as_str(), "count" | "for_each")
                    && (self.tree.called(id)).is_some_and(|it| !self.tree.module(it).opaque);
                let key = (module, argument.value_span.start_key());
                let Some(Seen {
                    files,
                    has_failed,
                    texts,
                }) = seen.get(&key).filter(|_| !is_passed_on).cloned()
                else {
                    continue;
                };
                all.push(ArgumentReads {
                    node: id,
                    name: argument.name.clone(),
                    span: argument.value_span.clone(),
                    files,
                    has_failed,
                    texts,
                });
            }
        }
        all
    }
}
