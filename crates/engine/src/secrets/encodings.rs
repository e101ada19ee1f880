//! The ways in which a tool may print a secret.

use base64::Engine as _;
use base64::engine::general_purpose::{STANDARD, STANDARD_NO_PAD};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};

use super::masking::Masking;

/// A longer secret is a document: its lines are masked, but not its encodings.
const LONGEST_ENCODED: usize = 16 << 10;

const URL_ESCAPED: &AsciiSet = &NON_ALPHANUMERIC
    .remove(b'-')
    .remove(b'_')
    .remove(b'.')
    .remove(b'~');

/// Output is masked a line at a time. A line such as `---` or `}]},` gives nothing away.
pub(super) fn lines(secret: &str) -> impl Iterator<Item = &str> {
    (secret.lines().map(str::trim)).filter(|line| line.contains(char::is_alphanumeric))
}

pub(super) fn all(secret: &str) -> Vec<(String, Masking)> {
    let mut all = Vec::new();
    let trimmed = secret.trim();
    let whole = Some(trimmed).filter(|text| text.len() <= LONGEST_ENCODED);
    for text in lines(trimmed).chain(whole) {
        let Some(masking) = Masking::of(text) else {
            continue;
        };
        let json = json_escaped(text);
        // Go escapes these three too.
        let go = json
            .replace('<', "\\u003c")
            .replace('>', "\\u003e")
            .replace('&', "\\u0026");
        // Between single quotes in YAML and in a shell, and in an HCL string.
        let quoted = [
            text.replace('\'', "''"),
            text.replace('\'', r"'\''"),
            json.replace("${", "$${").replace("%{", "%%{"),
        ];
        let twice = [json_escaped(&json), json_escaped(&go)];
        all.extend(
            [text.to_owned(), ascii_escaped(&json), json, go]
                .into_iter()
                .chain(quoted)
                .chain(twice)
                .map(|form| (form, masking)),
        );
    }
    if let Some((text, masking)) = whole.zip(Masking::of(trimmed)) {
        let url = utf8_percent_encode(text, URL_ESCAPED).to_string();
        all.extend([(url.replace("%20", "+"), masking), (url, masking)]);
        all.extend([secret, text].map(|text| (STANDARD.encode(text), masking)));
        if masking > Masking::Word {
            for inner in (0..3).map(|offset| base64_inside(text, offset)) {
                all.extend([
                    (inner.replace('+', "-").replace('/', "_"), masking),
                    (inner, masking),
                ]);
            }
        }
    }
    all
}

fn json_escaped(text: &str) -> String {
    let quoted = serde_json::Value::from(text).to_string();
    quoted.get(1..quoted.len() - 1).unwrap_or(text).to_owned()
}

/// As Python writes JSON.
fn ascii_escaped(json: &str) -> String {
    let escape = |unit: u16| match u8::try_from(unit) {
        Ok(byte) if byte.is_ascii() => char::from(byte).to_string(),
        _ => format!("\\u{unit:04x}"),
    };
    json.encode_utf16().map(escape).collect()
}

/// The base64 digits that depend on `text` alone, when it starts `offset` bytes into a group.
fn base64_inside(text: &str, offset: usize) -> String {
    let mut bytes = vec![0; offset];
    bytes.extend(text.as_bytes());
    let encoded = STANDARD_NO_PAD.encode(&bytes);
    encoded
        .get((offset * 8).div_ceil(6)..bytes.len() * 8 / 6)
        .unwrap_or(&encoded)
        .to_owned()
}
