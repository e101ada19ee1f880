//! Writes each step's progress as a collapsible section, or fold, of a CI log. Steps run at the
//! same time but folds cannot overlap, so a step's lines are buffered and written together.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use stack_engine::event::{Event, Outcome};

use crate::view::screen::Screen;
use crate::view::screen::runner::{Runner, Section};
use crate::view::text::{Appearance, Page};

pub(crate) struct Folds {
    runner: Runner,
    buffered: BTreeMap<String, (Instant, Page)>,
    written: usize,
}

impl Folds {
    pub fn new(runner: Runner) -> Self {
        Self {
            runner,
            buffered: BTreeMap::new(),
            written: 0,
        }
    }

    /// Takes `page`, the lines for `event`. Buffers them if the event belongs to a running step,
    /// and writes the step's fold when it finishes.
    pub fn add(&mut self, screen: &Screen, event: &Event, page: Page) {
        let step = match event {
            Event::Status { step, .. }
            | Event::RoundStarted { step, .. }
            | Event::Resource { step, .. }
            | Event::Output { step, .. } => step.clone(),
            Event::Applying { plan } => plan.address.to_string(),
            Event::StepFinished { step, outcome, .. } if self.buffered.contains_key(step) => {
                return self.flush(screen, step, &page, matches!(outcome, Outcome::Failed(_)));
            }
            _ => return screen.err(&page),
        };
        let begin = || (Instant::now(), Page::new());
        let (_, body) = self.buffered.entry(step).or_insert_with(begin);
        body.append(page);
    }

    /// Writes each buffer that is `age` or older as a fold, under its step's `title`.
    pub fn flush_older(&mut self, screen: &Screen, age: Duration, title: impl Fn(&str) -> Page) {
        let old = (self.buffered.iter()).filter(|(_, (since, _))| since.elapsed() >= age);
        for step in old.map(|(step, _)| step.clone()).collect::<Vec<_>>() {
            self.flush(screen, &step, &title(&step), false);
        }
    }

    fn flush(&mut self, screen: &Screen, step: &str, title: &Page, open: bool) {
        let Some((since, body)) = self.buffered.remove(step) else {
            return;
        };
        self.written += 1;
        screen.err_commands(self.runner.section(Section {
            number: self.written,
            title: title.render(Appearance::default()).trim_end(),
            body: body.render(screen.err_appearance()),
            elapsed: since.elapsed(),
            open,
        }));
    }
}
