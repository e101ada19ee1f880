//! Tells a chart that renders differently each time from one that has changed.

use serde_json::Value as Json;

use crate::kinds::helm::kubernetes::{Manifest, Object};

/// The objects that differ between two renderings of the same input.
pub(super) fn differing_objects(one: &Manifest, again: &Manifest) -> Vec<String> {
    let pairs = one.all().zip(again.all());
    pairs
        .filter(|(one, again)| one.body != again.body)
        .map(|(one, _)| one.address())
        .collect()
}

/// Whether `new` differs from `old` only where it also differs from `again`, or in the number of
/// the revision, if one is given. Objects are paired by position, as their names may vary too.
pub(super) fn explains(
    old: &Manifest,
    new: &Manifest,
    again: &Manifest,
    revision: Option<u64>,
) -> bool {
    let numbers = revision.map(|it| (it.to_string(), (it + 1).to_string()));
    let numbers = numbers.unwrap_or_default();
    let count = new.all().count();
    old.all().count() == count
        && again.all().count() == count
        && (old.all().zip(new.all()).zip(again.all()))
            .all(|((old, new), again)| explained(&old.body, &new.body, &again.body, &numbers))
}

/// Whether `other` differs from `new` only where `again` does too.
pub(super) fn is_chance(other: &Object, new: &Object, again: &Object) -> bool {
    explained(&other.body, &new.body, &again.body, &Default::default())
}

fn explained(old: &Json, new: &Json, again: &Json, revisions: &(String, String)) -> bool {
    match (old, new) {
        _ if old == new => true,
        (Json::Object(before), Json::Object(after)) => before
            .keys()
            .chain(after.keys())
            .all(|key| explained(&old[key], &new[key], &again[key], revisions)),
        (Json::Array(before), Json::Array(after)) if before.len() == after.len() => {
            (0..after.len()).all(|at| explained(&old[at], &new[at], &again[at], revisions))
        }
        _ => new != again || differ_by_revision(&old.to_string(), &new.to_string(), revisions),
    }
}

fn differ_by_revision(old: &str, new: &str, (last, next): &(String, String)) -> bool {
    fn words(text: &str) -> Vec<&[u8]> {
        text.as_bytes()
            .chunk_by(|a, b| a.is_ascii_digit() == b.is_ascii_digit())
            .collect()
    }
    let (old, new) = (words(old), words(new));
    old.len() == new.len()
        && old
            .iter()
            .zip(&new)
            .all(|(old, new)| old == new || (*old, *new) == (last.as_bytes(), next.as_bytes()))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn manifest(name: &str, token: &str, size: u32) -> Manifest {
        let text = format!(
            "{{apiVersion: v1, kind: K, metadata: {{name: {name}}}, token: {token}, size: {size}}}"
        );
        Manifest::parse(&text, "ns")
    }

    #[test]
    fn chance_and_the_revision_explain_a_difference_and_nothing_else_does() {
        let old = manifest("job-9", "a", 1);
        assert!(explains(
            &old,
            &manifest("job-10", "b", 1),
            &manifest("job-10", "c", 1),
            Some(9)
        ));
        assert!(!explains(
            &old,
            &manifest("job-10", "b", 1),
            &manifest("job-10", "b", 1),
            Some(9)
        ));
        assert!(!explains(
            &old,
            &manifest("job-9", "b", 2),
            &manifest("job-9", "c", 2),
            Some(9)
        ));
    }
}
