//! Strings and keys as they are written in HCL.

/// A quoted HCL string in which nothing is interpolated and no control character is raw.
pub fn quote(text: &str) -> String {
    let mut out = String::from('"');
    let mut characters = text.chars().peekable();
    let mut previous = None;
    while let Some(character) = characters.next() {
        match character {
            '"' => out.push_str("\\\""),
            '\\' => out.push_str("\\\\"),
            '\n' => out.push_str("\\n"),
            '\r' => out.push_str("\\r"),
            '\t' => out.push_str("\\t"),
            // Parsers disagree about `$$${`, so that one gets a numeric escape.
            '$' | '%' if characters.peek() == Some(&'{') && previous != Some(character) => {
                out.extend([character, character]);
            }
            _ if character.is_control()
                || matches!(character, '$' | '%') && characters.peek() == Some(&'{') =>
            {
                out.push_str(&format!("\\u{:04x}", u32::from(character)));
            }
            _ => out.push(character),
        }
        previous = Some(character);
    }
    out.push('"');
    out
}

/// Reads the escape that follows a backslash: its character, and the text after it.
pub(crate) fn read_escape(text: &str) -> Option<(char, &str)> {
    let (letter, rest) = text.split_at_checked(1)?;
    let length = match letter {
        "n" => return Some(('\n', rest)),
        "r" => return Some(('\r', rest)),
        "t" => return Some(('\t', rest)),
        "\"" => return Some(('"', rest)),
        "\\" => return Some(('\\', rest)),
        "u" => 4,
        "U" => 8,
        _ => return None,
    };
    let (digits, rest) = rest.split_at_checked(length)?;
    Some((char::from_u32(u32::from_str_radix(digits, 16).ok()?)?, rest))
}

fn is_identifier(text: &str) -> bool {
    text.starts_with(|first: char| first.is_ascii_alphabetic() || first == '_')
        && text
            .bytes()
            .all(|byte| byte.is_ascii_alphanumeric() || b"_-".contains(&byte))
}

/// `key` as it is written in an object, where a bare `for` would start a loop.
pub fn object_key(key: &str) -> String {
    if is_identifier(key) && key != "for" {
        key.to_owned()
    } else {
        quote(key)
    }
}

pub(crate) fn push_path_key(path: &mut String, key: &str) {
    if !is_identifier(key) {
        path.push_str(&format!("[{}]", quote(key)));
        return;
    }
    if !path.is_empty() {
        path.push('.');
    }
    path.push_str(key);
}
