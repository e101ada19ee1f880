//! `stack import --verify`. A plan with no changes proves too little: an empty state has none either.

use std::collections::BTreeMap;

use serde::Serialize;
use stack_hcl_parse::stack::{StageAddress, StageKind};

use super::result::{Import, ImportedStage};
use crate::plan::{StageAction, StagePlan};
use crate::run::Preview;
use crate::secrets::Secrets;

#[derive(Debug)]
#[non_exhaustive]
pub struct Verification {
    pub verdicts: Vec<Verdict>,
    pub preview: Preview,
}

#[derive(Debug, Serialize)]
#[non_exhaustive]
pub struct Verdict {
    pub address: StageAddress,
    /// `None` if the stack file declares none.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub environment: Option<String>,
    /// It is where the old tool kept it, is not empty, and shows no change.
    pub is_proven: bool,
    /// The proof, or what stands against it.
    pub reason: String,
}

/// Judges the stages that the run selected. `preview` is not masked yet.
pub(crate) fn verify(import: &Import, preview: Preview, secrets: &Secrets) -> Verification {
    let environment = &preview.plan.environment;
    let verdict = |stage: &ImportedStage| {
        let place = match &stage.releases {
            Some(releases) if import.environments.is_empty() => releases.values().next()?,
            Some(releases) => releases.get(environment)?,
            None => &stage.place,
        };
        let plan = (preview.plan.stages.iter()).find(|plan| plan.address == stage.address);
        let mut failed = preview.failures.iter().filter_map(|it| it.stage.as_ref());
        let outcome = match plan {
            Some(plan) => judge(place, plan),
            None if failed.any(|it| *it == stage.address) => Err("it could not be planned".into()),
            None => Err("the plan has no such stage".into()),
        };
        Some(Verdict {
            address: stage.address.clone(),
            environment: (!import.environments.is_empty()).then(|| environment.clone()),
            is_proven: outcome.is_ok(),
            reason: secrets.mask(&outcome.unwrap_or_else(|against| against)),
        })
    };
    Verification {
        verdicts: import.stages.iter().filter_map(verdict).collect(),
        preview: preview.masked(secrets),
    }
}

fn judge(place: &BTreeMap<String, String>, plan: &StagePlan) -> Result<String, String> {
    for (key, old) in place {
        match plan.facts.release.get(key).or(plan.resolved.get(key)) {
            Some(new) if new == old => {}
            Some(new) => return Err(format!("its {key} is {new}, and was {old}")),
            None if plan.action == StageAction::Deferred => {}
            None => return Err(format!("it has no {key}, and had {old}")),
        }
    }
    let resources = plan.facts.state.as_ref().map(|it| it.objects.len());
    let has_state = (plan.facts.state.as_ref()).is_none_or(|it| it.lineage.is_some());
    match plan.action {
        _ if !has_state => Err("its state is empty".into()),
        StageAction::Create => Err("it does not exist there".into()),
        StageAction::Deferred => Err("it waits for a stage that has changes".into()),
        action if action.is_pending() => Err("its plan has changes".into()),
        _ if resources.is_none() && plan.address.kind == StageKind::Terraform => {
            Err("its state was not read".into())
        }
        _ if place.is_empty() => Err("where the old tool kept it is not known".into()),
        _ => Ok(match resources {
            Some(1) => "the old state, 1 resource, no changes".into(),
            Some(count) => format!("the old state, {count} resources, no changes"),
            None => "the old release, no changes".into(),
        }),
    }
}
