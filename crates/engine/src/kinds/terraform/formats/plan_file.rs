//! A saved plan, as `show -json` gives it.

use crate::plan::Replacement;
use std::collections::BTreeMap;

use serde::Deserialize;
use serde_json::{Value as Json, json};
use stack_hcl_parse::eval::Value;
use stack_hcl_parse::syntax::Diagnostic;
use stack_hcl_parse::terraform::{InstanceAddress, Mode, ModuleTree, NodeId, NodeSet};

use super::json::{any_mark, marked, marked_paths, typed_output};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Verb {
    Keep,
    Read,
    Create,
    Update,
    Replace,
    Delete,
    Forget,
}

#[derive(Default)]
pub(crate) struct PlanFile {
    pub resources: Vec<ResourceChange>,
    /// The changes from the stored state to what the refresh found.
    pub drift: Vec<ResourceChange>,
    pub outputs: BTreeMap<String, Sides>,
    pub invocations: Vec<Invocation>,
    /// The outputs that are wholly known, with their types.
    typed_outputs: Json,
}

pub(crate) struct ResourceChange {
    pub address: InstanceAddress,
    pub moved_from: Option<InstanceAddress>,
    /// `None` if it is no longer in the module.
    pub node: Option<NodeId>,
    pub verb: Verb,
    pub reason: Option<String>,
    pub is_deposed: bool,
    /// Refreshing found it changed or gone.
    pub drifted: bool,
    pub sides: Sides,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub(crate) struct Sides {
    actions: Vec<String>,
    before: Json,
    after: Json,
    after_unknown: Json,
    before_sensitive: Json,
    after_sensitive: Json,
    pub replace_paths: Vec<Vec<Json>>,
    importing: Option<Json>,
}

/// An `action` that a change triggers.
#[derive(Default, Deserialize)]
#[serde(default)]
pub(crate) struct Invocation {
    pub address: String,
    #[serde(rename = "lifecycle_action_trigger")]
    pub trigger: Option<Trigger>,
    config_values: Json,
    config_unknown: Json,
    config_sensitive: Json,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub(crate) struct Trigger {
    #[serde(rename = "triggering_resource_address")]
    pub resource: String,
    /// Such as `AfterCreate`.
    #[serde(rename = "action_trigger_event")]
    pub event: String,
}

impl Invocation {
    pub(crate) fn config(&self) -> Value {
        marked(
            &self.config_values,
            &self.config_unknown,
            &self.config_sensitive,
        )
    }
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Document {
    action_invocations: Vec<Invocation>,
    resource_changes: Vec<Entry>,
    resource_drift: Vec<Entry>,
    output_changes: BTreeMap<String, Sides>,
    planned_values: PlannedValues,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct PlannedValues {
    outputs: Json,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Entry {
    address: String,
    previous_address: Option<String>,
    deposed: Option<String>,
    action_reason: Option<String>,
    change: Sides,
}

impl PlanFile {
    pub(crate) fn parse(json: &[u8], tree: &ModuleTree) -> Result<Self, Diagnostic> {
        let document: Document = serde_json::from_slice(json).map_err(|error| {
            Diagnostic::error(format!(
                "the plan's JSON cannot be read at column {}",
                error.column()
            ))
        })?;
        let drift: BTreeMap<&str, &Sides> = document
            .resource_drift
            .iter()
            .map(|entry| (&*entry.address, &entry.change))
            .collect();
        let parse = |text: &str| {
            text.parse::<InstanceAddress>().map_err(|_| {
                Diagnostic::error(format!("the plan has an unreadable address: {text}"))
            })
        };
        let read = |entry: Entry, drifted: bool| {
            let address = parse(&entry.address)?;
            Ok::<_, Diagnostic>(ResourceChange {
                node: tree.resource(&address),
                address,
                moved_from: entry.previous_address.as_deref().map(parse).transpose()?,
                verb: entry.change.verb(),
                reason: entry.action_reason,
                is_deposed: entry.deposed.is_some(),
                drifted,
                sides: entry.change,
            })
        };
        let mut resources = Vec::new();
        for entry in document.resource_changes {
            let seen = drift.get(&*entry.address);
            let drifted = seen.is_some_and(|seen| entry.change.undoes(seen));
            resources.push(read(entry, drifted)?);
        }
        let drift = (document.resource_drift.into_iter()).map(|entry| read(entry, true));
        Ok(Self {
            resources,
            drift: drift.collect::<Result<_, _>>()?,
            outputs: document.output_changes,
            invocations: document.action_invocations,
            typed_outputs: document.planned_values.outputs,
        })
    }

    /// Names the first thing that two readings of one plan do not have alike.
    pub(crate) fn first_difference(&self, other: &Self) -> Option<String> {
        let (ours, theirs) = (self.parts(), other.parts());
        let at = (0..ours.len().max(theirs.len())).find(|at| ours.get(*at) != theirs.get(*at))?;
        Some(ours.get(at).or(theirs.get(at))?.0.clone())
    }

    /// All that is read of the plan, each part under a name.
    fn parts(&self) -> Vec<(String, Json)> {
        let mut parts = Vec::new();
        let mut add = |owner: String, sides: &Sides, rest: Json| {
            let all = sides.parts().into_iter().chain([("details", rest)]);
            parts.extend(all.map(|(part, json)| (format!("the {part} of {owner}"), json)));
        };
        for (kind, changes) in [("", &self.resources), ("the drift of ", &self.drift)] {
            for it in changes {
                let moved_from = it.moved_from.as_ref().map(ToString::to_string);
                let rest = json!([moved_from, it.reason, it.is_deposed]);
                add(format!("{kind}{}", it.address), &it.sides, rest);
            }
        }
        for (name, sides) in &self.outputs {
            let typed = self.typed_outputs[name].clone();
            add(format!("the output {name}"), sides, typed);
        }
        parts.extend((self.invocations.iter()).map(|it| (it.address.clone(), Json::Null)));
        parts
    }

    /// The changes that a round is for. Plain deletes wait for the last round.
    pub(crate) fn constructive(&self) -> impl Iterator<Item = &ResourceChange> {
        self.resources
            .iter()
            .filter(|change| change.alters() || (change.verb == Verb::Keep && change.is_change()))
    }

    pub(crate) fn deletes(&self) -> impl Iterator<Item = &ResourceChange> {
        self.resources.iter().filter(|change| {
            matches!(change.verb, Verb::Delete | Verb::Forget) && change.is_change()
        })
    }

    pub(crate) fn output(&self, name: &str) -> Option<Value> {
        let sides = self
            .outputs
            .get(name)
            .filter(|sides| sides.verb() != Verb::Delete)?;
        let typed = &self.typed_outputs[name];
        Some(
            if typed["type"].is_null() || any_mark(&sides.after_unknown) {
                sides.after()
            } else {
                typed_output(typed)
            },
        )
    }
}

pub(crate) fn addresses<'a>(
    changes: impl IntoIterator<Item = &'a ResourceChange>,
) -> Vec<InstanceAddress> {
    changes.into_iter().map(|it| it.address.clone()).collect()
}

impl ResourceChange {
    /// Whether its block is among `nodes`.
    pub(crate) fn is_in(&self, nodes: &NodeSet) -> bool {
        self.node.is_some_and(|node| nodes.contains(&node))
    }
    /// It creates or changes something real.
    pub(crate) fn alters(&self) -> bool {
        matches!(self.verb, Verb::Create | Verb::Update | Verb::Replace)
    }

    /// Whether this creates what `deleted` removes, so that the two cannot exist side by side.
    pub(crate) fn takes_the_place_of(&self, deleted: &Self) -> bool {
        let is_same = |name: &str| {
            !self.sides.after[name].is_null()
                && self.sides.after[name] == deleted.sides.before[name]
        };
        let after = self.sides.after.as_object().into_iter().flatten();
        let mut set = after.filter(|(_, value)| !value.is_null()).peekable();
        let is_a_copy = set.peek().is_some() && set.all(|(name, _)| is_same(name));
        self.verb == Verb::Create
            && self.type_name() == deleted.type_name()
            && (is_a_copy
                || ["name", "bucket", "filename", "path"]
                    .into_iter()
                    .any(is_same))
    }

    pub(crate) fn type_name(&self) -> Option<&str> {
        Some(&self.address.resource.as_ref()?.type_name)
    }

    pub(crate) fn is_import(&self) -> bool {
        self.sides.importing.is_some()
    }

    pub(crate) fn is_data(&self) -> bool {
        self.address
            .resource
            .as_ref()
            .is_some_and(|resource| resource.mode != Mode::Managed)
    }

    /// It is a data source that the apply reads.
    pub(crate) fn is_read(&self) -> bool {
        let mode = self.address.resource.as_ref().map(|resource| resource.mode);
        self.verb == Verb::Read && mode == Some(Mode::Data)
    }

    /// It changes a managed resource, or its place in the state.
    pub(crate) fn is_change(&self) -> bool {
        !self.is_data()
            && (self.verb != Verb::Keep || self.is_import() || self.moved_from.is_some())
    }
}

impl Sides {
    fn parts(&self) -> [(&'static str, Json); 5] {
        let secrets = [&self.before_sensitive, &self.after_sensitive].map(marked_paths);
        [
            ("actions", json!([self.actions, self.importing])),
            ("values", json!([self.before, self.after])),
            ("unknowns", json!(marked_paths(&self.after_unknown))),
            ("secrets", json!(secrets)),
            ("paths that force a replacement", json!(self.replace_paths)),
        ]
    }

    pub(crate) fn verb(&self) -> Verb {
        match self.actions.iter().map(String::as_str).collect::<Vec<_>>()[..] {
            [] | ["no-op"] => Verb::Keep,
            ["read" | "open"] => Verb::Read,
            ["create"] => Verb::Create,
            ["update"] => Verb::Update,
            ["delete"] => Verb::Delete,
            ["forget"] => Verb::Forget,
            // Anything else is taken for the worst, so that it needs an approval of its own.
            _ => Verb::Replace,
        }
    }

    /// Whether a replacement makes the new object before it deletes the old one.
    pub(crate) fn creates_first(&self) -> bool {
        self.actions == ["create", "delete"]
    }

    pub(crate) fn replacement(&self) -> Option<Replacement> {
        match self.actions.iter().map(String::as_str).collect::<Vec<_>>()[..] {
            ["delete", "create"] => Some(Replacement::DeleteFirst),
            ["create", "delete"] => Some(Replacement::CreateFirst),
            ["create", "forget"] | ["forget", "create"] => Some(Replacement::Forget),
            _ => None,
        }
    }

    pub(crate) fn changes_sensitivity(&self) -> bool {
        marked_paths(&self.before_sensitive) != marked_paths(&self.after_sensitive)
    }

    /// The id or the identity of an import.
    pub(crate) fn import_id(&self) -> Option<Value> {
        let importing = self.importing.as_ref()?;
        let given = importing.get("id").or(importing.get("identity"));
        Some(given.map_or_else(Value::unknown, Value::from_json))
    }

    /// Whether `text` is a value of only one side.
    pub(crate) fn adds_or_drops(&self, text: &str) -> bool {
        has_text(&self.before, text) != has_text(&self.after, text)
    }

    pub(crate) fn existed(&self) -> bool {
        !self.before.is_null()
    }

    pub(crate) fn before(&self) -> Value {
        marked(&self.before, &Json::Null, &self.before_sensitive)
    }

    pub(crate) fn after(&self) -> Value {
        marked(&self.after, &self.after_unknown, &self.after_sensitive)
    }

    /// Whether `attribute`, or with `None` any attribute, is only known after the apply.
    pub(crate) fn is_unknown(&self, attribute: Option<&str>) -> bool {
        self.after_unknown == true
            || any_mark(attribute.map_or(&self.after_unknown, |name| &self.after_unknown[name]))
    }

    /// Whether the attribute is unknown, or gets another value.
    pub(crate) fn changes(&self, attribute: &str) -> bool {
        self.is_unknown(Some(attribute)) || self.before[attribute] != self.after[attribute]
    }

    /// Whether this change puts back something that `drift` found changed.
    fn undoes(&self, drift: &Self) -> bool {
        let mut attributes = drift.before.as_object().into_iter().flatten();
        drift.verb() == Verb::Delete
            || attributes.any(|(name, _)| {
                drift.changes(name) && self.changes(name) && !self.is_unknown(Some(name))
            })
    }
}

fn has_text(json: &Json, text: &str) -> bool {
    match json {
        Json::Array(items) => items.iter().any(|item| has_text(item, text)),
        Json::Object(items) => items.values().any(|item| has_text(item, text)),
        other => other == text,
    }
}
