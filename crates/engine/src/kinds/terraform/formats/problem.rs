//! The engine's own diagnostics, tied back to the module's files.

use std::path::Path;

use serde::Deserialize;
use stack_hcl_parse::syntax::{Diagnostic, SourceFile, Span};
use stack_hcl_parse::terraform::{InstanceAddress, NodeId, NodeKind};

use crate::failure::{Failure, FailureKind};
use crate::kinds::terraform::Request;
use crate::kinds::terraform::cli::workdir::Site;
use crate::system::paths::relative;
use crate::system::process::Output;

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
    range: Option<Range>,
}

#[derive(Clone, Default, Deserialize)]
#[serde(default)]
struct Range {
    filename: String,
    start: Position,
    end: Position,
}

#[derive(Clone, Copy, Default, Deserialize)]
#[serde(default)]
struct Position {
    line: usize,
    column: usize,
}

impl Position {
    /// The engine's own offsets are off in a file with a BOM, and in a rewritten copy.
    fn offset_in(self, text: &str) -> usize {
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

    pub(crate) fn for_log(&self) -> String {
        let place = self
            .range
            .as_ref()
            .map(|range| format!("  on {} line {}", range.filename, range.start.line));
        let subject = self
            .address
            .as_ref()
            .map(|address| format!("  with {address}"));
        subject
            .into_iter()
            .chain(place)
            .chain([self.detail.clone()])
            .collect::<Vec<_>>()
            .join("\n")
    }

    /// Only in the module's own files: a line of a variables file may hold a secret.
    pub(crate) fn span(&self, site: &Site) -> Option<Span> {
        let range = self.range.as_ref()?;
        let is_module_file = [".tf", ".tf.json", ".tofu", ".tofu.json"]
            .iter()
            .any(|end| range.filename.ends_with(end));
        let path = is_module_file.then(|| site.dir.join(&range.filename).canonicalize().ok())??;
        let file = SourceFile::read(&path, relative(&path, &site.step.shared().root)).ok()?;
        let start = range.start.offset_in(file.text());
        Some(Span::new(
            &file,
            start..range.end.offset_in(file.text()).max(start),
        ))
    }

    /// The blocks that it is about: one, or one for each call of the module that holds it.
    pub(crate) fn nodes(&self, site: &Site) -> Vec<NodeId> {
        let address = self.address.as_deref();
        let resource = address.and_then(|address| {
            site.tree
                .resource(&address.parse::<InstanceAddress>().ok()?)
        });
        let by_place = || {
            let (range, span) = self.range.as_ref().zip(self.span(site))?;
            let mut nodes = site
                .tree
                .nodes_at(Path::new(&range.filename), span.range().start);
            // A module block also holds the arguments that become its variables.
            if nodes
                .iter()
                .any(|node| site.tree.node(*node).kind == NodeKind::Call)
            {
                nodes.retain(|node| site.tree.node(*node).kind == NodeKind::Call);
            }
            Some(nodes).filter(|nodes| !nodes.is_empty())
        };
        (resource.map(|node| vec![node]))
            .or_else(by_place)
            .or_else(|| Some(vec![site.tree.provider_in_state(address?)?]))
            .unwrap_or_default()
    }

    pub(crate) fn to_diagnostic(&self, request: &Request, site: &Site) -> Diagnostic {
        let mut diagnostic =
            Diagnostic::error(self.summary.clone()).with_detail(self.detail.trim());
        let span = self.span(site);
        if let Some(span) = &span {
            diagnostic = diagnostic.at(span, self.address.clone().unwrap_or_default());
        }
        let inputs = &request.config.inputs;
        let blamed = site.inputs.values.keys().find(|name| {
            let declared = span
                .as_ref()
                .is_some_and(|span| span.text().starts_with(&format!("variable \"{name}\"")));
            declared || self.says(&format!("for var.{name} "))
        });
        match blamed.filter(|_| !request.implicit) {
            Some(name) => diagnostic.at(inputs.span_of(name), "the value is given here"),
            None => diagnostic,
        }
    }
}

fn got_no_answer(text: &str) -> bool {
    let text = text.split_whitespace().collect::<Vec<_>>().join(" ");
    NO_ANSWER.iter().any(|phrase| text.contains(phrase))
}

/// The failure of a command that has no `-json`.
pub(crate) fn tool_failure(output: &Output, message: String) -> Failure {
    let failure = output.failure(message);
    let unanswered = failure.kind == FailureKind::Error && got_no_answer(&output.stderr);
    if unanswered {
        Failure::unreachable(failure.diagnostics)
    } else {
        failure
    }
}
