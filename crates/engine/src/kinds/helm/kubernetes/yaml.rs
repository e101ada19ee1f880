//! YAML as Helm and Kubernetes read it: version 1.1, where `yes` is true and `0644` is octal.

use std::borrow::Cow;

use serde::{Serialize, Serializer};
use serde_json::Value as Json;
use serde_saphyr::{DuplicateKeyPolicy, NonFiniteFloatPolicy};

/// Every document that is not empty. An error gives the line, as its text may hold a secret.
pub(crate) fn documents(text: &str) -> Result<Vec<Json>, u64> {
    let mut text = Cow::Borrowed(text);
    loop {
        let (line, column) = match parse(&text) {
            Ok(documents) => return Ok(documents),
            Err(place) => place,
        };
        // Helm takes a comment right after a quote or a bracket, and the standard does not.
        let lines = text
            .split_inclusive('\n')
            .take(line.saturating_sub(1) as usize);
        let start: usize = lines.map(str::len).sum();
        let rest = text.split_at(start).1;
        match rest.char_indices().nth(column.saturating_sub(1) as usize) {
            Some((at, '#')) if rest.split_at(at).0.ends_with(|c: char| !c.is_whitespace()) => {
                text.to_mut().insert(start + at, ' ');
            }
            _ => return Err(line),
        }
    }
}

/// An error gives the line and the column.
fn parse(text: &str) -> Result<Vec<Json>, (u64, u64)> {
    let options = serde_saphyr::options! {
        budget: serde_saphyr::budget! {
            max_depth: 128,
            max_nodes: 5_000_000,
            max_events: 20_000_000,
            max_documents: 100_000,
            // Using one anchor everywhere is usual. What aliases expand to has a limit of its own.
            enforce_alias_anchor_ratio: false,
        },
        duplicate_keys: DuplicateKeyPolicy::LastWins,
        legacy_octal_numbers: true,
        strict_indentation: false,
        block_scalar_indent_at_least_one: true,
        non_finite_float_policy: NonFiniteFloatPolicy::AsString,
        with_snippet: false,
    };
    let mut documents: Vec<Json> = serde_saphyr::from_multiple_with_options(text, options)
        .map_err(|error| {
            error
                .location()
                .map_or((1, 1), |at| (at.line(), at.column()))
        })?;
    documents.retain(|document| !document.is_null());
    Ok(documents)
}

/// The first document; null if there is none that can be read.
pub(crate) fn document(bytes: &[u8]) -> Json {
    let text = String::from_utf8_lossy(bytes);
    let documents = documents(text.trim_start_matches('\u{feff}')).unwrap_or_default();
    documents.into_iter().next().unwrap_or_default()
}

/// JSON that a YAML parser reads the same way. It refuses some raw characters and folds others.
pub(crate) fn from_json(json: &Json) -> String {
    let mut text = String::new();
    for c in json.to_string().chars() {
        match c {
            '\u{7f}'..='\u{9f}'
            | '\u{2028}'
            | '\u{2029}'
            | '\u{feff}'
            | '\u{fffe}'
            | '\u{ffff}' => {
                text.push_str(&format!("\\u{:04x}", u32::from(c)));
            }
            _ => text.push(c),
        }
    }
    text + "\n"
}

/// For people to read. It is JSON instead wherever YAML would not read back the same.
pub(crate) fn in_block_style(json: &Json) -> String {
    let text = serde_saphyr::to_string(&Plain(json)).ok();
    let reads_back = |text: &String| documents(text).is_ok_and(|all| all.iter().eq([json]));
    text.filter(reads_back).unwrap_or_else(|| from_json(json))
}

/// `serde_json` would hand its numbers to another format as structs.
struct Plain<'a>(&'a Json);

impl Serialize for Plain<'_> {
    fn serialize<S: Serializer>(&self, to: S) -> Result<S::Ok, S::Error> {
        match self.0 {
            Json::Array(items) => to.collect_seq(items.iter().map(Plain)),
            Json::Object(entries) => {
                to.collect_map(entries.iter().map(|(key, it)| (key, Plain(it))))
            }
            Json::Number(number) => match number.as_i64() {
                Some(whole) => to.serialize_i64(whole),
                None => number.as_f64().serialize(to),
            },
            other => other.serialize(to),
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn scalars_mean_what_they_mean_to_kubernetes() {
        let text = "# only a comment\n---\nmode: 0644\nok: yes\nquoted: \"yes\"\n80: a\n80: b\nlist: [\n1\n]\n";
        let expected = json!({"mode": 420, "ok": true, "quoted": "yes", "80": "b", "list": [1]});
        assert_eq!(documents(text), Ok(vec![expected]));
        assert_eq!(documents("a: 1\nb: c: d\n"), Err(2));
    }

    #[test]
    fn a_comment_needs_no_space_after_a_quote_or_a_bracket() {
        let text = "é: \"2.0\"# one\nb: []#two\nc: 'x'#\nd: {e: 1}#\nf: a\"#b\n";
        let expected = json!({"é": "2.0", "b": [], "c": "x", "d": {"e": 1}, "f": "a\"#b"});
        assert_eq!(documents(text), Ok(vec![expected]));
    }

    #[test]
    fn what_is_written_reads_back_the_same() {
        assert_eq!(in_block_style(&json!({"a": {"b": 1}})), "a:\n  b: 1\n");
        let texts = ["yes", "0644", "1e3", "~", "", " a\n\n b\n", "---", "\u{85}"];
        let odd = json!({"on": texts, "numbers": [u64::MAX, -1, 0.5], "none": {}});
        assert_eq!(documents(&in_block_style(&odd)), Ok(vec![odd]));
    }

    #[test]
    fn a_large_release_and_a_much_used_anchor_are_read() {
        assert_eq!(documents(&"---\na: 1\n".repeat(2000)).unwrap().len(), 2000);
        let text = format!("- &a 1\n{}", "- *a\n".repeat(500));
        assert_eq!(documents(&text), Ok(vec![json!(vec![1; 501])]));
    }
}
