//! Holds the cluster against the revision that was last applied. The chart has no part in it.

use serde::{Deserialize, Serialize};

use super::changes::{self, Comparison};
use super::history::{Condition, Revision};
use super::live::{self, Live};
use super::manifest::{Manifest, Object};
use super::yaml::text;
use super::{Helm, plan};
use crate::failure::Failure;
use crate::plan::{Drift, DriftKind, FieldValue, Findings, Goal};

/// The memo of the revision that the stack last made, or found to be as it should be.
pub(super) const APPLIED: &str = "applied_revision";

#[derive(PartialEq, Serialize, Deserialize)]
pub(super) struct Mark {
    number: u64,
    /// A release that is installed anew counts from 1 again.
    deployed: String,
}

impl Mark {
    pub(super) fn of(revision: &Revision) -> Self {
        Self {
            number: revision.number,
            deployed: text(&revision.release["info"]["last_deployed"]).to_owned(),
        }
    }
}

pub(super) async fn find(helm: &Helm, was_applied: bool) -> Result<Findings, Failure> {
    let Some((site, history)) = helm.find(Goal::Apply).await? else {
        let unchecked = was_applied.then(|| Findings::unchecked("it is not known where it is"));
        return Ok(unchecked.unwrap_or_default());
    };
    let release = |kind| Drift::new(format!("release/{}", site.release), kind);
    let Some(history) = history else {
        let gone = was_applied.then(|| Findings::gone(release(DriftKind::Deleted)));
        return Ok(gone.unwrap_or_default());
    };
    let (latest, memo) = (&history.latest, helm.memo());
    let mark: Option<Mark> = helm.step.memo(APPLIED);
    let is_unfinished = memo.revision.is_some() || helm.situation.interrupted_before;
    if latest.condition() != Condition::Deployed && (is_unfinished || mark.is_none()) {
        return Ok(Findings::unchecked("its last apply did not finish"));
    }
    plan::hide_old_secrets(helm, &history);

    let mut findings = Findings::default();
    let mut earlier = None;
    if let Some(mark) = mark.filter(|mark| *mark != Mark::of(latest) && !is_unfinished) {
        earlier = (site.store().numbered(mark.number).await?).filter(|ours| Mark::of(ours) == mark);
        let is_a_copy = earlier.as_ref().is_some_and(|ours| {
            let parts =
                ["config", "manifest"].map(|part| ours.release[part] == latest.release[part]);
            parts == [true; 2] && ours.chart("version") == latest.chart("version")
        });
        if !is_a_copy || latest.condition() != Condition::Deployed {
            let note = format!("revision {} was not made by this stack", latest.number);
            (findings.drift).push(release(DriftKind::Changed).noting(note));
        }
    }

    let mut applied =
        Manifest::of_release(&earlier.as_ref().unwrap_or(latest).release, &site.namespace);
    applied.locate(&site.api, &[]).await?;
    let comparison = Comparison {
        new: &applied,
        unsettled: &[],
        secret: None,
        secrets: helm.step.secrets(),
    };
    let mut repairs = Vec::new();
    let found = live::compare_all(&site.api, &applied.objects).await?;
    for (object, live) in applied.objects.iter().zip(found) {
        if let Live::Unchecked(why) = &live {
            (findings.unchecked).push(format!("{}: {why}", object.address()));
        }
        repairs.extend(comparison.update(object, object, &live));
    }
    changes::hide_old_fields(&mut repairs, &memo.secret_fields);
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
        let mut theirs = Manifest::of_release(&latest.release, &site.namespace);
        theirs.locate(&site.api, &[]).await?;
        let is_added = |object: &&Object| object.among(&applied.objects).is_none();
        let added = theirs.objects.iter().filter(is_added);
        (findings.drift).extend(added.map(|object| Drift::new(object.address(), DriftKind::Added)));
    }
    Ok(findings)
}
