//! The engine's diagnostics, as `-json` prints them.

use std::path::Path;

use serde::Deserialize;

/// What Go programs say when nothing answers.
const NO_ANSWER: [&str; 8] = [
    "connection refused",
    "no such host",
    "i/o timeout",
    "network is unreachable",
    "no route to host",
    "connection reset",
    "cluster unreachable",
    "dial tcp",
];

#[derive(Clone, Default, Deserialize)]
#[serde(default)]
pub(crate) struct Problem {
    severity: String,
    pub summary: String,
    pub detail: String,
    /// Set when a provider raised it, rather than an expression.
    pub address: Option<String>,
    pub range: Option<Range>,
}

#[derive(Clone, Default, Deserialize)]
#[serde(default)]
pub(crate) struct Range {
    pub filename: String,
    pub start: Position,
    pub end: Position,
}

#[derive(Clone, Copy, Default, Deserialize)]
#[serde(default)]
pub(crate) struct Position {
    line: usize,
    column: usize,
}

impl Position {
    /// The engine's own offsets are off in a file with a BOM, and in a rewritten copy.
    pub(crate) fn offset_in(self, text: &str) -> usize {
        let start: usize = text
            .split_inclusive('\n')
            .take(self.line.saturating_sub(1))
            .map(str::len)
            .sum();
        let line = text
            .get(start..)
            .and_then(|rest| rest.lines().next())
            .unwrap_or_default();
        start
            + line
                .char_indices()
                .nth(self.column.saturating_sub(1))
                .map_or(line.len(), |(offset, _)| offset)
    }
}

impl Problem {
    /// A scratch copy is made of links, and is gone by the time that a problem is shown.
    pub(crate) fn with_real_path(mut self) -> Self {
        if let Some(range) = self
            .range
            .as_mut()
            .filter(|range| Path::new(&range.filename).is_absolute())
            && let Ok(real) = Path::new(&range.filename).canonicalize()
        {
            range.filename = real.to_string_lossy().into_owned();
        }
        self
    }

    pub(crate) fn is_error(&self) -> bool {
        self.severity == "error"
    }

    pub(crate) fn says(&self, phrase: &str) -> bool {
        self.summary.contains(phrase) || self.detail.replace('\n', " ").contains(phrase)
    }

    pub(crate) fn got_no_answer(&self) -> bool {
        got_no_answer(&self.summary) || got_no_answer(&self.detail)
    }

    /// Whether a Kubernetes API server does not serve a kind.
    pub(crate) fn lacks_kind(&self) -> bool {
        self.says("CRD may not be installed") || self.says("no matches for kind")
    }

    /// The error in one line.
    pub(crate) fn headline(&self) -> String {
        let first_lines = [&self.summary, &self.detail].map(|it| it.trim().lines().next());
        Vec::from_iter(first_lines.into_iter().flatten()).join(": ")
    }

    pub(crate) fn for_log(&self) -> String {
        let mut lines = Vec::from_iter(self.address.iter().map(|it| format!("  with {it}")));
        if let Some(range) = &self.range {
            lines.push(format!("  on {} line {}", range.filename, range.start.line));
        }
        lines.push(self.detail.clone());
        lines.join("\n")
    }
}

pub(crate) fn got_no_answer(text: &str) -> bool {
    let text = text.split_whitespace().collect::<Vec<_>>().join(" ");
    NO_ANSWER.iter().any(|phrase| text.contains(phrase))
}
