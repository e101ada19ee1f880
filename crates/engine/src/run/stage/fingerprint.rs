//! `--changed`: a stage whose fingerprint is that of its last successful apply is not planned.

use serde_json::json;

use super::instance::StageRun;
use crate::failure::Failure;
use crate::kinds::driver::{Observed, Planned};
use crate::kinds::handle::Handle;
use crate::plan::{Goal, StageAction, StagePlan, comparable};
use crate::sources::Inventory;
use crate::system::sync::off_thread;

/// Raise it when a fingerprint comes to cover something else. Each stage is then planned once more.
const RECIPE: u32 = 1;

/// The plan of a stage that `--changed` skips.
pub(super) async fn skip_if_unchanged(
    stage: &StageRun,
    driver: &mut Handle,
    files: Option<&Inventory>,
) -> Result<Option<Planned<()>>, Failure> {
    let choice = &stage.run.choice;
    let may_skip = choice.changed
        && (stage.run.skippable.as_ref()).is_none_or(|it| it.contains(stage.address()))
        && !choice.migrate_state
        && stage.situation.replace.is_empty()
        && !stage.awaits_files();
    let record = may_skip.then(|| stage.record()).flatten();
    let Some(record) = record.filter(|record| !record.failed && !record.in_flight) else {
        return Ok(None);
    };
    if record.fingerprint.is_none() || record.fingerprint != compute(stage, driver, files).await {
        return Ok(None);
    }
    // The plan says what is wrong with a stage that is gone or cannot be read.
    let Ok(Observed::Present(value)) = driver.observe().await else {
        return stage.step.may_start().map(|()| None);
    };
    let mut plan = StagePlan::new(stage.address().clone(), StageAction::None);
    plan.target = Some("skipped by --changed".to_owned());
    Ok(Some(Planned {
        plan,
        value,
        place: record.place,
        ticket: None,
        sends: Default::default(),
    }))
}

/// The stage's files. `None` if it is to have no fingerprint.
pub(super) async fn inventory(stage: &StageRun) -> Option<Inventory> {
    if stage.goal != Goal::Apply || stage.is_interleaved() || !stage.traits().can_be_skipped {
        return None;
    }
    let (analysis, config) = (stage.run.analysis.clone(), stage.config.clone());
    let list = move || Inventory::of(&config, &analysis.context, crate::kinds::add_sources);
    off_thread(list).await.ok()?
}

/// There is none if a file has gone since the plan: it is in the result, but no longer in the source.
pub(super) async fn after_apply(
    stage: &StageRun,
    driver: &mut Handle,
    planned: Option<Inventory>,
) -> Option<String> {
    let planned = planned?;
    let now = inventory(stage)
        .await
        .filter(|now| now.has_all_of(&planned));
    let fingerprint = compute(stage, driver, now.as_ref()).await;
    // Without a refresh, the apply has not shown that these arguments leave nothing to do.
    let is_as_before = || {
        stage
            .record()
            .is_some_and(|it| it.fingerprint == fingerprint)
    };
    let is_sure = !stage.situation.skips_refresh || is_as_before();
    fingerprint.filter(|_| is_sure)
}

/// `None` if only a plan can tell whether the stage would change.
async fn compute(
    stage: &StageRun,
    driver: &mut Handle,
    inventory: Option<&Inventory>,
) -> Option<String> {
    let inventory = inventory?;
    let earlier = stage.earlier_outputs.expose_json()?;
    let arguments = stage.config.arguments.expose_json()?;
    let basis = driver.basis().await.ok()??;
    let (run, files) = (stage.run.clone(), inventory.without(&basis.derived_files));
    let read = move || files.digests(&run.shared.root, run.began_at);
    let digests = off_thread(read).await.ok()??;

    let shared = &stage.run.shared;
    let all = json!([
        RECIPE,
        arguments,
        basis.facts,
        basis.variables,
        earlier,
        digests
    ]);
    let text = comparable::texts(&all, &shared.root, &stage.situation.tunnels).pop()?;
    let may_hold_a_secret = stage.config.arguments.has_sensitive()
        || stage.earlier_outputs.has_sensitive()
        || basis.may_hold_a_secret
        || inventory.may_hold_a_secret
        || shared.secrets.appears_in_plan(&text);
    let question = vec!["fingerprint".to_owned(), shared.ledger.salt(), text.clone()];
    let answer = shared.ledger.fingerprint(text, may_hold_a_secret);
    shared.once(question, answer).await.ok()
}
