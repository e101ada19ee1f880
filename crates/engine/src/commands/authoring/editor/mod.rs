//! The stacks that an editor has files of open. Nothing here runs, fetches or writes anything.

mod discovery;
mod interfaces;
mod problems;
mod rename;
mod survey;
mod var_files;

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use stack_hcl_parse::stack::editor::{Hover, Outline, Renaming, View};
use stack_hcl_parse::syntax::drafts::Drafts;
use stack_hcl_parse::syntax::{Diagnostic, Span};

pub use self::discovery::{EditorSettings, in_real_folder};
use self::survey::Survey;
use crate::kinds::terraform::project::predict_rounds;
use crate::kinds::terraform::rounds::StageRounds;

/// A clone is cheap, and goes on answering while the original checks again.
#[derive(Clone)]
pub struct Workspace {
    settings: Arc<EditorSettings>,
    drafts: Drafts,
    /// By the stack's file.
    surveys: BTreeMap<PathBuf, Arc<Survey>>,
    /// For each open file that was looked up, the stacks that include it from another folder.
    includers: BTreeMap<PathBuf, Vec<PathBuf>>,
}

impl Workspace {
    pub fn new(settings: EditorSettings) -> Self {
        Self {
            settings: Arc::new(settings),
            drafts: Drafts::default(),
            surveys: BTreeMap::new(),
            includers: BTreeMap::new(),
        }
    }

    /// Sets the open files. Each path is [`in_real_folder`], and each line ends in a line feed alone.
    pub fn open(&mut self, texts: Vec<(PathBuf, Arc<str>)>) {
        self.drafts = self.drafts.with_texts(texts);
    }

    /// Checks each stack again if one of its files has changed, or with `all` in any case. Says
    /// whether it checked any.
    pub fn refresh(&mut self, all: bool) -> bool {
        let (mut earlier, mut has_checked) = (std::mem::take(&mut self.surveys), false);
        let mut includers = std::mem::take(&mut self.includers);
        let drafts = self.drafts.clone();
        let mut add = |this: &mut Self, file: PathBuf| {
            this.surveys.entry(file).or_insert_with_key(|file| {
                let kept = earlier
                    .remove(file)
                    .filter(|it| !all && !drafts.outdate(&it.seen));
                has_checked |= kept.is_none();
                kept.unwrap_or_else(|| Arc::new(Survey::of(file, &this.settings, &drafts)))
            });
        };
        for (path, _) in drafts.texts() {
            for file in self.settings.stacks_above(path) {
                add(self, file);
            }
        }
        for (path, _) in drafts.texts() {
            let is_unclaimed = !self.knows(path) && path.extension().is_some_and(|it| it == "hcl");
            let find = || self.settings.stacks_including(&[path], &drafts);
            if let Some(files) = includers.remove(path).or_else(|| is_unclaimed.then(find)) {
                self.includers.insert(path.clone(), files.clone());
                files.into_iter().for_each(|file| add(self, file));
            }
        }
        has_checked
    }

    /// Whether the file was a stack's own, or one that it includes, at the last check.
    pub fn knows(&self, path: &Path) -> bool {
        self.survey_of(path).is_some()
    }

    /// Of the stacks that a file is part of, the nearest.
    fn survey_of(&self, path: &Path) -> Option<&Arc<Survey>> {
        let owners = self.surveys.values().filter(|it| it.holds(path));
        owners.max_by_key(|it| (path.starts_with(it.root()), it.root().as_os_str().len()))
    }

    /// The problems of each stack that an open file matters to, each with the place to show it at.
    pub fn problems(&self) -> Vec<(Span, Diagnostic)> {
        let mut found = Vec::new();
        let open = || self.drafts.texts().iter().map(|(path, _)| path);
        for survey in self.surveys.values() {
            if open().any(|path| survey.seen.has_draft(path)) {
                found.extend(survey.problems.iter().cloned());
            }
            let of_var_files = || {
                let own = open().filter(|path| var_files::belongs(survey, &self.settings, path));
                Vec::from_iter(
                    own.flat_map(|path| var_files::problems(survey, &self.settings, path)),
                )
            };
            found.extend(self.drafts.during(of_var_files).0);
        }
        found
    }

    /// Asks the stack that `path` is part of. The file's text is the open one, whatever the last
    /// check read.
    pub fn ask<T>(
        &self,
        path: &Path,
        question: impl for<'a> FnOnce(&View<'a>, &'a Outline) -> T,
    ) -> Option<T> {
        self.survey_of(path)?.ask(&self.drafts, path, question)
    }

    /// The outline of each file of each stack.
    pub fn outlines(&self) -> impl Iterator<Item = &Outline> {
        let mut seen = BTreeSet::new();
        let all = self.surveys.values().flat_map(|it| &it.outlines);
        all.filter(move |it| seen.insert(it.file().path()))
    }

    /// Call [`Self::refresh`] first, as an older check may not know what is a secret now.
    pub fn hover(&self, path: &Path, offset: usize) -> Option<(Hover, Option<StageRounds>)> {
        let survey = self.survey_of(path)?;
        let mut hover = self.ask(path, |view, outline| view.hover(outline, offset))??;
        let values = hover.values.iter_mut().map(|(_, value)| value);
        for text in values.chain(&mut hover.default) {
            *text = survey.secrets.mask(text);
        }
        let rounds = || {
            let address = hover.stage.as_ref()?;
            let stage = (survey.evaluations.iter()).find_map(|it| it.checked.stage_of(address))?;
            let stack = survey.stack.as_ref()?;
            let block = stack.block(address)?;
            predict_rounds(stack, block, stage, survey.root(), &self.settings.host)?.ok()
        };
        let (rounds, _) = self.drafts.during(rounds);
        Some((hover, rounds))
    }

    /// All the edits that renaming what is at `offset` takes, or why it is refused.
    pub fn rename(&self, path: &Path, offset: usize, name: &str) -> Result<Renaming, String> {
        let address = self.ask(path, |view, outline| view.address(outline, offset));
        let (Some(survey), Some(Some((address, _)))) = (self.survey_of(path), address) else {
            return Err("there is nothing to rename here".to_owned());
        };
        rename::across_stacks(survey, (&address, name), &self.settings, &self.drafts)
    }
}
