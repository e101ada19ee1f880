//! Tells an edit from the server's own normalisation, for those who may only read.
//!
//! `metadata.managedFields` says who last set each field. Whoever changes or removes a field takes
//! it from Helm, so one that Helm still has is as Helm left it, however the server spells it.

use serde_json::{Map, Value as Json};

use crate::system::json::items;

/// `found`, with what others have changed of `declared` put back. Helm must have last written
/// `declared`. `None` if the object does not tell.
pub(super) fn restored(found: &Json, declared: &Json) -> Option<Json> {
    let (helm, others): (Vec<&Json>, Vec<&Json>) = items(&found["metadata"]["managedFields"])
        .partition(|entry| (entry["manager"].as_str()).is_some_and(|name| name.contains("helm")));
    let owners = Owners {
        lists_blanks: helm.iter().any(|entry| entry["operation"] == "Apply"),
        helm: helm.iter().map(|entry| &entry["fieldsV1"]).collect(),
        others: others.iter().map(|entry| &entry["fieldsV1"]).collect(),
    };
    if owners.helm.is_empty() {
        return None;
    }
    owners.restore(found, declared)
}

/// What each manager has at and below one field.
struct Owners<'a> {
    helm: Vec<&'a Json>,
    others: Vec<&'a Json>,
    /// The server leaves out many a `false`, `0` or `""`. Only a server-side apply still lists them.
    lists_blanks: bool,
}

impl<'a> Owners<'a> {
    fn restore(&self, found: &Json, declared: &Json) -> Option<Json> {
        if found == declared || self.is_helms(found) {
            return Some(found.clone());
        }
        match (found, declared) {
            (Json::Object(_) | Json::Null, Json::Object(fields)) => {
                let mut restored = found.clone();
                for (name, item) in fields {
                    let owners = self.below(|key| key.strip_prefix("f:") == Some(name));
                    let item = owners.restore(&found[name], item)?;
                    if item != found[name] {
                        restored[name] = item;
                    }
                }
                Some(restored)
            }
            (Json::Array(all), Json::Array(wanted)) => self.restore_list(all, wanted),
            (Json::Null, Json::Array(wanted)) if wanted.is_empty() => Some(Json::Null),
            (Json::Null, _) if is_zero(declared) && !self.lists_blanks => Some(Json::Null),
            // Someone else has set the same amount, which may or may not be a quantity.
            _ if quantity(found).is_some_and(|it| Some(it) == quantity(declared)) => None,
            _ => Some(declared.clone()),
        }
    }

    /// Whether Helm has the value as a whole. A map or list whose members were all taken from it
    /// is listed in the same way, but is then empty or has other owners.
    fn is_helms(&self, found: &Json) -> bool {
        let is_empty = |json: &Json| json.as_object().is_some_and(Map::is_empty);
        let is_scalar = !found.is_object() && !found.is_array();
        !self.helm.is_empty()
            && self.helm.iter().all(|fields| is_empty(fields))
            && (is_scalar || (self.others.is_empty() && !is_empty(found)))
    }

    fn restore_list(&self, all: &[Json], wanted: &[Json]) -> Option<Json> {
        let mut restored = all.to_vec();
        let identities = Vec::from_iter(self.keys().filter_map(identity));
        if let Some(example) = identities.first() {
            for item in wanted {
                // The server fills in a part of the key that is left out, such as a protocol.
                let is_item = |it: &Json| {
                    (example.keys()).all(|name| item[name].is_null() || item[name] == it[name])
                };
                let candidates = all.iter().enumerate().filter(|(_, it)| is_item(it));
                let mut outcomes = Vec::new();
                for (index, it) in candidates {
                    let is_own = |id: Map<_, _>| id.iter().all(|(name, part)| it[name] == *part);
                    let owners = self.below(|key| identity(key).is_some_and(is_own));
                    outcomes.push((index, owners.restore(it, item)?));
                }
                match outcomes.into_iter().min_by_key(|(at, it)| all[*at] != *it) {
                    Some((index, it)) if it != all[index] => restored[index] = it,
                    Some(_) => {}
                    None => restored.push(item.clone()),
                }
            }
        } else if self.keys().any(|key| key.starts_with("v:")) {
            restored.extend(wanted.iter().filter(|item| !all.contains(item)).cloned());
        } else if all.len() == wanted.len() {
            // The list has one owner as a whole, so nothing is listed of its members.
            let mut nobody = self.below(|_| false);
            nobody.lists_blanks = false;
            let pairs = all.iter().zip(wanted);
            return pairs.map(|(it, item)| nobody.restore(it, item)).collect();
        } else {
            restored = wanted.to_vec();
        }
        Some(restored.into())
    }

    fn keys(&self) -> impl Iterator<Item = &str> {
        let each = self.helm.iter().chain(&self.others);
        (each.filter_map(|fields| fields.as_object())).flat_map(|it| it.keys().map(String::as_str))
    }

    fn below(&self, is_wanted: impl Fn(&str) -> bool) -> Self {
        let step = |sets: &[&'a Json]| {
            let entries = sets.iter().copied().filter_map(Json::as_object).flatten();
            Vec::from_iter(entries.filter(|(key, _)| is_wanted(key)).map(|(_, it)| it))
        };
        Self {
            helm: step(&self.helm),
            others: step(&self.others),
            lists_blanks: self.lists_blanks,
        }
    }
}

/// The fields that identify a list's member, from `k:{"name":"web"}`.
fn identity(key: &str) -> Option<Map<String, Json>> {
    serde_json::from_str(key.strip_prefix("k:")?).ok()
}

fn is_zero(json: &Json) -> bool {
    json == "" || json == false || json == 0
}

/// The amount in thousandths, of `0.5Gi`, `100m` or `2`.
fn quantity(json: &Json) -> Option<i128> {
    let text = (json.as_str()).map_or_else(|| json.to_string(), str::to_owned);
    let number = text.trim_end_matches(char::is_alphabetic);
    let power = |units: [&str; 5]| {
        let position = units.iter().position(|unit| **unit == text[number.len()..]);
        i32::try_from(position?).ok()
    };
    let binary = power(["", "Ki", "Mi", "Gi", "Ti"]).map(|n| 1000.0 * 1024_f64.powi(n));
    let decimal = power(["m", "", "k", "M", "G"]).map(|n| 1000_f64.powi(n));
    Some((number.parse::<f64>().ok()? * binary.or(decimal)?).round() as i128)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    /// The `spec` that is restored, given what Helm and someone else have of it.
    fn spec(operation: &str, owned: [Json; 2], found: &Json, declared: &Json) -> Option<Json> {
        let entries = json!([
            {"manager": "helm", "operation": operation, "fieldsV1": {"f:spec": owned[0]}},
            {"manager": "kubectl", "operation": "Update", "fieldsV1": {"f:spec": owned[1]}},
        ]);
        let found = json!({"metadata": {"managedFields": entries}, "spec": found});
        Some(restored(&found, &json!({"spec": declared}))?["spec"].take())
    }

    #[test]
    fn only_what_was_taken_from_helm_is_put_back() {
        let declared = json!({"memory": "0.5Gi", "replicas": 1, "gone": "a", "limits": {"cpu": 1}});
        let found = json!({"memory": "512Mi", "replicas": 5, "added": 1, "limits": {}});
        let owned = [
            json!({"f:memory": {}, "f:limits": {}}),
            json!({"f:replicas": {}, "f:added": {}}),
        ];
        let expected = json!({
            "memory": "512Mi", "replicas": 1, "gone": "a", "added": 1, "limits": {"cpu": 1},
        });
        assert_eq!(spec("Update", owned, &found, &declared), Some(expected));
    }

    #[test]
    fn members_of_a_list_are_matched_by_their_keys() {
        let declared = json!({"ports": [{"port": 1, "name": "a"}, {"port": 2}], "args": ["x"]});
        let port = |port, name| json!({"port": port, "protocol": "TCP", "name": name});
        let found = json!({"ports": [port(9, "theirs"), port(1, "b")], "args": ["y"]});
        let key = r#"k:{"port":1,"protocol":"TCP"}"#;
        let owned = [
            json!({"f:ports": {key: {".": {}, "f:port": {}}}}),
            json!({"f:ports": {key: {"f:name": {}}}, "f:args": {}}),
        ];
        let ports = json!([port(9, "theirs"), port(1, "a"), {"port": 2}]);
        let expected = json!({"ports": ports, "args": ["x"]});
        assert_eq!(spec("Apply", owned, &found, &declared), Some(expected));
    }

    #[test]
    fn a_false_that_the_server_leaves_out_is_not_one_that_was_removed() {
        let (found, declared) = (json!({"a": 1}), json!({"a": 1, "on": false, "env": []}));
        let after = |operation, helm| spec(operation, [helm, json!({})], &found, &declared);
        assert_eq!(after("Update", json!({"f:a": {}})), Some(found.clone()));
        assert_eq!(after("Apply", json!({"f:on": {}})), Some(found.clone()));
        let removed = after("Apply", json!({"f:a": {}}));
        assert_eq!(removed, Some(json!({"a": 1, "on": false})));
    }

    #[test]
    fn what_the_owners_do_not_settle_is_not_guessed() {
        assert_eq!(restored(&json!({"a": 1}), &json!({"a": 2})), None);
        let owned = [json!({"f:other": {}}), json!({"f:memory": {}})];
        let [found, declared] = ["512Mi", "0.5Gi"].map(|amount| json!({"memory": amount}));
        assert_eq!(spec("Apply", owned, &found, &declared), None);
    }
}
