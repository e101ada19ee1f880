//! Masks a plan for display. The drivers have already hidden each sensitive value; this catches
//! what they missed, by its text. A plan that is compared or stored is never masked.

use super::model::{FieldChange, FieldValue, StagePlan};
use crate::secrets::Secrets;

impl StagePlan {
    pub(crate) fn masked(&self, secrets: &Secrets) -> Self {
        let hide = self.masker(secrets);
        let mask = |text: &mut String| *text = hide(text);
        let mut plan = Self {
            facts: Box::default(),
            ..self.clone()
        };
        plan.target
            .iter_mut()
            .chain(plan.resolved.values_mut())
            .for_each(mask);
        // A note may quote a tool's message.
        plan.notes
            .iter_mut()
            .for_each(|note| *note = secrets.mask(note));
        for check in &mut plan.policies {
            check.output = secrets.mask(&check.output);
            check.unchecked.iter_mut().for_each(mask);
        }
        for warning in &mut plan.warnings {
            for text in [&mut warning.message, &mut warning.detail] {
                *text = secrets.mask(text);
            }
            warning.address.iter_mut().for_each(mask);
        }
        let changes = plan.reads.iter_mut().chain(&mut plan.changes);
        for change in changes.chain(&mut plan.invocations) {
            if let Some(id) = change
                .import_id
                .as_mut()
                .filter(|id| id.holds_secret(&hide))
            {
                *id = FieldValue::Sensitive;
            }
            change
                .note
                .iter_mut()
                .chain([&mut change.address])
                .for_each(mask);
            change.fields.iter_mut().for_each(|field| field.mask(&hide));
        }
        plan.outputs.iter_mut().for_each(|field| field.mask(&hide));
        for deferred in &mut plan.deferred {
            deferred
                .waits_for
                .iter_mut()
                .chain([&mut deferred.address])
                .for_each(mask);
        }
        for round in &mut plan.rounds {
            let reasons = round.reasons.iter_mut().map(|reason| &mut reason.message);
            round.targets.iter_mut().chain(reasons).for_each(mask);
        }
        plan
    }

    /// The function that masks this plan's texts.
    pub(crate) fn masker<'a>(&self, secrets: &'a Secrets) -> impl Fn(&str) -> String + use<'a> {
        let has_secret_keys = self.has_secret_keys;
        move |text| match has_secret_keys {
            true => secrets.mask(text),
            false => secrets.mask_in_plan(text),
        }
    }
}

impl FieldChange {
    /// If either side holds a secret, both are hidden, as the other is most likely a secret too.
    pub(super) fn mask(&mut self, hide: &impl Fn(&str) -> String) {
        self.path = hide(&self.path);
        for member in &mut self.members {
            member.path = hide(&member.path);
            (member.unchanged)
                .retain(|path, value| hide(path) == *path && !holds_secret(value, hide));
        }
        self.members.retain(|member| !member.unchanged.is_empty());
        let mut sides: Vec<_> = self.before.iter_mut().chain(&mut self.after).collect();
        sides.retain(|side| matches!(side, FieldValue::Known(_)));
        if sides.iter().any(|side| side.holds_secret(hide)) {
            sides
                .into_iter()
                .for_each(|side| *side = FieldValue::Sensitive);
        }
    }
}

impl FieldValue {
    fn holds_secret(&self, hide: &impl Fn(&str) -> String) -> bool {
        matches!(self, Self::Known(value) if holds_secret(value, hide))
    }
}

fn holds_secret(value: &serde_json::Value, hide: &impl Fn(&str) -> String) -> bool {
    let text = (value.as_str()).map_or_else(|| value.to_string(), str::to_owned);
    hide(&text) != text
}
