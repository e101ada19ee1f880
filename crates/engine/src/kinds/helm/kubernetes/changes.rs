//! The changes, by object and field, from one manifest to another.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::Value as Json;
use stack_hcl_parse::eval::Value;

use super::live::Live;
use super::manifest::{Manifest, Object};
use super::masking::{self, FieldsByObject, OtherRenderings, masked_object};
use crate::plan::{
    Change, ChangeAction, FieldChange, FieldValue, PlannedValue, Warning, diff, omitted,
};
use crate::secrets::Secrets;

pub(crate) struct Comparison<'a> {
    pub new: &'a Manifest,
    /// Other renderings of `new`; see [`OtherRenderings`].
    pub varying: &'a [Manifest],
    /// Rendered with other secrets; empty if the chart refuses those. `None` if no value is secret.
    pub secret: Option<&'a Manifest>,
    pub secrets: &'a Secrets,
}

impl<'a> Comparison<'a> {
    /// For a manifest that has no other renderings.
    pub(crate) fn of(new: &'a Manifest, secrets: &'a Secrets) -> Self {
        Self {
            new,
            varying: &[],
            secret: None,
            secrets,
        }
    }

    /// `object` in another rendering: by its address or, where names vary, by its position.
    fn counterpart(&self, object: &Object, other: &'a Manifest) -> Option<&'a Json> {
        let by_position = || {
            let position = self.new.all().position(|own| std::ptr::eq(own, object))?;
            other
                .all()
                .nth(position)
                .filter(|counterpart| counterpart.kind() == object.kind())
        };
        Some(&other.find(object).or_else(by_position)?.body)
    }

    /// `object` with other secrets. One that is missing there may be made of them in any field.
    pub(super) fn with_other_secrets(&self, object: &Object) -> Option<&'a Json> {
        let counterpart = self.counterpart(object, self.secret?);
        Some(counterpart.unwrap_or(&Json::Null))
    }

    /// Notes for the `changes` that are hidden only because their secret fields cannot be told apart.
    pub(crate) fn notes_on_hiding(&self, changes: &[Change]) -> Vec<String> {
        let changed = |test: &dyn Fn(&Json, &Json) -> bool| {
            let objects = self.new.all().filter(|it| {
                self.with_other_secrets(it)
                    .is_some_and(|counterpart| test(&it.body, counterpart))
            });
            let mut names: Vec<String> = objects.map(Object::address).collect();
            names.retain(|name| changes.iter().any(|change| change.address == *name));
            (!names.is_empty()).then(|| abridged(&names))
        };
        let whole = changed(&|_, counterpart| counterpart.is_null()).map(|names| {
            format!("all of {names} is hidden: the chart does not render it with stand-ins for the sensitive values, so any field may hold one")
        });
        let parts = changed(&|own, counterpart| !counterpart.is_null() && masking::hides_a_collection(own, counterpart)).map(|names| {
            format!("a list or map of {names} is hidden as a whole: its shape depends on a sensitive value")
        });
        whole.into_iter().chain(parts).collect()
    }

    /// Whether an object's name may be made of a secret.
    pub(crate) fn has_secret_names(&self) -> bool {
        (self.secret).is_some_and(|other| self.new.all().any(|it| other.find(it).is_none()))
    }

    /// `old` is the object as it was last applied.
    pub(crate) fn fields(&self, old: Option<&Object>, new: &Object) -> Vec<FieldChange> {
        let (before, after) = self.sides(old, new);
        let mut fields = diff(before.as_ref(), Some(&after));
        fields.retain(|field| old.is_some() || field.path != "apiVersion");
        fields
    }

    /// The values that an approval of `changes` covers. `old` is the release as it was last applied.
    pub(crate) fn values(
        &self,
        changes: &[Change],
        old: &Manifest,
    ) -> BTreeMap<String, PlannedValue> {
        let changed: BTreeSet<&str> = changes.iter().map(|it| it.address.as_str()).collect();
        let value = |new: &Object| {
            let (before, after) = self.sides(old.find(new), new);
            (new.address(), PlannedValue::new(before, after))
        };
        let is_changed = |it: &&Object| changed.contains(it.address().as_str());
        self.new.all().filter(is_changed).map(value).collect()
    }

    fn sides(&self, old: Option<&Object>, new: &Object) -> (Option<Value>, Value) {
        let others = self.varying.iter();
        let renderings = OtherRenderings {
            varying: others.filter_map(|it| self.counterpart(new, it)).collect(),
            secret: self.with_other_secrets(new),
        };
        let before =
            old.map(|old| masked_object(old, &old.body, &OtherRenderings::default(), self.secrets));
        let after = masked_object(new, &new.body, &renderings, self.secrets);
        (before, after)
    }

    /// What applying `object` changes in the cluster. A field that is secret or varies in the
    /// rendering is so here too.
    fn live_fields(&self, object: &Object, found: &Json, wanted: &Json) -> Vec<FieldChange> {
        let own = object.find_in(&self.new.objects);
        let as_in = |counterpart: &Json| {
            let mut altered = wanted.clone();
            alter_where_different(&mut altered, &own?.body, counterpart);
            Some(altered)
        };
        let others = self.varying.iter();
        let counterparts = others.filter_map(|other| self.counterpart(own?, other));
        let varying: Vec<_> = counterparts.filter_map(as_in).collect();
        let secret = own.and_then(|own| as_in(self.with_other_secrets(own)?));
        let renderings = OtherRenderings {
            varying: varying.iter().collect(),
            secret: secret.as_ref(),
        };
        let before = masked_object(object, found, &OtherRenderings::default(), self.secrets);
        let after = masked_object(object, wanted, &renderings, self.secrets);
        diff(Some(&before), Some(&after))
    }

    pub(crate) fn create(&self, new: &Object) -> Change {
        Change {
            fields: self.fields(None, new),
            ..Change::new(new.address(), ChangeAction::Create)
        }
    }

    /// For an object of a deployed release; `live` is how `old` compares with the cluster.
    pub(crate) fn update(&self, old: &Object, new: &Object, live: &Live) -> Option<Change> {
        let mut change = Change::new(new.address(), ChangeAction::Update);
        change.fields = self.fields(Some(old), new);
        match live {
            // Such a Job removes itself, and only comes back with an upgrade that is due anyway.
            Live::Missing if !old.body["spec"]["ttlSecondsAfterFinished"].is_null() => {}
            Live::Missing => {
                return Some(Change {
                    drift: true,
                    note: Some("deleted outside".to_owned()),
                    ..self.create(new)
                });
            }
            Live::Differs { found, wanted } => {
                let drifted = self.live_fields(old, found, wanted);
                if !drifted.is_empty() {
                    (change.drift, change.note) = (true, Some("changed outside".to_owned()));
                }
                change.fields = union(change.fields, drifted);
            }
            Live::Same | Live::Unchecked(_) => {}
        }
        Some(change).filter(|change| !change.fields.is_empty())
    }

    /// For an object that no deployed revision describes; `live` is how `new` compares with the cluster.
    pub(crate) fn converge(
        &self,
        old: Option<&Object>,
        new: &Object,
        live: &Live,
    ) -> Option<Change> {
        let mut fields = old.map_or(Vec::new(), |old| self.fields(Some(old), new));
        match live {
            Live::Missing => return Some(self.create(new)),
            Live::Unchecked(_) if old.is_none() => return Some(self.create(new)),
            Live::Unchecked(_) => {}
            // A dry run cannot show the fields that Helm takes away.
            Live::Same => fields.retain(|field| field.after.is_none()),
            Live::Differs { found, wanted } => {
                fields.retain(|field| field.after.is_none());
                fields = union(fields, self.live_fields(new, found, wanted));
            }
        }
        let change = Change::new(new.address(), ChangeAction::Update);
        (!fields.is_empty()).then_some(Change { fields, ..change })
    }

    /// The fields that are made of sensitive values. A Secret's fields are always masked, so they are left out.
    pub(crate) fn secret_fields(&self) -> FieldsByObject {
        let objects = (self.new.all()).filter(|it| self.secret.is_some() && !it.is_secret());
        let each = objects.map(|object| {
            let fields = self.fields(None, object).into_iter();
            let secret = fields.filter(|field| field.after == Some(FieldValue::Sensitive));
            let paths = secret
                .map(|field| field.path)
                .filter(|path| !self.secrets.appears_in_plan(path));
            (object.address(), paths.collect::<BTreeSet<_>>())
        });
        each.filter(|(address, paths)| !paths.is_empty() && !self.secrets.appears_in_plan(address))
            .collect()
    }

    /// The hooks that `operation` runs and that are new or different.
    pub(crate) fn hooks(&self, old: &Manifest, operation: &str) -> Vec<Change> {
        let changed = self.new.hooks_of(operation).filter_map(|hook| {
            let change = match hook.find_in(&old.hooks) {
                Some(old) => self.update(old, hook, &Live::Same)?,
                None => self.create(hook),
            };
            Some(Change {
                note: Some(format!("hook: {}", hook.annotation("helm.sh/hook"))),
                ..change
            })
        });
        changed.collect()
    }
}

/// The fields in which the rendering of `new` differs from `old`, and that `change` lacks.
pub(crate) fn omissions(old: &Object, new: &Object, change: Option<&Change>) -> Vec<String> {
    // A repair lists fields as the cluster has them.
    if change.is_some_and(|change| change.drift) {
        return Vec::new();
    }
    let [before, after] = [old, new].map(|object| Value::from_json(&object.body));
    let fields = change.map(|change| change.fields.as_slice());
    let mut paths = omitted(&before, &after, fields.unwrap_or_default());
    // The address has it, whether or not the chart spells it out.
    paths.remove("metadata.namespace");
    Vec::from_iter(
        paths
            .iter()
            .map(|path| format!("{}: {path}", new.address())),
    )
}

/// No fields are listed: they may hold secrets that the stack no longer knows of.
pub(crate) fn removal(object: &Object) -> Change {
    match object.is_kept() {
        true => Change {
            note: Some("kept by its helm.sh/resource-policy".to_owned()),
            ..Change::new(object.address(), ChangeAction::Forget)
        },
        false => Change::new(object.address(), ChangeAction::Delete),
    }
}

/// Says that all in it goes too, if dropping `object` deletes a Namespace.
pub(crate) fn namespace_loss(object: &Object) -> Option<Warning> {
    let message = || {
        format!(
            "deleting {} also deletes everything in it",
            object.address()
        )
    };
    (object.is_namespace() && !object.is_kept()).then(|| Warning::new(message()))
}

/// Where both have a field, the first one counts.
fn union(mut first: Vec<FieldChange>, mut second: Vec<FieldChange>) -> Vec<FieldChange> {
    let taken: BTreeSet<_> = first.iter().map(|field| &field.path).collect();
    second.retain(|field| !taken.contains(&field.path));
    first.append(&mut second);
    first
}

/// Blanks the parts of `target` at which `one` and `other` differ.
fn alter_where_different(target: &mut Json, one: &Json, other: &Json) {
    match target {
        _ if one == other => {}
        Json::Object(fields) if one.is_object() && other.is_object() => {
            fields
                .iter_mut()
                .for_each(|(key, item)| alter_where_different(item, &one[key], &other[key]));
        }
        Json::Array(items) if one.as_array().is_some_and(|own| own.len() == items.len()) => {
            for (index, item) in items.iter_mut().enumerate() {
                alter_where_different(item, &one[index], &other[index]);
            }
        }
        _ => *target = Json::Null,
    }
}

/// The first few names, and how many more there are.
pub(crate) fn abridged(names: &[String]) -> String {
    match names.split_at_checked(6) {
        Some((first, rest)) if !rest.is_empty() => {
            format!("{} and {} more", first.join(", "), rest.len())
        }
        _ => names.join(", "),
    }
}
