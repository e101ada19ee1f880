//! Carries a rename into all the files that it concerns, and checks the result before it is offered.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use stack_hcl_parse::eval::{Value, View};
use stack_hcl_parse::stack::editor::Renaming;
use stack_hcl_parse::stack::{BlockAddress, StageConfig, ToolConfig};
use stack_hcl_parse::syntax::drafts::Drafts;
use stack_hcl_parse::syntax::{SourceFile, Span};

use super::discovery::{EditorSettings, files_below};
use super::survey::Survey;
use super::var_files;
use crate::system::context::pins::PinFile;

/// An address, and the new name.
type Request<'a> = (&'a str, &'a str);

/// Stacks that share an edited file are renamed together.
pub(super) fn across_stacks(
    first: &Arc<Survey>,
    request: Request<'_>,
    settings: &EditorSettings,
    drafts: &Drafts,
) -> Result<Renaming, String> {
    let (mut renaming, mut surveys) = (Renaming::default(), vec![Arc::clone(first)]);
    let mut done = 0;
    while let Some(survey) = surveys.get(done).cloned() {
        done += 1;
        let own = drafts
            .during(|| in_stack(&survey, request, settings, drafts))
            .0?;
        let mut shared = Vec::from_iter(own.edits.iter().map(|it| it.span.file().path()));
        shared.retain(|path| *path != survey.file && survey.holds(path));
        shared.dedup();
        let others = (!shared.is_empty()).then(|| settings.stacks_including(&shared, drafts));
        for file in others.into_iter().flatten() {
            if surveys.iter().all(|it| it.file != file) {
                surveys.push(Arc::new(Survey::of(&file, settings, drafts)));
            }
        }
        for edit in own.edits {
            renaming.replace(edit.span, edit.text);
        }
        renaming.notes.extend(own.notes);
    }
    renaming.notes.dedup();

    let files = renaming.edits.iter().map(|it| it.span.file());
    let files = BTreeMap::from_iter(files.map(|file| (file.path(), file)));
    let edited = files
        .values()
        .map(|it| (it.path().to_owned(), renaming.applied_to(it).into()));
    let after = drafts.with_texts(edited.chain(drafts.texts().iter().cloned()).collect());
    for before in &surveys {
        compare(before, &Survey::of(&before.file, settings, &after), request)?;
    }
    Ok(renaming)
}

fn in_stack(
    survey: &Survey,
    (address, name): Request<'_>,
    settings: &EditorSettings,
    drafts: &Drafts,
) -> Result<Renaming, String> {
    let renaming = survey.ask(drafts, &survey.file, |view, _| view.rename(address, name));
    let mut renaming = renaming.unwrap_or_else(|| Ok(Renaming::default()))?;
    if renaming.edits.is_empty() {
        return Ok(renaming);
    }
    if let Some(old) = address.strip_prefix("var.") {
        let all = files_below(survey.root()).chain(settings.assignments.var_files.iter().cloned());
        let is_own = |path: &PathBuf| path.is_file() && var_files::belongs(survey, settings, path);
        for path in all.filter(is_own) {
            if let Some(span) = var_files::key(&path, old, name)? {
                renaming.replace(span, name);
            }
        }
    }
    if let (Ok(BlockAddress::Stage(kind, _)), Some(stack)) = (address.parse(), &survey.stack) {
        for span in mentions(&PinFile::path(stack), &format!("\"{address}\"")) {
            renaming.replace(span, format!("\"{kind}.{name}\""));
        }
    }
    Ok(renaming)
}

fn mentions(path: &Path, text: &str) -> Vec<Span> {
    let Ok(file) = SourceFile::read(path, "") else {
        return Vec::new();
    };
    let starts = file.text().match_indices(text).map(|(at, _)| at);
    starts
        .map(|at| Span::new(&file, at..at + text.len()))
        .collect()
}

/// Refuses edits that add an error, or that change what any stage is given.
fn compare(before: &Survey, after: &Survey, (address, name): Request<'_>) -> Result<(), String> {
    let errors = |survey: &Survey| {
        let errors = survey.problems.iter().filter(|(_, it)| it.is_error());
        Vec::from_iter(errors.map(|(_, it)| it.message().to_owned()))
    };
    let (old, new) = (errors(before), errors(after));
    if new.len() > old.len() {
        let added = new.iter().find(|it| !old.contains(it)).or(new.first());
        let added = added.map_or("", String::as_str);
        return Err(format!("the rename would break the stack: {added}"));
    }
    for (before, after) in before.evaluations.iter().zip(&after.evaluations) {
        let stages = after.checked.stages.iter();
        let stages = BTreeMap::from_iter(stages.map(|it| (&it.address, it)));
        for stage in &before.checked.stages {
            let mut renamed = stage.address.clone();
            if renamed.block().to_string() == address {
                name.clone_into(&mut renamed.name);
            }
            if stages
                .get(&renamed)
                .is_none_or(|new| !is_given_the_same(stage, new))
            {
                return Err(format!(
                    "the rename would change what `{}` is given: write out what it makes of the name first",
                    stage.address
                ));
            }
        }
    }
    Ok(())
}

/// The rename may have added an argument, to say what went without saying.
fn is_given_the_same(old: &StageConfig, new: &StageConfig) -> bool {
    let is_same = |old: &Value, new: &Value| old.expose_hcl("?") == new.expose_hcl("?");
    let keeps_arguments = match old.arguments.expose() {
        View::Mapping(all) => (all.iter()).all(|(name, old)| {
            new.arguments
                .get(name)
                .is_some_and(|new| is_same(old, &new))
        }),
        _ => true,
    };
    keeps_arguments
        && match (&old.tool, &new.tool) {
            (ToolConfig::Helm(old), ToolConfig::Helm(new)) => {
                old.release.known() == new.release.known()
            }
            (ToolConfig::Terraform(old), ToolConfig::Terraform(new)) => {
                let mut backends = old.backend.iter().zip(&new.backend);
                backends.all(|(old, new)| is_same(&old.arguments.value, &new.arguments.value))
            }
            _ => true,
        }
}
