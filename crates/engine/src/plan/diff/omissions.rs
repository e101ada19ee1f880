//! Checks a list of changed fields against the two values that it was made from. It counts leaves
//! and matches nothing, so it does not share the mistakes of the comparison that it checks.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::LazyLock;

use regex::Regex;
use stack_hcl_parse::eval::Value;

use super::path::{is_within, leaves};
use crate::plan::model::{FieldChange, FieldValue};

/// The paths at which a value comes or goes, and `fields` neither show nor mask it.
pub(crate) fn omitted(before: &Value, after: &Value, fields: &[FieldChange]) -> BTreeSet<String> {
    let mut gained: BTreeMap<(String, Option<String>), isize> = BTreeMap::new();
    let mut count = |path: &str, value: &Value, step: isize| {
        for (path, leaf) in leaves(path, value) {
            let text = leaf.expose_json().map(|json| json.to_string());
            *gained.entry((without_indices(&path), text)).or_default() += step;
        }
    };
    count("", before, -1);
    count("", after, 1);
    let mut hidden = Vec::new();
    for field in fields {
        for (side, step) in [(&field.before, 1), (&field.after, -1)] {
            match side {
                Some(FieldValue::Known(json)) => count(&field.path, &Value::from_json(json), step),
                Some(_) => hidden.push((without_indices(&field.path), step)),
                None => {}
            }
        }
    }
    gained.retain(|(path, _), count| {
        let hides =
            |(parent, step): &(String, isize)| *step * *count < 0 && is_within(path, parent);
        *count != 0 && !hidden.iter().any(hides)
    });
    gained.into_keys().map(|(path, _)| path).collect()
}

fn without_indices(path: &str) -> String {
    static INDEX: LazyLock<Option<Regex>> = LazyLock::new(|| Regex::new(r"\[\d+\]").ok());
    match &*INDEX {
        Some(index) => index
            .replace_all(path, "")
            .trim_start_matches('.')
            .to_owned(),
        None => path.to_owned(),
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use serde_json::json;

    use super::*;
    use crate::plan::diff::fields::diff;

    fn values() -> impl Strategy<Value = Value> {
        let leaf = prop_oneof![
            6 => (0..4i64).prop_map(Value::int),
            1 => Just(Value::null()),
            1 => Just(Value::unknown()),
            1 => (0..4i64).prop_map(|number| Value::int(number).sensitive()),
            2 => "[ab]?".prop_map(Value::string),
        ];
        leaf.prop_recursive(4, 40, 4, |inner| {
            let entries = prop::collection::btree_map("name|a|b|c\\.d", inner.clone(), 0..4);
            let items = prop::collection::vec(inner, 0..4);
            prop_oneof![
                entries.prop_map(Value::object),
                items.prop_map(Value::tuple)
            ]
        })
    }

    proptest! {
        #[test]
        fn a_comparison_omits_nothing(before in values(), after in values()) {
            let fields = diff(Some(&before), Some(&after));
            prop_assert_eq!(omitted(&before, &after, &fields), BTreeSet::new());
        }
    }

    #[test]
    fn each_field_that_is_left_out_is_found() {
        let before = Value::from_json(&json!({"a": [{"b": 1}], "gone": true, "same": 1}));
        let after = Value::from_json(&json!({"a": [{"b": 2}], "new": "x", "same": 1}));
        for (index, path) in ["a.b", "gone", "new"].into_iter().enumerate() {
            let mut fields = diff(Some(&before), Some(&after));
            fields.remove(index);
            assert_eq!(omitted(&before, &after, &fields), [path.to_owned()].into());
        }
    }
}
