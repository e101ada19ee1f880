//! `ignore_changes`: fields that keep the value that the cluster has, once their object exists.

use serde_json::Value as Json;
use stack_hcl_parse::stack::{FieldStep, IgnoredFields};

use super::manifest::{Manifest, Object, split};
use super::yaml;
use crate::system::json::items;
use crate::system::kube::{Api, ApiError};

pub(crate) struct Ignored<'a> {
    entries: &'a [IgnoredFields],
    /// The objects that the entries name, as the cluster has them.
    found: Vec<Object>,
}

#[derive(Clone, Copy, PartialEq)]
enum Edit {
    Remove,
    CopyFromCluster,
}

pub(crate) fn names(entry: &IgnoredFields, object: &Object) -> bool {
    entry.kind == object.kind()
        && entry.name.as_ref().is_none_or(|name| name == object.name())
        && (entry.namespace.is_none() || entry.namespace == object.namespace)
}

impl<'a> Ignored<'a> {
    /// `objects` must have been located.
    pub(crate) async fn read(
        api: &Api,
        entries: &'a [IgnoredFields],
        objects: &[Object],
    ) -> Result<Self, ApiError> {
        let mut found = Vec::new();
        for object in objects {
            if let Some(collection) = &object.collection
                && entries.iter().any(|entry| names(entry, object))
                && let Some(body) = api.get(collection, object.name()).await?
            {
                found.push(Object {
                    body,
                    ..object.clone()
                });
            }
        }
        Ok(Self { entries, found })
    }

    /// Takes the fields out, so that no comparison sees them.
    pub(crate) fn strip(&self, manifest: &mut Manifest) {
        for object in &mut manifest.objects {
            self.edit(object, Edit::Remove);
        }
    }

    /// Whether none of the objects exists.
    pub(crate) fn is_empty(&self) -> bool {
        self.found.is_empty()
    }

    /// The documents of a release's manifest, with the cluster's values in the fields. Those that
    /// this does not change stay as they are written. `None` if it changes none.
    pub(crate) fn filled_text(&self, manifest: &str, namespace: &str) -> Option<Vec<String>> {
        let (mut documents, mut has_changed) = (Vec::new(), false);
        for document in split(manifest).iter().filter(|it| !it.is_empty()) {
            let objects = Manifest::parse(document, namespace).objects;
            let filled = self.filled(&objects);
            if filled
                .iter()
                .zip(&objects)
                .all(|(new, old)| new.body == old.body)
            {
                // Helm adds a line break to each.
                documents.push(document.strip_suffix('\n').unwrap_or(document).to_owned());
            } else {
                has_changed = true;
                documents.extend(filled.iter().map(|it| yaml::from_json(&it.body)));
            }
        }
        has_changed.then_some(documents)
    }

    /// `objects` with the cluster's values in the fields.
    pub(crate) fn filled(&self, objects: &[Object]) -> Vec<Object> {
        let mut objects = objects.to_vec();
        for object in &mut objects {
            self.edit(object, Edit::CopyFromCluster);
        }
        objects
    }

    fn edit(&self, object: &mut Object, edit: Edit) {
        // Only an object that was located knows that its kind has no namespaces.
        let is_same = |it: &&Object| {
            (it.kind(), it.name()) == (object.kind(), object.name())
                && (it.namespace.is_none() || it.namespace == object.namespace)
        };
        let Some(found) = self.found.iter().find(is_same) else {
            return;
        };
        let entries = self.entries.iter().filter(|entry| names(entry, found));
        for path in entries.flat_map(|entry| &entry.paths) {
            edit_field(&mut object.body, &found.body, path, edit);
        }
    }
}

fn edit_field(json: &mut Json, found: &Json, path: &[FieldStep], edit: Edit) {
    match path.split_first() {
        None if edit == Edit::Remove => *json = Json::Null,
        None => json.clone_from(found),
        Some((FieldStep::Key(key), rest)) if json.is_object() || json.is_null() => {
            let mut item = json.get_mut(key).map(Json::take).unwrap_or_default();
            edit_field(&mut item, &found[key], rest, edit);
            let goes = item.is_null() || (edit == Edit::Remove && is_blank(&item));
            match json {
                Json::Object(fields) if goes => drop(fields.shift_remove(key)),
                _ if goes => {}
                _ => json[key] = item,
            }
        }
        Some((FieldStep::Key(_), _)) => {}
        Some((FieldStep::Item(wanted), rest)) => {
            let all = json.as_array_mut().into_iter().flatten().enumerate();
            for (at, item) in all.filter(|(at, _)| wanted.is_none_or(|wanted| wanted == *at)) {
                // Others may have added items, so a name counts for more than a position.
                let own = match item["name"].as_str() {
                    Some(name) => items(found).find(|it| it["name"] == name),
                    None => found.get(at),
                };
                if let Some(own) = own {
                    edit_field(item, own, rest, edit);
                }
            }
        }
    }
}

fn is_blank(json: &Json) -> bool {
    json.is_null() || json.as_object().is_some_and(|fields| fields.is_empty())
}

#[test]
fn a_field_follows_the_cluster_unless_its_item_is_new() {
    use serde_json::json;
    let key = |name: &str| FieldStep::Key(name.to_owned());
    let paths = [
        vec![key("items"), FieldStep::Item(None), key("size")],
        vec![key("gone")],
        vec![key("added"), key("inner")],
    ];
    let item = |name, size| json!({"name": name, "size": size});
    let found = json!({"items": [item("theirs", 7), item("a", 8)], "added": {"inner": 9}});
    let edited = |edit| {
        let mut json = json!({"items": [item("a", 1), item("new", 2)], "gone": 3});
        for path in &paths {
            edit_field(&mut json, &found, path, edit);
        }
        json
    };
    assert_eq!(
        edited(Edit::CopyFromCluster),
        json!({"items": [item("a", 8), item("new", 2)], "added": {"inner": 9}})
    );
    assert_eq!(
        edited(Edit::Remove),
        json!({"items": [{"name": "a"}, item("new", 2)]})
    );
}
