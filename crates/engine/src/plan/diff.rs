//! The fields in which two values differ.

use std::collections::{BTreeMap, BTreeSet};

use similar::{Algorithm, DiffOp};
use stack_hcl_parse::eval::{Value, View};

use super::model::{FieldChange, FieldValue};

/// One entry for each leaf that differs. Where either side is sensitive both are hidden, as an old
/// secret is still a secret. A null and a missing field are the same.
pub(crate) fn diff(before: Option<&Value>, after: Option<&Value>) -> Vec<FieldChange> {
    let mut changes = Vec::new();
    compare("", before, after, &mut changes);
    changes
}

/// `a.b`, or `a["b.c"]` for a key that would not read as one step.
pub(super) fn field_path(parent: &str, key: &str) -> String {
    let plain = |c: char| c.is_alphanumeric() || matches!(c, '_' | '-');
    if key.is_empty() || !key.chars().all(plain) {
        format!("{parent}[{}]", serde_json::Value::from(key))
    } else if parent.is_empty() {
        key.to_owned()
    } else {
        format!("{parent}.{key}")
    }
}

fn compare(path: &str, before: Option<&Value>, after: Option<&Value>, out: &mut Vec<FieldChange>) {
    let before = before.filter(|value| !value.is_null());
    let after = after.filter(|value| !value.is_null());
    let sensitive = before.into_iter().chain(after).any(Value::is_sensitive);
    if !sensitive {
        match (before.map(Value::expose), after.map(Value::expose)) {
            (None, None) => return,
            (Some(View::Mapping(old)), Some(View::Mapping(new))) => {
                return compare_mappings(path, old, new, out);
            }
            (None, Some(View::Mapping(new))) if has_content(new.values()) => {
                return compare_mappings(path, &BTreeMap::new(), new, out);
            }
            (Some(View::Mapping(old)), None) if has_content(old.values()) => {
                return compare_mappings(path, old, &BTreeMap::new(), out);
            }
            (Some(View::Sequence(old)), Some(View::Sequence(new))) => {
                return compare_sequences(path, old, new, out);
            }
            (None, Some(View::Sequence(new))) if has_content(new) => {
                return compare_sequences(path, &[], new, out);
            }
            (Some(View::Sequence(old)), None) if has_content(old) => {
                return compare_sequences(path, old, &[], out);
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
    out.push(FieldChange {
        path: path.to_owned(),
        before: before.map(|value| field_value(value, hidden)),
        after: after.map(|value| field_value(value, hidden)),
        forces_replacement: false,
    });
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

fn compare_mappings(
    path: &str,
    old: &BTreeMap<String, Value>,
    new: &BTreeMap<String, Value>,
    out: &mut Vec<FieldChange>,
) {
    for key in old.keys().chain(new.keys()).collect::<BTreeSet<_>>() {
        compare(&field_path(path, key), old.get(key), new.get(key), out);
    }
}

/// An element is listed under its new index, or its old one if it is removed.
fn compare_sequences(path: &str, old: &[Value], new: &[Value], out: &mut Vec<FieldChange>) {
    let named = names(old).zip(names(new));
    let by_name = named.is_some();
    let (old_keys, new_keys) = named.unwrap_or_else(|| (contents(old), contents(new)));
    let mut visit = |from: Option<usize>, to: Option<usize>| {
        let index = to.or(from).unwrap_or_default();
        let (before, after) = (from.and_then(|i| old.get(i)), to.and_then(|i| new.get(i)));
        compare(&format!("{path}[{index}]"), before, after, out);
    };
    for operation in similar::capture_diff_slices(Algorithm::Myers, &old_keys, &new_keys) {
        let (mut from, mut to) = (operation.old_range(), operation.new_range());
        let holds_secret = |items: &[Value]| items.iter().any(Value::has_sensitive);
        // A renamed secret stays paired, so that its old value is hidden too.
        let unrelated = by_name
            && !matches!(operation, DiffOp::Equal { .. })
            && !new.get(to.clone()).is_some_and(holds_secret);
        if unrelated {
            from.for_each(|index| visit(Some(index), None));
            to.for_each(|index| visit(None, Some(index)));
            continue;
        }
        while !from.is_empty() || !to.is_empty() {
            visit(from.next(), to.next());
        }
    }
}

/// Each element's `name`, if all have one of their own.
fn names(items: &[Value]) -> Option<Vec<Option<String>>> {
    let name = |item: &Value| match item.get("name")?.expose() {
        View::String(name) => Some(name.to_owned()),
        _ => None,
    };
    let names: Vec<_> = items.iter().map(name).collect();
    let distinct: BTreeSet<_> = names.iter().flatten().collect();
    (distinct.len() == names.len()).then_some(names)
}

fn contents(items: &[Value]) -> Vec<Option<String>> {
    let text = |item: &Value| item.expose_json().map(|json| json.to_string());
    items.iter().map(text).collect()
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
}
