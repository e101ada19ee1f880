//! The files that a stack adds to a module for a run. None of them is in the module's folder.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use crate::syntax::{SourceFile, Span};

/// The file with the providers that a stack gives a module, and the variables that they read.
pub const PROVIDERS_FILE: &str = "stack_providers.tf";

/// For the providers that the module has an empty block for, and those that only a child requires.
pub const PROVIDERS_OVERRIDE_FILE: &str = "stack_providers_override.tf";

/// By the paths that they seem to have.
pub(crate) type AddedFiles = BTreeMap<PathBuf, AddedFile>;

#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct AddedFile {
    /// `None` while its text is unknown.
    pub source: Option<Arc<SourceFile>>,
    pub is_sensitive: bool,
    /// The block of the stack file that it comes from.
    pub span: Span,
    /// In a file of providers, where each line comes from. Empty in a generated file.
    pub(crate) lines: Vec<Span>,
}

impl AddedFile {
    /// Whether a `generate` block made it.
    pub fn is_generated(&self) -> bool {
        self.lines.is_empty()
    }

    pub fn text(&self) -> Option<&str> {
        Some(self.source.as_ref()?.text())
    }

    /// The part of the stack file that a span of this file comes from.
    pub fn origin_of(&self, span: &Span) -> &Span {
        let line = self.lines.get(span.line().saturating_sub(1));
        line.unwrap_or(&self.span)
    }
}

/// The names of those that are directly in `dir`.
pub(crate) fn names_in<'a>(added: &'a AddedFiles, dir: &'a Path) -> impl Iterator<Item = &'a str> {
    let inside = added.keys().filter(move |path| path.parent() == Some(dir));
    inside.filter_map(|path| path.file_name()?.to_str())
}
