//! Shows the cycles of `stack watch`, as a text log or as JSON events.

use std::sync::{Arc, Mutex};
use std::time::{Duration, SystemTime};

use serde_json::{Value as Json, json};
use stack_engine::event::{Frontend, Question};
use stack_engine::watch::{Cause, Cycle, Ending, Hold, Observer, Verdict, Watch};
use stack_engine::{Failure, Interrupts, Secrets};

use super::reporter::{ProgressMode, Reporter, ReporterConfig};
use crate::sync::locked;
use crate::view::json;
use crate::view::plan;
use crate::view::problems::ProblemView;
use crate::view::run::summary;
use crate::view::screen::Screen;
use crate::view::text::{Appearance, Detail, Line, Page, Tone, words};

pub(crate) struct CycleLog {
    screen: Arc<Screen>,
    problems: ProblemView,
    interrupts: Interrupts,
    detail: Detail,
    as_json: bool,
    /// With `--git`, the folder that holds the checkout. The first cycle prints it.
    checkout: Option<String>,
    /// The last cycle's plan and errors. They are not printed again at every interval if they stay
    /// the same.
    last_printed: Mutex<String>,
}

impl CycleLog {
    pub fn new(
        screen: Arc<Screen>,
        problems: ProblemView,
        detail: Detail,
        as_json: bool,
        watch: &Watch,
    ) -> Self {
        Self {
            checkout: (watch.git.as_ref()).map(|_| words::path(&watch.dir, &problems.shell_dir)),
            screen,
            problems,
            interrupts: watch.host.interrupts.clone(),
            detail,
            as_json,
            last_printed: Mutex::default(),
        }
    }

    fn problems(&self, secrets: &Secrets) -> ProblemView {
        ProblemView {
            secrets: secrets.clone(),
            ..self.problems.clone()
        }
    }

    fn emit(&self, event: Json) {
        self.screen.json_line(&json::document([event]));
    }

    fn finished_as_events(&self, cycle: &Cycle, ending: &Ending, retry_in: Option<Duration>) {
        let secrets = &ending.secrets;
        let held = ending.held.iter().filter_map(json::question);
        let summary = ending.summary.iter().map(|it| json::summary(it, secrets));
        held.chain(summary)
            .for_each(|event| self.screen.json_line(&event));
        let (outcome, hold) = match ending.verdict {
            Verdict::InSync => ("in_sync", None),
            Verdict::Applied => ("applied", None),
            Verdict::Held(hold) => ("held", Some(hold)),
            Verdict::Interrupted => ("interrupted", None),
            _ => ("failed", None),
        };
        let failures = ending.failures.iter();
        let error = ending.error.as_ref();
        let diagnostics = error.map_or(&[][..], |error| &error.diagnostics);
        self.emit(json!({
            "type": "cycle_finished",
            "cycle": cycle.number,
            "commit": cycle.commit,
            "outcome": outcome,
            "held_because": hold,
            "retry_seconds": retry_in.map(|wait| wait.as_secs_f64()),
            "failures": failures.map(|step| json::failed_step(step, secrets)).collect::<Json>(),
            "diagnostics": json::diagnostics(diagnostics, secrets),
        }));
    }

    fn held(&self, questions: &[Question]) -> Page {
        let mut page = Page::new();
        for question in questions {
            page.section(match question {
                Question::Plan(whole) => plan::page(whole, &[], self.detail),
                Question::Unapproved {
                    plan: stage,
                    changes,
                } => plan::unapproved(stage, changes, self.detail),
                _ => Page::new(),
            });
        }
        page
    }
}

impl Observer for CycleLog {
    fn started(&self, cycle: &Cycle) {
        let (cause, files) = match &cycle.cause {
            Cause::Start => ("start", &[][..]),
            Cause::Edit(files) => ("edit", files.as_slice()),
            Cause::Commit => ("commit", &[][..]),
            Cause::Retry => ("retry", &[][..]),
            _ => ("interval", &[][..]),
        };
        if self.as_json {
            return self.emit(json!({
                "type": "cycle_started",
                "cycle": cycle.number,
                "time": now(),
                "cause": cause,
                "files": files,
                "commit": cycle.commit,
            }));
        }
        let commit = cycle.commit.as_deref().unwrap_or_default();
        let text = match (&cycle.cause, &self.checkout) {
            (Cause::Start, Some(checkout)) => {
                format!(
                    "Starting at commit {commit:.12}. Local state and the ledger are kept in {checkout}."
                )
            }
            (Cause::Start, None) => "Watching for edits. Ctrl-C stops.".to_owned(),
            (Cause::Edit(_), _) if files.is_empty() => "The source has changed.".to_owned(),
            (Cause::Edit(_), _) => format!("Edited: {}", words::listed(files, 3)),
            (Cause::Commit, _) => format!("New commit {commit:.12}"),
            _ => return,
        };
        self.screen.blank_line();
        self.screen.err(&timestamped(Line::of(Tone::Strong, text)));
    }

    fn frontend(&self, secrets: &Secrets, applies: bool) -> Arc<dyn Frontend> {
        Reporter::start(ReporterConfig {
            screen: Arc::clone(&self.screen),
            problems: self.problems(secrets),
            interrupts: self.interrupts.clone(),
            mode: match (self.as_json, applies) {
                (true, _) => ProgressMode::Events,
                (false, true) => ProgressMode::Text,
                (false, false) => ProgressMode::Quiet,
            },
            detail: self.detail,
            may_ask: false,
        })
    }

    fn finished(&self, cycle: &Cycle, ending: &Ending, retry_in: Option<Duration>) {
        if self.as_json {
            return self.finished_as_events(cycle, ending, retry_in);
        }
        self.screen.set_live(None);
        let problems = self.problems(&ending.secrets);
        let held = self.held(&ending.held);
        let mut errors = problems.failed_steps(&ending.failures);
        (ending.error.iter()).for_each(|error| errors.section(problems.failure(error)));

        let printed = held.render(Appearance::default()) + &errors.render(Appearance::default());
        let mut last_printed = locked(&self.last_printed);
        let should_print =
            *last_printed != printed || !matches!(cycle.cause, Cause::Interval | Cause::Retry);
        *last_printed = printed;
        if should_print {
            self.screen.out(&held.spaced());
            self.screen.err(&errors.spaced());
        }
        let applied = ending.summary.iter();
        for ended in applied.filter(|_| ending.verdict != Verdict::InSync) {
            self.screen.out(&summary::page(ended).spaced());
        }
        let is_repeat = !should_print && !last_printed.is_empty();
        let line = verdict(ending.verdict).plain(words::when(is_repeat, " It is as shown above."));
        self.screen
            .err(&timestamped(line.plain(retry_sentence(retry_in))));
    }

    fn fetch_failed(&self, failure: &Failure, retry_in: Duration) {
        if self.as_json {
            return self.emit(json!({
                "type": "fetch_failed",
                "time": now(),
                "retry_seconds": retry_in.as_secs_f64(),
                "diagnostics": json::diagnostics(&failure.diagnostics, &self.problems.secrets),
            }));
        }
        self.screen.err(&self.problems.failure(failure));
        let line = Line::of(Tone::Error, "The repository could not be updated.");
        self.screen
            .err(&timestamped(line.plain(retry_sentence(Some(retry_in)))));
    }
}

fn verdict(verdict: Verdict) -> Line {
    let held = |why| Line::of(Tone::Warning, "Not applied: ").plain(why);
    match verdict {
        Verdict::InSync => Line::of(Tone::Good, "No changes."),
        Verdict::Applied => Line::of(Tone::Good, "Applied."),
        Verdict::Held(Hold::Protected) => held("the environment is protected."),
        Verdict::Held(Hold::Destructive) => held("--approve safe allows no delete or replace."),
        Verdict::Held(_) => {
            held("`stack watch` only plans, unless you pass --approve safe or --approve auto.")
        }
        Verdict::Interrupted => Line::of(Tone::Warning, "Stopped."),
        _ => Line::of(Tone::Error, "Failed."),
    }
}

fn retry_sentence(retry_in: Option<Duration>) -> String {
    let sentence = |wait| format!(" Trying again in {}.", words::duration(wait));
    retry_in.map(sentence).unwrap_or_default()
}

fn timestamped(line: Line) -> Page {
    let time = Line::of(Tone::Faint, now()).plain(" ");
    time.wrap_here().append(line).into()
}

fn now() -> String {
    humantime::format_rfc3339_seconds(SystemTime::now()).to_string()
}
