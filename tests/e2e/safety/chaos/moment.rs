//! Moments inside a run. They are counted in its events, so they stay inside on a slower machine.

use std::collections::BTreeSet;
use std::time::{Duration, Instant};
use std::{fmt, thread};

use serde_json::Value;
use stack_e2e::Running;
use xtask::sandbox::PATIENCE;

use crate::seeds::Dice;

/// When each event of an undisturbed run came.
pub(super) struct Timeline(Vec<Instant>);

impl Timeline {
    pub(super) fn record(mut running: Running) -> Self {
        let mut times = Vec::new();
        follow(&mut running, |events| {
            times.resize(events, Instant::now());
            false
        });
        running.wait().success();
        Self(times)
    }

    /// Half are even over time. Half are even over the events, which crowd where things change.
    pub(super) fn moment(&self, dice: &mut Dice) -> Moment {
        let times = &self.0;
        let (is_by_time, event) = (dice.below(2) == 0, dice.below(times.len() - 1));
        let (from, to) = if is_by_time {
            (0, times.len() - 1)
        } else {
            (event, event + 1)
        };
        let share = dice.below(10_000) as f64 / 10_000.0;
        let time = times[from] + (times[to] - times[from]).mul_f64(share);
        let events = times[..to].partition_point(|at| *at <= time);
        Moment {
            events,
            then: time - times[events - 1],
        }
    }
}

pub(super) struct Moment {
    events: usize,
    /// Cut short by the next event.
    then: Duration,
}

impl Moment {
    /// Says whether the moment came before the run's end.
    pub(super) fn wait(&self, running: &mut Running) -> bool {
        let mut reached = None;
        follow(running, |events| {
            events > self.events
                || events == self.events
                    && reached.get_or_insert_with(Instant::now).elapsed() >= self.then
        })
    }
}

/// Polls faster than `wait_until`, which would step over whole resources.
fn follow(running: &mut Running, mut is_done: impl FnMut(usize) -> bool) -> bool {
    let start = Instant::now();
    while running.is_running() {
        if is_done(running.output().matches('\n').count()) {
            return true;
        }
        assert!(start.elapsed() < PATIENCE, "the run hangs");
        thread::sleep(Duration::from_millis(4));
    }
    false
}

/// What a run was doing.
pub(super) struct Whereabouts {
    phase: String,
    steps: BTreeSet<String>,
}

impl Whereabouts {
    pub(super) fn after(output: &str) -> Self {
        let (mut phase, mut steps) = (String::new(), BTreeSet::new());
        for event in output.lines().flat_map(serde_json::from_str::<Value>) {
            let text = |field: &str| event[field].as_str().unwrap().to_owned();
            match text("type").as_str() {
                "phase_started" => phase = text("phase"),
                "step_started" => drop(steps.insert(text("step"))),
                "step_finished" => drop(steps.remove(&text("step"))),
                _ => {}
            }
        }
        Self { phase, steps }
    }
}

impl fmt::Display for Whereabouts {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let steps = Vec::from_iter(self.steps.iter().map(String::as_str));
        match steps.as_slice() {
            [] => write!(f, "{}, between steps", self.phase),
            steps => write!(f, "{} of {}", self.phase, steps.join(" and ")),
        }
    }
}
