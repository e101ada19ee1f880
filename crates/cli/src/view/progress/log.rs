//! Turns events into log lines. They are all the progress that a CI log gets. On a terminal they
//! scroll past above the live board.

use std::collections::BTreeSet;
use std::time::Duration;

use stack_engine::event::{Event, Outcome, Phase, ResourceState};
use stack_engine::plan::{Change, ChangeAction, StagePlan, Warning};

use crate::view::plan::{attention, changes, stage};
use crate::view::problems::os_errors;
use crate::view::run::summary;
use crate::view::screen::board::{self, Board};
use crate::view::text::{Detail, Line, Page, Tone, escape, kinds, words};

pub(crate) struct ProgressLog {
    /// Whether a live board shows what is running. If so, only what has finished needs a line.
    live: bool,
    detail: Detail,
    /// The changes that were already printed. They are not listed again when they are applied.
    shown_changes: BTreeSet<(String, String, ChangeAction)>,
    /// The targets and notes that were already printed, each with its stage's address.
    shown_texts: BTreeSet<(String, String)>,
}

impl ProgressLog {
    pub fn new(live: bool, detail: Detail) -> Self {
        Self {
            live,
            detail,
            shown_changes: BTreeSet::new(),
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
                let mut line = Line::of(Tone::Plain, os_errors::without_numbers(message));
                let is_task = step.parse().is_ok_and(|it| kinds::runs_a_command(&it));
                if is_task && message.starts_with("running ") && self.detail == Detail::Brief {
                    line = line.faint(" (-v shows its output)");
                }
                (step.clone(), line.into())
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
                let lead = Line::of(Tone::Strong, format!("round {number}: "));
                let mut page = Page::from(lead.wrap_here().plain(scope));
                page.append(stage::reasons(round).indented(2));
                (step.clone(), page)
            }
            Event::Resource {
                step,
                address,
                action,
                state,
            } => {
                let age = board.age(step, address);
                (step.clone(), self.resource(address, *action, *state, age))
            }
            Event::Output { step, line } => {
                let quoted = |line: &str| Line::of(Tone::Faint, "│ ").faint(line);
                let page = escape::uncolored(line).lines().map(quoted).collect();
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
                let done =
                    words::done(phase, step.parse().ok().as_ref(), board.is_forgetting(step));
                let line = finished(outcome, *elapsed, done);
                (step.clone(), line.into())
            }
            _ => return Page::new(),
        };
        page.prefixed(&prefix(&step))
    }

    /// Marks all of a stage's plan as shown.
    pub fn mark_shown(&mut self, stage: &StagePlan) {
        self.mark_changes_shown(stage, &stage.changes);
        self.take_unshown(stage, stage.target.iter().chain(&stage.notes));
    }

    /// Marks `changes` as shown, with the stage's reads, invocations and warnings.
    pub fn mark_changes_shown(&mut self, stage: &StagePlan, changes: &[Change]) {
        let all = stage.reads.iter().chain(changes).chain(&stage.invocations);
        self.shown_changes.extend(all.map(|it| key(stage, it)));
        self.take_unshown_warnings(stage);
    }

    fn take_unshown_warnings<'a>(&mut self, stage: &'a StagePlan) -> Vec<&'a Warning> {
        let fresh = |warning: &&Warning| {
            let text = format!("{}\n{}", warning.message, warning.detail);
            self.shown_texts.insert((stage.address.to_string(), text))
        };
        stage.warnings.iter().filter(fresh).collect()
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
        let is_unseen = |change: &&Change| !self.shown_changes.contains(&key(plan, change));
        let unseen = plan.all_changes().filter(is_unseen);
        // On a terminal, the line that says `created` is enough for something new.
        let terse = self.live && self.detail == Detail::Brief;
        let unseen = unseen.filter(|change| !terse || change.action != ChangeAction::Create);
        page.append(changes::changes(plan, unseen, self.detail));
        page.append(stage::notes(&self.take_unshown(plan, &plan.other_notes())));
        let warnings = self.take_unshown_warnings(plan);
        page.append(attention::listed("", warnings, self.detail));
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
        let ending = match state {
            ResourceState::Started if self.live => return Page::new(),
            ResourceState::Started => {
                return Line::of(Tone::Plain, format!("{} {address}", style.doing)).into();
            }
            ResourceState::Finished => Line::of(style.tone, style.done),
            _ => Line::of(Tone::Error, format!("failed {}", style.doing)),
        };
        ending.plain(" ").plain(address).faint(time).into()
    }
}

pub(crate) fn prefix(step: &str) -> Line {
    Line::of(Tone::Pending, format!("[{step}]")).plain(" ")
}

/// The line for a finished step. A failure's diagnostics are printed at the end of the run, where
/// other steps' lines do not bury them.
fn finished(outcome: &Outcome, elapsed: Duration, done: &str) -> Line {
    let (sign, tone, word) = summary::outcome(outcome, done);
    let line = Line::of(tone, format!("{sign} {word}"));
    match outcome {
        Outcome::Skipped { cause } => line.plain(format!(" because of {cause}")),
        Outcome::Cancelled => line,
        _ => line.faint(format!(" ({})", words::duration(elapsed))),
    }
}

/// What identifies a change among those that were shown.
fn key(stage: &StagePlan, change: &Change) -> (String, String, ChangeAction) {
    let stage = stage.address.to_string();
    (stage, change.address.clone(), change.action)
}
