//! Rewrites a file so that Helmfile finds nothing in it to run, and no secret.

use std::path::Path;
use std::sync::LazyLock;

use regex::{Captures, Regex};
use serde_json::Value as Json;

use super::calls::actions;
use super::markers::{KeyKind, Marker, Markers};
use crate::commands::import::helmfile::files::{Files, pattern};
use crate::kinds::helm::yaml;

/// The events that `helmfile build` raises, where they are a whole scalar.
static EVENT: LazyLock<Regex> = LazyLock::new(|| {
    pattern(r#"(?m)((?:[\[,:-]\s*|^\s*|["'`])(?:prepare|cleanup))(["'`]|[ \t]*(?:[,\]#]|$))"#)
});

/// Takes the hooks of `helmfile build`, `ref+` addresses and, unless they may run, commands out of
/// Helmfile's sight.
pub(super) fn disarmed(
    path: &Path,
    files: &Files,
    markers: &mut Markers,
    allows_exec: bool,
) -> String {
    let original = files.text(path);
    let mut edits = Vec::new();
    let functions = ["fetchSecretValue", "exec", "envExec"];
    let functions = &functions[..if allows_exec { 1 } else { 3 }];
    let is_worth_reading = functions.iter().any(|it| original.contains(it));
    for action in actions(if is_worth_reading { original } else { "" }) {
        for call in action.calls(functions) {
            let line = original[..call.range.start].matches('\n').count() + 1;
            let quote = action.quote;
            // `coalesce` takes any arguments, and gives its first.
            let (function, before, marker) = match call.function {
                "fetchSecretValue" => ("printf", "%v", Marker::EndOfReference),
                _ => ("coalesce", "", Marker::Output(files.at(path, line))),
            };
            let word = markers.word(marker);
            edits.push((
                call.range,
                format!("{function} {quote}{before}{word}{quote}"),
            ));
        }
    }
    let mut text = original.to_owned();
    edits.sort_by_key(|(range, _)| std::cmp::Reverse(range.start));
    for (range, replacement) in edits {
        text.replace_range(range, &replacement);
    }
    let disguise = markers.word(Marker::Disguise);
    // A match takes the comma that the next one would start with, hence two passes.
    for _ in 0..2 {
        if text.contains("prepare") || text.contains("cleanup") {
            let event = |found: &Captures<'_>| format!("{}{disguise}{}", &found[1], &found[2]);
            text = EVENT.replace_all(&text, event).into_owned();
        }
    }
    text.replace("ref+", &format!("ref{disguise}+"))
}

/// What a sops file would decrypt to, with a marker for each value. Its keys are not encrypted.
pub(super) fn decrypted(path: &Path, text: &str, markers: &mut Markers) -> Option<String> {
    let mut document = yaml::documents(text.contains("ENC[").then_some(text)?).ok()?;
    let document = document.first_mut()?;
    document.as_object_mut()?.shift_remove("sops")?;
    let kind = |_: &[Json], value: &Json| {
        let kind = value
            .as_str()?
            .strip_prefix("ENC[")?
            .rsplit("type:")
            .next()?;
        Some(match kind {
            "int]" | "float]" => KeyKind::EncryptedNumber,
            "bool]" => KeyKind::EncryptedFlag,
            _ => KeyKind::EncryptedText,
        })
    };
    Some(with_markers(document, path, markers, &kind))
}

/// A file that is not in git, with a marker for each value that may be a secret. `None` if it is no
/// map or list in YAML.
pub(super) fn private(
    path: &Path,
    text: &str,
    markers: &mut Markers,
    is_public: &dyn Fn(&str) -> bool,
) -> Option<String> {
    let Some(mut document) = yaml::documents(text).ok()?.into_iter().next() else {
        return Some(String::new());
    };
    if !document.is_object() && !document.is_array() {
        return None;
    }
    let kind = |keys: &[Json], value: &Json| match value {
        Json::String(text) => {
            let is_plain = text.is_empty() || text.contains("ref+") || is_public(text);
            (!is_plain).then_some(KeyKind::Private)
        }
        // Templates count and compare with short numbers, and Helmfile takes no marker as a timeout.
        Json::Number(number) => {
            let digits = number
                .to_string()
                .bytes()
                .filter(u8::is_ascii_digit)
                .count();
            let key = keys.last().and_then(Json::as_str).unwrap_or_default();
            let is_plain = digits < 4 || key.to_lowercase().contains("timeout");
            (!is_plain).then_some(KeyKind::PrivateNumber)
        }
        _ => None,
    };
    Some(with_markers(&mut document, path, markers, &kind))
}

fn with_markers(
    document: &mut Json,
    file: &Path,
    markers: &mut Markers,
    kind_of: &dyn Fn(&[Json], &Json) -> Option<KeyKind>,
) -> String {
    let mut unquoted = Vec::new();
    let mut open = vec![(Vec::new(), &mut *document)];
    while let Some((path, value)) = open.pop() {
        let below = |key: Json| [&path[..], &[key]].concat();
        match value {
            Json::Object(entries) => {
                open.extend(
                    entries
                        .iter_mut()
                        .map(|(key, it)| (below(key.clone().into()), it)),
                );
            }
            Json::Array(items) => {
                open.extend((items.iter_mut().enumerate()).map(|(at, it)| (below(at.into()), it)));
            }
            scalar => {
                let Some(kind) = kind_of(&path, scalar) else {
                    continue;
                };
                let file = file.to_owned();
                let word = markers.word(Marker::Key { file, path, kind });
                if !matches!(kind, KeyKind::Private | KeyKind::EncryptedText) {
                    unquoted.push(word.clone());
                }
                *scalar = Json::String(word);
            }
        }
    }
    let disguised = format!("ref{}+", markers.word(Marker::Disguise));
    let text = format!("{document:#}\n").replace("ref+", &disguised);
    (unquoted.iter()).fold(text, |text, word| {
        text.replace(&format!("\"{word}\""), word)
    })
}
