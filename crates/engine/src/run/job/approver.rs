//! Holds every plan that is about to be applied against what was approved.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use stack_hcl_parse::syntax::Diagnostic;

use crate::event::{Answer, Event, Frontend, Question};
use crate::plan::{Bounds, Change, StagePlan};
use crate::secrets::Secrets;
use crate::system::sync::{locked, off_thread};

/// Two plans this far apart differ in a value that holds the time.
pub(crate) const CLOCK_TICK: Duration = Duration::from_secs(1);
const MOST_FIELDS_NAMED: usize = 20;

pub(crate) struct Approver {
    frontend: Arc<dyn Frontend>,
    secrets: Secrets,
    /// `None` while everything is approved.
    bounds: Mutex<Option<Bounds>>,
    /// Only one question is open at a time.
    turn: tokio::sync::Mutex<()>,
}

impl Approver {
    pub(crate) fn new(frontend: Arc<dyn Frontend>, secrets: Secrets) -> Self {
        Self {
            frontend,
            secrets,
            bounds: Mutex::new(None),
            turn: tokio::sync::Mutex::new(()),
        }
    }

    /// From now on, only what a saved plan showed is covered.
    pub(crate) fn bind_saved(&self, bounds: Bounds) {
        *locked(&self.bounds) = Some(bounds);
    }

    /// From now on, `plans` are covered and other changes need a question.
    pub(crate) fn bind<'a>(&self, plans: impl IntoIterator<Item = &'a StagePlan>) {
        let mut bounds = locked(&self.bounds);
        let bounds =
            bounds.get_or_insert_with(|| Bounds::new(Default::default(), "", &self.secrets));
        plans.into_iter().for_each(|plan| bounds.widen(plan));
    }

    pub(crate) async fn ask(&self, question: Question) -> Answer {
        let _turn = self.turn.lock().await;
        let frontend = Arc::clone(&self.frontend);
        off_thread(move || frontend.ask(&question))
            .await
            .unwrap_or(Answer::No)
    }

    pub(crate) fn with_bounds<T: Default>(&self, work: impl FnOnce(&mut Bounds) -> T) -> T {
        locked(&self.bounds).as_mut().map(work).unwrap_or_default()
    }

    /// Whether `plan` has other values than were approved. A second plan, for
    /// [`Self::open_what_varies`], then tells whether they differ on every plan.
    pub(crate) fn finds_other_values(&self, plan: &StagePlan) -> bool {
        self.with_bounds(|bounds| {
            bounds.departures(plan).is_empty() && !bounds.changed_values(plan).is_empty()
        })
    }

    pub(crate) fn open_what_varies(&self, first: &StagePlan, second: &StagePlan) {
        let fields = self.with_bounds(|bounds| bounds.open_what_varies(first, second));
        if !fields.is_empty() {
            let names: Vec<String> = fields.iter().take(MOST_FIELDS_NAMED).map(name_of).collect();
            let message = format!(
                "{} has values that differ on every plan, so they are not held to what was shown",
                first.address
            );
            let diagnostic = Diagnostic::warning(message)
                .with_detail(names.join("\n"))
                .map_text(first.hider(&self.secrets));
            self.frontend.event(Event::Notice {
                step: None,
                diagnostic,
            });
        }
    }

    pub(crate) async fn allows(&self, plan: &StagePlan) -> bool {
        let hide = plan.hider(&self.secrets);
        let mut differences = self.with_bounds(|bounds| bounds.departures(plan));
        let values = self.with_bounds(|bounds| bounds.changed_values(plan));
        differences.extend(values.iter().take(MOST_FIELDS_NAMED).map(|field| {
            format!(
                "{}: {} is not the value that the plan showed",
                plan.address,
                name_of(field)
            )
        }));
        let more = values.len().saturating_sub(MOST_FIELDS_NAMED);
        differences.extend((more > 0).then(|| format!("and {more} more")));
        if !differences.is_empty() {
            let diagnostic = mismatch(&differences).map_text(&hide);
            self.frontend.event(Event::Notice {
                step: None,
                diagnostic,
            });
            return false;
        }
        let changes: Vec<Change> = self.with_bounds(|bounds| bounds.exceeded_by(plan));
        if changes.is_empty() {
            return true;
        }
        let changes = StagePlan {
            changes,
            ..plan.clone()
        }
        .masked(&self.secrets)
        .changes;
        let question = Question::Unapproved {
            plan: plan.masked(&self.secrets),
            changes,
        };
        let approved = self.ask(question).await == Answer::Yes;
        if approved {
            self.bind([plan]);
        }
        approved
    }
}

fn name_of((address, path): &(String, String)) -> String {
    match path.is_empty() {
        true => address.clone(),
        false => format!("`{path}` of {address}"),
    }
}

/// Why an approval does not hold for what would run now.
pub(crate) fn mismatch(differences: &[String]) -> Diagnostic {
    Diagnostic::error("this is not what was approved")
        .with_detail(differences.join("\n"))
        .with_help("plan again, and approve that")
}
