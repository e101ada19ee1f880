//! An expression together with its file.

use std::sync::Arc;

use hcl::edit::expr::Expression;

use super::source::{SourceFile, Span};

#[derive(Clone, Debug)]
pub struct Expr {
    file: Arc<SourceFile>,
    node: Arc<Expression>,
}

impl Expr {
    /// `node` must have been parsed from `file`.
    #[doc(hidden)]
    pub fn new(file: &Arc<SourceFile>, node: Expression) -> Self {
        Self {
            file: Arc::clone(file),
            node: Arc::new(node),
        }
    }

    pub(crate) fn file(&self) -> &Arc<SourceFile> {
        &self.file
    }

    pub(crate) fn node(&self) -> &Expression {
        &self.node
    }

    pub fn span(&self) -> Span {
        Span::of(self.file(), self.node())
    }
}
