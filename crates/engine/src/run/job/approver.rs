//! Holds every plan that is about to be applied against what was approved.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use stack_hcl_parse::syntax::Diagnostic;

use crate::event::{Answer, Event, Frontend, Question};
use crate::plan::{Approved, Change, StagePlan};
use crate::secrets::Secrets;
use crate::system::sync::{locked, off_thread};

/// Two plans this far apart differ in a value that holds the time.
pub(crate) const CLOCK_TICK: Duration = Duration::from_secs(1);
const MOST_FIELDS_NAMED: usize = 20;

pub(crate) struct Approver {
    frontend: Arc<dyn Frontend>,
    secrets: Secrets,
    /// `None` while everything is approved.
    approved: Mutex<Option<Approved>>,
    /// Only one question is open at a time.
    turn: tokio::sync::Mutex<()>,
}

impl Approver {
    pub(crate) fn new(frontend: Arc<dyn Frontend>, secrets: Secrets) -> Self {
        Self {
            frontend,
            secrets,
            approved: Mutex::new(None),
            turn: tokio::sync::Mutex::new(()),
        }
    }

    /// From now on, only what a saved plan showed is covered.
    pub(crate) fn bind_saved(&self, approved: Approved) {
        *locked(&self.approved) = Some(approved);
    }

    /// From now on, `plans` are covered and other changes need a question.
    pub(crate) fn bind<'a>(&self, plans: impl IntoIterator<Item = &'a StagePlan>) {
        let mut approved = locked(&self.approved);
        let approved =
            approved.get_or_insert_with(|| Approved::new(Default::default(), "", &self.secrets));
        plans.into_iter().for_each(|plan| approved.approve(plan));
    }

    pub(crate) async fn ask(&self, question: Question) -> Answer {
        let _turn = self.turn.lock().await;
        let frontend = Arc::clone(&self.frontend);
        off_thread(move || frontend.ask(&question))
            .await
            .unwrap_or(Answer::No)
    }

    pub(crate) fn with_approved<T: Default>(&self, work: impl FnOnce(&mut Approved) -> T) -> T {
        locked(&self.approved)
            .as_mut()
            .map(work)
            .unwrap_or_default()
    }

    /// Whether `plan` has other values than were approved. A second plan, for
    /// [`Self::allow_varying_fields`], then tells whether they differ on every plan.
    pub(crate) fn finds_other_values(&self, plan: &StagePlan) -> bool {
        self.with_approved(|approved| {
            approved.changed_places_and_versions(plan).is_empty()
                && !approved.changed_values(plan).is_empty()
        })
    }

    pub(crate) fn allow_varying_fields(&self, first: &StagePlan, second: &StagePlan) {
        let fields = self.with_approved(|approved| approved.allow_varying_fields(first, second));
        if !fields.is_empty() {
            let names: Vec<String> = fields.iter().take(MOST_FIELDS_NAMED).map(name_of).collect();
            let message = format!(
                "{} has values that differ on every plan, so they are not held to what was shown",
                first.address
            );
            let diagnostic = Diagnostic::warning(message)
                .with_detail(names.join("\n"))
                .map_text(first.masker(&self.secrets));
            self.frontend.event(Event::Notice {
                step: None,
                diagnostic,
            });
        }
    }

    pub(crate) async fn allows(&self, plan: &StagePlan) -> bool {
        let hide = plan.masker(&self.secrets);
        let mut differences =
            self.with_approved(|approved| approved.changed_places_and_versions(plan));
        let values = self.with_approved(|approved| approved.changed_values(plan));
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
        let changes: Vec<Change> = self.with_approved(|approved| approved.unapproved_changes(plan));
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
