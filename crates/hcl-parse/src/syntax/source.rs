//! The text of a file, and spans of it.

use std::fmt;
use std::ops::Range;
use std::path::{Component, Path, PathBuf};
use std::sync::{Arc, OnceLock};

/// A file's decoded text.
pub struct SourceFile {
    path: PathBuf,
    name: String,
    text: String,
    line_ends: OnceLock<Vec<usize>>,
}

impl SourceFile {
    /// Text that belongs to `path`, and is called `name` in messages.
    pub fn new(
        path: impl Into<PathBuf>,
        name: impl Into<String>,
        text: impl Into<String>,
    ) -> Arc<Self> {
        Arc::new(Self {
            path: path.into(),
            name: name.into(),
            text: text.into(),
            line_ends: OnceLock::new(),
        })
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    /// The folder that relative paths in this file start from.
    pub fn dir(&self) -> &Path {
        self.path.parent().unwrap_or(Path::new("."))
    }

    pub fn name(&self) -> &str {
        &self.name
    }

    pub fn text(&self) -> &str {
        &self.text
    }
}

// The text may hold secrets.
impl fmt::Debug for SourceFile {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.name)
    }
}

/// A range of bytes in a file. It displays as `name:line`.
#[derive(Clone, Debug)]
pub struct Span {
    file: Arc<SourceFile>,
    range: Range<usize>,
}

/// Where a span starts, in a form that can be the key of a map.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) struct StartKey {
    file: usize,
    offset: usize,
}

impl Span {
    pub fn new(file: &Arc<SourceFile>, range: Range<usize>) -> Self {
        Self {
            file: Arc::clone(file),
            range,
        }
    }

    /// Where `node`, parsed from `file`, stands.
    pub fn of(file: &Arc<SourceFile>, node: &impl hcl::edit::Span) -> Self {
        Self::new(file, node.span().unwrap_or(0..0))
    }

    /// The keyword and the labels of `block`.
    pub(crate) fn of_header(file: &Arc<SourceFile>, block: &hcl::edit::structure::Block) -> Self {
        let keyword = Self::of(file, &block.ident).range;
        let last = block.labels.last().map(|label| Self::of(file, label).range);
        Self::new(file, keyword.start..last.unwrap_or(keyword).end)
    }

    pub fn file(&self) -> &Arc<SourceFile> {
        &self.file
    }

    pub fn range(&self) -> Range<usize> {
        self.range.clone()
    }

    pub(crate) fn start_key(&self) -> StartKey {
        StartKey {
            file: Arc::as_ptr(&self.file).addr(),
            offset: self.range.start,
        }
    }

    pub fn text(&self) -> &str {
        self.file.text.get(self.range()).unwrap_or_default()
    }

    /// The line on which the span starts, counted from 1.
    pub fn line(&self) -> usize {
        let text = &self.file.text;
        let find = || text.match_indices('\n').map(|(at, _)| at).collect();
        let ends = self.file.line_ends.get_or_init(find);
        ends.partition_point(|end| *end < self.range.start) + 1
    }
}

impl fmt::Display for Span {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}", self.file.name, self.line())
    }
}

/// A range of a text, and what is to replace it.
pub(crate) type Edit = (Range<usize>, String);

/// That `part` of `text`, with `edits` made in it.
pub(crate) fn edited(text: &str, part: Range<usize>, mut edits: Vec<Edit>) -> String {
    edits.sort_by_key(|(range, _)| range.start);
    let (mut result, mut at) = (String::new(), part.start);
    for (range, new) in edits {
        result += text.get(at..range.start).unwrap_or_default();
        result += &new;
        at = range.end;
    }
    result + text.get(at..part.end).unwrap_or_default()
}

/// `path` as seen from `base`, unless they have only the file system's root in common.
pub fn relative_name(path: &Path, base: &Path) -> String {
    let shared = path
        .components()
        .zip(base.components())
        .take_while(|(a, b)| a == b)
        .count();
    if shared <= 1 {
        return path.display().to_string();
    }
    let up = base.components().skip(shared).map(|_| Component::ParentDir);
    let relative: PathBuf = up.chain(path.components().skip(shared)).collect();
    if relative.as_os_str().is_empty() {
        ".".to_owned()
    } else {
        relative.display().to_string()
    }
}
