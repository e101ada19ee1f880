//! What an approval covers: the changes and values that the plan showed, and any create or update
//! in a part that the plan deferred.

#[cfg(test)]
mod tests;

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};
use stack_hcl_parse::stack::StageAddress;
use stack_hcl_parse::terraform::InstanceAddress;

use super::digest::{Digester, Tolerance, ValueDigest};
use super::facts::{PlannedValue, SavedPlanProgress};
use super::model::{Change, ChangeAction, StageAction, StagePlan};
use crate::secrets::{MASK, Secrets};

/// A text that holds a secret is stored as this prefix and its digest.
const DIGEST_PREFIX: &str = "sealed:";

/// All that has been approved in a run.
#[derive(Default)]
pub(crate) struct Approved {
    pub stages: BTreeMap<StageAddress, ApprovedStage>,
    salt: String,
    secrets: Secrets,
    /// Set for a saved plan of format 1, which stored its addresses and places masked.
    is_masked: bool,
    /// The fields that were found to differ on every plan.
    varying: BTreeSet<(StageAddress, Field)>,
}

/// The address of a change, and a path in it.
type Field = (String, String);

/// What has been approved for one stage. A saved plan stores it under these field names.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct ApprovedStage {
    /// The approved actions, by address.
    shown: BTreeMap<String, BTreeSet<ChangeAction>>,
    deferred: BTreeSet<String>,
    /// The stage itself was shown as one to be deleted.
    deleted: bool,
    resolved: BTreeMap<String, String>,
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    values: BTreeMap<String, ValueDigest>,
    /// The addresses among `values` that may gain fields.
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    partial: BTreeSet<String>,
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pins: BTreeMap<String, String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    state: Option<PlannedState>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
struct PlannedState {
    lineage: Option<String>,
    serial: u64,
    /// For each existing resource that is to change, a digest of its id and one of all its attributes.
    objects: BTreeMap<String, [String; 2]>,
}

impl Approved {
    pub(crate) fn new(
        stages: BTreeMap<StageAddress, ApprovedStage>,
        salt: &str,
        secrets: &Secrets,
    ) -> Self {
        Self {
            stages,
            salt: salt.to_owned(),
            secrets: secrets.clone(),
            ..Self::default()
        }
    }

    pub(crate) fn with_masked_addresses(self) -> Self {
        Self {
            is_masked: true,
            ..self
        }
    }

    /// Adds `plan` to what is approved.
    pub(crate) fn approve(&mut self, plan: &StagePlan) {
        let mut bounds = self.stages.remove(&plan.address).unwrap_or_default();
        let digester = self.digester(plan);
        let stored = |text: &String| match self.secrets.appears_in(text) {
            true => format!("{DIGEST_PREFIX}{}", digester.of_text(text)),
            false => text.clone(),
        };
        for change in plan.changes.iter().chain(&forget_change(plan)) {
            bounds
                .shown
                .entry(stored(&change.address))
                .or_default()
                .insert(change.action);
        }
        for (address, value) in plan
            .facts
            .values
            .iter()
            .filter(|_| plan.action.is_pending())
        {
            bounds
                .values
                .insert(stored(address), digester.of_value(value));
            bounds
                .partial
                .extend(value.is_partial.then(|| stored(address)));
        }
        // Deferred addresses are parsed later. They have no keys, so they hold no secret.
        let deferred = plan.deferred.iter().map(|it| &it.address);
        bounds.deferred.extend(deferred.map(|it| {
            if plan.facts.coverage.defers_by_address {
                it.clone()
            } else {
                stored(it)
            }
        }));
        bounds.deleted |= plan.action == StageAction::Delete;
        bounds.resolved.extend(
            plan.resolved
                .iter()
                .map(|(key, value)| (key.clone(), stored(value))),
        );
        bounds.pins.extend(plan.facts.pins.clone());
        bounds.state = bounds.state.or_else(|| {
            let state = plan.facts.state.as_ref()?;
            let seen = |change: &Change| {
                Some((
                    stored(&change.address),
                    self.object_digests(plan, &change.address)?,
                ))
            };
            Some(PlannedState {
                lineage: state.lineage.clone(),
                serial: state.serial,
                objects: plan.changes.iter().filter_map(seen).collect(),
            })
        });
        self.stages.insert(plan.address.clone(), bounds);
    }

    /// A line for each commit, version or place of `plan` that is not the approved one.
    pub(crate) fn changed_places_and_versions(&self, plan: &StagePlan) -> Vec<String> {
        let Some(ApprovedStage {
            resolved: approved,
            pins,
            ..
        }) = self.stages.get(&plan.address)
        else {
            return Vec::new();
        };
        let line = |key: &str, then: &str, now: &str| {
            let then = if then.starts_with(DIGEST_PREFIX) {
                MASK
            } else {
                then
            };
            format!(
                "{}: the {key} is {now}, and was {then} in the plan",
                plan.address
            )
        };
        // If both sides know the state's place, they know all of it, so a missing key is a difference.
        let is_whole = [approved, &plan.resolved]
            .iter()
            .all(|side| side.contains_key("backend") || side.contains_key("state"));
        let keys: BTreeSet<&String> = approved.keys().chain(plan.resolved.keys()).collect();
        let of_place = keys.into_iter().filter_map(|key| {
            let must_be_set = is_whole && (!self.is_masked || key == "workspace");
            let [then, now] = [approved, &plan.resolved].map(|side| {
                side.get(key)
                    .map(String::as_str)
                    .or(must_be_set.then_some("not set"))
            });
            let (then, now) = then.zip(now)?;
            (!self.stored_forms(plan, now).iter().any(|it| it == then))
                .then(|| line(key, then, now))
        });
        let of_pins = plan.facts.pins.iter().filter_map(|(key, now)| {
            pins.get(key)
                .filter(|then| *then != now)
                .map(|then| line(key, then, now))
        });
        of_place.chain(of_pins).collect()
    }

    /// The changes of `plan` that were not approved.
    pub(crate) fn unapproved_changes(&self, plan: &StagePlan) -> Vec<Change> {
        let whole_block = StageAddress {
            key: None,
            ..plan.address.clone()
        };
        let covered = |change: &Change| {
            // A block whose keys were not known is listed without one.
            let block = self
                .stages
                .get(&whole_block)
                .filter(|_| !change.action.is_destructive());
            self.covers(plan, change)
                || block.is_some_and(|bounds| bounds.defers(plan, &whole_block, &change.address))
        };
        let changes = plan.changes.iter().cloned().chain(forget_change(plan));
        changes.filter(|change| !covered(change)).collect()
    }

    /// The fields of approved changes whose known values are not the ones that were shown.
    pub(crate) fn changed_values(&self, plan: &StagePlan) -> Vec<Field> {
        let Some(bounds) = self
            .stages
            .get(&plan.address)
            .filter(|_| plan.action.is_pending())
        else {
            return Vec::new();
        };
        let actions: BTreeMap<&String, &Change> =
            plan.changes.iter().map(|it| (&it.address, it)).collect();
        let mut changed = Vec::new();
        for (address, now) in &plan.facts.values {
            let change = actions.get(address);
            let Some((key, shown)) = self.look_up(&bounds.values, plan, address) else {
                continue;
            };
            // A change that is not covered is asked about anyway, with all its values.
            if change.is_some_and(|change| !self.covers(plan, change)) {
                continue;
            }
            let was_shown_so = |change: &&Change| {
                bounds
                    .shown
                    .get(key)
                    .is_some_and(|it| it.contains(&change.action))
            };
            let tolerance = Tolerance {
                new_fields: bounds.partial.contains(key),
                unknowns: now.is_partial || !plan.deferred.is_empty(),
                unchanged_parts: !change.is_none_or(was_shown_so),
            };
            let paths = self.digester(plan).differences(shown, now, tolerance);
            changed.extend(paths.into_iter().map(|path| (address.clone(), path)));
        }
        changed.retain(|field| {
            !self
                .varying
                .contains(&(plan.address.clone(), field.clone()))
        });
        changed
    }

    /// Allows any value in the fields that differ between two plans of the same thing, as a
    /// timestamp or a random text does. Returns the fields that were not allowed to vary before.
    pub(crate) fn allow_varying_fields(
        &mut self,
        first: &StagePlan,
        second: &StagePlan,
    ) -> Vec<Field> {
        let mut of_first = Self::new(BTreeMap::new(), &self.salt, &self.secrets);
        of_first.approve(first);
        let mut varying = of_first.changed_values(second);
        varying.retain(|field| self.varying.insert((first.address.clone(), field.clone())));
        varying
    }

    /// A message if the stage's state has changed since the approval, unless an earlier apply of
    /// the same plan changed it.
    pub(crate) fn outdated_state(
        &self,
        plan: &StagePlan,
        progress: SavedPlanProgress,
    ) -> Option<String> {
        let bounds = self
            .stages
            .get(&plan.address)
            .filter(|_| plan.action.is_pending())?;
        let (then, now) = bounds.state.as_ref().zip(plan.facts.state.as_ref())?;
        let is_same_state = then.lineage.is_none() || then.lineage == now.lineage;
        // An empty state has no lineage. One write may have made it, but two were an apply and a destroy.
        let is_unchanged = match then.lineage {
            None => {
                progress != SavedPlanProgress::Unrecorded
                    || now.serial.saturating_sub(then.serial) < 2
            }
            Some(_) => then.serial == now.serial,
        };
        if then.lineage == now.lineage && is_unchanged {
            return None;
        }
        let stage = &plan.address;
        // A replacement that got as far as the delete may have emptied the state.
        if !is_same_state && (now.lineage.is_some() || now.serial <= then.serial) {
            return Some(format!(
                "{stage}: its state is not the one that was planned: the lineage differs"
            ));
        }
        let seen = |address: &String| {
            self.look_up(&then.objects, plan, address)
                .map(|(_, digests)| digests)
        };
        let is_to_be_made = |change: &Change| {
            plan.facts.tainted.contains(&change.address)
                || !now.objects.contains_key(&change.address)
        };
        let is_as_seen = |change: &Change, part: usize| {
            let digests = seen(&change.address).zip(self.object_digests(plan, &change.address));
            is_to_be_made(change) || digests.is_some_and(|(then, now)| then[part] == now[part])
        };
        let is_our_own_work = match progress {
            SavedPlanProgress::Finished(serial) => serial == Some(now.serial),
            SavedPlanProgress::Begun => plan
                .changes
                .iter()
                .all(|it| !it.action.is_destructive() || is_as_seen(it, 0)),
            // The ledger cannot tell, so some of the plan must be done and the rest be untouched.
            SavedPlanProgress::Unknown | SavedPlanProgress::Unrecorded => {
                let is_shown =
                    |address: &&String| self.look_up(&bounds.shown, plan, address).is_some();
                let shown: Vec<&String> = now.objects.keys().filter(is_shown).collect();
                let is_touched = |address: &&String| {
                    seen(address) != self.object_digests(plan, address).as_ref()
                };
                let has_begun = shown.iter().any(is_touched) || shown.len() < then.objects.len();
                has_begun && plan.changes.iter().all(|it| is_as_seen(it, 1))
            }
        };
        let is_later = then.lineage.is_none() || now.serial > then.serial;
        (!(is_later && is_our_own_work)).then(|| {
            format!("{stage}: its state has changed since the plan was made: the serial is {}, and was {}", now.serial, then.serial)
        })
    }

    fn covers(&self, plan: &StagePlan, change: &Change) -> bool {
        let (stage, Some(bounds)) = (&plan.address, self.stages.get(&plan.address)) else {
            return false;
        };
        // Replacing a tainted resource only finishes its creation.
        let finishes = plan.facts.tainted.contains(&change.address) && !self.is_masked;
        let shown = self.look_up(&bounds.shown, plan, &change.address);
        let mut shown = shown.into_iter().flat_map(|(_, actions)| actions);
        let was_absent = bounds
            .state
            .as_ref()
            .is_some_and(|state| state.lineage.is_none());
        shown.any(|shown| {
            includes(*shown, change.action) || (finishes && *shown == ChangeAction::Create)
        }) || (plan.facts.coverage.deletion_covers_any_change && bounds.deleted)
            || ((!change.action.is_destructive() || (finishes && was_absent))
                && bounds.defers(plan, stage, &change.address))
    }

    fn digester<'a>(&'a self, plan: &'a StagePlan) -> Digester<'a> {
        Digester {
            salt: &self.salt,
            secrets: &self.secrets,
            facts: &plan.facts,
        }
    }

    /// The forms in which an approval may have stored `text`, depending on the secrets known then.
    fn stored_forms(&self, plan: &StagePlan, text: &str) -> [String; 2] {
        let other = match self.is_masked {
            true => self.secrets.mask(text),
            false => format!("{DIGEST_PREFIX}{}", self.digester(plan).of_text(text)),
        };
        [text.to_owned(), other]
    }

    fn look_up<'a, T>(
        &self,
        map: &'a BTreeMap<String, T>,
        plan: &StagePlan,
        address: &str,
    ) -> Option<(&'a String, &'a T)> {
        self.stored_forms(plan, address)
            .iter()
            .find_map(|it| map.get_key_value(it))
    }

    /// Neither digest is made of a secret.
    fn object_digests(&self, plan: &StagePlan, address: &str) -> Option<[String; 2]> {
        let (object, digester) = (
            plan.facts.state.as_ref()?.objects.get(address)?,
            self.digester(plan),
        );
        let parts = [object.get("id").unwrap_or(object.clone()), object.clone()];
        Some(parts.map(|part| {
            let shown = digester.of_value(&PlannedValue::new(None, part));
            digester.of_text(&serde_json::to_string(&shown).unwrap_or_default())
        }))
    }
}

/// The plan that forgets a stage lists no change, so this one stands for it in an approval.
fn forget_change(plan: &StagePlan) -> Option<Change> {
    (plan.action == StageAction::Forget)
        .then(|| Change::new(plan.address.to_string(), ChangeAction::Forget))
}

impl ApprovedStage {
    pub(crate) fn has_nothing_to_do(&self) -> bool {
        self.shown.is_empty() && self.deferred.is_empty() && self.values.is_empty() && !self.deleted
    }

    fn defers(&self, plan: &StagePlan, stage: &StageAddress, address: &str) -> bool {
        if !plan.facts.coverage.defers_by_address {
            return !self.deferred.is_empty();
        }
        let changed = address.parse::<InstanceAddress>().ok();
        let mut deferred = self
            .deferred
            .iter()
            .filter_map(|it| it.parse::<InstanceAddress>().ok());
        self.deferred.contains(&stage.to_string())
            || changed.is_some_and(|changed| {
                deferred.any(|it| it.contains(&changed) || it.contains(&changed.keyless()))
            })
    }
}

/// Whether approving `shown` also approves `now`, as when a failed create is tried again.
fn includes(shown: ChangeAction, now: ChangeAction) -> bool {
    use ChangeAction::{Create, Import, Replace, Update};
    shown == now
        || matches!(
            (shown, now),
            (Replace, Create | Update) | (Create | Import, Update)
        )
}
