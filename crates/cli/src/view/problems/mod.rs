//! Shows diagnostics and failed steps as text, with secrets masked.

pub(crate) mod excerpt;
pub(crate) mod os_errors;

use std::path::{Path, PathBuf};

use stack_engine::event::{Outcome, StepReport};
use stack_engine::{Failure, Secrets};
use stack_hcl_parse::syntax::Diagnostic;

use super::text::{Appearance, Line, Page, Tone, escape, words};

#[derive(Clone)]
pub(crate) struct ProblemView {
    pub secrets: Secrets,
    /// Where `stack` was started, before `-C`.
    pub shell_dir: PathBuf,
    pub appearance: Appearance,
}

impl ProblemView {
    /// Returns a copy for writing to a file, which has no colours and no width limit.
    pub fn plain(&self) -> Self {
        Self {
            appearance: Appearance::default(),
            ..self.clone()
        }
    }

    pub fn diagnostic(&self, diagnostic: &Diagnostic) -> Page {
        let diagnostic = &os_errors::explained(diagnostic);
        // Colour codes are removed first, because one in the middle of a secret would hide it from
        // the mask.
        let clean = |text: &str| self.secrets.mask(&escape::uncolored(text));
        let lead = if diagnostic.is_error() {
            Line::of(Tone::Error, "error: ")
        } else {
            Line::of(Tone::Warning, "warning: ")
        };
        let mut page = Page::new();
        page.paragraph(lead, Tone::Strong, &clean(diagnostic.message()));
        let mask = |text: &str| self.secrets.mask(text);
        page.append(excerpt::draw(diagnostic.labels(), &mask, self.appearance));
        let detail = clean(diagnostic.detail().unwrap_or_default());
        for line in detail.trim_end().lines() {
            page.push(Line::indented(2).faint("│").plain(" ").plain(line));
        }
        if let Some(help) = diagnostic.help() {
            let lead = Line::indented(2).add(Tone::Pending, "help: ");
            page.paragraph(lead, Tone::Plain, &clean(help));
        }
        page
    }

    pub fn diagnostics(&self, diagnostics: &[Diagnostic]) -> Page {
        let mut page = Page::new();
        diagnostics
            .iter()
            .for_each(|diagnostic| page.section(self.diagnostic(diagnostic)));
        page
    }

    pub fn failure(&self, failure: &Failure) -> Page {
        let mut page = self.diagnostics(&failure.diagnostics);
        failure.log.iter().for_each(|log| page.push(self.log(log)));
        page
    }

    /// Shows each distinct failure once, under the names of all the steps that had it.
    pub fn failed_steps(&self, steps: &[StepReport]) -> Page {
        struct Group<'a> {
            text: String,
            page: Page,
            steps: Vec<&'a str>,
            logs: Vec<&'a Path>,
        }
        let mut groups: Vec<Group<'_>> = Vec::new();
        for step in steps {
            let Outcome::Failed(failure) = &step.outcome else {
                continue;
            };
            let page = self.diagnostics(&failure.diagnostics);
            let text = page.render(Appearance::default());
            let log = failure.log.as_deref().or(step.log.as_deref());
            if let Some(group) = groups.iter_mut().find(|group| group.text == text) {
                group.steps.push(&step.step);
                group.logs.extend(log);
            } else {
                groups.push(Group {
                    text,
                    page,
                    steps: vec![&step.step],
                    logs: Vec::from_iter(log),
                });
            }
        }
        let mut page = Page::new();
        for group in groups {
            let names = words::listed(&group.steps, 5);
            page.gap();
            if !group.text.starts_with(&format!("error: {names} failed")) {
                let sign = Line::of(Tone::Error, "✗ ").wrap_here();
                page.push(sign.add(Tone::Strong, names).plain(" failed"));
            }
            page.append(group.page);
            page.extend(group.logs.iter().take(5).map(|log| self.log(log)));
        }
        page
    }

    fn log(&self, log: &Path) -> Line {
        Line::indented(2)
            .faint("full log: ")
            .plain(words::path(log, &self.shell_dir))
    }
}
