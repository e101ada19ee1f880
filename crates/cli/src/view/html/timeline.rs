//! Turns a run's timings into the rows and bars of the page's timeline.

use std::collections::BTreeMap;
use std::time::Duration;

use super::cards::Card;
use crate::view::run::timeline::{ACTIVITIES, Interval, StepTime, Timings};
use crate::view::text::words;

const TICKS: u32 = 4;
/// A bar that is narrower than this percentage of the run could not be seen, and is left out.
const NARROWEST: f64 = 0.02;

pub(super) struct Chart<'a> {
    pub ticks: Vec<String>,
    pub rows: Vec<Row<'a>>,
}

pub(super) struct Row<'a> {
    pub step: &'a str,
    /// The index of the step's card, if it has one.
    pub card: Option<usize>,
    pub is_critical: bool,
    pub bars: Vec<Bar>,
    pub total: String,
    /// The time spent on each of [`ACTIVITIES`], or `None` if it rounds to zero.
    pub by_activity: [Option<String>; ACTIVITIES.len()],
}

/// `x` and `width` are percentages of the run's length.
pub(super) struct Bar {
    pub activity: &'static str,
    pub x: f64,
    pub width: f64,
    pub time: String,
}

impl<'a> Chart<'a> {
    pub fn new(timings: &'a Timings, cards: &[Card]) -> Self {
        let whole = timings.elapsed.max(Duration::from_millis(1));
        let percent = |time: Duration| 100.0 * time.div_duration_f64(whole);
        let bar = |interval: &Interval| {
            let (_, activity) = ACTIVITIES
                .into_iter()
                .find(|(one, _)| *one == interval.activity)?;
            let width = percent(interval.length());
            (width >= NARROWEST).then(|| Bar {
                activity,
                x: percent(interval.start),
                width,
                time: words::duration(interval.length()),
            })
        };
        let indexes: BTreeMap<&String, usize> =
            cards.iter().map(|card| &card.name).zip(0..).collect();
        let zero = words::duration(Duration::ZERO);
        let row = |step: &'a StepTime| Row {
            step: &step.step,
            card: indexes.get(&step.step).copied(),
            is_critical: timings.is_critical(&step.step),
            bars: step.intervals.iter().filter_map(bar).collect(),
            total: words::duration(step.total()),
            by_activity: ACTIVITIES.map(|(activity, _)| {
                Some(words::duration(step.spent_on(activity))).filter(|time| *time != zero)
            }),
        };
        Self {
            ticks: (0..=TICKS)
                .map(|n| words::duration(whole * n / TICKS))
                .collect(),
            rows: timings.steps.iter().map(row).collect(),
        }
    }
}
