//! Arguments as a text that is the same in every checkout, whatever ports the tunnels have.

use std::path::Path;

use serde_json::Value as Json;

/// The texts to fingerprint; the arguments are unchanged if any of them is. The stack's folder is
/// replaced in both. The tunnels' ports are replaced only in the second, because a number may
/// equal a tunnel's port by chance.
pub(crate) fn texts(arguments: &Json, root: &Path, tunnels: &[String]) -> Vec<String> {
    let root = root.to_string_lossy();
    let portable = rewrite(arguments, &|text| {
        replace_whole(text, &root, "${stack.root}")
    });
    let ports = || {
        tunnels
            .iter()
            .filter_map(|address| Some(address.rsplit_once(':')?.1))
    };
    let without_ports = rewrite(&portable, &|text| {
        ports().fold(text.to_owned(), |text, port| {
            replace_whole(&text, port, "${tunnel.port}")
        })
    });
    let mut texts = vec![portable.to_string(), without_ports.to_string()];
    texts.dedup();
    texts
}

/// As [`texts`], and more texts in which the folders above the stack's are replaced too.
pub(crate) fn texts_with_paths_above(value: &Json, root: &Path, tunnels: &[String]) -> Vec<String> {
    const MOST_LEVELS: usize = 4;
    let mut all = texts(value, root, tunnels);
    let mut value = value.clone();
    let folders = root.ancestors().filter(|dir| dir.parent().is_some());
    for (level, dir) in folders.take(MOST_LEVELS + 1).enumerate() {
        let portable = format!("${{stack.root}}{}", "/..".repeat(level));
        value = rewrite(&value, &|text| {
            replace_whole(text, &dir.to_string_lossy(), &portable)
        });
        let more = texts(&value, root, tunnels).into_iter();
        all.extend(Vec::from_iter(more.filter(|text| !all.contains(text))));
    }
    all
}

fn rewrite(json: &Json, change: &dyn Fn(&str) -> String) -> Json {
    match json {
        Json::String(text) => change(text).into(),
        Json::Number(number) => Some(change(&number.to_string()))
            .filter(|text| *text != number.to_string())
            .map_or_else(|| json.clone(), Json::from),
        Json::Array(items) => items.iter().map(|item| rewrite(item, change)).collect(),
        Json::Object(fields) => fields
            .iter()
            .map(|(name, field)| (name.clone(), rewrite(field, change)))
            .collect(),
        Json::Null | Json::Bool(_) => json.clone(),
    }
}

/// Replaces `old` where it is not part of a longer word.
fn replace_whole(text: &str, old: &str, new: &str) -> String {
    let mut replaced = String::new();
    let mut pieces = text.split(old).peekable();
    while let Some(piece) = pieces.next() {
        replaced.push_str(piece);
        if let Some(next) = pieces.peek() {
            let is_part = replaced.ends_with(char::is_alphanumeric)
                || next.starts_with(char::is_alphanumeric);
            replaced.push_str(if is_part { old } else { new });
        }
    }
    replaced
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn same(a: (Json, &str, &str), b: (Json, &str, &str)) -> bool {
        let [a, b] =
            [a, b].map(|(json, root, tunnel)| texts(&json, Path::new(root), &[tunnel.to_owned()]));
        a.iter().any(|text| b.contains(text))
    }

    #[test]
    fn a_tunnel_or_another_checkout_is_no_change() {
        assert!(same(
            (
                json!(["/a/run.sh", "http://127.0.0.1:4001/x", "4001", 4001]),
                "/a",
                "127.0.0.1:4001"
            ),
            (
                json!(["/b/c/run.sh", "http://127.0.0.1:5002/x", "5002", 5002]),
                "/b/c",
                "127.0.0.1:5002"
            ),
        ));
        assert!(same(
            (json!(["4001"]), "/a", "127.0.0.1:4001"),
            (json!(["4001"]), "/a", "127.0.0.1:5002")
        ));
    }

    #[test]
    fn anything_else_is() {
        assert!(!same(
            (json!(["v14001"]), "/a", "h:4001"),
            (json!(["v15002"]), "/a", "h:5002")
        ));
        assert!(!same(
            (json!(["a", "b"]), "/a", "h:1"),
            (json!(["a b"]), "/a", "h:1")
        ));
        assert!(!same(
            (json!([1]), "/a", "h:9"),
            (json!(["1"]), "/a", "h:9")
        ));
    }
}
