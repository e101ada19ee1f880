//! Writes a file as `terraform fmt` would, in the encoding and with the line ends that it has.

mod layout;
mod modernise;
mod pieces;

use std::path::Path;

use super::decode::Encoding;
use super::diagnostic::Diagnostic;
use super::parse::parse_body;
use super::source::SourceFile;

/// The formatted bytes of a file that is called `name` in messages. Fails if it does not parse.
pub fn format(bytes: &[u8], name: &str) -> Result<Vec<u8>, Diagnostic> {
    let (text, encoding) = Encoding::decode(bytes.to_vec(), name)?;
    let file = |text: String| SourceFile::new(Path::new(name), name, text);
    let original = file(text);
    let modern = modernise::text(original.text(), &parse_body(&original)?);
    let result = file(layout::text(&modern));
    // Closing a gap can join two tokens, as in `a.1 .2`.
    if pieces::of(&modern) != pieces::of(result.text()) || parse_body(&result).is_err() {
        let message = format!("{name} is left as it is, since formatting would change its meaning");
        return Err(Diagnostic::error(message).with_help("write an index in brackets: a[1][2]"));
    }
    Ok(encoding.encode(result.text()))
}
