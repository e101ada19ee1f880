//! Shows `--timings` as text and as JSON.

use std::cmp::Reverse;
use std::time::Duration;

use serde_json::{Value as Json, json};

use super::timeline::{ACTIVITIES, CriticalStep, StepTime, Timings};
use crate::view::json::{phase_name, seconds};
use crate::view::text::{Detail, Line, Page, Tone, words};

const SLOWEST_SHOWN: usize = 20;
/// A shorter time would be shown as `0.0s`.
const TOO_SHORT: Duration = Duration::from_millis(50);

pub(crate) fn page(timings: &Timings, detail: Detail) -> Page {
    let mut page = Page::from(Line::of(Tone::Strong, "Timings: ").plain(format!(
        "{} in all, {} before the first step",
        words::duration(timings.elapsed),
        words::duration(timings.setup)
    )));
    if timings.steps.is_empty() {
        return page;
    }
    let mut steps: Vec<&StepTime> = timings.steps.iter().collect();
    steps.sort_by_key(|step| Reverse(step.total()));
    let (shown, rest) = steps.split_at(detail.limit(SLOWEST_SHOWN).min(steps.len()));

    let names = ["total"]
        .into_iter()
        .chain(ACTIVITIES.map(|(_, name)| name));
    let heading = [Line::new()].into_iter();
    let heading = heading.chain(names.map(|name| cell(Tone::Faint, name)));
    let mut rows = vec![heading.collect()];
    rows.extend(shown.iter().map(|step| row(&step.step, &[step])));
    if !rest.is_empty() {
        rows.push(row(&format!("{} more", rest.len()), rest));
    }
    if steps.len() > 1 {
        rows.push(row("all steps", &steps));
    }
    page.gap();
    page.table(2, rows);
    page.section(critical_path(timings));
    page
}

fn row(name: &str, steps: &[&StepTime]) -> Vec<Line> {
    let total = steps.iter().map(|step| step.total()).sum();
    let part = |activity| match steps.iter().map(|step| step.spent_on(activity)).sum() {
        time if time < TOO_SHORT => cell(Tone::Faint, "-"),
        time => cell(Tone::Plain, &words::duration(time)),
    };
    let mut row = vec![
        Line::of(Tone::Plain, name),
        cell(Tone::Strong, &words::duration(total)),
    ];
    row.extend(ACTIVITIES.map(|(activity, _)| part(activity)));
    row
}

fn cell(tone: Tone, text: &str) -> Line {
    Line::indented(6_usize.saturating_sub(text.len())).add(tone, text)
}

fn critical_path(timings: &Timings) -> Page {
    let row = |CriticalStep { execution, queued }: &CriticalStep| {
        let time = words::duration(execution.end.saturating_sub(execution.start));
        let remark = words::when(*queued, "waited for a slot (--parallelism)");
        vec![
            Line::of(Tone::Plain, &execution.step),
            Line::of(Tone::Faint, execution.phase.map_or("", phase_name)),
            cell(Tone::Plain, &time),
            Line::of(Tone::Changed, remark),
        ]
    };
    let mut page = Page::from(Line::of(Tone::Strong, "Critical path"));
    page.table(2, timings.critical_path.iter().map(row));
    page
}

/// Adds the field `timings` to `document`, if `--timings` was given.
pub(crate) fn added_to(mut document: Json, timings: Option<&Timings>) -> Json {
    if let Some(timings) = timings {
        document["timings"] = fields(timings);
    }
    document
}

fn fields(timings: &Timings) -> Json {
    let step = |step: &StepTime| {
        let mut fields = json!({
            "step": step.step,
            "started_seconds": seconds(step.start()),
            "elapsed_seconds": seconds(step.total()),
        });
        for (activity, name) in ACTIVITIES {
            fields[format!("{name}_seconds")] = json!(seconds(step.spent_on(activity)));
        }
        fields
    };
    let link = |CriticalStep { execution, queued }: &CriticalStep| {
        json!({
            "step": execution.step,
            "phase": execution.phase.map(phase_name),
            "started_seconds": seconds(execution.start),
            "elapsed_seconds": seconds(execution.end.saturating_sub(execution.start)),
            "queued": queued,
        })
    };
    json!({
        "elapsed_seconds": seconds(timings.elapsed),
        "setup_seconds": seconds(timings.setup),
        "steps": timings.steps.iter().map(step).collect::<Json>(),
        "critical_path": timings.critical_path.iter().map(link).collect::<Json>(),
    })
}
