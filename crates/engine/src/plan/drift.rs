//! What was changed outside, told apart from what was edited in the source.

use serde::Serialize;
use stack_hcl_parse::stack::StageAddress;

use super::model::{
    Change, ChangeAction, Drift, DriftKind, FieldChange, FieldValue, StageAction, StagePlan,
};
use crate::secrets::Secrets;

impl Drift {
    pub(crate) fn new(address: impl Into<String>, kind: DriftKind) -> Self {
        Self {
            address: address.into(),
            kind,
            fields: Vec::new(),
            note: None,
        }
    }

    /// The drift that `change` would undo.
    pub(crate) fn repaired_by(change: Change) -> Self {
        let kind = match change.action {
            ChangeAction::Create => return Self::new(change.address, DriftKind::Deleted),
            ChangeAction::Delete | ChangeAction::Forget => DriftKind::Added,
            _ => DriftKind::Changed,
        };
        let reversed = |field: FieldChange| FieldChange {
            before: field.after,
            after: field.before,
            ..field
        };
        Self {
            fields: change.fields.into_iter().map(reversed).collect(),
            ..Self::new(change.address, kind)
        }
    }

    pub(crate) fn with_note(self, note: impl Into<String>) -> Self {
        Self {
            note: Some(note.into()),
            ..self
        }
    }
}

/// What a driver finds when it compares a stage with its last apply.
#[derive(Default)]
pub(crate) struct DriftCheck {
    pub drift: Vec<Drift>,
    /// A sentence for each part that could not be compared.
    pub unchecked: Vec<String>,
    /// The whole stage is gone, so its plan creates everything and cannot show what was edited.
    pub is_gone: bool,
}

impl DriftCheck {
    pub(crate) fn of(drift: Vec<Drift>) -> Self {
        Self {
            drift,
            ..Self::default()
        }
    }

    pub(crate) fn gone(drift: Drift) -> Self {
        Self {
            is_gone: true,
            ..Self::of(vec![drift])
        }
    }

    pub(crate) fn unchecked(why: impl Into<String>) -> Self {
        Self {
            unchecked: vec![why.into()],
            ..Self::default()
        }
    }
}

#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct StageDrift {
    pub address: StageAddress,
    pub target: Option<String>,
    pub drift: Vec<Drift>,
    /// What an apply would do to the stage, other than put the drift right.
    pub unapplied: StageAction,
    pub unapplied_changes: Vec<Change>,
    pub unchecked: Vec<String>,
}

impl StageDrift {
    pub(crate) fn new(plan: StagePlan, findings: DriftCheck, secrets: &Secrets) -> Self {
        let DriftCheck {
            mut drift,
            mut unchecked,
            is_gone,
        } = findings;
        if !plan.action.is_pending() {
            drift.clear();
        }
        let hide = plan.masker(secrets);
        for one in &mut drift {
            one.fields.iter_mut().for_each(|field| field.mask(&hide));
            one.address = hide(&one.address);
        }
        let texts = drift.iter_mut().flat_map(|one| &mut one.note);
        for text in texts.chain(&mut unchecked) {
            *text = secrets.mask(text);
        }

        let mut changes = plan.changes;
        if !drift.is_empty() {
            changes.retain_mut(|change| !is_gone && keep_edits(change, &drift));
        }
        let unapplied = match plan.action {
            _ if !drift.is_empty() && changes.is_empty() => StageAction::None,
            action => action,
        };
        Self {
            address: plan.address,
            target: plan.target,
            drift,
            unapplied,
            unapplied_changes: changes,
            unchecked,
        }
    }
}

/// Takes out of `change` what repairs `drift` or follows from that, and says whether anything is left.
fn keep_edits(change: &mut Change, drift: &[Drift]) -> bool {
    let own = drift.iter().find(|one| one.address == change.address);
    if own.is_some_and(|own| !matches!(own.kind, DriftKind::Changed | DriftKind::Stopped)) {
        return false;
    }
    if !matches!(change.action, ChangeAction::Update | ChangeAction::Replace) {
        return true;
    }
    let is_replaced = change.action == ChangeAction::Replace;
    let repairs = |field: &FieldChange| {
        let is_restart = own.is_some_and(|own| own.kind == DriftKind::Stopped);
        let mut drifted = own.into_iter().flat_map(|own| &own.fields);
        let is_undone = |drifted: &FieldChange| {
            let is_hidden = drifted.before == Some(FieldValue::Sensitive);
            drifted.before == field.after || (is_hidden && drifted.after == field.before)
        };
        (is_restart && field.path == "Stop")
            || drifted.any(|drifted| drifted.path == field.path && is_undone(drifted))
    };
    change.fields.retain(|field| match field.after {
        Some(FieldValue::Unknown) => false,
        None if is_replaced && !field.forces_replacement => false,
        _ => !repairs(field),
    });
    if own.is_some() {
        (change.drift, change.note) = (false, None);
        if !change.fields.iter().any(|field| field.forces_replacement) {
            change.action = ChangeAction::Update;
        }
    }
    !change.fields.is_empty()
}
