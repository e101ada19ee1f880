//! Makes ids for jobs, and names for CI variables, out of users' text.

use std::collections::BTreeSet;

/// This leaves room for a suffix within the limit on a job's id.
const LONGEST_NAME: usize = 90;

/// Replaces each run of characters other than letters, digits and `_` with `separator`.
pub(super) fn slug(text: &str, separator: &str) -> String {
    let parts = text.split(|c: char| !c.is_ascii_alphanumeric() && c != '_');
    let parts: Vec<&str> = parts.filter(|part| !part.is_empty()).collect();
    parts.join(separator).chars().take(LONGEST_NAME).collect()
}

/// Hands out names that differ even where case is ignored.
#[derive(Default)]
pub(super) struct Names(BTreeSet<String>);

impl Names {
    /// Returns the slug of `text`, with a number after it if the slug is taken.
    pub fn take(&mut self, text: &str, separator: &str) -> String {
        let stem = slug(text, separator);
        let numbered = (2..).map(|number| format!("{stem}{separator}{number}"));
        let mut names = std::iter::once(stem.clone()).chain(numbered);
        names.find(|name| self.reserve(name)).unwrap_or_default()
    }

    /// Takes `name` as it is, and returns whether it was free.
    pub fn reserve(&mut self, name: &str) -> bool {
        self.0.insert(name.to_ascii_lowercase())
    }
}
