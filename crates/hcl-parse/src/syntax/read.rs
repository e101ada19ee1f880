//! Reads a source file from disk, within the limits on its size.

use std::path::Path;
use std::sync::Arc;

use super::decode;
use super::diagnostic::Diagnostic;
use super::scan::Scanner;
use super::source::SourceFile;

/// The parser's tree takes about a hundred times as much memory as dense text.
const MOST_TOKENS: usize = 1_000_000;

impl SourceFile {
    /// Reads the file at `path`, which is called `name` in messages. UTF-8 and UTF-16, a byte
    /// order mark and CRLF all give the same text.
    pub fn read(path: &Path, name: impl Into<String>) -> Result<Arc<Self>, Diagnostic> {
        let name = name.into();
        let text = decode::normalised(decode::read_bytes(path, &name)?, &name)?;
        Ok(Self::new(path, name, text))
    }

    /// Reads a file without normalising it, so that byte offsets agree with those that another tool
    /// reports for it.
    pub(crate) fn read_verbatim(path: &Path, name: &str) -> Result<Arc<Self>, Diagnostic> {
        let text = decode::verbatim(&decode::read_bytes(path, name)?);
        Ok(Self::new(path, name, text))
    }

    /// Refuses HCL, JSON or YAML that is too much to parse.
    pub fn check_size(&self) -> Result<(), Diagnostic> {
        if self.text().len() <= MOST_TOKENS || Scanner::new(self.text()).nth(MOST_TOKENS).is_none()
        {
            return Ok(());
        }
        let name = self.name();
        let message = format!("{name} has more than the limit of {MOST_TOKENS} words and symbols");
        Err(Diagnostic::error(message).with_help("split it into several files"))
    }
}
