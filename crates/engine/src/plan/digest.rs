//! A planned value as an approval stores it: digests of its known parts, and nothing of a secret.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};
use stack_hcl_parse::eval::{Value, View};

use super::comparable;
use super::diff::{diff, field_path};
use super::facts::{ApprovalFacts, PlannedValue};
use super::model::FieldValue;
use crate::secrets::Secrets;

/// The prefix of the digest of a part that the change leaves as it is.
const UNCHANGED: &str = "=";

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(untagged)]
pub(super) enum ValueDigest {
    /// Unknown or sensitive, so it may be anything.
    Any,
    /// A digest of each of its [`portable`] texts, with spaces between.
    Known(String),
    List(Vec<ValueDigest>),
    /// The fields that are null both before and after are left out.
    Map(BTreeMap<String, ValueDigest>),
}

impl ValueDigest {
    fn has_any(&self) -> bool {
        match self {
            Self::Any => true,
            Self::Known(_) => false,
            Self::List(items) => items.iter().any(Self::has_any),
            Self::Map(entries) => entries.values().any(Self::has_any),
        }
    }

    /// Terraform shows a `dynamic` block whose collection is unknown as one block of unknown fields.
    fn is_unknown_dynamic_block(&self) -> bool {
        matches!(self, Self::Map(entries) if entries.values().all(|it| *it == Self::Any))
    }
}

/// One field, before and after a change. `None` is null.
#[derive(Clone, Copy)]
struct Sides<'a>(Option<&'a Value>, Option<&'a Value>);

impl<'a> Sides<'a> {
    fn of(before: Option<&'a Value>, after: Option<&'a Value>) -> Self {
        let set = |side: Option<&'a Value>| side.filter(|it| !it.is_null() || it.is_sensitive());
        Self(set(before), set(after))
    }

    fn is_unchanged(self) -> bool {
        self.1.is_none_or(Value::is_wholly_known) && diff(self.0, self.1).is_empty()
    }

    fn keys(self) -> BTreeSet<&'a String> {
        let keys = |side: &'a Value| match side.expose() {
            View::Mapping(entries) => Some(entries.keys()),
            _ => None,
        };
        self.0
            .into_iter()
            .chain(self.1)
            .filter_map(keys)
            .flatten()
            .collect()
    }

    fn field(self, key: &str) -> Self {
        let field = |side: Option<&'a Value>| match side?.expose() {
            View::Mapping(entries) => entries.get(key),
            _ => None,
        };
        Self::of(field(self.0), field(self.1))
    }

    fn item(self, index: usize) -> Self {
        Self::of(items(self.0).get(index), items(self.1).get(index))
    }
}

fn items(side: Option<&Value>) -> &[Value] {
    match side.map(Value::expose) {
        Some(View::Sequence(items)) => items,
        _ => &[],
    }
}

/// Takes digests that are the same in every clone, whatever ports the tunnels have.
pub(super) struct Digester<'a> {
    pub salt: &'a str,
    pub secrets: &'a Secrets,
    pub facts: &'a ApprovalFacts,
}

/// How a value may differ from the approved one, other than in its [`ValueDigest::Any`] parts.
#[derive(Clone, Copy)]
pub(super) struct Tolerance {
    /// Fields that were not shown, as the plan was partial.
    pub new_fields: bool,
    /// Parts that are not known at this point.
    pub unknowns: bool,
    /// Parts that have been applied already, and that a server has written in another form.
    pub unchanged_parts: bool,
}

impl Digester<'_> {
    pub(super) fn of_text(&self, text: &str) -> String {
        let digest = Sha256::new_with_prefix(self.salt).chain_update(text);
        hex::encode(digest.finalize().split_at(8).0)
    }

    pub(super) fn of_value(&self, value: &PlannedValue) -> ValueDigest {
        let (before, after) = self.decoded_sides(value);
        self.of_sides(Sides::of(before.as_ref(), Some(&after)))
    }

    fn decoded_sides(&self, value: &PlannedValue) -> (Option<Value>, Value) {
        (
            value.before.as_ref().map(|it| self.decoded(it)),
            self.decoded(&value.after),
        )
    }

    /// Decodes JSON strings, so that one varying field in a document does not free all the others.
    fn decoded(&self, value: &Value) -> Value {
        match value.expose() {
            _ if value.is_sensitive() => value.clone(),
            View::String(text) if text.starts_with('{') && !self.secrets.appears_in_plan(text) => {
                Value::from_json_text(text)
                    .ok()
                    .flatten()
                    .unwrap_or_else(|| value.clone())
            }
            View::Sequence(items) => {
                Value::tuple(items.iter().map(|it| self.decoded(it)).collect())
            }
            View::Mapping(entries) => Value::object(
                entries
                    .iter()
                    .map(|(key, it)| (key.clone(), self.decoded(it)))
                    .collect(),
            ),
            _ => value.clone(),
        }
    }

    /// The paths at which `now` is not what was shown.
    pub(super) fn differences(
        &self,
        shown: &ValueDigest,
        now: &PlannedValue,
        tolerance: Tolerance,
    ) -> Vec<String> {
        let (before, after) = self.decoded_sides(now);
        self.compare(
            "",
            Some(shown),
            Sides::of(before.as_ref(), Some(&after)),
            tolerance,
        )
    }

    fn texts(&self, value: Option<&Value>) -> Vec<String> {
        let json = value.map_or(Some(serde_json::Value::Null), Value::expose_json);
        json.iter()
            .flat_map(|json| {
                comparable::texts_with_paths_above(json, &self.facts.root, &self.facts.tunnels)
            })
            .collect()
    }

    fn of_sides(&self, sides: Sides<'_>) -> ValueDigest {
        let both = || sides.0.into_iter().chain(sides.1);
        if both().any(Value::is_sensitive) || sides.1.is_some_and(|it| !it.is_known()) {
            return ValueDigest::Any;
        }
        let known = |mark: &str| {
            let texts = self.texts(sides.1);
            let digests: Vec<String> = texts.iter().map(|text| self.of_text(text)).collect();
            let is_secret = both().any(Value::has_sensitive)
                || texts.iter().any(|it| self.secrets.appears_in_plan(it));
            (!is_secret).then(|| ValueDigest::Known(format!("{mark}{}", digests.join(" "))))
        };
        if let Some(unchanged) = sides.is_unchanged().then(|| known(UNCHANGED)).flatten() {
            return unchanged;
        }
        match sides.1.map(Value::expose) {
            Some(View::Mapping(_))
                if sides
                    .keys()
                    .iter()
                    .any(|key| self.secrets.appears_in_plan(key)) =>
            {
                ValueDigest::Any
            }
            Some(View::Mapping(_)) => {
                let fields = sides.keys().into_iter().map(|key| (key, sides.field(key)));
                let set = fields.filter(|(_, field)| field.0.or(field.1).is_some());
                ValueDigest::Map(
                    set.map(|(key, field)| (key.clone(), self.of_sides(field)))
                        .collect(),
                )
            }
            Some(View::Sequence(all)) => ValueDigest::List(
                (0..all.len())
                    .map(|index| self.of_sides(sides.item(index)))
                    .collect(),
            ),
            _ => known("").unwrap_or(ValueDigest::Any),
        }
    }

    fn compare(
        &self,
        path: &str,
        shown: Option<&ValueDigest>,
        now: Sides<'_>,
        tolerance: Tolerance,
    ) -> Vec<String> {
        let here = || vec![path.to_owned()];
        let is_one_of = |digests: &str| {
            let mut texts = self.texts(now.1).into_iter();
            texts.any(|text| {
                digests
                    .split(' ')
                    .any(|digest| digest == self.of_text(&text))
            })
        };
        // In a part that was to stay as it is, each field that changes is a difference.
        let changed = || {
            let mut fields = diff(now.0, now.1);
            fields
                .retain(|field| !(tolerance.unknowns && field.after == Some(FieldValue::Unknown)));
            fields.retain(|field| !(tolerance.new_fields && field.before.is_none()));
            let below = |inner: String| match inner.chars().next() {
                Some(first) if first != '[' && !path.is_empty() => format!("{path}.{inner}"),
                _ => format!("{path}{inner}"),
            };
            fields.into_iter().map(|field| below(field.path)).collect()
        };
        match (shown, now.1.map(Value::expose)) {
            (Some(ValueDigest::Any), _) => Vec::new(),
            (_, Some(View::Unknown)) if tolerance.unknowns => Vec::new(),

            (None, _) => changed(),
            (Some(ValueDigest::Known(digests)), _)
                if is_one_of(digests.trim_start_matches(UNCHANGED)) =>
            {
                Vec::new()
            }
            (Some(ValueDigest::Known(digests)), _) if digests.starts_with(UNCHANGED) => changed(),
            _ if tolerance.unchanged_parts && now.is_unchanged() => Vec::new(),
            (Some(ValueDigest::Map(fields)), None | Some(View::Mapping(_))) => {
                let keys: BTreeSet<&String> = fields.keys().chain(now.keys()).collect();
                let of = |key: &String| {
                    self.compare(
                        &field_path(path, key),
                        fields.get(key),
                        now.field(key),
                        tolerance,
                    )
                };
                keys.into_iter().flat_map(of).collect()
            }
            (Some(ValueDigest::List(shown)), None | Some(View::Sequence(_))) => {
                self.compare_lists(path, shown, now, tolerance)
            }
            _ => here(),
        }
    }

    fn compare_lists(
        &self,
        path: &str,
        shown: &[ValueDigest],
        now: Sides<'_>,
        tolerance: Tolerance,
    ) -> Vec<String> {
        let count = items(now.1).len();
        let at = |index: usize| match shown.get(index) {
            Some(one) if index < count => self.compare(
                &format!("{path}[{index}]"),
                Some(one),
                now.item(index),
                tolerance,
            ),
            _ => vec![format!("{path}[{index}]")],
        };
        let in_order: Vec<String> = (0..count.max(shown.len())).flat_map(at).collect();
        if in_order.is_empty() || !(tolerance.new_fields || shown.iter().any(ValueDigest::has_any))
        {
            return in_order;
        }
        // The members of a set fall into another order once all of them are known.
        let fits = |one: &ValueDigest, index| {
            self.compare("", Some(one), now.item(index), tolerance)
                .is_empty()
        };
        let has_room =
            count <= shown.len() || shown.iter().any(ValueDigest::is_unknown_dynamic_block);
        let are_all_there = shown
            .iter()
            .all(|one| one.is_unknown_dynamic_block() || (0..count).any(|index| fits(one, index)));
        let were_all_shown =
            || has_room && (0..count).all(|index| shown.iter().any(|one| fits(one, index)));
        match are_all_there && (tolerance.new_fields || were_all_shown()) {
            true => Vec::new(),
            false => in_order,
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{Value as Json, json};

    use super::*;

    /// `"?"` is unknown, and text that starts with `!` is sensitive.
    fn value(json: &Json) -> Value {
        match json {
            Json::String(text) if text == "?" => Value::unknown(),
            Json::Array(items) => Value::tuple(items.iter().map(value).collect()),
            Json::Object(items) => Value::object(
                items
                    .iter()
                    .map(|(key, it)| (key.clone(), value(it)))
                    .collect(),
            ),
            _ => Value::from_json(json)
                .sensitive_if(json.as_str().is_some_and(|it| it.starts_with('!'))),
        }
    }

    fn differences(
        [before, shown]: [Json; 2],
        [before_now, now]: [Json; 2],
        is_partial: bool,
    ) -> Vec<String> {
        let (secrets, facts) = (
            Secrets::default(),
            ApprovalFacts {
                root: "/clone".into(),
                ..ApprovalFacts::default()
            },
        );
        let digester = Digester {
            salt: "salt",
            secrets: &secrets,
            facts: &facts,
        };
        let shown = digester.of_value(&PlannedValue::new(Some(value(&before)), value(&shown)));
        let stored = serde_json::to_string(&shown).unwrap();
        assert!(!stored.contains('!'));
        let tolerance = Tolerance {
            new_fields: is_partial,
            unknowns: false,
            unchanged_parts: false,
        };
        let now = PlannedValue::new(Some(value(&before_now)), value(&now));
        digester.differences(&serde_json::from_str(&stored).unwrap(), &now, tolerance)
    }

    #[test]
    fn a_new_thing_is_held_to_all_that_was_known_of_it() {
        let cases: [(Json, Json, &[&str]); 12] = [
            (
                json!({"a": {"b": 1, "c": "?"}}),
                json!({"a": {"b": 1, "c": [2]}}),
                &[],
            ),
            (
                json!({"a": {"b": 1, "c": "?"}}),
                json!({"a": {"b": 2, "c": 3}}),
                &["a.b"],
            ),
            (json!({"token": "!old"}), json!({"token": "!new"}), &[]),
            (
                json!({"a": 1, "encrypted": true}),
                json!({"a": 1}),
                &["encrypted"],
            ),
            (
                json!({"a": 1}),
                json!({"a": 1, "acl": {"x.y": 1}}),
                &["acl[\"x.y\"]"],
            ),
            (json!({"a": 1}), json!({"a": 1, "b": null}), &[]),
            (json!({"a": 1}), json!({"a": "?"}), &["a"]),
            (
                json!({"args": ["a", "b"]}),
                json!({"args": ["b", "a"]}),
                &["args[0]", "args[1]"],
            ),
            (json!({"set": ["m", "?"]}), json!({"set": ["a", "m"]}), &[]),
            (
                json!({"set": ["?"]}),
                json!({"set": ["a", "0.0.0.0/0"]}),
                &["set[1]"],
            ),
            (
                json!({"rule": [{"port": 1, "to": "?"}, {"port": 2, "to": "b"}]}),
                json!({"rule": [{"port": 2, "to": "b"}, {"port": 22, "to": "c"}]}),
                &["rule[0].port", "rule[1].port", "rule[1].to"],
            ),
            (
                json!({"rule": [{"port": "?"}]}),
                json!({"rule": [{"port": 1}, {"port": 2}]}),
                &[],
            ),
        ];
        for (shown, now, expected) in cases {
            assert_eq!(
                differences([Json::Null, shown.clone()], [Json::Null, now], false),
                expected,
                "{shown}"
            );
        }
    }

    #[test]
    fn an_update_is_held_to_what_it_changes_and_to_what_it_leaves() {
        let (before, after) = (
            json!({"a": 1, "b": 1, "meta": {"version": 7}}),
            json!({"a": 2, "b": 2, "meta": {"version": 7}}),
        );
        let check = |before_now: Json, now: Json| {
            differences([before.clone(), after.clone()], [before_now, now], false)
        };
        let drifted = check(
            json!({"a": 1, "b": 1, "meta": {"version": 8}}),
            json!({"a": 2, "b": 2, "meta": {"version": 8}}),
        );
        assert!(drifted.is_empty());
        assert!(
            check(
                json!({"a": 2, "b": 1, "meta": {"version": 7}}),
                after.clone()
            )
            .is_empty()
        );
        assert_eq!(
            check(
                before.clone(),
                json!({"a": 1, "b": 2, "meta": {"version": 7}})
            ),
            ["a"]
        );
        assert_eq!(
            check(
                before.clone(),
                json!({"a": 2, "b": 2, "meta": {"version": 9}})
            ),
            ["meta.version"]
        );
    }

    #[test]
    fn a_partial_plan_may_gain_fields_but_not_change_those_it_showed() {
        let shown = || [Json::Null, json!({"image": "a", "env": [{"name": "x"}]})];
        let more = json!({"image": "a", "tls": true, "env": [{"name": "url"}, {"name": "x"}]});
        assert!(differences(shown(), [Json::Null, more], true).is_empty());
        assert_eq!(
            differences(
                shown(),
                [Json::Null, json!({"image": "b", "env": [{"name": "x"}]})],
                true
            ),
            ["image"]
        );
    }
}
