//! Takes known secrets out of free text, such as a tool's output.
//!
//! In a plan, the drivers hide each value that comes from a secret. Matching by text is only a
//! fallback there, and leaves out the secrets that read as ordinary words.

mod encodings;
mod masking;

use std::collections::{HashMap, HashSet};
use std::fmt;
use std::ops::Range;
use std::sync::{Arc, LazyLock, Mutex, MutexGuard, PoisonError};

use regex::Regex;
use stack_hcl_parse::eval::Value;

use self::masking::Masking;

pub(crate) const MASK: &str = "(sensitive)";

/// Only this much of one secret is looked for.
const LONGEST_SEARCHED: usize = 1 << 20;
/// If a value has more secret lines than this, they are masked only as they are, not encoded.
/// A part of it that is passed to a stage is added again, with all its encodings.
const MOST_ENCODED: usize = 10_000;
/// Secrets are indexed by this many first bytes. A shorter text is never masked.
const PREFIX: usize = 4;

/// The secrets that a run has seen. Clones share them.
#[derive(Clone, Default)]
pub struct Secrets(Arc<Mutex<Known>>);

/// These are hash tables, as a search automaton takes 40 times the text's size and cannot grow.
#[derive(Default)]
struct Known {
    encoded: HashSet<Box<str>>,
    /// Each secret in each of its encodings.
    forms: HashMap<Box<str>, Masking>,
    /// The lengths of the keys of `forms`, by their first bytes.
    lengths: HashMap<[u8; PREFIX], Vec<usize>>,
}

impl Known {
    fn insert(&mut self, form: &str, masking: Masking) {
        let Some(start) = form.as_bytes().first_chunk() else {
            return;
        };
        let lengths = self.lengths.entry(*start).or_default();
        if let Err(position) = lengths.binary_search(&form.len()) {
            lengths.insert(position, form.len());
        }
        let known = self.forms.entry(form.into()).or_insert(masking);
        *known = masking.max(*known);
    }

    /// Where `text` has a secret that is masked at least as widely as `least`.
    fn find(&self, text: &str, least: Masking) -> Vec<Range<usize>> {
        let mut found = Vec::new();
        if self.lengths.is_empty() {
            return found;
        }
        for (start, bytes) in text.as_bytes().array_windows().enumerate() {
            let ranges =
                (self.lengths.get(bytes).into_iter().flatten()).map(|length| start..start + length);
            found.extend(ranges.rev().find(|range| {
                let masking = text.get(range.clone()).and_then(|it| self.forms.get(it));
                masking.is_some_and(|masking| {
                    *masking >= least
                        && (*masking > Masking::Word || is_whole_word(text, range.clone()))
                })
            }));
        }
        found
    }
}

impl Secrets {
    pub(crate) fn add(&self, secret: &str) {
        let (secret, mut known) = (searched(secret), self.known());
        if Masking::of(secret.trim()).is_some() && known.encoded.insert(secret.into()) {
            for (form, masking) in encodings::all(secret) {
                known.insert(&form, masking);
            }
        }
    }

    /// Adds every sensitive part of `value`.
    pub(crate) fn add_value(&self, value: &Value) {
        let secrets = value.expose_secrets();
        let lines = || secrets.iter().flat_map(|it| encodings::lines(searched(it)));
        if lines().nth(MOST_ENCODED).is_none()
            && lines().map(str::len).sum::<usize>() <= 2 * LONGEST_SEARCHED
        {
            return secrets.iter().for_each(|secret| self.add(secret));
        }
        let mut known = self.known();
        for line in lines() {
            Masking::of(line)
                .into_iter()
                .for_each(|masking| known.insert(line, masking));
        }
    }

    /// `text` without the secrets (plain, base64, JSON-escaped or URL-encoded, and line by line),
    /// and without the credentials of any URL.
    pub fn mask(&self, text: &str) -> String {
        without(text, self.find(text, Masking::Word))
    }

    /// As [`mask`](Self::mask), but it leaves the secrets that read as ordinary words.
    #[doc(hidden)]
    pub fn mask_in_plan(&self, text: &str) -> String {
        without(text, self.find(text, Masking::Plans))
    }

    /// As [`mask_in_plan`](Self::mask_in_plan), for code: what stands for a URL's credentials
    /// there is mostly an expression, and stays.
    pub(crate) fn mask_in_code(&self, text: &str) -> String {
        without(text, self.known().find(text, Masking::Plans))
    }

    /// Whether [`mask`](Self::mask) would change `text`.
    pub(crate) fn appears_in(&self, text: &str) -> bool {
        !self.find(text, Masking::Word).is_empty()
    }

    /// Whether [`mask_in_plan`](Self::mask_in_plan) would change `text`.
    pub(crate) fn appears_in_plan(&self, text: &str) -> bool {
        !self.find(text, Masking::Plans).is_empty()
    }

    fn find(&self, text: &str, least: Masking) -> Vec<Range<usize>> {
        let mut ranges = self.known().find(text, least);
        // A URL's user with no password is as often a name as a token.
        let counts = |range: &Range<usize>| {
            let user = text.get(range.clone()).unwrap_or_default();
            least < Masking::Plans || user.contains(':') || is_distinctive(user)
        };
        ranges.extend(url_credentials(text).into_iter().filter(counts));
        ranges.extend(ssh_keys(text));
        ranges
    }

    fn known(&self) -> MutexGuard<'_, Known> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl fmt::Debug for Secrets {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Secrets").finish_non_exhaustive()
    }
}

/// Whether `text` is more than a few ordinary words, so that finding it anywhere is no accident.
pub(crate) fn is_distinctive(text: &str) -> bool {
    Masking::of(text) == Some(Masking::Plans)
}

fn searched(secret: &str) -> &str {
    let end = secret.floor_char_boundary(LONGEST_SEARCHED);
    secret.get(..end).unwrap_or(secret)
}

fn without(text: &str, mut ranges: Vec<Range<usize>>) -> String {
    ranges.sort_by_key(|range| range.start);
    let mut masked = String::with_capacity(text.len());
    let mut done = 0;
    for range in ranges {
        if range.start > done || masked.is_empty() {
            masked.push_str(text.get(done..range.start).unwrap_or_default());
            masked.push_str(MASK);
        }
        done = done.max(range.end);
    }
    masked.push_str(text.get(done..).unwrap_or_default());
    masked
}

fn is_whole_word(text: &str, range: Range<usize>) -> bool {
    let before = text.get(..range.start).unwrap_or_default();
    let after = text.get(range.end..).unwrap_or_default();
    let after_escape = ["\\n", "\\t", "\\r"]
        .iter()
        .any(|escape| before.ends_with(escape));
    (after_escape || !before.ends_with(char::is_alphanumeric))
        && !after.starts_with(char::is_alphanumeric)
}

/// Where `text` has the private key of a git source.
fn ssh_keys(text: &str) -> impl Iterator<Item = Range<usize>> {
    static KEY: LazyLock<Option<Regex>> =
        LazyLock::new(|| Regex::new(r"[?&]sshkey=([A-Za-z0-9+/=%]{8,})").ok());
    let found = KEY.iter().flat_map(|pattern| pattern.captures_iter(text));
    found.filter_map(|parts| Some(parts.get(1)?.range()))
}

/// Where `text` has a URL's `user:password`, or a token in place of an HTTP user.
pub(crate) fn url_credentials(text: &str) -> Vec<Range<usize>> {
    static USER_INFO: LazyLock<Option<Regex>> =
        LazyLock::new(|| Regex::new(r#"([A-Za-z0-9]+)://([^\x00-\x20/?#"<>\\]+)@"#).ok());
    if !text.contains('@') {
        return Vec::new();
    }
    let found = USER_INFO
        .iter()
        .flat_map(|pattern| pattern.captures_iter(text));
    found
        .filter_map(|parts| {
            let (scheme, user) = (parts.get(1)?.as_str(), parts.get(2)?);
            let is_http = ["http", "https"]
                .iter()
                .any(|http| scheme.eq_ignore_ascii_case(http));
            (is_http || user.as_str().contains(':')).then(|| user.range())
        })
        .collect()
}

#[cfg(test)]
mod tests {
    use base64::Engine;
    use base64::engine::general_purpose::STANDARD;

    use super::*;

    fn masked(secrets: &[&str], text: &str) -> String {
        let known = Secrets::default();
        secrets.iter().for_each(|secret| known.add(secret));
        let masked = known.mask(text);
        assert_eq!(known.appears_in(text), masked != text);
        masked
    }

    #[test]
    fn trivial_secrets_leave_text_alone() {
        let text = "1 added, enabled = true, abc";
        assert_eq!(masked(&["1", "true", "abc", "", "      \n   "], text), text);
    }

    #[test]
    fn short_secrets_are_masked_as_words() {
        assert_eq!(
            masked(&["root"], "token=root chroot roots"),
            "token=(sensitive) chroot roots"
        );
        assert_eq!(
            masked(&["root"], r"a\nroot cm9vdA=="),
            r"a\n(sensitive) (sensitive)"
        );
    }

    #[test]
    fn overlapping_secrets_leave_no_part() {
        assert_eq!(
            masked(&["abcdefgh", "efghijklm"], "abcdefghijklm!"),
            "(sensitive)!"
        );
        assert_eq!(
            masked(&["abcdefgh"], "xabcdefghx abcdefgh"),
            "x(sensitive)x (sensitive)"
        );
    }

    #[test]
    fn encodings_are_masked() {
        let secret = "p<ss \"wörd\"&1";
        for text in [
            r#"p<ss \"wörd\"&1"#,
            r#"p\u003css \"wörd\"\u00261"#,
            r#"p<ss \\\"wörd\\\"&1"#,
            r#"p<ss \"w\u00f6rd\"&1"#,
            "p%3Css%20%22w%C3%B6rd%22%261",
            &STANDARD.encode(secret),
        ] {
            assert_eq!(masked(&[secret], text), MASK, "{text}");
        }
        for text in ["it''s ${x}", r"it'\''s ${x}", "it's $${x}"] {
            assert_eq!(masked(&["it's ${x}"], text), MASK, "{text}");
        }
        for user in ["a:", "ab:", "abc:"] {
            let text = masked(&[secret], &STANDARD.encode(format!("{user}{secret}!")));
            assert!(text.replace(MASK, "").len() <= 10, "{text}");
        }
    }

    #[test]
    fn each_line_of_a_secret_is_masked() {
        let key = "{\r\n  first-line-of-key\r\n  second-line-of-key\r\n}]},\n";
        assert_eq!(
            masked(&[key], "> second-line-of-key }]},"),
            "> (sensitive) }]},"
        );
    }

    #[test]
    fn credentials_in_urls_are_masked() {
        let text = "https://me:p@ss@host/a@b postgres://u:p@db https://token@host";
        let expected =
            "https://(sensitive)@host/a@b postgres://(sensitive)@db https://(sensitive)@host";
        assert_eq!(masked(&[], text), expected);
        let plain = "ssh://git@host/x oci://host/chart@sha256:1 me@host";
        assert_eq!(masked(&[], plain), plain);
    }
}
