//! The result of `stack import`.

use std::path::Path;

use stack_engine::{Import, ImportedTool, Verdict};
use stack_hcl_parse::syntax::relative_name;

use crate::view::text::words::{counted, listed};
use crate::view::text::{Line, Page, Tone};

/// The stack file, and then each other file under its name.
pub(crate) fn files(import: &Import, dir: &Path) -> String {
    let texts = import.files.iter().enumerate().map(|(at, file)| match at {
        0 => file.text.clone(),
        _ => format!("\n# {}\n{}", relative_name(&file.path, dir), file.text),
    });
    texts.collect()
}

pub(crate) fn written(import: &Import, dir: &Path) -> Page {
    let names = Vec::from_iter(import.files.iter().map(|it| relative_name(&it.path, dir)));
    let wrote = Line::of(Tone::Good, format!("Wrote {}", listed(&names, 4)));
    let count = counted(import.stages.len(), "stage");
    let mut page = Page::from(wrote.plain(format!(" with {count}:")));
    let rows = import.stages.iter().map(|stage| {
        let address = Line::of(Tone::Strong, stage.address.to_string());
        vec![address, Line::new().faint(&stage.origin)]
    });
    page.table(2, rows);
    page.section(left_over(import));
    page
}

pub(crate) fn left_over(import: &Import) -> Page {
    let mut page = Page::new();
    if !import.left_over.is_empty() {
        page.push(Line::of(
            Tone::Warning,
            "Not carried over, and marked with TODO:",
        ));
    }
    for left in &import.left_over {
        let stages = Vec::from_iter(left.stages.iter().map(ToString::to_string));
        let place = Line::of(Tone::Strong, format!("  {}:{}", left.file, left.line));
        page.push(place.faint(format!("  {}", listed(&stages, 3)).trim_end()));
        page.push(Line::indented(4).wrap_here().plain(&left.message));
    }
    if !import.notes.is_empty() {
        page.section(Line::of(Tone::Strong, "Good to know:").into());
    }
    for note in &import.notes {
        page.push(Line::of(Tone::Faint, "  - ").wrap_here().plain(note));
    }
    page
}

pub(crate) fn next_step(tool: ImportedTool, has_flags: bool) -> Page {
    let next = match has_flags {
        true => "Next: the same command with `--verify`.".to_owned(),
        false => format!("Next: `stack import {} --verify`.", tool.as_str()),
    };
    Page::from_iter([Line::new(), Line::new().plain(next)])
}

pub(crate) fn verdicts(verdicts: &[Verdict]) -> Page {
    let mut page = Page::new();
    let rows = verdicts.iter().map(|verdict| {
        let word = match verdict.is_proven {
            true => Line::of(Tone::Good, "proven"),
            false => Line::of(Tone::Error, "not proven"),
        };
        let address = Line::of(Tone::Strong, verdict.address.to_string());
        let address = match &verdict.environment {
            Some(environment) => address.plain(format!(" in {environment}")),
            None => address,
        };
        vec![address, word, Line::new().faint(&verdict.reason)]
    });
    page.table(2, rows);
    let proven = verdicts.iter().filter(|it| it.is_proven).count();
    let total = format!("Proved {proven} of {}.", counted(verdicts.len(), "stage"));
    page.gap();
    page.push(match proven == verdicts.len() {
        true => Line::of(Tone::Good, total).plain(" `stack apply` records them in the ledger."),
        false => Line::of(Tone::Error, total).plain(" Do not apply before you know why."),
    });
    page
}
