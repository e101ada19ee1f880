//! Values that the stack file looks up and does not hold.
//!
//! In a string, a look-up is a *hole*: its number between two characters that Unicode keeps for
//! such use. So values stay plain JSON, which is merged and compared as usual.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::LazyLock;

use regex::{Captures, Regex};
use serde_json::Value as Json;

use super::files::{Location, pattern};

const OPEN: char = '\u{fdd0}';
const CLOSE: char = '\u{fdd1}';
/// Ends a `ref+` address that a template handed to `fetchSecretValue`.
pub(super) const END_OF_REFERENCE: char = '\u{fdd2}';

/// As `vals` finds them.
static REFERENCE: LazyLock<Regex> =
    LazyLock::new(|| pattern(r#"(?:secret)?ref\+([^+:]*://[^+\n \x{fdd2}]+[^+\n ",\x{fdd2}])\+?"#));

/// Its texts may have holes too. Paths start from the stack's folder.
#[derive(Clone, Debug, PartialEq)]
pub(super) enum Lookup {
    Environment,
    Variable {
        name: String,
        /// `None` if it has to be set.
        default: Option<String>,
        /// Its present value is text to YAML, and no number or flag.
        is_text: bool,
    },
    Sops {
        file: String,
        path: Vec<Json>,
    },
    YamlFile {
        file: String,
        path: Vec<Json>,
    },
    File(String),
    Reference {
        address: String,
        dir: String,
    },
    Call(Function, String),
    Unknown(Unknown),
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Function {
    Base64,
    /// Gives text the type that YAML would.
    Yaml,
    /// Gives text the type that Helm's `--set` would.
    Set,
    Text,
}

/// A value that cannot be carried over. It becomes a variable, so nothing runs without it.
#[derive(Clone, Debug)]
pub(super) struct Unknown {
    /// Two with the same identity are one value.
    pub identity: String,
    pub name: String,
    pub why: String,
    pub at: Location,
    pub is_secret: bool,
}

impl PartialEq for Unknown {
    fn eq(&self, other: &Self) -> bool {
        self.identity == other.identity
    }
}

pub(super) enum Part<'a> {
    Text(&'a str),
    Hole(usize),
}

#[derive(Default)]
pub(super) struct Lookups(Vec<Lookup>);

impl Lookups {
    pub fn hole(&mut self, lookup: Lookup) -> String {
        let id = self.0.iter().position(|it| *it == lookup);
        let id = id.unwrap_or_else(|| {
            self.0.push(lookup);
            self.0.len() - 1
        });
        format!("{OPEN}{id}{CLOSE}")
    }

    pub fn get(&self, id: usize) -> &Lookup {
        self.0.get(id).unwrap_or(&Lookup::Environment)
    }

    /// `text` with a hole wherever the environment's name is a word of it.
    pub fn for_any_environment(&mut self, text: &str, environment: &str) -> String {
        let is_inner = |c: char| c.is_alphanumeric() || c == OPEN || c == CLOSE;
        let (mut result, mut from) = (String::new(), 0);
        for (at, name) in text.match_indices(environment) {
            let end = at + name.len();
            if !text[..at].ends_with(is_inner) && !text[end..].starts_with(is_inner) {
                result += &text[from..at];
                result += &self.hole(Lookup::Environment);
                from = end;
            }
        }
        result + &text[from..]
    }

    /// `text` with a hole for each `ref+` address. Relative files in them start from `dir`.
    pub fn with_references(&mut self, text: &str, dir: &str, environment: &str) -> String {
        if !text.contains("ref+") {
            return text.replace(END_OF_REFERENCE, "");
        }
        let replaced = REFERENCE.replace_all(text, |found: &Captures<'_>| {
            let address = self.for_any_environment(&found[1], environment);
            let in_sops = (address.strip_prefix("sops://"))
                .filter(|rest| !rest.contains('?') && !rest.starts_with('/'))
                .and_then(|rest| rest.split_once('#'));
            self.hole(match in_sops {
                Some((file, keys)) => Lookup::Sops {
                    file: format!("{dir}/{}", file.trim_start_matches("./")),
                    path: Vec::from_iter(keys.trim_matches('/').split('/').map(Json::from)),
                },
                None => Lookup::Reference {
                    address,
                    dir: dir.to_owned(),
                },
            })
        });
        replaced.replace(END_OF_REFERENCE, "")
    }

    /// Whether `text` may come to be a number or a flag, depending on a variable.
    pub fn may_have_a_type(&self, text: &str) -> bool {
        let is_untyped = |id| matches!(self.get(id), Lookup::Variable { is_text: false, .. });
        has_holes(text)
            && parts(text).into_iter().all(|part| match part {
                Part::Text(text) => text.chars().all(|c| c.is_ascii_digit() || c == '-'),
                Part::Hole(id) => is_untyped(id),
            })
    }

    /// `text` with its holes filled, if they are all for variables that have a value.
    pub fn filled(&self, text: &str, variables: &BTreeMap<String, String>) -> Option<String> {
        let fill = |part| match part {
            Part::Text(text) => Some(text.to_owned()),
            Part::Hole(id) => match self.get(id) {
                Lookup::Variable { name, default, .. } => {
                    let value = variables.get(name).filter(|it| !it.is_empty());
                    (value.cloned()).or_else(|| self.filled(default.as_ref()?, variables))
                }
                _ => None,
            },
        };
        parts(text).into_iter().map(fill).collect()
    }

    /// Adds the look-ups that `value` needs, and those that they need.
    pub fn needed_by(&self, value: &Json, found: &mut BTreeSet<usize>) {
        for part in parts(&value.to_string()) {
            let Part::Hole(id) = part else { continue };
            let inner = match self.get(id) {
                Lookup::Variable { default, .. } => default.as_deref().unwrap_or_default(),
                Lookup::Sops { file: text, .. }
                | Lookup::Reference { address: text, .. }
                | Lookup::Call(_, text) => text,
                _ => "",
            };
            if found.insert(id) {
                self.needed_by(&inner.into(), found);
            }
        }
    }
}

pub(super) fn has_holes(text: &str) -> bool {
    text.contains(OPEN)
}

pub(super) fn parts(mut text: &str) -> Vec<Part<'_>> {
    let mut parts = Vec::new();
    while let Some((before, rest)) = text.split_once(OPEN)
        && let Some((id, after)) = rest.split_once(CLOSE)
        && let Ok(id) = id.parse()
    {
        parts.extend((!before.is_empty()).then_some(Part::Text(before)));
        parts.push(Part::Hole(id));
        text = after;
    }
    parts.extend((!text.is_empty()).then_some(Part::Text(text)));
    parts
}
