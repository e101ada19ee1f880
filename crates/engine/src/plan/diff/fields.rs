//! The fields in which two values differ.

use std::collections::{BTreeMap, BTreeSet};

use stack_hcl_parse::eval::{Value, View};

use super::members;
use super::path::field_path;
use crate::plan::model::{FieldChange, FieldValue, Member};

/// One entry for each leaf that differs. Where either side is sensitive both are hidden, as an old
/// secret is still a secret. A null and a missing field are the same.
pub(crate) fn diff(before: Option<&Value>, after: Option<&Value>) -> Vec<FieldChange> {
    Comparison::default().of(before, after)
}

/// As [`diff`], but a null is a value.
pub(super) fn diff_with_nulls(before: &Value, after: &Value) -> Vec<FieldChange> {
    let comparison = Comparison {
        counts_nulls: true,
        fields: Vec::new(),
    };
    comparison.of(Some(before), Some(after))
}

#[derive(Default)]
struct Comparison {
    counts_nulls: bool,
    fields: Vec<FieldChange>,
}

impl Comparison {
    fn of(mut self, before: Option<&Value>, after: Option<&Value>) -> Vec<FieldChange> {
        self.values("", before, after);
        self.fields
    }

    fn values(&mut self, path: &str, before: Option<&Value>, after: Option<&Value>) {
        let is_set = |value: &&Value| self.counts_nulls || !value.is_null();
        let (before, after) = (before.filter(is_set), after.filter(is_set));
        let sensitive = before.into_iter().chain(after).any(Value::is_sensitive);
        if !sensitive {
            match (before.map(Value::expose), after.map(Value::expose)) {
                (None, None) => return,
                (Some(View::Mapping(old)), Some(View::Mapping(new))) => {
                    return self.mappings(path, old, new);
                }
                (None, Some(View::Mapping(new))) if has_content(new.values()) => {
                    return self.mappings(path, &BTreeMap::new(), new);
                }
                (Some(View::Mapping(old)), None) if has_content(old.values()) => {
                    return self.mappings(path, old, &BTreeMap::new());
                }
                (Some(View::Sequence(old)), Some(View::Sequence(new))) => {
                    return self.sequences(path, old, new);
                }
                (None, Some(View::Sequence(new))) if has_content(new) => {
                    return self.sequences(path, &[], new);
                }
                (Some(View::Sequence(old)), None) if has_content(old) => {
                    return self.sequences(path, old, &[]);
                }
                _ => {}
            }
        }
        if let (Some(old), Some(new)) = (before, after)
            && old
                .expose_json()
                .is_some_and(|old| Some(old) == new.expose_json())
        {
            return;
        }
        let hidden = before.into_iter().chain(after).any(Value::has_sensitive);
        let [before, after] = [before, after].map(|side| Some(field_value(side?, hidden)));
        self.fields.push(FieldChange::new(path, before, after));
    }

    fn mappings(
        &mut self,
        path: &str,
        old: &BTreeMap<String, Value>,
        new: &BTreeMap<String, Value>,
    ) {
        for key in old.keys().chain(new.keys()).collect::<BTreeSet<_>>() {
            self.values(&field_path(path, key), old.get(key), new.get(key));
        }
    }

    /// A member is listed under its new index, or its old one if it is removed.
    fn sequences(&mut self, path: &str, old: &[Value], new: &[Value]) {
        let has_several = old.len().max(new.len()) > 1;
        for (from, to) in members::matched(old, new) {
            let path = format!("{path}[{}]", to.or(from).unwrap_or_default());
            let (before, after) = (from.and_then(|i| old.get(i)), to.and_then(|i| new.get(i)));
            let first = self.fields.len();
            self.values(&path, before, after);
            let Some((before, after)) = before.zip(after).filter(|_| self.fields.len() > first)
            else {
                continue;
            };
            let member = Member {
                unchanged: members::identity(before, after, has_several),
                path,
            };
            // An only member that holds others is just a step on the way to them.
            let needs_it = |field: &&mut FieldChange| {
                let below = field.path.get(member.path.len()..).unwrap_or_default();
                !member.unchanged.is_empty() && (has_several || !below.contains("]."))
            };
            for field in self.fields.iter_mut().skip(first).filter(needs_it) {
                field.members.insert(0, member.clone());
            }
        }
    }
}

fn has_content<'a>(items: impl IntoIterator<Item = &'a Value>) -> bool {
    items.into_iter().any(|item| !item.is_null())
}

fn field_value(value: &Value, hidden: bool) -> FieldValue {
    match value.expose_json() {
        None => FieldValue::Unknown,
        Some(_) if hidden => FieldValue::Sensitive,
        Some(json) => FieldValue::Known(json),
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn lines(before: Option<&Value>, after: Option<&Value>) -> Vec<String> {
        let side = |side: Option<FieldValue>| match side {
            None => "-".to_owned(),
            Some(FieldValue::Known(json)) => json.to_string(),
            Some(other) => format!("{other:?}"),
        };
        let line = |c: FieldChange| format!("{}: {} > {}", c.path, side(c.before), side(c.after));
        diff(before, after).into_iter().map(line).collect()
    }

    fn between(before: serde_json::Value, after: serde_json::Value) -> Vec<String> {
        lines(
            Some(&Value::from_json(&before)),
            Some(&Value::from_json(&after)),
        )
    }

    fn holding(value: Value) -> Value {
        Value::object([("a".to_owned(), value)].into())
    }

    #[test]
    fn only_leaves_that_differ_are_listed() {
        assert_eq!(
            between(
                json!({"a": {"x.y": 1, "same": 2}, "gone": [true], "nothing": null}),
                json!({"a": {"x.y": 3, "same": 2}, "new": {}})
            ),
            [r#"a["x.y"]: 1 > 3"#, "gone[0]: true > -", "new: - > {}"]
        );
    }

    #[test]
    fn an_inserted_element_does_not_shift_the_rest() {
        assert_eq!(
            between(json!(["b", "c"]), json!(["a", "b", "c"])),
            [r#"[0]: - > "a""#]
        );
    }

    #[test]
    fn named_elements_pair_by_name() {
        assert_eq!(
            between(
                json!([{"name": "b", "v": 1}]),
                json!([{"name": "a"}, {"name": "b", "v": 2}])
            ),
            [r#"[0].name: - > "a""#, "[1].v: 1 > 2"]
        );
    }

    #[test]
    fn a_new_order_is_a_change() {
        let (a, b) = (json!({"name": "a"}), json!({"name": "b"}));
        assert_eq!(between(json!([a, b]), json!([b, a])).len(), 2);
    }

    #[test]
    fn a_secret_hides_both_sides_and_an_equal_one_is_no_change() {
        let old = holding(Value::string("old"));
        let new = holding(Value::string("new").sensitive());
        assert_eq!(lines(Some(&old), Some(&new)), ["a: Sensitive > Sensitive"]);
        assert!(lines(Some(&holding(Value::string("new"))), Some(&new)).is_empty());
        assert_eq!(
            lines(Some(&new), Some(&Value::int(1))),
            [": Sensitive > Sensitive"]
        );
    }

    #[test]
    fn an_unknown_is_always_a_change() {
        let unknown = holding(Value::tuple(vec![Value::unknown()]));
        assert_eq!(lines(None, Some(&unknown)), ["a[0]: - > Unknown"]);
        assert_eq!(
            lines(Some(&unknown), Some(&unknown)),
            ["a[0]: Unknown > Unknown"]
        );
    }

    #[test]
    fn members_that_swap_a_field_are_removed_and_added_whole() {
        let rule = |cidr, port| json!({"cidr": cidr, "port": port});
        assert_eq!(
            between(
                json!([rule("any", 8080), rule("office", 22)]),
                json!([rule("any", 22), rule("office", 8080)])
            ),
            [
                r#"[0].cidr: "any" > -"#,
                "[0].port: 8080 > -",
                r#"[1].cidr: "office" > -"#,
                "[1].port: 22 > -",
                r#"[0].cidr: - > "any""#,
                "[0].port: - > 22",
                r#"[1].cidr: - > "office""#,
                "[1].port: - > 8080",
            ]
        );
    }

    #[test]
    fn a_changed_member_is_found_by_content_and_says_which_it_is() {
        let rule = |port, cidr| json!({"from": port, "to": port, "cidrs": [cidr], "note": ""});
        let old = Value::from_json(&json!({"in": [rule(80, "a"), rule(22, "b"), rule(1, "c")]}));
        let new = Value::from_json(&json!({"in": [rule(22, "any"), rule(1, "c")]}));
        let fields = diff(Some(&old), Some(&new));
        let changed = fields.iter().filter(|field| field.after.is_some());
        assert_eq!(
            json!(Vec::from_iter(changed)),
            json!([{
                "path": "in[0].cidrs[0]",
                "before": {"kind": "known", "value": "b"},
                "after": {"kind": "known", "value": "any"},
                "forces_replacement": false,
                "members": [{"path": "in[0]", "unchanged": {"from": 22, "to": 22}}],
            }])
        );
    }

    #[test]
    fn a_member_that_only_loses_a_blank_field_stays() {
        assert_eq!(
            between(
                json!([{"port": 1}, {"port": 2, "note": ""}]),
                json!([{"port": 2}, {"port": 3}])
            ),
            ["[0].port: 1 > -", r#"[0].note: "" > -"#, "[1].port: - > 3"]
        );
    }

    #[test]
    fn a_member_is_never_identified_by_a_secret() {
        let member = |port, is_marked| {
            let token = Value::string("hush").sensitive_if(is_marked);
            let fields = [("port", Value::int(port)), ("token", token)];
            let fields = fields.map(|(name, value)| (name.to_owned(), value));
            Value::tuple(vec![Value::object(fields.into())])
        };
        for (old, new) in [(true, false), (false, true)] {
            let fields = diff(Some(&member(1, old)), Some(&member(2, new)));
            assert_eq!(fields.len(), 1);
            assert_eq!(fields[0].members, []);
        }
    }
}
