//! The engine's `Frontend`. It sends events to the views, and asks the user the engine's questions.

use std::io::{self, IsTerminal};
use std::sync::{Arc, Mutex, MutexGuard, Weak};
use std::time::{Duration, Instant};

use stack_engine::Interrupts;
use stack_engine::event::{Answer, Event, Frontend, Outcome, Question, Summary};
use stack_engine::plan::Goal;
use stack_hcl_parse::syntax::Diagnostic;

use super::folds::Folds;
use super::log::{self, ProgressLog};
use super::prompt;
use crate::sync::locked;
use crate::view::problems::ProblemView;
use crate::view::run::history::History;
use crate::view::screen::Screen;
use crate::view::screen::board::SharedBoard;
use crate::view::screen::live::Live;
use crate::view::text::{Appearance, Detail, Line, Page, Tone, words};
use crate::view::{json, plan};

/// How often a slow step is reported as still running. CI systems end a job that has been silent
/// for some minutes.
const HEARTBEAT: Duration = Duration::from_secs(60);
/// How long a step's lines are buffered for its fold.
const FOLD_DELAY: Duration = Duration::from_secs(10);
const TICK: Duration = Duration::from_secs(1);

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum ProgressMode {
    /// Progress is printed to stderr.
    Text,
    /// Only notices and the live board are shown, for a command whose result is all that matters.
    Quiet,
    /// Each event is printed to stdout as one line of JSON.
    Events,
}

pub(crate) struct ReporterConfig {
    pub screen: Arc<Screen>,
    pub problems: ProblemView,
    pub interrupts: Interrupts,
    pub mode: ProgressMode,
    pub detail: Detail,
    pub may_ask: bool,
}

pub(crate) struct Reporter {
    config: ReporterConfig,
    live: bool,
    board: SharedBoard,
    state: Mutex<State>,
    history: Mutex<History>,
    folds: Option<Mutex<Folds>>,
}

struct State {
    log: ProgressLog,
    notices: Vec<(String, Diagnostic)>,
    refusal: Option<Answer>,
}

impl Reporter {
    pub fn start(config: ReporterConfig) -> Arc<Self> {
        let live = config.mode != ProgressMode::Events && config.screen.can_redraw();
        let log = ProgressLog::new(live, config.detail);
        let state = Mutex::new(State {
            log,
            notices: Vec::new(),
            refusal: None,
        });
        let is_log = !live && config.mode == ProgressMode::Text;
        let runner = config.screen.runner().filter(|_| is_log);
        let reporter = Arc::new(Self {
            config,
            live,
            board: SharedBoard::default(),
            state,
            history: Mutex::default(),
            folds: runner.map(|runner| Mutex::new(Folds::new(runner))),
        });
        reporter.show_board();
        if is_log {
            let weak = Arc::downgrade(&reporter);
            // The run can do without heartbeats, so a failure to start the thread is ignored.
            let _ = std::thread::Builder::new().spawn(move || Self::keep_log_alive(&weak));
        }
        reporter
    }

    /// Removes the live board and flushes the folds, so that a result or a question can follow.
    pub fn hide_board(&self) {
        self.config.screen.set_live(None);
        self.flush_folds(Duration::ZERO);
    }

    pub fn history(&self) -> MutexGuard<'_, History> {
        locked(&self.history)
    }

    pub fn notices(&self) -> Vec<Diagnostic> {
        let notices = &self.state().notices;
        notices.iter().map(|(_, notice)| notice.clone()).collect()
    }

    /// The answer to the last question that was not answered with yes.
    pub fn refusal(&self) -> Option<Answer> {
        self.state().refusal
    }

    /// Corrects the engine's summary from the events. It adds the changes that a failed or
    /// cancelled stage had made, and subtracts the time at the prompt.
    pub fn correct_summary(&self, summary: &mut Summary) {
        let time_at_prompt = self.history().time_at_prompt;
        summary.elapsed = summary.elapsed.saturating_sub(time_at_prompt);
        let board = self.board.lock();
        for step in &mut summary.steps {
            if step.started >= time_at_prompt {
                step.started -= time_at_prompt;
            }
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
            .wrap_here()
            .add(Tone::Warning, lead)
            .plain(text)
            .into()
    }

    fn show_board(&self) {
        let screen = &self.config.screen;
        if self.live {
            let color = screen.err_appearance().color;
            screen.set_live(Live::start(self.board.clone(), color));
        }
    }

    fn keep_log_alive(reporter: &Weak<Self>) {
        let mut last_heartbeat = Instant::now();
        loop {
            std::thread::sleep(TICK);
            let Some(reporter) = reporter.upgrade() else {
                return;
            };
            // After a signal everything is flushed, because a CI system that cancels a job kills it
            // soon after.
            let is_ending = reporter.config.interrupts.count() > 0;
            reporter.flush_folds(if is_ending {
                Duration::ZERO
            } else {
                FOLD_DELAY
            });
            if last_heartbeat.elapsed() < HEARTBEAT {
                continue;
            }
            last_heartbeat = Instant::now();
            let slow = reporter.board.lock().older_than(HEARTBEAT);
            for (step, line) in slow {
                let page = log::prefix(&step).append(line).into();
                reporter.config.screen.err(&page);
            }
        }
    }

    fn flush_folds(&self, age: Duration) {
        let Some(folds) = &self.folds else { return };
        let title = |step: &str| {
            let running = self.board.lock().older_than(Duration::ZERO);
            let state = running.into_iter().find(|(name, _)| name == step);
            let state = state.map(|(_, line)| line).unwrap_or_default();
            log::prefix(step).append(state).into()
        };
        locked(folds).flush_older(&self.config.screen, age, title);
    }

    /// Returns an empty page for a repeated notice. A step that is planned and then applied may
    /// give the same one twice.
    fn notice(&self, step: Option<&str>, diagnostic: &Diagnostic) -> Page {
        let page = self.config.problems.diagnostic(diagnostic);
        let page = page.prefixed(&step.map(log::prefix).unwrap_or_default());
        let text = page.render(Appearance::default());
        let notices = &mut self.state().notices;
        if notices.iter().any(|(earlier, _)| *earlier == text) {
            return Page::new();
        }
        notices.push((text, diagnostic.clone()));
        page
    }

    fn answer(&self, question: &Question) -> Answer {
        let (screen, detail) = (&self.config.screen, self.config.detail);
        let (page, recap, ask) = match question {
            Question::Plan(whole) => {
                self.history().previewed = Some(whole.clone());
                for stage in &whole.stages {
                    self.state().log.mark_shown(stage);
                }
                let lead = if whole.goal == Goal::Destroy {
                    "Destroy all this in "
                } else {
                    "Apply this plan to "
                };
                let ask = Line::of(Tone::Plain, lead)
                    .append(plan::subject_in_full(whole))
                    .plain("?");
                let mut recap = plan::attention::page(whole, detail);
                recap.section(plan::totals(whole, &[]).into());
                (plan::page(whole, &[], detail), recap, ask)
            }
            Question::Unapproved {
                plan: stage,
                changes,
            } => {
                self.state().log.mark_changes_shown(stage, changes);
                let page = plan::unapproved(stage, changes, detail);
                let ask = Line::of(Tone::Plain, "Apply these changes too?");
                (page.clone(), page, ask)
            }
            _ => return Answer::Nobody,
        };

        // If stdout is redirected or holds JSON, stderr repeats what the question is about.
        let context = if self.config.mode == ProgressMode::Events {
            json::question(question)
                .iter()
                .for_each(|event| screen.json_line(event));
            page
        } else {
            screen.blank_line();
            screen.out(&page);
            if io::stdout().is_terminal() {
                Page::new()
            } else {
                recap
            }
        };
        if self.config.may_ask && prompt::has_terminal() {
            prompt::confirm(screen, &self.config.interrupts, context, ask)
        } else {
            Answer::Nobody
        }
    }

    fn state(&self) -> MutexGuard<'_, State> {
        locked(&self.state)
    }
    fn show(&self, event: &Event) {
        let (screen, secrets) = (&self.config.screen, &self.config.problems.secrets);
        let verbose = self.config.detail == Detail::Full;
        self.history().record(event);
        let page = match (event, self.config.mode) {
            (_, ProgressMode::Events) => {
                json::event(event, secrets)
                    .iter()
                    .for_each(|event| screen.json_line(event));
                Page::new()
            }
            (Event::Notice { step, diagnostic }, _) => self.notice(step.as_deref(), diagnostic),
            (_, ProgressMode::Quiet) if !verbose => Page::new(),
            _ => self.state().log.lines_for(event, &self.board.lock()),
        };
        self.board.lock().record(event);
        match &self.folds {
            _ if page.is_empty() => {}
            Some(folds) => locked(folds).add(screen, event, page),
            None => screen.err(&page),
        }
    }
}

impl Frontend for Reporter {
    fn event(&self, event: Event) {
        if matches!(event, Event::Output { .. }) && self.config.detail != Detail::Full {
            return;
        }
        // The write blocks if the reader of the output pauses. The runtime's other tasks, such as
        // heartbeats and tunnels, must go on meanwhile.
        tokio::task::block_in_place(|| self.show(&event));
    }

    fn ask(&self, question: &Question) -> Answer {
        self.hide_board();
        let asked = Instant::now();
        let answer = self.answer(question);
        if matches!(question, Question::Plan(_)) {
            self.history().time_at_prompt = asked.elapsed();
        }
        if answer != Answer::Yes {
            self.state().refusal = Some(answer);
        }
        self.show_board();
        answer
    }
}
