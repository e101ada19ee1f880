//! The changes, by object and field, from one manifest to another.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::Value as Json;
use stack_hcl_parse::eval::Value;

use super::live::Live;
use super::manifest::{DEFINITION, Manifest, Object};
use super::shown::{self, Witnesses};
use crate::plan::PlannedValue;
use crate::plan::{Change, ChangeAction, FieldChange, FieldValue, diff};
use crate::secrets::Secrets;

/// The paths of some fields, by the address of their object.
pub(super) type FieldsByObject = BTreeMap<String, BTreeSet<String>>;

pub(super) struct Comparison<'a> {
    pub new: &'a Manifest,
    /// Other renderings of `new`; see [`Witnesses`].
    pub unsettled: &'a [Manifest],
    /// Rendered with other secrets; empty if the chart refuses those. `None` if no value is secret.
    pub secret: Option<&'a Manifest>,
    pub secrets: &'a Secrets,
}

impl<'a> Comparison<'a> {
    /// `object` in another rendering: by its address or, where names vary, by its position.
    fn twin(&self, object: &Object, other: &'a Manifest) -> Option<&'a Json> {
        let by_address = object
            .among(&other.objects)
            .or_else(|| object.among(&other.hooks));
        let by_position = || {
            let position = self.new.all().position(|own| std::ptr::eq(own, object))?;
            other
                .all()
                .nth(position)
                .filter(|twin| twin.kind() == object.kind())
        };
        by_address.or_else(by_position).map(|twin| &twin.body)
    }

    /// `object` with other secrets. One that is missing there may be made of them in any field.
    fn secret_twin(&self, object: &Object) -> Option<&'a Json> {
        Some(self.twin(object, self.secret?).unwrap_or(&Json::Null))
    }

    /// What to say if some of `changes` are hidden only because nothing shows which fields are secret.
    pub(super) fn notes_on_hiding(&self, changes: &[Change]) -> Vec<String> {
        let changed = |test: &dyn Fn(&Json, &Json) -> bool| {
            let objects = self.new.all().filter(|it| {
                self.secret_twin(it)
                    .is_some_and(|twin| test(&it.body, twin))
            });
            let mut names: Vec<String> = objects.map(Object::address).collect();
            names.retain(|name| changes.iter().any(|change| change.address == *name));
            (!names.is_empty()).then(|| super::plan::abridged(&names))
        };
        let whole = changed(&|_, twin| twin.is_null()).map(|names| {
            format!("all of {names} is hidden: the chart does not render it with stand-ins for the sensitive values, so any field may hold one")
        });
        let parts = changed(&|own, twin| !twin.is_null() && shown::hides_a_collection(own, twin)).map(|names| {
            format!("a list or map of {names} is hidden as a whole: its shape depends on a sensitive value")
        });
        whole.into_iter().chain(parts).collect()
    }

    /// Whether an object's name may be made of a secret.
    pub(super) fn has_secret_names(&self) -> bool {
        self.secret.is_some_and(|other| {
            self.new.all().any(|it| {
                it.among(&other.objects)
                    .or(it.among(&other.hooks))
                    .is_none()
            })
        })
    }

    /// `old` is the object as it was last applied.
    pub(super) fn fields(&self, old: Option<&Object>, new: &Object) -> Vec<FieldChange> {
        let (before, after) = self.sides(old, new);
        let mut fields = diff(before.as_ref(), Some(&after));
        fields.retain(|field| old.is_some() || field.path != "apiVersion");
        fields
    }

    /// What an approval of `changes` covers. `old` is the release as it was last applied.
    pub(super) fn values(
        &self,
        changes: &[Change],
        old: &Manifest,
    ) -> BTreeMap<String, PlannedValue> {
        let changed: BTreeSet<&str> = changes.iter().map(|it| it.address.as_str()).collect();
        let value = |new: &Object| {
            let (before, after) =
                self.sides(new.among(&old.objects).or(new.among(&old.hooks)), new);
            (new.address(), PlannedValue::new(before, after))
        };
        self.new
            .all()
            .filter(|it| changed.contains(it.address().as_str()))
            .map(value)
            .collect()
    }

    fn sides(&self, old: Option<&Object>, new: &Object) -> (Option<Value>, Value) {
        let witnesses = Witnesses {
            unsettled: self
                .unsettled
                .iter()
                .filter_map(|other| self.twin(new, other))
                .collect(),
            secret: self.secret_twin(new),
        };
        let before =
            old.map(|old| shown::object(old, &old.body, &Witnesses::default(), self.secrets));
        (
            before,
            shown::object(new, &new.body, &witnesses, self.secrets),
        )
    }

    /// What applying `object` changes in the cluster. A field that is secret or unsettled in the
    /// chart is so here too.
    fn live_fields(&self, object: &Object, found: &Json, wanted: &Json) -> Vec<FieldChange> {
        let own = object.among(&self.new.objects);
        let as_in = |twin: &Json| {
            let mut altered = wanted.clone();
            alter_where_different(&mut altered, &own?.body, twin);
            Some(altered)
        };
        let twins = self
            .unsettled
            .iter()
            .filter_map(|other| self.twin(own?, other));
        let unsettled: Vec<_> = twins.filter_map(as_in).collect();
        let secret = own.and_then(|own| as_in(self.secret_twin(own)?));
        let witnesses = Witnesses {
            unsettled: unsettled.iter().collect(),
            secret: secret.as_ref(),
        };
        let before = shown::object(object, found, &Witnesses::default(), self.secrets);
        diff(
            Some(&before),
            Some(&shown::object(object, wanted, &witnesses, self.secrets)),
        )
    }

    pub(super) fn create(&self, new: &Object) -> Change {
        let mut change = Change::new(new.address(), ChangeAction::Create);
        // A definition is thousands of lines of schema.
        if new.kind() != DEFINITION {
            change.fields = self.fields(None, new);
        }
        change
    }

    /// For an object of a deployed release; `live` is how `old` compares with the cluster.
    pub(super) fn update(&self, old: &Object, new: &Object, live: &Live) -> Option<Change> {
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
    pub(super) fn converge(
        &self,
        old: Option<&Object>,
        new: &Object,
        live: &Live,
    ) -> Option<Change> {
        let mut fields = old
            .map(|old| self.fields(Some(old), new))
            .unwrap_or_default();
        match live {
            Live::Missing => return Some(self.create(new)),
            Live::Unchecked(_) if old.is_none() => return Some(self.create(new)),
            Live::Unchecked(_) => {}
            // A trial cannot show the fields that Helm takes away.
            Live::Same => fields.retain(|field| field.after.is_none()),
            Live::Differs { found, wanted } => {
                fields.retain(|field| field.after.is_none());
                fields = union(fields, self.live_fields(new, found, wanted));
            }
        }
        Some(Change {
            fields,
            ..Change::new(new.address(), ChangeAction::Update)
        })
        .filter(|change| !change.fields.is_empty())
    }

    /// The fields that are made of sensitive values. A Secret's need no remembering.
    pub(super) fn secret_fields(&self) -> FieldsByObject {
        let objects = self
            .new
            .all()
            .filter(|object| self.secret.is_some() && !object.is_secret());
        let each = objects.map(|object| {
            let fields = self.fields(None, object).into_iter();
            let secret = fields.filter(|field| field.after == Some(FieldValue::Sensitive));
            let paths = secret
                .map(|field| field.path)
                .filter(|path| !self.secrets.plainly_in(path));
            (object.address(), paths.collect::<BTreeSet<_>>())
        });
        each.filter(|(address, paths)| !paths.is_empty() && !self.secrets.plainly_in(address))
            .collect()
    }

    /// The hooks that `operation` runs and that are new or different.
    pub(super) fn hooks(&self, old: &Manifest, operation: &str) -> Vec<Change> {
        let changed = self
            .new
            .hooks
            .iter()
            .filter(|hook| hook.runs_on(operation))
            .filter_map(|hook| {
                let change = match hook.among(&old.hooks) {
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

/// Hides the old side of the fields that were secret at the last apply. The chart may have changed
/// a secret beyond recognition, and today's rendering says nothing about a field that is gone.
pub(super) fn hide_old_fields(changes: &mut [Change], secret: &FieldsByObject) {
    let holds = |outer: &str, inner: &str| {
        inner
            .strip_prefix(outer)
            .is_some_and(|rest| rest.is_empty() || rest.starts_with(['.', '[']))
    };
    for change in changes {
        let Some(paths) = secret.get(&change.address) else {
            continue;
        };
        for field in change
            .fields
            .iter_mut()
            .filter(|field| field.before.is_some())
        {
            if paths
                .iter()
                .any(|path| holds(path, &field.path) || holds(&field.path, path))
            {
                field.before = Some(FieldValue::Sensitive);
            }
        }
    }
}

/// With no record of which fields were secret: hides the old side of the fields that are gone, and
/// of those in a list that holds a secret now, since its items may have shifted.
pub(super) fn hide_unrecorded_fields(changes: &mut [Change], secret_now: &FieldsByObject) {
    let list_of = |path: &str| {
        let index = path
            .rmatch_indices('[')
            .map(|(at, _)| at)
            .rfind(|at| !path.get(at + 1..).is_some_and(|it| it.starts_with('"')));
        path.get(..index?).map(str::to_owned)
    };
    for change in changes {
        let lists: BTreeSet<String> = secret_now
            .get(&change.address)
            .into_iter()
            .flatten()
            .filter_map(|it| list_of(it))
            .collect();
        for field in change
            .fields
            .iter_mut()
            .filter(|field| field.before.is_some())
        {
            if field.after.is_none()
                || list_of(&field.path).is_some_and(|list| lists.contains(&list))
            {
                field.before = Some(FieldValue::Sensitive);
            }
        }
    }
}

/// No fields are listed: they may hold secrets that the stack no longer knows of.
pub(super) fn removal(object: &Object) -> Change {
    match object.is_kept() {
        true => Change {
            note: Some("kept by its helm.sh/resource-policy".to_owned()),
            ..Change::new(object.address(), ChangeAction::Forget)
        },
        false => Change::new(object.address(), ChangeAction::Delete),
    }
}

/// Where both have a field, the first one counts.
fn union(first: Vec<FieldChange>, second: Vec<FieldChange>) -> Vec<FieldChange> {
    let taken: BTreeSet<_> = first.iter().map(|field| field.path.clone()).collect();
    first
        .into_iter()
        .chain(
            second
                .into_iter()
                .filter(|field| !taken.contains(&field.path)),
        )
        .collect()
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
