//! `--changed`: a stage whose fingerprint is that of its last successful apply is not planned.

use std::sync::atomic::Ordering;

use serde_json::json;
use stack_hcl_parse::stack::StageKind;

use super::Run;
use super::holder::AnyDriver;
use super::stage::StageWork;
use crate::failure::Failure;
use crate::kinds::{Observed, Planned};
use crate::plan::portable;
use crate::plan::{Goal, StageAction, StagePlan};
use crate::sources::Inventory;

/// Raise it when a fingerprint comes to cover something else. Each stage is then planned once more.
const RECIPE: u32 = 1;

impl StageWork {
    /// The plan of a stage that `--changed` skips.
    pub(super) async fn skip_if_untouched(
        &self,
        driver: &mut dyn AnyDriver,
        files: Option<&Inventory>,
    ) -> Result<Option<Planned<()>>, Failure> {
        let (run, address) = (&self.run, &self.config.address);
        let may_skip =
            run.choice.changed && !run.choice.migrate_state && self.scope.replace.is_empty();
        let record = may_skip.then(|| run.record(address)).flatten();
        let Some(record) = record.filter(|record| !record.failed && !record.in_flight) else {
            return Ok(None);
        };
        if record.fingerprint.is_none()
            || record.fingerprint != self.fingerprint_of(driver, files).await
        {
            return Ok(None);
        }
        // The plan says what is wrong with a stage that is gone or cannot be read.
        let Ok(Observed::Present(value)) = driver.observe().await else {
            return self.step.may_start().map(|()| None);
        };
        run.skipped_a_stage.store(true, Ordering::Relaxed);
        let mut plan = StagePlan::new(address.clone(), StageAction::None);
        plan.target = Some("skipped by --changed".to_owned());
        Ok(Some(Planned {
            plan,
            value,
            place: record.place,
            ticket: None,
        }))
    }

    /// `None` if the stage is to have no fingerprint.
    pub(super) async fn inventory(&self) -> Option<Inventory> {
        if self.goal != Goal::Apply
            || self.interleaved
            || self.config.address.kind == StageKind::Task
        {
            return None;
        }
        let (run, config) = (self.run.clone(), self.config.clone());
        let list = move || Inventory::of(&config, &run.analysis.context);
        tokio::task::spawn_blocking(list).await.ok()?
    }

    /// After an apply. A file that has gone since the plan is in the result, but no longer in the source.
    pub(super) async fn fingerprint(
        &self,
        driver: &mut dyn AnyDriver,
        planned: Option<Inventory>,
    ) -> Option<String> {
        let planned = planned?;
        let now = self
            .inventory()
            .await
            .filter(|now| now.has_all_of(&planned));
        self.fingerprint_of(driver, now.as_ref()).await
    }

    /// `None` if only a plan can tell whether the stage would change.
    async fn fingerprint_of(
        &self,
        driver: &mut dyn AnyDriver,
        inventory: Option<&Inventory>,
    ) -> Option<String> {
        let inventory = inventory?;
        let earlier = self.earlier_outputs.expose_json()?;
        let arguments = self.config.arguments.expose_json()?;
        let basis = driver.basis().await.ok()??;
        let (run, files) = (self.run.clone(), inventory.clone());
        let read = move || files.digests(&run.shared.root, run.began_at);
        let digests = tokio::task::spawn_blocking(read).await.ok()??;

        let shared = &self.run.shared;
        let all = json!([
            RECIPE,
            arguments,
            basis.facts,
            basis.variables,
            earlier,
            digests
        ]);
        let text = portable::texts(&all, &shared.root, &self.situation.tunnels).pop()?;
        let may_hold_a_secret = self.config.arguments.has_sensitive()
            || self.earlier_outputs.has_sensitive()
            || basis.may_hold_a_secret
            || inventory.may_hold_a_secret
            || shared.secrets.plainly_in(&text);
        let question = vec!["fingerprint".to_owned(), shared.ledger.salt(), text.clone()];
        let answer = shared.ledger.fingerprint(text, may_hold_a_secret);
        shared.once(question, answer).await.ok()
    }
}

/// What must be said of a run that skipped a stage.
pub(super) fn caveat(run: &Run) -> Option<String> {
    run.skipped_a_stage.load(Ordering::Relaxed).then(|| {
        "--changed skipped the stages that are as they were at their last apply, and did not look for drift in them".to_owned()
    })
}
