//! Makes untrusted text safe to print. Escape sequences, control characters and bidirectional marks
//! are written out as codes, so that a terminal shows them and does not obey them.

use std::borrow::Cow;
use std::fmt::Write;

pub(crate) fn is_unprintable(c: char) -> bool {
    c.is_control()
        || matches!(
            c,
            '\u{061c}' | '\u{200e}' | '\u{200f}' | '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}'
        )
}

/// Escapes every unprintable character but the tab, so that the result is a single line.
pub(crate) fn line(text: &str) -> Cow<'_, str> {
    if !text.contains(is_unprintable) {
        return Cow::Borrowed(text);
    }
    let mut safe = String::with_capacity(text.len());
    for c in text.chars() {
        match c {
            '\t' => safe.push(c),
            '\n' => safe.push_str("\\n"),
            '\r' => safe.push_str("\\r"),
            _ if is_unprintable(c) => push_code(&mut safe, c),
            _ => safe.push(c),
        }
    }
    Cow::Owned(safe)
}

/// Escapes the unprintable characters in a JSON document's strings. The document's value stays the
/// same.
pub(crate) fn json(document: &str) -> String {
    let mut safe = String::with_capacity(document.len());
    for c in document.chars() {
        // A newline inside a JSON string is already escaped, so a bare one is only layout.
        if is_unprintable(c) && c != '\n' {
            push_code(&mut safe, c);
        } else {
            safe.push(c);
        }
    }
    safe
}

/// Removes colour codes from a tool's output. Escaped, they would only be noise.
pub(crate) fn uncolored(text: &str) -> String {
    let mut plain = String::with_capacity(text.len());
    let mut rest = text;
    while let Some((before, after)) = rest.split_once("\u{1b}[") {
        plain.push_str(before);
        let ending = after.trim_start_matches(|c: char| c.is_ascii_digit() || c == ';');
        rest = ending.strip_prefix('m').unwrap_or_else(|| {
            plain.push_str("\u{1b}[");
            after
        });
    }
    plain + rest
}

fn push_code(text: &mut String, c: char) {
    let _ = write!(text, "\\u{:04x}", u32::from(c));
}

#[cfg(test)]
mod tests {
    use super::*;

    const HOSTILE: &str = "a\u{1b}]0;x\u{7}\r\n\u{9b}2J\u{202e}\u{7f}é🙂";

    #[test]
    fn a_line_keeps_nothing_that_a_terminal_obeys() {
        assert_eq!(
            line(HOSTILE),
            r"a\u001b]0;x\u0007\r\n\u009b2J\u202e\u007fé🙂"
        );
    }

    #[test]
    fn json_keeps_its_value() {
        let safe = json(&serde_json::to_string(HOSTILE).unwrap());
        assert!(!safe.contains(is_unprintable));
        assert_eq!(serde_json::from_str::<String>(&safe).unwrap(), HOSTILE);
    }

    #[test]
    fn only_colours_are_dropped() {
        assert_eq!(
            uncolored("\u{1b}[1;31mred\u{1b}[0m \u{1b}[2J"),
            "red \u{1b}[2J"
        );
    }
}
