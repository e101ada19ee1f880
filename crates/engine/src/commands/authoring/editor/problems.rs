//! Finds the place at which an editor shows a problem.

use std::path::Path;
use std::sync::Arc;

use stack_hcl_parse::syntax::drafts::look_at;
use stack_hcl_parse::syntax::{Diagnostic, SourceFile, Span, relative_name};

/// `own` are the stack's files, the main one first, and `known` all the paths that the check looked at.
pub(super) fn placed(
    problem: Diagnostic,
    own: &[&Arc<SourceFile>],
    known: &[&Path],
) -> Option<(Span, Diagnostic)> {
    let main = own.first()?;
    let spans = || problem.labels().iter().map(|(span, _)| span);
    let is_own = |span: &&Span| own.iter().any(|it| it.path() == span.file().path());
    let span = (spans().find(is_own)).or_else(|| spans().find(|it| is_file(it.file().path())));
    let span = span
        .cloned()
        .or_else(|| named_in(&problem, main.dir(), known));
    Some((span.unwrap_or_else(|| line_of(main, 1)), problem))
}

fn is_file(path: &Path) -> bool {
    path.is_absolute() && (look_at(path).is_some() || path.is_file())
}

/// A problem near a secret has no span, lest a terminal print the line. Its words name the file, and
/// mostly the line.
pub(super) fn named_in(problem: &Diagnostic, root: &Path, known: &[&Path]) -> Option<Span> {
    let text = format!(
        " {} {}",
        problem.message(),
        problem.detail().unwrap_or_default()
    );
    let mention = |path: &&Path| {
        let names = [path.display().to_string(), relative_name(path, root)];
        let (before, after) = names
            .iter()
            .find_map(|name| text.split_once(&format!(" {name}")))?;
        let number = after.strip_prefix(':').unwrap_or_default();
        let digits = number.split(|c: char| !c.is_ascii_digit()).next();
        let line = digits.and_then(|it| it.parse().ok()).unwrap_or(1);
        let is_whole = after.is_empty() || after.starts_with([':', ' ']);
        let file = (is_whole && is_file(path)).then(|| SourceFile::read(path, ""))?;
        Some((before.len(), line_of(&file.ok()?, line)))
    };
    let first = known.iter().filter_map(mention).min_by_key(|(at, _)| *at);
    first.map(|(_, span)| span)
}

fn line_of(file: &Arc<SourceFile>, number: usize) -> Span {
    let mut lines = file.text().split_inclusive('\n');
    let start: usize = lines
        .by_ref()
        .take(number.saturating_sub(1))
        .map(str::len)
        .sum();
    let length = lines.next().map_or(0, |line| line.trim_end().len());
    Span::new(file, start..start + length)
}
