//! The signs and phrases that all views share.

use std::path::Path;
use std::time::Duration;

use stack_engine::event::{Counts, Phase};
use stack_engine::plan::ChangeAction;
use stack_hcl_parse::stack::StageAddress;

use super::kinds;
use super::page::{Line, Tone};

/// How one kind of change is shown.
pub(crate) struct ChangeStyle {
    pub sign: &'static str,
    pub tone: Tone,
    pub doing: &'static str,
    pub done: &'static str,
}

pub(crate) fn change_style(action: ChangeAction) -> ChangeStyle {
    let (sign, tone, doing, done) = match action {
        ChangeAction::Create => ("+", Tone::Good, "creating", "created"),
        ChangeAction::Update => ("~", Tone::Changed, "updating", "updated"),
        ChangeAction::Replace => ("±", Tone::Bad, "replacing", "replaced"),
        ChangeAction::Delete => ("-", Tone::Bad, "deleting", "deleted"),
        ChangeAction::Import => ("←", Tone::Pending, "importing", "imported"),
        ChangeAction::Move => ("→", Tone::Pending, "moving", "moved"),
        ChangeAction::Forget => ("/", Tone::Changed, "forgetting", "forgotten"),
        ChangeAction::Read => ("≤", Tone::Pending, "reading", "read during the apply"),
        ChangeAction::Invoke => ("▸", Tone::Pending, "invoking", "invoked"),
        _ => ("~", Tone::Changed, "changing", "changed"),
    };
    ChangeStyle {
        sign,
        tone,
        doing,
        done,
    }
}

/// For a step whose values were fetched for another step.
pub(crate) const READ: &str = "outputs read";

/// The word for a step that succeeded. `stage` is `None` for a data source or a tunnel.
pub(crate) fn done(
    phase: Option<Phase>,
    stage: Option<&StageAddress>,
    is_forgotten: bool,
) -> &'static str {
    match (phase, stage) {
        _ if is_forgotten => change_style(ChangeAction::Forget).done,
        (_, None) => "ready",
        (Some(Phase::Plan), _) => "planned",
        (Some(Phase::Apply), Some(stage)) if kinds::runs_a_command(stage) => "done",
        (Some(Phase::Apply), _) => "applied",
        (Some(Phase::Destroy), _) => "destroyed",
        _ => READ,
    }
}

pub(crate) fn by_action(counts: Counts) -> [(ChangeAction, usize); 4] {
    [
        (ChangeAction::Create, counts.create),
        (ChangeAction::Update, counts.update),
        (ChangeAction::Replace, counts.replace),
        (ChangeAction::Delete, counts.delete),
    ]
}

/// Shows counts as in `+3 ~1`. The line is empty if nothing changes.
pub(crate) fn signed_counts(counts: Counts) -> Line {
    let cells = by_action(counts)
        .into_iter()
        .filter(|(_, count)| *count > 0)
        .map(|(action, count)| {
            let style = change_style(action);
            Line::of(style.tone, format!("{}{count}", style.sign))
        });
    joined(cells, " ")
}

pub(crate) fn joined(items: impl IntoIterator<Item = Line>, separator: &str) -> Line {
    let items = items.into_iter().filter(|item| !item.is_empty());
    items
        .reduce(|all, item| all.plain(separator).append(item))
        .unwrap_or_default()
}

/// Such as `1 stage` or `2 stages`.
pub(crate) fn counted(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

/// Such as `a, b and c`, or `a, b and 7 more` past `limit`.
pub(crate) fn listed<S: AsRef<str>>(items: &[S], limit: usize) -> String {
    let mut names: Vec<String> = items.iter().map(|item| item.as_ref().to_owned()).collect();
    if names.len() > limit.saturating_add(1) {
        names.truncate(limit);
        names.push(format!("{} more", items.len() - limit));
    }
    match names.split_last() {
        Some((last, [])) => last.clone(),
        Some((last, others)) => format!("{} and {last}", others.join(", ")),
        None => String::new(),
    }
}

pub(crate) fn duration(time: Duration) -> String {
    match time.as_secs() {
        0..60 => format!("{:.1}s", time.as_secs_f64()),
        seconds @ 60..3600 => format!("{}m{:02}s", seconds / 60, seconds % 60),
        seconds => format!("{}h{:02}m", seconds / 3600, seconds / 60 % 60),
    }
}

/// Shows a path relative to `shell_dir` if it is inside that folder.
pub(crate) fn path(path: &Path, shell_dir: &Path) -> String {
    path.strip_prefix(shell_dir)
        .unwrap_or(path)
        .display()
        .to_string()
}

/// `text` if `condition` holds, and otherwise nothing.
pub(crate) fn when(condition: bool, text: &str) -> &str {
    if condition { text } else { "" }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn lists_read_as_sentences() {
        let names = ["a", "b", "c", "d"];
        assert_eq!(listed(&names[..1], 2), "a");
        assert_eq!(listed(&names[..3], 2), "a, b and c");
        assert_eq!(listed(&names, 2), "a, b and 2 more");
    }

    #[test]
    fn durations_use_the_two_largest_units() {
        let shown = [1_240, 61_000, 3_725_000].map(|ms| duration(Duration::from_millis(ms)));
        assert_eq!(shown, ["1.2s", "1m01s", "1h02m"]);
    }
}
