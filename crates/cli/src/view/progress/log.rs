//! Turns events into log lines. They are all the progress that a CI log gets. On a terminal they
//! scroll past above the live board.

use std::collections::BTreeSet;
use std::time::Duration;

use stack_engine::event::{Event, Outcome, Phase, ResourceState};
use stack_engine::plan::{Change, ChangeAction, StagePlan};

use crate::view::plan::stage;
use crate::view::run::summary;
use crate::view::screen::board::{self, Board};
use crate::view::text::{Detail, Line, Page, Tone, escape, words};

/// The changes that were already printed. They are not listed again when they are applied.
#[derive(Default)]
pub(crate) struct ShownChanges(BTreeSet<(String, String, ChangeAction)>);

impl ShownChanges {
    pub fn add(&mut self, stage: &StagePlan, changes: &[Change]) {
        self.0
            .extend(changes.iter().map(|change| Self::key(stage, change)));
    }

    fn key(stage: &StagePlan, change: &Change) -> (String, String, ChangeAction) {
        (
            stage.address.to_string(),
            change.address.clone(),
            change.action,
        )
    }
}

pub(crate) struct ProgressLog {
    /// Whether a live board shows what is running. If so, only what has finished needs a line.
    live: bool,
    detail: Detail,
    pub shown_changes: ShownChanges,
    /// The targets and notes that were already printed, each with its stage's address.
    shown_texts: BTreeSet<(String, String)>,
}

impl ProgressLog {
    pub fn new(live: bool, detail: Detail) -> Self {
        Self {
            live,
            detail,
            shown_changes: ShownChanges::default(),
            shown_texts: BTreeSet::new(),
        }
    }

    /// Returns the lines to print for `event`. `board` must not have recorded the event yet.
    pub fn lines_for(&mut self, event: &Event, board: &Board) -> Page {
        let changing = matches!(board.phase, Some(Phase::Apply | Phase::Destroy));
        let (step, page) = match event {
            Event::PhaseStarted { phase } if !self.live => {
                return Line::of(Tone::Strong, format!("{}…", board::doing(Some(*phase)))).into();
            }
            Event::Status { step, message }
                if !self.live && board.status(step) != Some(message) =>
            {
                (step.clone(), Line::of(Tone::Plain, message).into())
            }
            Event::Applying { plan } => (plan.address.to_string(), self.applying(plan)),
            Event::RoundStarted {
                step,
                number,
                round,
            } => {
                let scope = match words::listed(&round.targets, self.detail.limit(12)) {
                    targets if targets.is_empty() => "everything else".to_owned(),
                    targets => targets,
                };
                let mut page = Page::from(
                    Line::of(Tone::Strong, format!("round {number}: "))
                        .wrap_here()
                        .plain(scope),
                );
                round
                    .reasons
                    .iter()
                    .for_each(|why| page.push(Line::indented(2).append(stage::reason(why))));
                (step.clone(), page)
            }
            Event::Resource {
                step,
                address,
                action,
                state,
            } => (
                step.clone(),
                self.resource(address, *action, *state, board.age(step, address)),
            ),
            Event::Output { step, line } => {
                let mut page = Page::new();
                escape::uncolored(line)
                    .lines()
                    .for_each(|line| page.push(Line::of(Tone::Faint, "│ ").faint(line)));
                (step.clone(), page)
            }
            Event::StepFinished {
                step,
                outcome,
                elapsed,
            } => {
                let only_read =
                    changing && matches!(outcome, Outcome::Done) && !board.is_applying(step);
                if self.live && (only_read || !changing) {
                    return Page::new();
                }
                let phase = if only_read {
                    Some(Phase::Read)
                } else {
                    board.phase
                };
                (
                    step.clone(),
                    finished(step, outcome, *elapsed, phase).into(),
                )
            }
            _ => return Page::new(),
        };
        page.prefixed(&prefix(&step))
    }

    /// Marks all of a stage's plan as shown.
    pub fn mark_shown(&mut self, stage: &StagePlan) {
        self.shown_changes.add(stage, &stage.changes);
        self.take_unshown(stage, stage.target.iter().chain(&stage.notes));
    }

    fn take_unshown<'a>(
        &mut self,
        stage: &StagePlan,
        texts: impl IntoIterator<Item = &'a String>,
    ) -> Vec<String> {
        let fresh = |text: &&String| {
            self.shown_texts
                .insert((stage.address.to_string(), (*text).clone()))
        };
        texts.into_iter().filter(fresh).cloned().collect()
    }

    fn applying(&mut self, plan: &StagePlan) -> Page {
        let mut page = Page::new();
        for target in self.take_unshown(plan, &plan.target) {
            page.paragraph(Line::new(), Tone::Faint, &target);
        }
        let unseen = plan.changes.iter().filter(|change| {
            !self
                .shown_changes
                .0
                .contains(&ShownChanges::key(plan, change))
        });
        // On a terminal, the line that says `created` is enough for something new.
        let terse = self.live && self.detail == Detail::Brief;
        let unseen = unseen.filter(|change| !terse || change.action != ChangeAction::Create);
        page.append(stage::changes(plan, unseen, self.detail));
        page.append(stage::notes(&self.take_unshown(plan, &plan.notes)));
        page
    }

    fn resource(
        &self,
        address: &str,
        action: ChangeAction,
        state: ResourceState,
        age: Option<Duration>,
    ) -> Page {
        let style = words::change_style(action);
        let time = age
            .map(|age| format!(" ({})", words::duration(age)))
            .unwrap_or_default();
        match state {
            ResourceState::Started if self.live => Page::new(),
            ResourceState::Started => {
                Line::of(Tone::Plain, format!("{} {address}", style.doing)).into()
            }
            ResourceState::Finished => Line::of(style.tone, style.done)
                .plain(" ")
                .plain(address)
                .faint(time)
                .into(),
            _ => Line::of(Tone::Error, format!("failed {}", style.doing))
                .plain(" ")
                .plain(address)
                .faint(time)
                .into(),
        }
    }
}

pub(crate) fn prefix(step: &str) -> Line {
    Line::of(Tone::Pending, format!("[{step}]")).plain(" ")
}

/// The line for a finished step. A failure's diagnostics are printed at the end of the run, where
/// other steps' lines do not bury them.
fn finished(step: &str, outcome: &Outcome, elapsed: Duration, phase: Option<Phase>) -> Line {
    let (sign, tone, word) =
        summary::outcome(outcome, words::done(phase, step.parse().ok().as_ref()));
    let line = Line::of(tone, format!("{sign} {word}"));
    match outcome {
        Outcome::Skipped { cause } => line.plain(format!(" because of {cause}")),
        Outcome::Cancelled => line,
        _ => line.faint(format!(" ({})", words::duration(elapsed))),
    }
}
