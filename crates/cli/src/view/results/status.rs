//! The results of `stack status` and `stack unlock`.

use stack_engine::{StackStatus, StageState, StageStatus};

use crate::view::text::{Line, Page, Tone};

const SHORT_COMMIT: usize = 10;

pub(crate) fn page(status: &StackStatus) -> Page {
    let ledger = match &status.ledger {
        Some(location) => format!("ledger {location}"),
        None => "no ledger yet".to_owned(),
    };
    let heading =
        Line::of(Tone::Strong, &status.stack).plain(format!(" in {}", status.environment));
    let mut page = Page::from(heading.faint(format!("  {ledger}")));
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
