//! Records when each step ran and what it was doing, and works out where the run's time went.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use stack_engine::event::{Activity, Event, Phase};

/// The activities that time is divided among, with their names. `None` is everything else, such as
/// reading outputs and writing the ledger.
pub(crate) const ACTIVITIES: [(Option<Activity>, &str); 5] = [
    (Some(Activity::Init), "init"),
    (Some(Activity::Plan), "plan"),
    (Some(Activity::Apply), "apply"),
    (Some(Activity::Wait), "wait"),
    (None, "other"),
];

/// All times are measured from the start of the run.
#[derive(Default)]
pub(crate) struct Timeline {
    parallelism: usize,
    phase: Option<Phase>,
    executions: Vec<Execution>,
    running: Vec<usize>,
    last_ended: Option<usize>,
    intervals: BTreeMap<String, Vec<Interval>>,
}

/// The execution of one step in one phase.
#[derive(Clone)]
pub(crate) struct Execution {
    pub step: String,
    pub phase: Option<Phase>,
    pub start: Duration,
    pub end: Duration,
    /// The index of the execution that ended last before this one began. The engine starts a step
    /// only when another ends, so these links lead along the critical path.
    after: Option<usize>,
    /// Whether the run was at its `--parallelism` limit when this step ended.
    freed_a_slot: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Interval {
    pub start: Duration,
    pub end: Duration,
    pub activity: Option<Activity>,
}

pub(crate) struct Timings {
    pub elapsed: Duration,
    /// The time before the first step, which goes to checking the stack and taking the lock.
    pub setup: Duration,
    /// The steps, in the order in which they began.
    pub steps: Vec<StepTime>,
    pub critical_path: Vec<CriticalStep>,
}

pub(crate) struct StepTime {
    pub step: String,
    /// The intervals are in order and do not overlap.
    pub intervals: Vec<Interval>,
}

pub(crate) struct CriticalStep {
    pub execution: Execution,
    /// Whether the step waited only for a `--parallelism` slot, and does not depend on the step
    /// before it.
    pub queued: bool,
}

impl Timeline {
    pub fn record(&mut self, event: &Event, now: Duration) {
        match event {
            Event::RunOpened { parallelism, .. } => self.parallelism = *parallelism,
            Event::PhaseStarted { phase } => self.phase = Some(*phase),
            Event::StepStarted { step, .. } => {
                self.running.push(self.executions.len());
                self.executions.push(Execution {
                    step: step.clone(),
                    phase: self.phase,
                    start: now,
                    end: now,
                    after: self.last_ended,
                    freed_a_slot: false,
                });
            }
            Event::Spent {
                step,
                activity,
                elapsed,
            } => self.add_interval(step, now.saturating_sub(*elapsed), now, Some(*activity)),
            Event::StepFinished { step, .. } => {
                let is_this_step = |execution: &usize| self.executions[*execution].step == *step;
                let Some(position) = self.running.iter().position(is_this_step) else {
                    return;
                };
                let freed_a_slot = self.running.len() >= self.parallelism;
                let index = self.running.remove(position);
                let execution = &mut self.executions[index];
                (execution.end, execution.freed_a_slot) = (now, freed_a_slot);
                let start = execution.start;
                self.add_interval(step, start, now, None);
                self.last_ended = Some(index);
            }
            _ => {}
        }
    }

    fn add_interval(
        &mut self,
        step: &str,
        start: Duration,
        end: Duration,
        activity: Option<Activity>,
    ) {
        let intervals = self.intervals.entry(step.to_owned()).or_default();
        intervals.push(Interval {
            start,
            end,
            activity,
        });
    }

    /// `related` says whether one of two steps depends on the other.
    pub fn timings(&self, now: Duration, related: impl Fn(&str, &str) -> bool) -> Timings {
        let mut steps: Vec<StepTime> = (self.intervals.iter())
            .map(|(step, intervals)| StepTime {
                step: step.clone(),
                intervals: innermost(intervals),
            })
            .collect();
        steps.sort_by_key(StepTime::start);

        let chain = std::iter::successors(self.last_ended, |execution| {
            self.executions[*execution].after
        });
        let link = |execution: &Execution| CriticalStep {
            queued: (execution.after.map(|before| &self.executions[before])).is_some_and(
                |before| {
                    before.freed_a_slot
                        && before.phase == execution.phase
                        && before.step != execution.step
                        && !related(&before.step, &execution.step)
                },
            ),
            execution: execution.clone(),
        };
        let mut critical_path: Vec<CriticalStep> = chain
            .map(|execution| link(&self.executions[execution]))
            .collect();
        critical_path.reverse();
        Timings {
            elapsed: now,
            setup: self.executions.first().map_or(now, |first| first.start),
            steps,
            critical_path,
        }
    }
}

impl Timings {
    pub fn is_critical(&self, step: &str) -> bool {
        self.critical_path
            .iter()
            .any(|link| link.execution.step == step)
    }
}

impl StepTime {
    pub fn start(&self) -> Duration {
        self.intervals
            .first()
            .map_or(Duration::ZERO, |one| one.start)
    }

    pub fn total(&self) -> Duration {
        self.intervals.iter().map(Interval::length).sum()
    }

    pub fn spent_on(&self, activity: Option<Activity>) -> Duration {
        let intervals = self.intervals.iter().filter(|one| one.activity == activity);
        intervals.map(Interval::length).sum()
    }
}

impl Interval {
    pub fn length(&self) -> Duration {
        self.end.saturating_sub(self.start)
    }
}

/// Flattens nested intervals. Each moment goes to the activity that began last.
fn innermost(intervals: &[Interval]) -> Vec<Interval> {
    let mut edges: Vec<(Duration, bool, usize)> = (intervals.iter().enumerate())
        .flat_map(|(index, interval)| [(interval.start, false, index), (interval.end, true, index)])
        .collect();
    edges.sort_unstable();
    let mut flat = Vec::<Interval>::new();
    let mut open = BTreeSet::<(bool, Duration, usize)>::new();
    let mut start = Duration::ZERO;
    for (end, closes, index) in edges {
        if let Some((.., inner)) = open.last().filter(|_| end > start) {
            let activity = intervals[*inner].activity;
            match flat.last_mut() {
                Some(last) if last.end == start && last.activity == activity => last.end = end,
                _ => flat.push(Interval {
                    start,
                    end,
                    activity,
                }),
            }
        }
        let interval = intervals[index];
        let key = (interval.activity.is_some(), interval.start, index);
        if closes {
            open.remove(&key);
        } else {
            open.insert(key);
        }
        start = end;
    }
    flat
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_moment_is_counted_twice() {
        let interval = |start, end, activity| Interval {
            start: Duration::from_secs(start),
            end: Duration::from_secs(end),
            activity,
        };
        let (init, plan) = (Some(Activity::Init), Some(Activity::Plan));
        let nested = [
            interval(2, 4, init),
            interval(1, 7, plan),
            interval(3, 9, None),
            interval(20, 21, None),
        ];
        assert_eq!(
            innermost(&nested),
            [
                interval(1, 2, plan),
                interval(2, 4, init),
                interval(4, 7, plan),
                interval(7, 9, None),
                interval(20, 21, None)
            ]
        );
    }
}
