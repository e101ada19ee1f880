//! What a module reads that earlier stages have yet to change. Only a preview has any.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;

use stack_hcl_parse::eval::{Step, references};
use stack_hcl_parse::syntax::{SourceFile, parse_expression};
use stack_hcl_parse::terraform::{Edge, ModuleTree, NodeId, NodeKind, Role};

use crate::kinds::terraform::rounds::facts::{PendingRead, Source};

#[derive(Default)]
pub(crate) struct PendingReads {
    /// Those that a scratch copy reads as they will be, or as unknown.
    pub foreseen: Vec<PendingRead>,
    /// The text of that copy's files where it is not the module's, by their real paths.
    pub files: BTreeMap<PathBuf, String>,
    /// The blocks that read a file or a data source as it is today, with the stages that may change that.
    pub in_doubt: BTreeMap<NodeId, BTreeSet<String>>,
    /// The sensitive outputs of each remote state. The engine does not mark them.
    pub secret_outputs: BTreeMap<NodeId, BTreeSet<String>>,
}

impl PendingReads {
    /// Whether the data source lacks something in the copy, so that what a plan stores of it says nothing.
    pub(crate) fn is_open(&self, data: NodeId) -> bool {
        (self.foreseen.iter())
            .any(|it| it.node == data && it.source == Source::State && !it.unknown_in.is_empty())
    }

    pub(crate) fn reads_a_secret(&self, edge: &Edge) -> bool {
        let names = self.secret_outputs.get(&edge.to);
        names.is_some_and(|names| output_read(edge).is_none_or(|name| names.contains(&name)))
    }
}

/// The output that a reference to a remote state names, if it names one.
pub(crate) fn output_read(edge: &Edge) -> Option<String> {
    let expression = parse_expression(&SourceFile::new("", "", edge.span.text())).ok()?;
    let [reference] = <[_; 1]>::try_from(references(&expression)).ok()?;
    // After the type and the name come the instance's key, if any, and then `outputs`.
    let steps = reference.steps.iter().skip(2);
    let mut steps = steps.skip_while(|step| **step != Step::Attribute("outputs".to_owned()));
    steps.nth(1)?.name().map(str::to_owned)
}

/// Whether `reader` is a local or a variable that is just a remote state's `outputs`.
pub(crate) fn is_another_name_for_outputs(tree: &ModuleTree, reader: NodeId) -> bool {
    let mut edges = tree.node(reader).edges.iter();
    let text = tree
        .value_text(reader)
        .filter(|it| it.ends_with(".outputs"));
    !matches!(tree.node(reader).kind, NodeKind::Output(_))
        && edges.any(|edge| edge.role == Role::Value && Some(edge.span.text()) == text)
}
