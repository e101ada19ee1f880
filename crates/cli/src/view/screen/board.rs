//! The board: which steps are running, and what each of them is doing.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::{Duration, Instant};

use stack_engine::event::{Counts, Event, Phase, ResourceState};
use stack_engine::plan::{ChangeAction, StageAction};

use crate::sync::locked;
use crate::view::text::{Line, Tone, words};

const RESOURCES_SHOWN: usize = 5;

#[derive(Clone, Default)]
pub(crate) struct SharedBoard(Arc<Mutex<Board>>);

impl SharedBoard {
    /// Do not hold this lock while writing. The signal handler needs it, and a write can block.
    pub fn lock(&self) -> MutexGuard<'_, Board> {
        locked(&self.0)
    }
}

#[derive(Default)]
pub(crate) struct Board {
    pub phase: Option<Phase>,
    running: Vec<Running>,
    finished: usize,
    /// What each step has changed so far.
    pub changed: BTreeMap<String, Counts>,
}

struct Running {
    step: String,
    since: Instant,
    estimate: Option<Duration>,
    round: Option<usize>,
    status: String,
    /// How many of the current round's changes are done, and how many it has in all.
    progress: (usize, usize),
    /// The action of the plan that it has begun to apply.
    applying: Option<StageAction>,
    resources: Vec<(String, ChangeAction, Instant)>,
}

impl Board {
    pub fn record(&mut self, event: &Event) {
        if let Event::Resource {
            step,
            action,
            state: ResourceState::Finished,
            ..
        } = event
        {
            self.changed.entry(step.clone()).or_default().count(*action);
        }
        match event {
            Event::PhaseStarted { phase } => (self.phase, self.finished) = (Some(*phase), 0),
            Event::StepStarted { step, estimate } if self.get(step).is_none() => {
                self.running.push(Running {
                    step: step.clone(),
                    since: Instant::now(),
                    estimate: *estimate,
                    round: None,
                    status: String::new(),
                    progress: (0, 0),
                    applying: None,
                    resources: Vec::new(),
                })
            }
            Event::Status { step, message } => {
                self.update(step, |running| running.status.clone_from(message))
            }
            Event::Applying { plan } => {
                self.update(&plan.address.to_string(), |running| {
                    running.progress = (0, plan.changes.len());
                    running.applying = Some(plan.action);
                });
            }
            Event::RoundStarted { step, number, .. } => {
                self.update(step, |running| running.round = Some(*number))
            }
            Event::Resource {
                step,
                address,
                action,
                state,
            } => self.update(step, |running| {
                running.resources.retain(|(other, ..)| other != address);
                match state {
                    ResourceState::Started => {
                        running
                            .resources
                            .push((address.clone(), *action, Instant::now()))
                    }
                    ResourceState::Finished => running.progress.0 += 1,
                    _ => {}
                }
            }),
            Event::StepFinished { step, .. } => {
                self.running.retain(|running| running.step != *step);
                self.finished += 1;
            }
            _ => {}
        }
    }

    pub fn steps(&self) -> Vec<String> {
        self.running.iter().map(|it| it.step.clone()).collect()
    }

    /// Whether the step has begun to apply a plan. A step that the run only reads never does.
    pub fn is_applying(&self, step: &str) -> bool {
        self.get(step)
            .is_some_and(|running| running.applying.is_some())
    }

    pub fn is_forgetting(&self, step: &str) -> bool {
        self.get(step).and_then(|running| running.applying) == Some(StageAction::Forget)
    }

    pub fn status(&self, step: &str) -> Option<&str> {
        self.get(step).map(|running| running.status.as_str())
    }

    /// How long a resource has been changing.
    pub fn age(&self, step: &str, address: &str) -> Option<Duration> {
        let resources = &self.get(step)?.resources;
        let (.., since) = resources.iter().find(|(other, ..)| other == address)?;
        Some(since.elapsed())
    }

    /// Returns each step that has run for `age` or longer, with a line that says what it is doing.
    pub fn older_than(&self, age: Duration) -> Vec<(String, Line)> {
        let old = self.running.iter().filter(|it| it.since.elapsed() >= age);
        old.map(|it| (it.step.clone(), it.still_running()))
            .collect()
    }

    /// The live display, in no more than `height` lines.
    pub fn lines(&self, spinner: char, height: usize) -> Vec<Line> {
        if self.running.is_empty() {
            return Vec::new();
        }
        let room = height.saturating_sub(1).max(1);
        let per_step = (room / self.running.len())
            .saturating_sub(1)
            .min(RESOURCES_SHOWN);
        let width = |running: &Running| console::measure_text_width(&running.step);
        let column = self.running.iter().map(width).max().unwrap_or(0);
        let mut lines = Vec::new();
        for running in self.running.iter().take(room) {
            let name =
                Line::of(Tone::Pending, format!("{spinner} ")).add(Tone::Strong, &running.step);
            lines.push(name.pad_to(column + 4).append(running.describe()));
            for (address, action, since) in running.resources.iter().take(per_step) {
                let style = words::change_style(*action);
                let time = format!("  {} {}", style.doing, words::duration(since.elapsed()));
                let sign = Line::indented(4).add(style.tone, style.sign);
                lines.push(sign.plain(" ").plain(address).faint(time));
            }
        }
        let tally = format!(
            "{}: {} running, {} finished",
            doing(self.phase),
            self.running.len(),
            self.finished
        );
        lines.push(Line::of(Tone::Faint, tally));
        lines
    }

    fn get(&self, step: &str) -> Option<&Running> {
        self.running.iter().find(|running| running.step == step)
    }

    fn update(&mut self, step: &str, change: impl FnOnce(&mut Running)) {
        self.running
            .iter_mut()
            .find(|running| running.step == step)
            .map(change);
    }
}

impl Running {
    fn still_running(&self) -> Line {
        let resources = Vec::from_iter(self.resources.iter().map(|(address, ..)| address));
        let busy = match resources.is_empty() {
            true => self.status.clone(),
            false => words::listed(&resources, 3),
        };
        let time = words::duration(self.since.elapsed());
        let parts = [format!("still running after {time}"), busy];
        words::joined(parts.map(|text| Line::of(Tone::Plain, text)), ": ")
    }

    fn describe(&self) -> Line {
        let mut time = words::duration(self.since.elapsed());
        if let Some(estimate) = self.estimate.filter(|it| *it > self.since.elapsed()) {
            time = format!("{time} of about {}", words::duration(estimate));
        }
        let round = self.round.map(|number| format!("round {number}"));
        let (done, all) = self.progress;
        let progress = (all > 1 && done < all).then(|| format!("{done}/{all}"));
        let parts = [round, progress, Some(self.status.clone())]
            .into_iter()
            .flatten();
        let doing = words::joined(parts.map(|text| Line::of(Tone::Plain, text)), ", ");
        Line::of(Tone::Faint, time).plain("  ").append(doing)
    }
}

pub(crate) fn doing(phase: Option<Phase>) -> &'static str {
    match phase {
        Some(Phase::Plan) => "Planning",
        Some(Phase::Apply) => "Applying",
        Some(Phase::Destroy) => "Destroying",
        _ => "Reading",
    }
}
