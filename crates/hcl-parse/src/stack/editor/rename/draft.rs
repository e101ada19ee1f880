//! The edits of one rename.

use std::ops::Range;

use crate::stack::editor::outline::Outline;
use crate::stack::editor::outline::node::Node;
use crate::syntax::{SourceFile, Span, edited};

#[derive(Clone, Debug)]
pub struct Edit {
    pub span: Span,
    pub text: String,
}

#[derive(Debug, Default)]
pub struct Renaming {
    pub edits: Vec<Edit>,
    /// What is left for the user to do.
    pub notes: Vec<String>,
}

impl Renaming {
    /// The text of `file` with the edits that are for its path.
    pub fn applied_to(&self, file: &SourceFile) -> String {
        let own = self
            .edits
            .iter()
            .filter(|it| it.span.file().path() == file.path());
        let edits = own.map(|it| (it.span.range(), it.text.clone())).collect();
        edited(file.text(), 0..file.text().len(), edits)
    }

    /// The first edit of a place counts.
    pub fn replace(&mut self, span: Span, text: impl Into<String>) {
        let range = span.range();
        let covers = |it: &Edit| {
            let other = it.span.range();
            let overlaps = other.start < range.end && range.start < other.end;
            (overlaps || other == range) && it.span.file().path() == span.file().path()
        };
        if !self.edits.iter().any(covers) {
            let text = text.into();
            self.edits.push(Edit { span, text });
        }
    }

    pub(super) fn insert(&mut self, outline: &Outline, at: usize, text: String) {
        self.replace(outline.span(&(at..at)), text);
    }

    /// Deletes a block, and the blank lines before it.
    pub(super) fn delete(&mut self, outline: &Outline, block: &Range<usize>) {
        let before = outline.text(0..block.start);
        let start = match before.ends_with("\n\n") {
            true => before.trim_end_matches('\n').len(),
            false => block.start,
        };
        self.replace(outline.span(&(start..block.end)), "");
    }

    /// Adds an argument at the end of a block, which may be on one line.
    pub(super) fn add_argument(&mut self, outline: &Outline, block: &Node, argument: &str) {
        let Some(body) = block.bodies.first() else {
            return;
        };
        let text = outline.text(body.clone());
        let end = body.start + text.trim_end().len();
        if text.contains('\n')
            && !outline
                .text(body.start..block.children.first().map_or(body.end, |it| it.range.start))
                .trim_start_matches(' ')
                .is_empty()
        {
            return self.insert(outline, end, format!("\n\n  {argument}"));
        }
        let start = (body.end - text.trim_start().len()).min(end);
        if start < end {
            self.replace(outline.span(&(body.start..start)), "\n  ");
        }
        self.replace(
            outline.span(&(end..body.end)),
            format!("\n\n  {argument}\n"),
        );
    }
}
