//! What may be applied with nobody there.

use std::sync::{Arc, Mutex};

use crate::event::{Answer, Event, Frontend, Question};
use crate::plan::{Change, Plan, StageAction, StagePlan};
use crate::system::sync::locked;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Approve {
    Never,
    /// No deletes and no replaces.
    Safe,
    Auto,
}

/// Why changes were not applied.
#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Hold {
    Never,
    Protected,
    Destructive,
}

#[derive(Clone, Copy)]
pub(super) struct Policy {
    pub approve: Approve,
    pub is_protected: bool,
}

impl Policy {
    /// Why nothing at all may be applied.
    pub(super) fn forbids(self) -> Option<Hold> {
        match self.approve {
            Approve::Never => Some(Hold::Never),
            _ => self.is_protected.then_some(Hold::Protected),
        }
    }

    pub(super) fn objects_to_plan(self, plan: &Plan) -> Option<Hold> {
        let mut stages = plan.stages.iter();
        stages.find_map(|stage| self.objects_to(stage, &stage.changes))
    }

    fn objects_to(self, stage: &StagePlan, changes: &[Change]) -> Option<Hold> {
        let destroys = stage.action == StageAction::Delete
            || changes.iter().any(|change| change.action.is_destructive());
        let is_unsafe = destroys && self.approve != Approve::Auto;
        self.forbids().or(is_unsafe.then_some(Hold::Destructive))
    }
}

/// Answers a run's questions by the policy. The run asks again about a delete in a deferred part.
pub(super) struct PolicyFrontend {
    policy: Policy,
    inner: Arc<dyn Frontend>,
    refused: Mutex<Vec<(Hold, Question)>>,
}

impl PolicyFrontend {
    pub(super) fn new(policy: Policy, inner: Arc<dyn Frontend>) -> Self {
        Self {
            policy,
            inner,
            refused: Mutex::default(),
        }
    }

    pub(super) fn take_refusals(&self) -> Vec<(Hold, Question)> {
        std::mem::take(&mut locked(&self.refused))
    }
}

impl Frontend for PolicyFrontend {
    fn event(&self, event: Event) {
        self.inner.event(event);
    }

    fn ask(&self, question: &Question) -> Answer {
        let objection = match question {
            Question::Plan(plan) => self.policy.objects_to_plan(plan),
            Question::Unapproved { plan, changes } => self.policy.objects_to(plan, changes),
        };
        let Some(hold) = objection else {
            return Answer::Yes;
        };
        let mut refused = locked(&self.refused);
        refused.push((hold, question.clone()));
        Answer::No
    }
}
