//! Bytes to text, for files as editors and shells really save them.

use std::fs::File;
use std::io::Read;
use std::path::Path;

use super::diagnostic::Diagnostic;

/// The largest source file that is read.
pub const MAX_FILE_BYTES: u64 = 32 << 20;

/// A file's bytes, up to the limit. It is called `name` in messages.
pub fn read_bytes(path: &Path, name: &str) -> Result<Vec<u8>, Diagnostic> {
    if let Some(text) = super::drafts::look_at(path) {
        return Ok(text.as_bytes().to_vec());
    }
    // This is enough for a usual file, which then takes only one read.
    let mut bytes = Vec::with_capacity(16 << 10);
    File::open(path)
        .and_then(|file| file.take(MAX_FILE_BYTES + 1).read_to_end(&mut bytes))
        .map_err(|error| Diagnostic::error(format!("cannot read {name}: {error}")))?;
    if bytes.len() as u64 > MAX_FILE_BYTES {
        let limit = MAX_FILE_BYTES >> 20;
        return Err(
            Diagnostic::error(format!("{name} is larger than the limit of {limit} MiB"))
                .with_help("check that this is the file that you meant, or split it"),
        );
    }
    Ok(bytes)
}

/// How a file's text is saved.
pub(super) struct Encoding {
    units: Units,
    has_mark: bool,
    /// A carriage return alone ends its lines.
    has_bare_returns: bool,
}

#[derive(Clone, Copy)]
enum Units {
    Utf8,
    Utf16Little,
    Utf16Big,
}

impl Encoding {
    /// The text without its byte order mark, in which LF or CRLF ends each line.
    pub fn decode(bytes: Vec<u8>, name: &str) -> Result<(String, Self), Diagnostic> {
        let units = match bytes.as_slice() {
            [0xff, 0xfe, 0, 0, ..] | [0, 0, 0xfe, 0xff, ..] => {
                return Err(not_readable(format!("{name} is UTF-32 text")));
            }
            // Without a mark, the zero half of a first ASCII character gives UTF-16 away.
            [0xff, 0xfe, ..] | [1..=0x7f, 0, ..] => Units::Utf16Little,
            [0xfe, 0xff, ..] | [0, 1..=0x7f, ..] => Units::Utf16Big,
            _ => Units::Utf8,
        };
        let mut text = match units {
            Units::Utf8 => utf8(bytes, name)?,
            Units::Utf16Little => utf16(&bytes, u16::from_le_bytes, name)?,
            Units::Utf16Big => utf16(&bytes, u16::from_be_bytes, name)?,
        };
        let encoding = Self {
            units,
            has_mark: text.starts_with('\u{feff}'),
            has_bare_returns: !text.contains('\n') && text.contains('\r'),
        };
        if encoding.has_mark {
            text.remove(0);
        }
        if encoding.has_bare_returns {
            text = text.replace('\r', "\n");
        }
        Ok((text, encoding))
    }

    pub fn encode(&self, text: &str) -> Vec<u8> {
        let mark = if self.has_mark { "\u{feff}" } else { "" };
        let line_end = if self.has_bare_returns { "\r" } else { "\n" };
        let text = format!("{mark}{}", text.replace('\n', line_end));
        match self.units {
            Units::Utf8 => text.into_bytes(),
            Units::Utf16Little => text.encode_utf16().flat_map(u16::to_le_bytes).collect(),
            Units::Utf16Big => text.encode_utf16().flat_map(u16::to_be_bytes).collect(),
        }
    }
}

/// UTF-8 or UTF-16, without the byte order mark, and with LF for whatever ends its lines.
pub(super) fn normalised(bytes: Vec<u8>, name: &str) -> Result<String, Diagnostic> {
    Ok(Encoding::decode(bytes, name)?.0.replace("\r\n", "\n"))
}

/// Text in which every byte keeps its offset. Terraform allows any byte in a comment, so each one
/// that is not UTF-8 becomes `?`.
pub(super) fn verbatim(bytes: &[u8]) -> String {
    let mut text = String::with_capacity(bytes.len());
    for chunk in bytes.utf8_chunks() {
        text.push_str(chunk.valid());
        text.extend(chunk.invalid().iter().map(|_| '?'));
    }
    text
}

fn utf8(bytes: Vec<u8>, name: &str) -> Result<String, Diagnostic> {
    String::from_utf8(bytes).map_err(|error| {
        let (bytes, at) = (error.as_bytes(), error.utf8_error().valid_up_to());
        let line = bytes.iter().take(at).filter(|byte| **byte == b'\n').count() + 1;
        let byte = bytes.get(at).copied().unwrap_or_default();
        not_readable(format!(
            "{name}:{line} is not UTF-8: the byte 0x{byte:02X} suggests Latin-1 or Windows-1252"
        ))
    })
}

fn utf16(bytes: &[u8], unit: fn([u8; 2]) -> u16, name: &str) -> Result<String, Diagnostic> {
    let (pairs, odd) = bytes.as_chunks::<2>();
    let text: Result<String, _> = char::decode_utf16(pairs.iter().copied().map(unit)).collect();
    let text = text.ok().filter(|_| odd.is_empty());
    text.ok_or_else(|| not_readable(format!("{name} starts as UTF-16 text, but is damaged")))
}

fn not_readable(message: String) -> Diagnostic {
    Diagnostic::error(message).with_help("save the file as UTF-8")
}
