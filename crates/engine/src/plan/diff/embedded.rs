//! Compares text that holds a JSON or YAML document by its structure.

use serde_json::Value as Json;
use stack_hcl_parse::eval::Value;
use std::collections::BTreeMap;

use super::fields::diff_with_nulls;
use crate::plan::model::{FieldChange, FieldValue};

impl FieldValue {
    /// The object or list that the text holds as JSON, unless parsing it would lose a repeated key.
    #[doc(hidden)]
    pub fn json_document(&self) -> Option<Json> {
        let text = self.text()?;
        let document: Json = serde_json::from_str(text).ok()?;
        let is_whole = || quotes(text) == quotes(&document.to_string());
        ((document.is_object() || document.is_array()) && is_whole()).then_some(document)
    }

    fn text(&self) -> Option<&str> {
        match self {
            Self::Known(json) => json.as_str(),
            _ => None,
        }
    }
}

impl FieldChange {
    /// The changes inside the JSON document that both sides hold.
    #[doc(hidden)]
    pub fn as_json(&self) -> Option<Vec<FieldChange>> {
        let [old, new] = [&self.before, &self.after].map(|side| side.as_ref()?.json_document());
        Some(inside(&old?, &new?))
    }

    /// The changes inside the YAML mapping that both sides hold. `None` if a comment changes, or
    /// a word that those changes do not show. Parsing drops tags such as `!Ref`, and reads `0755`
    /// and `755` alike.
    #[doc(hidden)]
    pub fn as_yaml(&self) -> Option<Vec<FieldChange>> {
        let (old, new) = (self.before.as_ref()?.text()?, self.after.as_ref()?.text()?);
        let mapping = |text: &str| (serde_saphyr::from_str(text).ok()).filter(Json::is_object);
        let fields = inside(&mapping(old)?, &mapping(new)?);
        let values = fields
            .iter()
            .flat_map(|it| it.before.iter().chain(&it.after));
        let values = values.filter_map(|value| match value {
            FieldValue::Known(Json::String(text)) => Some(text.clone()),
            FieldValue::Known(json) => Some(json.to_string()),
            _ => None,
        });
        let shown = Vec::from_iter(values.chain(fields.iter().map(|it| it.path.replace('.', " "))));
        let mut gained: BTreeMap<&str, isize> = BTreeMap::new();
        for (text, step) in [(old, -1), (new, 1)] {
            words(text).for_each(|word| *gained.entry(word).or_default() += step);
        }
        for word in shown.iter().flat_map(|text| words(text)) {
            gained.remove(word);
        }
        let shows_all = gained.values().all(|count| *count == 0);
        (shows_all && comments(old).eq(comments(new))).then_some(fields)
    }
}

fn inside(old: &Json, new: &Json) -> Vec<FieldChange> {
    diff_with_nulls(&Value::from_json(old), &Value::from_json(new))
}

/// How many quotes open or close a string.
fn quotes(json: &str) -> usize {
    let unescaped = json.replace(r"\\", "").replace(r#"\""#, "");
    unescaped.matches('"').count()
}

fn words(yaml: &str) -> impl Iterator<Item = &str> {
    let words = yaml.split(|c: char| c.is_whitespace() || ":,[]{}\"'".contains(c));
    words.filter(|word| !matches!(*word, "" | "-"))
}

fn comments(yaml: &str) -> impl Iterator<Item = &str> {
    yaml.lines()
        .filter_map(|line| Some(line.split_once('#')?.1))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn change(old: &str, new: &str) -> FieldChange {
        let [old, new] = [old, new].map(|text| Some(FieldValue::Known(text.into())));
        FieldChange::new("text", old, new)
    }

    fn paths(fields: Option<Vec<FieldChange>>) -> Option<Vec<String>> {
        Some(fields?.into_iter().map(|field| field.path).collect())
    }

    #[test]
    fn json_is_compared_however_it_is_escaped_or_laid_out() {
        let old = r#"{"q":"a \u003e \"b\"\\","n":1,"list":[1]}"#;
        let new = "{\n \"list\": [1], \"n\": 2, \"none\": null, \"q\": \"a > \\\"b\\\"\\\\\"\n}\n";
        assert_eq!(paths(change(old, new).as_json()).unwrap(), ["n", "none"]);
    }

    #[test]
    fn text_that_would_lose_something_is_not_a_document() {
        let repeated = r#"{"Action": "*", "Action": "read"}"#;
        assert_eq!(change(r#"{"Action": "read"}"#, repeated).as_json(), None);
        assert_eq!(change("1", "2").as_json(), None);
        assert_eq!(change("#cloud-config\na: 1\n", "a: 1\n").as_yaml(), None);
        assert_eq!(change("a: 1\n", "a: 2\na: 1\n").as_yaml(), None);
        for (old, new) in [("!Sub A", "!Ref A"), ("1.1", "1.10"), ("true", "yes")] {
            let shown = change(&format!("a: {old}\n"), &format!("a: {new}\n")).as_yaml();
            assert!(shown.is_none_or(|fields| !fields.is_empty()), "{old}");
        }
    }

    #[test]
    fn yaml_is_compared_however_it_is_quoted_or_ordered() {
        let change = change("b: [x, z]\na: 1\n", "\"a\": 2\n\"b\":\n- \"x\"\n- \"z\"\n");
        assert_eq!(paths(change.as_yaml()).unwrap(), ["a"]);
    }
}
