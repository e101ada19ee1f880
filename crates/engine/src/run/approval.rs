//! Holds every plan that is about to be applied against what was approved.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use stack_hcl_parse::syntax::Diagnostic;

use super::options::Approval;
use super::{Preview, Run, removal};
use crate::event::{Answer, Event, Frontend, Question, Status, StepReport};
use crate::failure::Failure;
use crate::kinds::terraform::STATE_SERIAL;
use crate::plan::{Bounds, Change, Goal, Plan, Progress, StagePlan};
use crate::saved::SavedPlan;
use crate::secrets::Secrets;
use crate::system::sync::locked;

/// Two plans this far apart differ in a value that holds the time.
pub(super) const CLOCK_TICK: Duration = Duration::from_secs(1);
const MOST_FIELDS_NAMED: usize = 20;

pub(super) struct Approver {
    frontend: Arc<dyn Frontend>,
    secrets: Secrets,
    /// `None` while everything is approved.
    bounds: Mutex<Option<Bounds>>,
    turn: tokio::sync::Mutex<()>,
}

impl Approver {
    pub(super) fn new(frontend: Arc<dyn Frontend>, secrets: Secrets) -> Self {
        Self {
            frontend,
            secrets,
            bounds: Mutex::new(None),
            turn: tokio::sync::Mutex::new(()),
        }
    }

    /// From now on, `plans` are covered and other changes need a question.
    fn bind<'a>(&self, plans: impl IntoIterator<Item = &'a StagePlan>) {
        let mut bounds = locked(&self.bounds);
        let bounds =
            bounds.get_or_insert_with(|| Bounds::new(Default::default(), "", &self.secrets));
        plans.into_iter().for_each(|plan| bounds.widen(plan));
    }

    async fn ask(&self, question: Question) -> Answer {
        let _turn = self.turn.lock().await;
        let frontend = Arc::clone(&self.frontend);
        tokio::task::spawn_blocking(move || frontend.ask(&question))
            .await
            .unwrap_or(Answer::No)
    }

    fn with_bounds<T: Default>(&self, work: impl FnOnce(&mut Bounds) -> T) -> T {
        locked(&self.bounds).as_mut().map(work).unwrap_or_default()
    }

    /// If so, a second plan for [`Self::open_what_varies`] tells whether they differ on every plan.
    pub(super) fn finds_other_values(&self, plan: &StagePlan) -> bool {
        self.with_bounds(|bounds| {
            bounds.departures(plan).is_empty() && !bounds.changed_values(plan).is_empty()
        })
    }

    pub(super) fn open_what_varies(&self, first: &StagePlan, second: &StagePlan) {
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

    pub(super) async fn allows(&self, plan: &StagePlan) -> bool {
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

impl Run {
    /// Why the run may not begin, if it may not.
    pub(super) async fn refusal(
        self: &Arc<Self>,
        goal: Goal,
        mut approval: Approval,
    ) -> Result<Option<(Status, Vec<StepReport>)>, Failure> {
        if let (Approval::Auto, Some(environment)) =
            (&approval, self.analysis.protected_environment())
        {
            self.notice(Diagnostic::warning(format!(
                "--auto-approve does not count: `{environment}` is protected"
            )));
            approval = Approval::Ask;
        }
        // What forbids a destroy has to stop the run before anything goes.
        let is_guarded = match goal {
            Goal::Destroy => self.guards_a_stage(),
            Goal::Apply => (0..self.analysis.graph.nodes.len()).any(|node| {
                self.selection.has_block(self, node) && removal::is_possible(self, node)
            }),
        };
        if matches!(approval, Approval::Auto) && !is_guarded {
            return Ok(None);
        }
        let mut preview = self.preview(goal).await?;
        if let Approval::Saved(saved) = &approval {
            *locked(&self.approver.bounds) = Some(saved.bounds(&self.shared.secrets));
            preview = self.without_what_varies(preview).await?;
        }
        if preview.status != Status::Succeeded {
            return Ok(Some((preview.status, preview.failures)));
        }
        let approved = match approval {
            Approval::Auto => true,
            Approval::Ask => {
                self.approver.bind(&preview.plan.stages);
                let Preview { plan, .. } = preview.masked(&self.shared.secrets);
                !plan.has_changes() || self.approver.ask(Question::Plan(plan)).await == Answer::Yes
            }
            Approval::Saved(saved) => self.is_covered(&saved, &preview.plan).await,
        };
        Ok((!approved).then(|| (Status::Unapproved, Vec::new())))
    }

    /// Where values are not the saved ones, previews again, data sources and all.
    async fn without_what_varies(self: &Arc<Self>, first: Preview) -> Result<Preview, Failure> {
        let stages = &first.plan.stages;
        if first.status != Status::Succeeded
            || !stages.iter().any(|it| self.approver.finds_other_values(it))
        {
            return Ok(first);
        }
        tokio::time::sleep(CLOCK_TICK).await;
        locked(&self.previews).clear();
        locked(&self.readings).clear();
        let second = self.preview(first.plan.goal).await?;
        for one in stages
            .iter()
            .filter(|it| self.approver.finds_other_values(it))
        {
            let again = second
                .plan
                .stages
                .iter()
                .filter(|it| it.address == one.address);
            again.for_each(|again| self.approver.open_what_varies(one, again));
        }
        Ok(second)
    }

    async fn is_covered(&self, saved: &SavedPlan, plan: &Plan) -> bool {
        let mut outdated = saved.overtaken(plan, &self.records());
        for stage in plan
            .stages
            .iter()
            .filter(|_| outdated.is_empty())
            .collect::<Vec<_>>()
        {
            let progress = self.progress_of(saved, stage);
            outdated.extend(self.approver.with_bounds(|bounds| {
                bounds
                    .outdated_state(stage, progress)
                    .filter(|_| bounds.departures(stage).is_empty())
            }));
        }
        if !outdated.is_empty() {
            self.notice(mismatch(&outdated));
            return false;
        }
        for stage in &plan.stages {
            if !self.approver.allows(stage).await {
                return false;
            }
        }
        true
    }

    fn progress_of(&self, saved: &SavedPlan, stage: &StagePlan) -> Progress {
        match self
            .record(&stage.address)
            .filter(|it| it.planned_at == Some(saved.made_at))
        {
            None => Progress::Unknown,
            Some(record)
                if record.failed || record.in_flight || record.applied_at < record.planned_at =>
            {
                Progress::Begun
            }
            Some(record) => {
                Progress::Finished(record.memo.get(STATE_SERIAL).and_then(|it| it.as_u64()))
            }
        }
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
