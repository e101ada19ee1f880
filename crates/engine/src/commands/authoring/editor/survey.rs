//! What one check of a stack found.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use stack_hcl_parse::stack::editor::{Evaluation, Outline, View};
use stack_hcl_parse::stack::{Assignments, Stack, read_var_file};
use stack_hcl_parse::syntax::drafts::{Drafts, Seen, look_at};
use stack_hcl_parse::syntax::{Diagnostic, Diagnostics, SourceFile, Span};

use super::discovery::EditorSettings;
use super::{interfaces, problems};
use crate::commands::check::LoadedStack;
use crate::secrets::Secrets;

#[derive(Default)]
pub(super) struct Survey {
    pub file: PathBuf,
    pub stack: Option<Arc<Stack>>,
    pub evaluations: Vec<Evaluation>,
    pub outlines: Vec<Outline>,
    pub problems: Vec<(Span, Diagnostic)>,
    pub secrets: Secrets,
    pub seen: Seen,
    /// The variables that the command line sets.
    given: BTreeSet<String>,
}

impl Survey {
    /// Checks the stack as `stack validate` does.
    pub fn of(file: &Path, settings: &EditorSettings, drafts: &Drafts) -> Self {
        let mut survey = Self {
            file: file.to_owned(),
            ..Self::default()
        };
        let (found, seen) = drafts.during(|| survey.check(settings));
        survey.seen = seen;
        let found = Vec::from_iter(found);
        let shown = survey.ask(drafts, file, |view, _| view.without_hidden_values(found));
        let files = Vec::from_iter(survey.outlines.iter().map(Outline::file));
        let known = Vec::from_iter(survey.seen.paths());
        let place = |it| problems::placed(it, &files, &known);
        survey.problems = drafts
            .during(|| shown.into_iter().flatten().filter_map(place).collect())
            .0;
        survey
    }

    fn check(&mut self, settings: &EditorSettings) -> Diagnostics {
        let (stack, problems) = Stack::load(self.root(), Some(&self.file));
        let Some(stack) = stack else {
            let file = SourceFile::read(&self.file, "");
            let file = file.unwrap_or_else(|_| SourceFile::new(&self.file, "", ""));
            self.outlines.push(Outline::of(&file));
            return problems;
        };
        self.outlines = stack.files().iter().map(Outline::of).collect();
        self.given = given_names(&settings.assignments);
        let (assignments, host) = (settings.assignments.clone(), settings.host.clone());
        let loaded = LoadedStack::new(stack, problems, assignments, host);
        let (analyses, found) = loaded.validate_and_analyse();
        for analysis in analyses {
            for path in analysis.checked.files_read.values().flatten() {
                look_at(path);
            }
            let (context, checked) = (analysis.context, analysis.checked);
            self.evaluations.push(Evaluation { context, checked });
        }
        (self.stack, self.secrets) = (Some(loaded.stack), loaded.secrets);
        found
    }

    pub fn root(&self) -> &Path {
        self.file.parent().unwrap_or(&self.file)
    }

    pub fn holds(&self, path: &Path) -> bool {
        self.outlines.iter().any(|it| it.file().path() == path)
    }

    /// Asks about the files as they are in `drafts`. `None` unless `path` is one of the stack's.
    pub fn ask<T>(
        &self,
        drafts: &Drafts,
        path: &Path,
        question: impl for<'a> FnOnce(&View<'a>, &'a Outline) -> T,
    ) -> Option<T> {
        let newer = |outline: &Outline| {
            let file = outline.file();
            let text = look_at(file.path()).filter(|text| **text != *file.text())?;
            Some(Outline::of(&SourceFile::new(
                file.path(),
                file.name(),
                &*text,
            )))
        };
        let answer = || {
            let newer = Vec::from_iter(self.outlines.iter().map(newer));
            let both = newer.iter().zip(&self.outlines);
            let outlines = Vec::from_iter(both.map(|(new, old)| new.as_ref().unwrap_or(old)));
            let outline = *outlines.iter().find(|it| it.file().path() == path)?;
            let checked = (self.stack.as_deref(), &self.evaluations[..]);
            let view = View::new(outlines, checked, &self.given, &interfaces::of);
            Some(question(&view, outline))
        };
        drafts.during(answer).0
    }
}

fn given_names(assignments: &Assignments) -> BTreeSet<String> {
    let files = assignments.var_files.iter();
    let entries = files.flat_map(|path| read_var_file(path).unwrap_or_default());
    let flags = assignments.vars.iter().filter_map(|it| it.split_once('='));
    let flags = flags.map(|(name, _)| name.trim().to_owned());
    entries.map(|it| it.name).chain(flags).collect()
}
