//! YAML as Helm and Kubernetes read it: version 1.1, where `yes` is true and `0644` is octal.

use serde_json::Value as Json;
use serde_saphyr::{DuplicateKeyPolicy, NonFiniteFloatPolicy};

/// Every document that is not empty. An error gives the line, as its text may hold a secret.
pub(crate) fn documents(text: &str) -> Result<Vec<Json>, u64> {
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
        .map_err(|error| error.location().map_or(1, |location| location.line()))?;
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
    fn a_large_release_and_a_much_used_anchor_are_read() {
        assert_eq!(documents(&"---\na: 1\n".repeat(2000)).unwrap().len(), 2000);
        let text = format!("- &a 1\n{}", "- *a\n".repeat(500));
        assert_eq!(documents(&text), Ok(vec![json!(vec![1; 501])]));
    }
}
