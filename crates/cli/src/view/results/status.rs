//! The results of `stack status` and `stack unlock`.

use stack_engine::{StackStatus, StageState, StageStatus};

use crate::view::text::{Line, Page, Tone};

const SHORT_COMMIT: usize = 10;

pub(crate) fn page(status: &StackStatus) -> Page {
    let ledger = match &status.ledger {
        Some(location) => format!("Ledger: {location}"),
        None => "No apply is recorded yet, so there is no ledger.".to_owned(),
    };
    let stack = Line::of(Tone::Plain, "Stack ").add(Tone::Strong, &status.stack);
    let heading = (stack.plain(", environment ")).add(Tone::Strong, &status.environment);
    let mut page = Page::from(heading);
    page.push(Line::of(Tone::Faint, ledger));
    page.gap();
    page.table(0, status.stages.iter().map(row));
    page
}

fn row(stage: &StageStatus) -> Vec<Line> {
    let (tone, state) = match stage.state {
        StageState::Applied => (Tone::Good, "applied"),
        StageState::Unfinished => (Tone::Warning, "unfinished"),
        StageState::Leaving => (Tone::Bad, "to be removed"),
        StageState::Orphaned => (Tone::Warning, "orphaned"),
        _ => (Tone::Faint, "not applied"),
    };
    let commit = stage.commit.as_deref().unwrap_or_default();
    vec![
        Line::of(Tone::Plain, stage.address.to_string()),
        Line::of(tone, state),
        Line::of(Tone::Plain, stage.applied_at.as_deref().unwrap_or_default()),
        Line::of(Tone::Faint, format!("{commit:.SHORT_COMMIT$}")),
    ]
}

pub(crate) fn unlocked(cleared: &[String]) -> Page {
    match cleared {
        [] => Line::of(Tone::Plain, "Nothing was locked.").into(),
        lines => lines.iter().map(|line| Line::new().plain(line)).collect(),
    }
}
