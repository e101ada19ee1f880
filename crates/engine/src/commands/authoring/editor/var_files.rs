//! The var files of the stack's own variables. Only a command line names those, so they are told by
//! what they hold.

use std::path::Path;
use std::sync::Arc;

use stack_hcl_parse::stack::{
    Context, STACK_FILE, VarFileEntry, is_automatic_var_file, parse_var_file, read_var_file,
};
use stack_hcl_parse::syntax::{Diagnostic, SourceFile, Span};

use super::discovery::{EditorSettings, in_real_folder};
use super::problems::named_in;
use super::survey::Survey;
use crate::sources::has_extension;
use crate::system::folders::entries;

/// Whether it is a var file that the command line gives, or else one below the stack's folder that no
/// stage reads and that sets the stack's variables.
pub(super) fn belongs(survey: &Survey, settings: &EditorSettings, path: &Path) -> bool {
    if settings.assignments.var_files.iter().any(|it| it == path) {
        return true;
    }
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    let is_only_for_that = name.ends_with(".tfvars") || name.ends_with(".tfvars.json");
    let may_be = is_only_for_that || has_extension(path, &["hcl", "json", "yaml", "yml"]);
    let Some(evaluation) = survey.evaluations.first() else {
        return false;
    };
    if !may_be || !path.starts_with(survey.root()) || survey.holds(path) {
        return false;
    }
    let set = read_var_file(path).unwrap_or_default();
    let is_declared =
        |entry: &VarFileEntry| evaluation.context.variables().contains_key(&entry.name);
    let has_code = |dir: &Path| {
        let is_code = |it: &Path| {
            has_extension(it, &["tf", "tofu"])
                || ["Chart.yaml", "metadata.hcl", STACK_FILE]
                    .iter()
                    .any(|name| it.ends_with(name))
        };
        entries(dir).iter().any(|it| is_code(it))
    };
    let is_read =
        |seen: &Path| seen.file_name() == path.file_name() && in_real_folder(seen) == path;
    let is_a_module = |dir: &Path| {
        entries(dir)
            .iter()
            .any(|it| has_extension(it, &["tf", "tofu"]))
    };
    set.iter().any(is_declared)
        && (is_only_for_that || set.iter().all(is_declared))
        && !survey.seen.paths().any(is_read)
        && !(path
            .ancestors()
            .skip(1)
            .take_while(|dir| *dir != survey.root()))
        .any(has_code)
        && !(is_automatic_var_file(&name) && path.parent().is_some_and(is_a_module))
}

/// What a run would say of the file itself, if it were given.
pub(super) fn problems(
    survey: &Survey,
    settings: &EditorSettings,
    path: &Path,
) -> Vec<(Span, Diagnostic)> {
    let Some(stack) = &survey.stack else {
        return Vec::new();
    };
    let mut assignments = settings.assignments.clone();
    assignments.var_files = vec![path.to_owned()];
    let (_, found) = Context::for_checking(Arc::clone(stack), &assignments);
    let place = |problem: Diagnostic| {
        let span = named_in(&problem, survey.root(), &[path])?;
        Some((span, problem.map_text(|text| survey.secrets.mask(text))))
    };
    found.into_iter().filter_map(place).collect()
}

/// Where the file has the variable's name, if it sets that. The file's own parser tells which
/// occurrence is the key.
pub(super) fn key(path: &Path, old: &str, new: &str) -> Result<Option<Span>, String> {
    let file = SourceFile::read(path, path.display().to_string()).map_err(|it| it.to_string())?;
    let sets =
        |file, name: &str| parse_var_file(file).map(|all| all.iter().any(|it| it.name == name));
    match (sets(Arc::clone(&file), old), sets(Arc::clone(&file), new)) {
        (Ok(false), _) => return Ok(None),
        (Ok(true), Ok(false)) => {}
        (Ok(true), _) => return Err(format!("{} sets both `{old}` and `{new}`", file.name())),
        (Err(_), _) => return Err(format!("{} cannot be read as a var file", file.name())),
    }
    let ranges = file
        .text()
        .match_indices(old)
        .map(|(at, _)| at..at + old.len());
    let mut spans = ranges.map(|range| Span::new(&file, range));
    let key = spans.find(|span| {
        let mut text = file.text().to_owned();
        text.replace_range(span.range(), new);
        sets(SourceFile::new(path, "", text), new).unwrap_or(false)
    });
    key.map(Some)
        .ok_or_else(|| format!("`{old}` cannot be renamed in {}", file.name()))
}
