//! Attaches a diagnostic to a line of the repository, as a GitHub annotation or as an entry in a
//! GitLab Code Quality report.

use std::io;
use std::path::{Path, PathBuf};

use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use serde_json::{Value as Json, json};
use sha2::{Digest, Sha256};
use stack_engine::Secrets;
use stack_hcl_parse::syntax::{Diagnostic, Span};

use crate::view::problems::{excerpt, os_errors};
use crate::view::screen::runner::{data, property};
use crate::view::text::escape;

/// A longer message is cut. The job's log has all of it.
const MESSAGE_BYTES: usize = 4000;
/// The folders that hold downloaded modules. Their files are not in the repository.
const CACHES: [&str; 2] = [".stack", ".terraform"];

pub(super) struct Annotation {
    is_error: bool,
    step: Option<String>,
    message: String,
    location: Option<Location>,
}

#[derive(PartialEq)]
struct Location {
    file: String,
    /// A line and a column, both counted from 1.
    start: (usize, usize),
    end: (usize, usize),
}

/// Finds the top of the checkout, which annotations' paths are relative to. A workflow may check
/// out into a subfolder of its workspace.
pub(super) fn repository(workspace: Option<&Path>) -> Option<PathBuf> {
    let workspace = workspace.and_then(|dir| dir.canonicalize().ok());
    let here = std::env::current_dir().ok()?;
    let mut candidates = workspace.as_deref().into_iter().chain(here.ancestors());
    let checkout = candidates.find(|dir| dir.join(".git").exists());
    checkout.map(Path::to_owned).or(workspace).or(Some(here))
}

impl Annotation {
    /// Returns `None` for a warning with no location, because its annotation would only repeat the
    /// log.
    pub fn new(
        step: Option<&str>,
        diagnostic: &Diagnostic,
        repository: Option<&Path>,
        secrets: &Secrets,
    ) -> Option<Self> {
        let diagnostic = &os_errors::explained(diagnostic);
        let location =
            (diagnostic.labels().iter()).find_map(|(span, _)| Location::of(span, repository?));
        let help = diagnostic.help().map(|help| format!("help: {help}"));
        let parts = [
            Some(diagnostic.message()),
            diagnostic.detail(),
            help.as_deref(),
        ];
        let text = parts.into_iter().flatten().collect::<Vec<_>>().join("\n");
        let text = secrets.mask(&escape::uncolored(&text));
        let lines = text.lines().filter(|line| !line.trim().is_empty());
        let mut message = lines.map(escape::line).collect::<Vec<_>>().join("\n");
        message.truncate(message.floor_char_boundary(MESSAGE_BYTES));
        (diagnostic.is_error() || location.is_some()).then(|| Self {
            is_error: diagnostic.is_error(),
            step: step.map(|step| escape::line(step).into_owned()),
            message,
            location,
        })
    }

    /// The instances of a stage often have the same error. Repeats are dropped, because GitHub
    /// shows only ten errors for each step.
    pub fn repeats(&self, other: &Self) -> bool {
        self.message == other.message && self.location == other.location
    }

    pub fn workflow_command(&self) -> String {
        let mut properties = Vec::new();
        if let Some(Location { file, start, end }) = &self.location {
            properties.push(format!("file={},line={}", property(file), start.0));
            // GitHub refuses columns in an annotation that spans several lines.
            properties.push(if start.0 == end.0 {
                format!("col={},endColumn={}", start.1, end.1)
            } else {
                format!("endLine={}", end.0)
            });
        }
        let title = self.step.as_deref().unwrap_or("stack");
        properties.push(format!("title={}", property(title)));
        let kind = if self.is_error { "error" } else { "warning" };
        format!(
            "::{kind} {}::{}\n",
            properties.join(","),
            data(&self.message)
        )
    }

    fn code_quality(&self) -> Option<Json> {
        let Location { file, start, .. } = self.location.as_ref()?;
        let identity = Sha256::digest(format!("{file}:{start:?}:{}", self.message));
        Some(json!({
            "description": self.message,
            "check_name": self.step.as_deref().unwrap_or("stack"),
            "fingerprint": URL_SAFE_NO_PAD.encode(identity),
            "severity": if self.is_error { "blocker" } else { "minor" },
            "location": { "path": file, "lines": { "begin": start.0 } },
        }))
    }
}

impl Location {
    fn of(span: &Span, repository: &Path) -> Option<Self> {
        let source = span.file();
        // Text that is only part of a file, such as a template in a string, has a different name
        // from the file. Its positions do not apply to the file.
        if Path::new(source.name()).file_name() != source.path().file_name() {
            return None;
        }
        let path = source
            .path()
            .canonicalize()
            .ok()
            .filter(|path| path.is_file())?;
        let file = path.strip_prefix(repository).ok()?;
        let is_cached = file
            .iter()
            .any(|part| CACHES.iter().any(|cache| part == *cache));
        (!is_cached).then(|| Self {
            file: escape::line(&file.to_string_lossy()).into_owned(),
            start: excerpt::position(source.text(), span.range().start),
            end: excerpt::position(source.text(), span.range().end),
        })
    }
}

/// Adds to the report and keeps its earlier entries, because one job may run several commands.
pub(super) fn add_to_code_quality(path: &Path, annotations: &[Annotation]) -> io::Result<()> {
    let mut report: Vec<Json> = match std::fs::read(path) {
        Ok(bytes) if !bytes.is_empty() => serde_json::from_slice(&bytes)
            .map_err(|_| io::Error::other("it is not a Code Quality report"))?,
        Err(error) if error.kind() != io::ErrorKind::NotFound => return Err(error),
        _ => Vec::new(),
    };
    for entry in annotations.iter().filter_map(Annotation::code_quality) {
        if !(report.iter()).any(|earlier| earlier["fingerprint"] == entry["fingerprint"]) {
            report.push(entry);
        }
    }
    std::fs::write(path, format!("{:#}\n", Json::from(report)))
}
