//! The blocks, entries and references of a file, whether or not it parses.

pub(super) mod node;
mod reader;
mod tokens;

use std::collections::HashSet;
use std::ops::Range;
use std::sync::Arc;

use hcl::edit::structure::Attribute;
use hcl::edit::visit::Visit;

use self::node::{Chain, Node, touches};
use crate::eval::references;
use crate::syntax::{Expr, SourceFile, Span, parse_body};

pub struct Outline {
    pub(super) file: Arc<SourceFile>,
    pub(super) nodes: Vec<Node>,
    comments: Vec<Range<usize>>,
    prose: Vec<Range<usize>>,
}

impl Outline {
    /// Every line of `file` must end in a line feed alone.
    pub fn of(file: &Arc<SourceFile>) -> Self {
        let (tokens, comments) = tokens::of(file.text());
        let mut reader = reader::Reader::new(file.text(), &tokens);
        Self {
            file: Arc::clone(file),
            nodes: reader.file(),
            prose: reader.prose,
            comments,
        }
    }

    pub fn file(&self) -> &Arc<SourceFile> {
        &self.file
    }

    pub(super) fn span(&self, range: &Range<usize>) -> Span {
        Span::new(&self.file, range.clone())
    }

    pub(super) fn text(&self, range: Range<usize>) -> &str {
        self.file.text().get(range).unwrap_or_default()
    }

    pub(super) fn is_comment(&self, offset: usize) -> bool {
        (self.comments.iter()).any(|it| it.start < offset && offset <= it.end)
    }

    pub(super) fn is_prose(&self, offset: usize) -> bool {
        self.prose.iter().any(|it| touches(it, offset))
    }

    /// The nodes around a cursor, outermost first.
    pub(super) fn path_at(&self, offset: usize) -> Vec<&Node> {
        fn around(nodes: &[Node], offset: usize) -> Option<&Node> {
            nodes.iter().rfind(|it| touches(&it.range, offset))
        }
        let top = around(&self.nodes, offset);
        std::iter::successors(top, |node| around(&node.children, offset)).collect()
    }

    /// The references in a top-level block for which `wanted` holds. A name that a `for` binds may
    /// look like one, and only the parser can tell.
    pub(super) fn chains_in<'a>(
        &self,
        block: &'a Node,
        wanted: &dyn Fn(&Chain) -> bool,
    ) -> Vec<&'a Chain> {
        let mut found = Vec::new();
        block.walk(&mut Vec::new(), &mut |path| {
            let chains = path.last().into_iter().flat_map(|it| &it.chains);
            found.extend(chains.filter(|it| wanted(it)));
        });
        let text = self.text(block.range.clone());
        if !found.is_empty() && text.contains("for") {
            let mut free = FreeNames(SourceFile::new("", "", format!("{text}\n")), HashSet::new());
            if let Ok(body) = parse_body(&free.0) {
                free.visit_body(&body);
                found.retain(|it| free.1.contains(&(it.range.start - block.range.start)));
            }
        }
        found.sort_by_key(|it| it.range.start);
        found
    }
}

/// Collects where each reference starts.
struct FreeNames(Arc<SourceFile>, HashSet<usize>);

impl Visit for FreeNames {
    fn visit_attr(&mut self, node: &Attribute) {
        let found = references(&Expr::new(&self.0, node.value.clone()));
        self.1.extend(found.iter().map(|it| it.span.range().start));
    }
}
