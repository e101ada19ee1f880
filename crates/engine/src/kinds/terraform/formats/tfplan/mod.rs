//! Reads a plan's changes from its file, which saves a `show` and its start of every provider.
//!
//! The format is the engines' own, and `show` also asks the providers which attributes are secret.
//! So whatever the file alone may not tell exactly gives `None`, and is left to `show`.

mod messages;
#[cfg(test)]
mod tests;
mod values;

use std::collections::{BTreeMap, BTreeSet};

use prost::Message;
use serde_json::{Map, Value as Json, json};
use stack_hcl_parse::terraform::{Engine, InstanceAddress, Mode};

use self::messages::{Change, Output, Plan, Resource};
use self::values::Side;
use super::json::any_mark;
use super::state::State;

/// The end-to-end tests hold this reader against `show` on each plan that these versions make.
const TESTED: [(Engine, &str); 2] = [(Engine::Terraform, "1.15.5"), (Engine::Tofu, "1.11.5")];
const FORMAT: u64 = 3;

struct Reader<'a> {
    engine: Engine,
    refreshed: &'a BTreeSet<String>,
    stored: BTreeMap<&'a InstanceAddress, &'a Json>,
}

/// The parts of `show -json` that a `PlanFile` is made of. `state` is the one in the plan file, and
/// `refreshed` has the addresses that the engine refreshed for this plan.
pub(crate) fn as_shown(
    tfplan: &[u8],
    engine: Engine,
    state: &State,
    refreshed: &BTreeSet<String>,
) -> Option<Json> {
    let mut plan = Plan::decode(tfplan).ok()?;
    if plan.format != FORMAT
        || !TESTED.contains(&(engine, &plan.engine_version))
        || !plan.invocations.is_empty()
    {
        return None;
    }
    let stored = state.objects().iter();
    let reader = Reader {
        engine,
        refreshed,
        stored: stored.map(|it| (&it.address, state.stored(it))).collect(),
    };
    if plan.mode != messages::REFRESH_ONLY {
        plan.drift.retain(|it| it.change.action != messages::KEEP);
    }
    let (mut changes, mut planned) = (Map::new(), Map::new());
    for output in &plan.outputs {
        let (change, value) = of_output(output)?;
        changes.insert(output.name.clone(), change);
        if output.change.action != messages::DELETE {
            planned.insert(output.name.clone(), value);
        }
    }
    Some(json!({
        "resource_changes": reader.entries(&plan.resources, false)?,
        "resource_drift": reader.entries(&plan.drift, true)?,
        "output_changes": changes,
        "planned_values": { "outputs": planned },
    }))
}

impl Reader<'_> {
    fn entries(&self, resources: &[Resource], is_drift: bool) -> Option<Vec<Json>> {
        let mut entries = BTreeMap::new();
        for resource in resources {
            let address: InstanceAddress = resource.address.parse().ok()?;
            let step = address.resource.as_ref()?;
            let is_managed = step.mode == Mode::Managed;
            if is_managed || resource.change.action != messages::DELETE {
                let entry = self.entry(resource, &address, is_drift)?;
                // The order of `show`: outer modules first, and in each its data sources first.
                let module = (address.module.len(), address.module.clone());
                entries.insert((module, is_managed, step.clone()), entry);
            }
        }
        Some(entries.into_values().collect())
    }

    fn entry(
        &self,
        resource: &Resource,
        address: &InstanceAddress,
        is_drift: bool,
    ) -> Option<Json> {
        let change = &resource.change;
        let stored = self.stored.get(address).copied().unwrap_or(&Json::Null);
        let (actions, before, after) = sides(change, stored)?;
        let mut sensitive_before = values::paths(&change.sensitive_before)?;
        let sensitive_after = values::paths(&change.sensitive_after)?;

        // An engine marks a provider's secrets in what it plans or refreshes, but OpenTofu does
        // not in a data source. What is only stored may be from before they were marked.
        let is_marked = resource.deposed_key.is_empty()
            && (before.value.is_null() || self.refreshed.contains(&resource.address))
            && (self.engine == Engine::Terraform || change.action != messages::READ)
            && (!is_drift || values::has_objects_of(&after.value, &before.value));
        if !is_marked {
            return None;
        }
        if is_drift {
            sensitive_before.extend(sensitive_after.clone());
        }

        let importing = match &change.import {
            Some(import) if import.id.is_empty() => return None,
            import => import.as_ref().map(|it| json!({ "id": it.id })),
        };
        let reason = match resource.reason {
            0 => None,
            number => Some(messages::REASONS.iter().find(|it| it.0 == number)?.1),
        };
        Some(json!({
            "address": resource.address,
            "previous_address": Some(&resource.previous_address).filter(|it| !it.is_empty()),
            "action_reason": reason,
            "change": {
                "actions": actions,
                "before_sensitive": before.marks(&sensitive_before),
                "after_sensitive": after.marks(&sensitive_after),
                "before": before.value,
                "after": after.value,
                "after_unknown": after.unknown,

                "importing": importing,
            },
        }))
    }
}

/// The output's change, and its planned value with its type.
fn of_output(output: &Output) -> Option<(Json, Json)> {
    let (actions, before, after) = sides(&output.change, &Json::Null)?;
    let mut planned = json!({ "sensitive": output.sensitive });
    if !any_mark(&after.unknown) {
        planned["type"] = after.ty.unwrap_or("dynamic".into());
        planned["value"] = after.value.clone();
    }
    let change = json!({
        "actions": actions,
        "before": before.value,
        "after": after.value,
        "after_unknown": after.unknown,
        "before_sensitive": output.sensitive,
        "after_sensitive": output.sensitive,
    });
    Some((change, planned))
}

/// The change's actions, and its value before and after them.
fn sides(change: &Change, stored: &Json) -> Option<([&'static str; 1], Side, Side)> {
    let (action, before, after) = match (change.action, &change.values[..]) {
        (messages::KEEP, [both]) => ("no-op", Some(both), Some(both)),
        (messages::CREATE, [after]) => ("create", None, Some(after)),
        (messages::DELETE, [before]) => ("delete", Some(before), None),
        (messages::READ, [before, after]) => ("read", Some(before), Some(after)),
        (messages::UPDATE, [before, after]) => ("update", Some(before), Some(after)),
        // Replacements are among the rest: the file lacks the marks of their new values.
        _ => return None,
    };
    let side =
        |packed: Option<_>| packed.map_or(Some(Side::default()), |it| Side::unpack(it, stored));
    Some(([action], side(before)?, side(after)?))
}
