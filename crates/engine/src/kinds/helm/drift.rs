//! Compares the cluster with the revision that was last applied. The chart has no part in it.

use super::instance::Helm;
use super::kubernetes::{Comparison, Ignored, Live, Object, Written, live, masking};
use super::release::{APPLIED_REVISION, AppliedRevision, Condition};
use super::render::hide_old_secrets;
use crate::failure::Failure;
use crate::plan::{Drift, DriftCheck, DriftKind, FieldValue, Goal};

pub(super) async fn find(helm: &Helm, was_applied: bool) -> Result<DriftCheck, Failure> {
    let Some((connection, history)) = helm.find(Goal::Apply).await? else {
        let unchecked = was_applied.then(|| DriftCheck::unchecked("it is not known where it is"));
        return Ok(unchecked.unwrap_or_default());
    };
    let release = |kind| Drift::new(format!("release/{}", connection.release), kind);
    let Some(history) = history else {
        let gone = was_applied.then(|| DriftCheck::gone(release(DriftKind::Deleted)));
        return Ok(gone.unwrap_or_default());
    };
    let (latest, memo) = (&history.latest, helm.memo());
    let revision: Option<AppliedRevision> = helm.step.memo(APPLIED_REVISION);
    let is_unfinished = memo.revision.is_some() || helm.situation.interrupted_before;
    if latest.condition() != Condition::Deployed && (is_unfinished || revision.is_none()) {
        return Ok(DriftCheck::unchecked("its last apply did not finish"));
    }
    hide_old_secrets(helm, &history);

    let mut findings = DriftCheck::default();
    let mut earlier = None;
    if let Some(revision) =
        revision.filter(|revision| *revision != AppliedRevision::of(latest) && !is_unfinished)
    {
        earlier = (connection.store().numbered(revision.number).await?)
            .filter(|ours| AppliedRevision::of(ours) == revision);
        let is_a_copy = earlier.as_ref().is_some_and(|ours| {
            let parts =
                ["config", "manifest"].map(|part| ours.release[part] == latest.release[part]);
            parts == [true; 2] && ours.chart("version") == latest.chart("version")
        });
        if !is_a_copy || latest.condition() != Condition::Deployed {
            let note = format!("revision {} was not made by this stack", latest.number);
            (findings.drift).push(release(DriftKind::Changed).with_note(note));
        }
    }

    let applied = connection
        .manifest_of(earlier.as_ref().unwrap_or(latest))
        .await?;
    let comparison = Comparison::of(&applied, helm.step.secrets());
    let mut repairs = Vec::new();
    let is_latest = (earlier.as_ref())
        .is_none_or(|ours| ours.release["manifest"] == latest.release["manifest"]);
    let written = match is_latest && latest.condition() == Condition::Deployed {
        true => Written::Last,
        false => Written::Unsure,
    };
    let (api, entries) = (&connection.api, &helm.config.ignore_changes);
    let ignored = Ignored::read(api, entries, &applied.objects).await?;
    let found = live::compare_all(api, &ignored.filled(&applied.objects), written).await?;
    for (object, live) in applied.objects.iter().zip(found) {
        if let Live::Unchecked(why) = &live {
            (findings.unchecked).push(format!("{}: {why}", object.address()));
        }
        repairs.extend(comparison.update(object, object, &live));
    }
    masking::hide_old_fields(&mut repairs, &memo.secret_fields);
    let mut drift: Vec<Drift> = repairs.into_iter().map(Drift::repaired_by).collect();
    // What was applied may be a secret too, and a field that is gone has no side that says so.
    for one in &mut drift {
        let has_secrets = memo.secret_fields.contains_key(&one.address);
        for field in &mut one.fields {
            if has_secrets && matches!(field.after, None | Some(FieldValue::Sensitive)) {
                field.before = field.before.take().map(|_| FieldValue::Sensitive);
            }
        }
    }
    findings.drift.extend(drift);

    if earlier.is_some() {
        let theirs = connection.manifest_of(latest).await?;
        let is_added = |object: &&Object| object.find_in(&applied.objects).is_none();
        let added = theirs.objects.iter().filter(is_added);
        (findings.drift).extend(added.map(|object| Drift::new(object.address(), DriftKind::Added)));
    }
    Ok(findings)
}
