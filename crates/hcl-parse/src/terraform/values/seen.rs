//! What the evaluation of a module has come across.

use std::collections::BTreeSet;
use std::path::PathBuf;

use crate::eval::{Value, View};

#[derive(Debug, Default)]
#[non_exhaustive]
pub struct Reads {
    /// What file functions look at, as [`Scope::note_file`](crate::eval::Scope::note_file) tells it.
    pub files: BTreeSet<PathBuf>,
    /// The texts that providers and provisioners are given, any of which may name a file. NUL stands
    /// for a part that is not known.
    pub texts: BTreeSet<String>,
}

/// What one argument has come to, in all the instances of its block.
#[derive(Clone, Default)]
pub(super) struct Seen {
    pub files: BTreeSet<PathBuf>,
    pub has_failed: bool,
    pub texts: BTreeSet<String>,
}

impl Seen {
    /// `value` is `None` if the evaluation failed.
    pub(super) fn add(&mut self, files: BTreeSet<PathBuf>, value: Option<&Value>) {
        self.files.extend(files);
        self.has_failed |= value.is_none();
        let parts = match value.map(Value::expose) {
            Some(View::Sequence(items)) => items,
            _ => value.map(std::slice::from_ref).unwrap_or_default(),
        };
        let texts = parts.iter().filter_map(Value::as_str);
        self.texts.extend(texts.map(str::to_owned));
    }
}
