//! The open files, and positions in files.

use std::cell::RefCell;
use std::collections::{BTreeMap, HashMap};
use std::path::{Path, PathBuf};
use std::rc::Rc;
use std::sync::Arc;

use gen_lsp_types::{Location, Position, Range, TextEdit};
use line_index::{LineCol, LineIndex, TextSize, WideEncoding, WideLineCol};
use stack_engine::in_real_folder;
use stack_hcl_parse::syntax::{SourceFile, Span};
use url::Url;

const MARK: &str = "\u{feff}";

#[derive(Clone)]
pub(super) struct Document {
    pub uri: Url,
    pub version: i32,
    /// As the libraries read a file: with no byte order mark, and with line feeds alone.
    pub text: Arc<str>,
    has_mark: bool,
    line_end: &'static str,
}

/// A clone is cheap.
#[derive(Clone, Default)]
pub(super) struct Documents {
    open: BTreeMap<PathBuf, Document>,
    /// The editor counts columns in bytes, and not in the protocol's default of UTF-16.
    pub is_utf8: bool,
}

pub(super) fn path_of(uri: &Url) -> Option<PathBuf> {
    let path = uri.to_file_path().ok().filter(|_| uri.scheme() == "file");
    path.map(|path| in_real_folder(&path))
}

fn line_end_of(text: &str) -> &'static str {
    let mut ends = ["\r\n", "\n", "\r"].into_iter();
    ends.find(|end| text.contains(end)).unwrap_or("\n")
}

impl Documents {
    pub fn set(&mut self, uri: Url, version: i32, text: &str) {
        let Some(path) = path_of(&uri) else { return };
        let plain = text.strip_prefix(MARK).unwrap_or(text);
        let document = Document {
            uri,
            version,
            text: plain.replace("\r\n", "\n").replace('\r', "\n").into(),
            has_mark: plain.len() < text.len(),
            line_end: line_end_of(text),
        };
        self.open.insert(path, document);
    }

    pub fn close(&mut self, uri: &Url) {
        self.open.retain(|_, it| it.uri != *uri);
    }

    pub fn get(&self, path: &Path) -> Option<&Document> {
        self.open.get(path)
    }

    pub fn all(&self) -> impl Iterator<Item = (&PathBuf, &Document)> {
        self.open.iter()
    }

    pub fn texts(&self) -> Vec<(PathBuf, Arc<str>)> {
        Vec::from_iter(
            self.all()
                .map(|(path, it)| (path.clone(), Arc::clone(&it.text))),
        )
    }

    fn width(&self, text: &str) -> u32 {
        let width = match self.is_utf8 {
            true => text.len(),
            false => WideEncoding::Utf16.measure(text),
        };
        u32::try_from(width).unwrap_or(u32::MAX)
    }

    /// A position past the end of its line, or of the text, stands for that end.
    pub fn offset(&self, document: &Document, Position { line, character }: Position) -> usize {
        let (text, index) = (&*document.text, LineIndex::new(&document.text));
        let Some(whole) = index.line(line).map(std::ops::Range::<usize>::from) else {
            return text.len();
        };
        let mark = if line == 0 && document.has_mark {
            MARK
        } else {
            ""
        };
        let col = character.saturating_sub(self.width(mark));
        let wide = index.to_utf8(WideEncoding::Utf16, WideLineCol { line, col });
        let col = wide
            .filter(|_| !self.is_utf8)
            .map_or(col, |it: LineCol| it.col);
        let length = text
            .get(whole.clone())
            .map_or(0, |it| it.trim_end_matches('\n').len());
        text.floor_char_boundary(whole.start + length.min(col as usize))
    }
}

/// Turns spans into the editor's terms.
pub(super) struct Places<'a> {
    documents: &'a Documents,
    files: RefCell<HashMap<*const SourceFile, Rc<Lines>>>,
}

struct Lines {
    /// This keeps the address that is the key from being used again.
    file: Arc<SourceFile>,
    index: LineIndex,
    uri: Option<Url>,
    has_mark: bool,
    line_end: Option<&'static str>,
}

impl<'a> Places<'a> {
    pub fn new(documents: &'a Documents) -> Self {
        let files = RefCell::default();
        Self { documents, files }
    }

    fn lines(&self, file: &Arc<SourceFile>) -> Rc<Lines> {
        let read = || {
            let path = in_real_folder(file.path());
            let document = self.documents.get(&path);
            let of_disk = || Url::from_file_path(&path).ok().filter(|_| path.is_file());
            Rc::new(Lines {
                file: Arc::clone(file),
                index: LineIndex::new(file.text()),
                uri: document.map(|it| it.uri.clone()).or_else(of_disk),
                has_mark: document.is_some_and(|it| it.has_mark),
                line_end: document.map(|it| it.line_end),
            })
        };
        Rc::clone(
            self.files
                .borrow_mut()
                .entry(Arc::as_ptr(file))
                .or_insert_with(read),
        )
    }

    pub fn range(&self, span: &Span) -> Range {
        let lines = self.lines(span.file());
        let text = lines.file.text();
        let position = |offset: usize| {
            let offset = text.floor_char_boundary(offset);
            let at = TextSize::try_from(offset)
                .ok()
                .and_then(|it| lines.index.try_line_col(it));
            let LineCol { line, col } = at.unwrap_or(LineCol { line: 0, col: 0 });
            // A module's text keeps its mark, which an editor drops as it opens the file.
            let before = text.get(offset - col as usize..offset).unwrap_or_default();
            let before = before
                .strip_prefix(MARK)
                .filter(|_| line == 0)
                .unwrap_or(before);
            let mark = if line == 0 && lines.has_mark {
                MARK
            } else {
                ""
            };
            let character = self.documents.width(mark) + self.documents.width(before);
            Position { line, character }
        };
        Range {
            start: position(span.range().start),
            end: position(span.range().end),
        }
    }

    /// `None` if the span is in no file that an editor could open.
    pub fn location(&self, span: &Span) -> Option<Location> {
        let uri = self.lines(span.file()).uri.clone()?;
        let range = self.range(span);
        Some(Location { uri, range })
    }

    /// The new text gets the line ends that the file has.
    pub fn edit(&self, span: &Span, text: &str) -> TextEdit {
        let of_disk =
            || std::fs::read_to_string(span.file().path()).map_or("\n", |it| line_end_of(&it));
        let line_end = || self.lines(span.file()).line_end.unwrap_or_else(of_disk);
        TextEdit {
            range: self.range(span),
            new_text: match text.contains('\n') {
                true => text.replace('\n', line_end()),
                false => text.to_owned(),
            },
        }
    }
}
