//! The thread that checks the stacks and publishes their problems.

use std::collections::BTreeMap;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Mutex;
use std::sync::mpsc::{Receiver, RecvTimeoutError};
use std::time::Duration;

use gen_lsp_types as lsp;
use lsp_server::{ErrorCode, Request};
use serde_json::json;
use stack_engine::Workspace;
use stack_hcl_parse::syntax::{Diagnostic, Span};
use url::Url;

use super::documents::{Documents, Places};
use super::{client, requests};
use crate::sync::locked;
use crate::view::problems::os_errors;

/// How often the stacks' files are looked at, for changes that the editor does not report.
const POLL_INTERVAL: Duration = Duration::from_secs(1);

/// Each has the open files as they were when it was made.
pub(super) struct Job(pub Documents, pub Cause);

pub(super) enum Cause {
    Edit,
    /// A file has changed on the disk. It may be a new one, which no check has looked at.
    Disk,
    Request(Request),
}

/// What was last published for a file: the version of its text, and its problems.
type Published = (Option<i32>, Vec<lsp::Diagnostic>);

struct Checker<'a> {
    workspace: Workspace,
    /// The workspace as the last check left it, for the other thread.
    latest: &'a Mutex<Workspace>,
    documents: Documents,
    published: BTreeMap<Url, Published>,
}

/// Edits that arrive during a check cost one more check together.
pub(super) fn run(jobs: &Receiver<Job>, latest: &Mutex<Workspace>) {
    let mut checker = Checker {
        workspace: locked(latest).clone(),
        latest,
        documents: Documents::default(),
        published: BTreeMap::new(),
    };
    loop {
        let first = match jobs.recv_timeout(POLL_INTERVAL) {
            Err(RecvTimeoutError::Disconnected) => return,
            job => job.ok(),
        };
        let (mut is_edited, mut is_disk_changed) = (false, false);
        for Job(documents, cause) in first.into_iter().chain(jobs.try_iter()) {
            checker.documents = documents;
            match cause {
                Cause::Edit => is_edited = true,
                Cause::Disk => is_disk_changed = true,
                Cause::Request(request) => {
                    match checker.check(
                        std::mem::take(&mut is_edited),
                        std::mem::take(&mut is_disk_changed),
                    ) {
                        true => requests::answer(request, &checker.workspace, &checker.documents),
                        false => client::reply(request.id, || {
                            Err((
                                ErrorCode::InternalError,
                                "the stack could not be checked".to_owned(),
                            ))
                        }),
                    }
                }
            }
        }
        checker.check(is_edited, is_disk_changed);
    }
}

impl Checker<'_> {
    /// False if that ended in a panic.
    fn check(&mut self, is_edited: bool, is_disk_changed: bool) -> bool {
        let work = || {
            self.workspace.open(self.documents.texts());
            if self.workspace.refresh(is_disk_changed) || is_edited {
                // Freeing the old check takes time, so that comes last.
                let _old = std::mem::replace(&mut *locked(self.latest), self.workspace.clone());
                self.publish();
            }
        };
        catch_unwind(AssertUnwindSafe(work)).is_ok()
    }

    fn publish(&mut self) {
        let places = Places::new(&self.documents);
        let mut now: BTreeMap<Url, Published> = BTreeMap::new();
        for (span, problem) in self.workspace.problems() {
            if let Some(location) = places.location(&span) {
                let (_, all) = now.entry(location.uri).or_default();
                let diagnostic = converted(&problem, &span, &places);
                // Stacks that share a file may find the same in it.
                if !all.contains(&diagnostic) {
                    all.push(diagnostic);
                }
            }
        }
        for (path, document) in self.documents.all() {
            if self.workspace.knows(path) || now.contains_key(&document.uri) {
                now.entry(document.uri.clone()).or_default().0 = Some(document.version);
            }
        }
        let nothing = Published::default();
        let gone = self.published.keys().filter(|uri| !now.contains_key(*uri));
        let changed = now
            .iter()
            .filter(|(uri, new)| self.published.get(*uri) != Some(*new));
        for (uri, (version, diagnostics)) in gone.map(|uri| (uri, &nothing)).chain(changed) {
            let mut params = json!({ "uri": uri.as_str(), "diagnostics": diagnostics });
            if let Some(version) = version {
                params["version"] = json!(version);
            }
            client::notify("textDocument/publishDiagnostics", params);
        }
        self.published = now;
    }
}

fn converted(problem: &Diagnostic, span: &Span, places: &Places<'_>) -> lsp::Diagnostic {
    let problem = &os_errors::explained(problem);
    let is_here =
        |other: &Span| other.range() == span.range() && other.file().path() == span.file().path();
    let (here, elsewhere): (Vec<_>, Vec<_>) =
        problem.labels().iter().partition(|it| is_here(&it.0));
    let labels = here.iter().map(|(_, label)| label.as_str());
    let lines = std::iter::once(problem.message())
        .chain(labels)
        .chain(problem.detail())
        .chain(problem.help());
    let related = elsewhere.iter().filter_map(|(span, label)| {
        let message = if label.is_empty() { "see here" } else { label };
        Some(lsp::DiagnosticRelatedInformation {
            location: places.location(span)?,
            message: message.to_owned(),
        })
    });
    lsp::Diagnostic {
        range: places.range(span),
        severity: Some(match problem.is_error() {
            true => lsp::DiagnosticSeverity::Error,
            false => lsp::DiagnosticSeverity::Warning,
        }),
        source: Some("stack".to_owned()),
        message: lsp::Message::String(Vec::from_iter(lines.filter(|it| !it.is_empty())).join("\n")),
        related_information: Some(Vec::from_iter(related)).filter(|it| !it.is_empty()),
        ..lsp::Diagnostic::default()
    }
}
