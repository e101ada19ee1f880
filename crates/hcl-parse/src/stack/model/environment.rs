//! `environment` blocks, and which of them a name belongs to.

use std::cmp::Reverse;
use std::fmt;

use globset::{Glob, GlobMatcher};

use super::body::Body;
use crate::syntax::{Diagnostic, Span};

/// The name when none is chosen.
pub(crate) const DEFAULT: &str = "default";
const LONGEST_NAME: usize = 63;
const GLOB_MARKS: &str = "*?[]{},!";
const NAME_RULE: &str = "it names folders and workspaces: use up to 63 letters, digits, `-`, `_` and `.`, \
                         and begin and end with a letter or digit";

pub struct Environment {
    pub(crate) body: Body,
    glob: Option<GlobMatcher>,
    pub(crate) ledger: Option<(String, Span)>,
}

impl Environment {
    pub(crate) fn new(body: Body) -> Result<Self, Diagnostic> {
        let pattern = body.name();
        let invalid = || invalid_name(pattern).at(&body.header, "");
        let plain = pattern.replace(|c| GLOB_MARKS.contains(c), "x");
        if !is_safe(&plain) {
            return Err(invalid());
        }
        let glob = (plain != pattern).then(|| Glob::new(pattern)).transpose();
        let glob = glob.map_err(|error| invalid().with_help(error.kind().to_string()))?;
        Ok(Self {
            glob: glob.map(|glob| glob.compile_matcher()),
            ledger: None,
            body,
        })
    }

    /// A name, or a glob such as `dev-*`.
    pub fn pattern(&self) -> &str {
        self.body.name()
    }

    pub fn is_glob(&self) -> bool {
        self.glob.is_some()
    }

    pub fn span(&self) -> &Span {
        &self.body.header
    }

    /// The block's own `ledger`.
    pub fn ledger(&self) -> Option<(&str, &Span)> {
        self.ledger.as_ref().map(|(url, span)| (url.as_str(), span))
    }

    fn matches(&self, name: &str) -> bool {
        self.glob
            .as_ref()
            .map_or(self.pattern() == name, |glob| glob.is_match(name))
    }
}

impl fmt::Debug for Environment {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.pattern())
    }
}

fn invalid_name(name: &str) -> Diagnostic {
    Diagnostic::error(format!("{name:?} cannot be an environment's name")).with_help(NAME_RULE)
}

fn is_safe(name: &str) -> bool {
    let plain = |c: char| c.is_ascii_alphanumeric();
    name.len() <= LONGEST_NAME
        && name.starts_with(plain)
        && name.ends_with(plain)
        && name.chars().all(|c| plain(c) || "-_.".contains(c))
}

/// The block for `name`: the one of that very name, else the longest glob that matches.
pub(crate) fn choose<'a>(
    declared: &'a [Environment],
    name: Option<&str>,
) -> Result<Option<&'a Environment>, Diagnostic> {
    if let Some(name) = name.filter(|name| !is_safe(name)) {
        return Err(invalid_name(name));
    }
    if declared.is_empty() {
        return Ok(None);
    }
    let patterns = Vec::from_iter(declared.iter().map(Environment::pattern)).join(", ");
    let Some(name) = name else {
        let help = format!("pass `-e NAME` or set STACK_ENV; the stack declares {patterns}");
        return Err(Diagnostic::error("no environment is chosen").with_help(help));
    };
    let matching = declared.iter().filter(|it| it.matches(name));
    let best = matching.min_by_key(|it| (it.is_glob(), Reverse(it.pattern().len())));
    best.map(Some).ok_or_else(|| {
        let exact = declared.iter().filter(|it| !it.is_glob());
        Diagnostic::error(format!("unknown environment `{name}`"))
            .with_detail(format!("The stack declares {patterns}."))
            .suggest(name, exact.map(Environment::pattern))
    })
}
