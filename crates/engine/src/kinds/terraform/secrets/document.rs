//! What `show -json` prints of a plan, as the document that policies read.

use serde_json::Value as Json;
use stack_hcl_parse::eval::Value;

use crate::kinds::terraform::formats::json::marked;
use crate::plan::{Document, Format};
use crate::secrets::Secrets;

/// The keys of a value, and of the marks beside it that say which parts are sensitive.
const MARKED: [(&str, &str); 4] = [
    ("values", "sensitive_values"),
    ("before", "before_sensitive"),
    ("after", "after_sensitive"),
    ("value", "sensitive"),
];

/// `None` if it is not JSON, whose secrets could be found.
pub(crate) fn of(shown: Vec<u8>) -> Option<Document> {
    let json: Json = serde_json::from_slice(&shown).ok()?;
    let document = Document::new(Format::Json, String::from_utf8(shown).ok()?);
    add_marked(&json, &document.secrets);
    let declared = json["configuration"]["root_module"]["variables"].as_object();
    for (name, variable) in declared.into_iter().flatten() {
        if variable["sensitive"] == true {
            for value in [&json["variables"][name]["value"], &variable["default"]] {
                (document.secrets).add_value(&Value::from_json(value).sensitive());
            }
        }
    }
    Some(document)
}

/// It goes by shape, so it also reaches the prior state, the drift and nested modules.
fn add_marked(json: &Json, secrets: &Secrets) {
    match json {
        Json::Array(items) => items.iter().for_each(|it| add_marked(it, secrets)),
        Json::Object(entries) => {
            for (value, marks) in MARKED {
                if let Some((value, marks)) = entries.get(value).zip(entries.get(marks)) {
                    secrets.add_value(&marked(value, &Json::Null, marks));
                }
            }
            entries.values().for_each(|it| add_marked(it, secrets));
        }
        _ => {}
    }
}

#[test]
fn the_text_is_unchanged_and_its_secrets_are_known() {
    let shown = r#"{"variables": {"a": {"value": "in-variable"}, "b": {"value": "plain-text"}},
      "configuration": {"root_module": {"variables": {"a": {"sensitive": true}, "b": {}}}},
      "prior_state": {"values": {
        "outputs": {"o": {"sensitive": true, "value": ["in-output"]}},
        "root_module": {"child_modules": [{"resources": [
          {"values": {"key": "in-state", "id": "plain-id"}, "sensitive_values": {"key": true}}]}]}}}}"#;
    let document = of(shown.into()).unwrap();
    assert_eq!(document.text, shown);
    assert_eq!(
        (document.secrets).mask("in-variable in-output in-state plain-text plain-id"),
        "(sensitive) (sensitive) (sensitive) plain-text plain-id"
    );
}
