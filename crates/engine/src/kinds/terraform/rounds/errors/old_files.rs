//! A file function that reads the old contents of a file gives no error, only a wrong plan.

use crate::kinds::terraform::formats::plan_file::{self, PlanFile, ResourceChange};
use crate::kinds::terraform::rounds::facts::Facts;
use crate::kinds::terraform::rounds::gates::implicit::Writers;
use crate::kinds::terraform::rounds::wait::{Cause, Wait};
use crate::plan::{GateKind, Reason};

/// A wait for each block that opened a file which `plan` writes anew.
pub(crate) fn old_files(facts: Facts<'_>, plan: &PlanFile) -> Vec<Wait> {
    let tree = facts.tree;
    // The engine reads a file with an unknown name during the apply.
    let rewrites = |change: &&ResourceChange| {
        change.alters()
            && change.sides.existed()
            && !facts.history.applied.contains(&change.address)
            && !change.sides.is_unknown(Some("filename"))
            && !change.sides.is_unknown(Some("output_path"))
            && (change.node).is_some_and(|node| !tree.files_written(node).is_empty())
    };
    let rewritten = Vec::from_iter(plan.resources.iter().filter(rewrites));
    if rewritten.is_empty() {
        return Vec::new();
    }
    let (writers, mut waits) = (Writers::of(tree), Vec::new());
    for (reader, _) in tree.nodes() {
        for (writer, span) in writers.for_functions(tree, reader) {
            let changes = rewritten.iter().filter(|it| it.node == Some(writer));
            let changes = plan_file::addresses(changes.copied());
            let blocked = facts.behind([reader]);
            let matters = plan.resources.iter().any(|it| it.is_in(&blocked));
            if changes.is_empty() || blocked.contains(&writer) || !matters {
                continue;
            }
            let (reader, writer) = (tree.label(reader), tree.label(writer));
            let reason = Reason {
                kind: GateKind::File,
                message: format!("{reader} reads a file that {writer} writes"),
                location: Some((&span).into()),
            };
            waits.push(Wait::new(reason, blocked, Cause::Changes(changes, None)));
        }
    }
    waits
}
