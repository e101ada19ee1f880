//! Names for stages and variables: valid, short, and each used once.

use std::collections::HashMap;
use std::path::Path;

use stack_hcl_parse::stack::StageKind;

use crate::commands::authoring::identifiers::{Taken, folded, identifier};
use crate::kinds::{self, starter::Candidate};

/// Folders that say what is in them, and not what it is for.
const GENERIC: [&str; 12] = [
    "terraform",
    "tf",
    "tofu",
    "helm",
    "chart",
    "charts",
    "nomad",
    "job",
    "jobs",
    "deploy",
    "deployments",
    "modules",
];

/// Each stage is named after the shortest end of its path that no other of its kind has.
pub(super) fn assign(found: &mut [Candidate], root: &Path) {
    let paths: Vec<_> = found.iter().map(|it| words(it, root)).collect();
    let end = |words: &[String], length: usize| {
        let start = words.len().saturating_sub(length);
        identifier(&words[start..].join("_"))
    };
    let longest = paths.iter().map(Vec::len).max().unwrap_or_default();
    let mut counts: HashMap<_, usize> = HashMap::new();
    for (stage, words) in found.iter().zip(&paths) {
        for length in 1..=longest {
            let key = (stage.kind, length, folded(&end(words, length)));
            *counts.entry(key).or_default() += 1;
        }
    }
    let mut taken: HashMap<StageKind, Taken> = HashMap::new();
    for (stage, words) in found.iter_mut().zip(&paths) {
        let is_alone = |length: &usize| {
            counts.get(&(stage.kind, *length, folded(&end(words, *length)))) == Some(&1)
        };
        let length = (1..=longest).find(is_alone).unwrap_or(longest);
        let of_kind = taken.entry(stage.kind).or_default();
        stage.name = of_kind.take(&end(words, length));
    }
}

/// The parts of its path that say what it is for, or else the name that it gives itself.
fn words(found: &Candidate, root: &Path) -> Vec<String> {
    let below = found.path.strip_prefix(root).unwrap_or(&found.path);
    let below = below.to_string_lossy();
    let rules = kinds::traits(found.kind).starter.into_iter();
    let endings = rules.flat_map(|it| it.file_endings);
    let stem = endings.filter_map(|end| below.strip_suffix(end)).next();
    let mut words: Vec<_> = (stem.unwrap_or(&below).split('/'))
        .filter(|word| word.contains(char::is_alphanumeric) && !GENERIC.contains(word))
        .map(str::to_owned)
        .collect();
    if words.is_empty() {
        words.push(found.name.clone());
    }
    words
}
