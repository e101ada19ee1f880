//! The engine's frontend: sends its events to the right view, and puts its questions to a person.

use std::io::{self, IsTerminal};
use std::sync::{Arc, Mutex, MutexGuard, Weak};
use std::time::{Duration, Instant};

use stack_engine::Interrupts;
use stack_engine::event::{Answer, Event, Frontend, Outcome, Question, Summary};
use stack_engine::plan::Goal;
use stack_hcl_parse::syntax::Diagnostic;

use super::board::SharedBoard;
use super::fields::Detail;
use super::job::Folds;
use super::journal::Journal;
use super::live::Live;
use super::page::{Line, Look, Page, Tone};
use super::problems::Problems;
use super::progress::{self, Narrator};
use super::screen::Screen;
use super::{json, plan, prompt, words};
use crate::sync::locked;

/// CI systems end a job that has been silent for some minutes.
const HEARTBEAT: Duration = Duration::from_secs(60);
/// How long a step's lines are held back for its fold.
const HELD_FOR: Duration = Duration::from_secs(10);
const TICK: Duration = Duration::from_secs(1);

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Telling {
    /// Progress on stderr.
    Text,
    /// Nothing that stays but notices, for a command whose result is all that is wanted.
    Quiet,
    /// One JSON event a line, on stdout.
    Events,
}

pub(crate) struct Setup {
    pub screen: Arc<Screen>,
    pub problems: Problems,
    pub interrupts: Interrupts,
    pub telling: Telling,
    pub detail: Detail,
    pub may_ask: bool,
}

pub(crate) struct Watcher {
    setup: Setup,
    live: bool,
    board: SharedBoard,
    memory: Mutex<Memory>,
    journal: Mutex<Journal>,
    folds: Option<Mutex<Folds>>,
}

struct Memory {
    narrator: Narrator,
    notices: Vec<(String, Diagnostic)>,
    refusal: Option<Answer>,
}

impl Watcher {
    pub fn start(setup: Setup) -> Arc<Self> {
        let live = setup.telling != Telling::Events && setup.screen.can_redraw();
        let narrator = Narrator::new(live, setup.detail);
        let memory = Mutex::new(Memory {
            narrator,
            notices: Vec::new(),
            refusal: None,
        });
        let is_log = !live && setup.telling == Telling::Text;
        let runner = setup.screen.runner().filter(|_| is_log);
        let watcher = Arc::new(Self {
            setup,
            live,
            board: SharedBoard::default(),
            memory,
            journal: Mutex::default(),
            folds: runner.map(|runner| Mutex::new(Folds::new(runner))),
        });
        watcher.show_board();
        if is_log {
            let weak = Arc::downgrade(&watcher);
            // A run does as well without it.
            let _ = std::thread::Builder::new().spawn(move || Self::beat(&weak));
        }
        watcher
    }

    /// Ends the progress, for a result or a question to follow.
    pub fn hide_board(&self) {
        self.setup.screen.set_live(None);
        self.release_folds(Duration::ZERO);
    }

    pub fn journal(&self) -> MutexGuard<'_, Journal> {
        locked(&self.journal)
    }

    pub fn notices(&self) -> Vec<Diagnostic> {
        self.memory()
            .notices
            .iter()
            .map(|(_, notice)| notice.clone())
            .collect()
    }

    /// The answer to the last question that was not answered with yes.
    pub fn refusal(&self) -> Option<Answer> {
        self.memory().refusal
    }

    /// Adds what only the events tell: how far a stage got that did not finish, and the time at the prompt.
    pub fn complete(&self, summary: &mut Summary) {
        let reading = self.journal().reading;
        summary.elapsed = summary.elapsed.saturating_sub(reading);
        let board = self.board.lock();
        for step in &mut summary.steps {
            step.started = step.started.checked_sub(reading).unwrap_or(step.started);
            if matches!(step.outcome, Outcome::Failed(_) | Outcome::Cancelled)
                && let Some(counts) = board.changed.get(&step.step)
            {
                step.counts = *counts;
            }
        }
    }

    /// What to say about the `count`th signal.
    pub fn signal_notice(&self, count: usize) -> Page {
        let steps = self.board.lock().steps();
        let (lead, text) = match count {
            1 if steps.is_empty() => ("Interrupted. ", "Nothing new will start.".to_owned()),
            1 => (
                "Interrupted. ",
                format!("Nothing new will start; waiting for {} to stop and save state.", words::listed(&steps, 3)),
            ),
            2 => (
                "Interrupted again. ",
                "The running tools are told to stop at once, which may lose state. A third signal kills them.".to_owned(),
            ),
            _ => ("Killing the running tools. ", "State may be lost, and locks may stay held.".to_owned()),
        };
        Line::new()
            .prose()
            .add(Tone::Warning, lead)
            .plain(text)
            .into()
    }

    fn show_board(&self) {
        if self.live {
            self.setup.screen.set_live(Live::start(
                self.board.clone(),
                self.setup.screen.err_look().color,
            ));
        }
    }

    fn beat(watcher: &Weak<Self>) {
        let mut last_beat = Instant::now();
        loop {
            std::thread::sleep(TICK);
            let Some(watcher) = watcher.upgrade() else {
                return;
            };
            // A CI system that cancels a job kills it soon after.
            let is_ending = watcher.setup.interrupts.count() > 0;
            watcher.release_folds(if is_ending { Duration::ZERO } else { HELD_FOR });
            if last_beat.elapsed() < HEARTBEAT {
                continue;
            }
            last_beat = Instant::now();
            let slow = watcher.board.lock().older_than(HEARTBEAT);
            for (step, line) in slow {
                watcher
                    .setup
                    .screen
                    .err(&progress::prefix(&step).append(line).into());
            }
        }
    }

    fn release_folds(&self, age: Duration) {
        let Some(folds) = &self.folds else { return };
        let title = |step: &str| {
            let running = self.board.lock().older_than(Duration::ZERO);
            let state = running.into_iter().find(|(name, _)| name == step);
            let state = state.map(|(_, line)| line).unwrap_or_default();
            progress::prefix(step).append(state).into()
        };
        locked(folds).release_older(&self.setup.screen, age, title);
    }

    /// A step that is planned and then applied may say the same thing twice.
    fn notice(&self, step: Option<&str>, diagnostic: &Diagnostic) -> Page {
        let page = self.setup.problems.diagnostic(diagnostic);
        let page = page.prefixed(&step.map(progress::prefix).unwrap_or_default());
        let text = page.render(Look::default());
        let notices = &mut self.memory().notices;
        if notices.iter().any(|(earlier, _)| *earlier == text) {
            return Page::new();
        }
        notices.push((text, diagnostic.clone()));
        page
    }

    fn answer(&self, question: &Question) -> Answer {
        let Setup {
            screen,
            detail,
            interrupts,
            ..
        } = &self.setup;
        let (page, gist, ask) = match question {
            Question::Plan(whole) => {
                self.journal().previewed = Some(whole.clone());
                whole
                    .stages
                    .iter()
                    .for_each(|stage| self.memory().narrator.shown(stage));
                let lead = if whole.goal == Goal::Destroy {
                    "Destroy all this in "
                } else {
                    "Apply this plan to "
                };
                let ask = Line::of(Tone::Plain, lead)
                    .append(plan::subject(whole))
                    .plain("?");
                (
                    plan::page(whole, &[], *detail),
                    plan::totals(whole, &[]).into(),
                    ask,
                )
            }
            Question::Unapproved {
                plan: stage,
                changes,
            } => {
                self.memory().narrator.seen.add(stage, changes);
                let page = plan::unapproved(stage, changes, *detail);
                (
                    page.clone(),
                    page,
                    Line::of(Tone::Plain, "Apply these changes too?"),
                )
            }
            _ => return Answer::Nobody,
        };

        // Whoever answers has to see what about, even if stdout goes elsewhere.
        let context = if self.setup.telling == Telling::Events {
            json::question(question)
                .iter()
                .for_each(|event| screen.json_line(event));
            page
        } else {
            screen.pause();
            screen.out(&page);
            if io::stdout().is_terminal() {
                Page::new()
            } else {
                gist
            }
        };
        if self.setup.may_ask && prompt::has_terminal() {
            prompt::confirm(screen, interrupts, context, ask)
        } else {
            Answer::Nobody
        }
    }

    fn memory(&self) -> MutexGuard<'_, Memory> {
        locked(&self.memory)
    }
}

impl Watcher {
    fn show(&self, event: &Event) {
        let Setup {
            screen,
            telling,
            detail,
            problems,
            ..
        } = &self.setup;
        let verbose = *detail == Detail::Full;
        self.journal().follow(event);
        let page = match (event, telling) {
            (_, Telling::Events) => {
                json::event(event, &problems.secrets)
                    .iter()
                    .for_each(|event| screen.json_line(event));
                Page::new()
            }
            (Event::Notice { step, diagnostic }, _) => self.notice(step.as_deref(), diagnostic),
            (_, Telling::Quiet) if !verbose => Page::new(),
            _ => self.memory().narrator.tell(event, &self.board.lock()),
        };
        self.board.lock().follow(event);
        match &self.folds {
            _ if page.is_empty() => {}
            Some(folds) => locked(folds).tell(screen, event, page),
            None => screen.err(&page),
        }
    }
}

impl Frontend for Watcher {
    fn event(&self, event: Event) {
        if matches!(event, Event::Output { .. }) && self.setup.detail != Detail::Full {
            return;
        }
        // A reader that has paused blocks the write. Heartbeats and tunnels must go on meanwhile.
        tokio::task::block_in_place(|| self.show(&event));
    }

    fn ask(&self, question: &Question) -> Answer {
        self.hide_board();
        let asked = Instant::now();
        let answer = self.answer(question);
        if matches!(question, Question::Plan(_)) {
            self.journal().reading = asked.elapsed();
        }
        if answer != Answer::Yes {
            self.memory().refusal = Some(answer);
        }
        self.show_board();
        answer
    }
}
