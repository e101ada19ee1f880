//! The results of the commands that write files: `stack fmt`, `stack init`, `stack lock` and `stack ci`.

use std::path::{Path, PathBuf};

use stack_engine::{LockReport, Starter};
use stack_hcl_parse::syntax::relative_name;

use crate::view::text::words::{counted, listed};
use crate::view::text::{Line, Page, Tone};

pub(crate) fn names(files: &[PathBuf], dir: &Path) -> Vec<String> {
    files.iter().map(|file| relative_name(file, dir)).collect()
}

/// Puts each name on its own line, for scripts.
pub(crate) fn list(names: &[String]) -> Page {
    names.iter().map(|name| Line::new().plain(name)).collect()
}

pub(crate) fn unformatted(count: usize) -> Line {
    let found = format!("Found {} to format.", counted(count, "file"));
    Line::of(Tone::Error, found).plain(" Run `stack fmt`.")
}

pub(crate) fn started(starter: &Starter, file: &Path) -> Page {
    let found = match starter.stages.len() {
        0 => " with no stage: found no Terraform root, Helm chart or Nomad jobspec.".to_owned(),
        count => format!(" with {}:", counted(count, "stage")),
    };
    let wrote = Line::of(Tone::Good, format!("Wrote {}", file.display()));
    let mut page = Page::from(wrote.plain(found));
    let row = |left: Line, right: &str| vec![left, Line::new().faint(right)];
    let stages = starter.stages.iter();
    let rows = stages.map(|it| row(Line::of(Tone::Strong, it.address.to_string()), &it.path));
    page.table(2, rows);
    if !starter.left_out.is_empty() {
        page.section(Line::new().plain("Left out:").into());
        let left_out = starter.left_out.iter();
        let rows = left_out.map(|it| row(Line::new().plain(&it.path), &it.reason));
        page.table(2, rows);
    }
    page.gap();
    if !starter.variables.is_empty() {
        page.push(Line::new().wrap_here().plain(format!(
            "Give {} a value: a default, another stage's output, or --var.",
            listed(&starter.variables, 6)
        )));
    }
    page.push(Line::new().plain("Read the file's comments, then run `stack plan`."));
    for tool in starter.importers.iter().map(|it| it.as_str()) {
        let found = Line::of(Tone::Warning, format!("This folder has {tool} files."));
        page.gap();
        page.push(found.plain(format!(
            " To carry over what they say, delete {} and run `stack import {tool}`.",
            file.display()
        )));
    }
    page
}

pub(crate) fn pinned(report: &LockReport, file: &str) -> Page {
    let mut page = Page::new();
    for changes in report.changes.chunk_by(|one, next| one.stage == next.stage) {
        let stage = changes.first().map_or("", |it| it.stage.as_str());
        page.push(Line::of(Tone::Strong, stage));
        for change in changes {
            let versions = match (&change.before, &change.after) {
                (Some(before), Some(after)) => format!("{before} -> {after}"),
                (None, Some(after)) => after.clone(),
                (_, None) => "no longer pinned".to_owned(),
            };
            let what = Line::of(Tone::Faint, format!("  {} ", change.source));
            page.push(what.plain(format!("{}: {versions}", change.wanted)));
        }
    }
    page.gap();
    page.push(match (report.is_written, report.changes.is_empty()) {
        (true, _) => Line::of(Tone::Good, format!("Wrote {file}.")).plain(" Commit it."),
        (false, false) => Line::of(Tone::Good, "Upgraded the modules' own lock files."),
        (false, true) => Line::of(Tone::Plain, "No pin has changed."),
    });
    page
}

pub(crate) fn pipeline(path: &str, is_written: bool, to_do: &[String]) -> Page {
    let mut page = Page::from(match is_written {
        true => Line::of(Tone::Good, format!("Wrote {path}")),
        false => Line::of(Tone::Plain, format!("{path} is up to date")),
    });
    page.gap();
    page.push(Line::of(Tone::Strong, "Before it runs:"));
    for line in to_do {
        page.push(Line::of(Tone::Faint, "  - ").wrap_here().plain(line));
    }
    page
}
