//! A release's objects as the document that policies read and `stack render` prints.

use serde_json::Value as Json;
use stack_hcl_parse::eval::{Value, View};

use super::changes::Comparison;
use super::manifest::Object;
use super::masking::{self, OtherRenderings};
use super::yaml;
use crate::plan::{Document, Format, Sends, StagePlan, masked_json};
use crate::secrets::{MASK, Secrets};

/// `definitions` are those of `crds/`. If an object cannot be read, `plan` gets a note instead.
pub(crate) fn of(comparison: &Comparison, definitions: &[Object], plan: &mut StagePlan) -> Sends {
    let (mut document, mut masked) = (Document::new(Format::Yaml, String::new()), String::new());
    let unvalued = definitions.iter().map(|it| (it, None));
    let templated = (comparison.new.all()).map(|it| (it, comparison.with_other_secrets(it)));
    for (object, secret) in unvalued.chain(templated) {
        if object.is_opaque() {
            let address = object.address();
            (plan.notes).push(format!("{address} cannot be read as a Kubernetes object"));
            return Sends::Unknown;
        }
        let others = OtherRenderings {
            varying: Vec::new(),
            secret,
        };
        let field = |(key, json): (&String, &Json)| {
            let marks = match key.as_str() {
                "apiVersion" | "kind" => Value::null(),
                "data" | "stringData" if object.is_secret() => masking::all_leaves(json),
                _ => masking::mark(json, &others.at(key.as_str()), comparison.secrets),
            };
            (key.clone(), hidden(json, &marks, &document.secrets))
        };
        let fields = object.body.as_object().into_iter().flatten();
        let shown = masked_json(&fields.map(field).collect(), comparison.secrets);
        masked += &format!("---\n{}", yaml::in_block_style(&shown));
        document.text += &format!("---\n{}", yaml::in_block_style(&object.body));
    }
    masking::add_secret_data(comparison.new, &document.secrets);
    document.masked = Some(masked);
    document.into()
}

/// `json` without the parts that are sensitive in `marks`. Those are added to `found`.
fn hidden(json: &Json, marks: &Value, found: &Secrets) -> Json {
    match (json, marks.expose()) {
        _ if marks.is_sensitive() => {
            found.add_value(marks);
            MASK.into()
        }
        (Json::Array(items), View::Sequence(marks)) => (items.iter().zip(marks))
            .map(|(item, marks)| hidden(item, marks, found))
            .collect(),
        (Json::Object(entries), View::Mapping(marks)) => (entries.iter())
            .map(|(key, item)| match marks.get(key.as_str()) {
                Some(marks) => (key.clone(), hidden(item, marks, found)),
                None => (key.clone(), MASK.into()),
            })
            .collect(),
        _ => json.clone(),
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::kinds::helm::kubernetes::Manifest;
    use crate::plan::StageAction;

    fn manifest(derived: &str) -> Manifest {
        let text = format!(
            "{{apiVersion: v1, kind: Secret, metadata: {{name: s}}, stringData: {{k: own-password}}}}
---
{{apiVersion: v1, kind: ConfigMap, metadata: {{name: c}}, data: {{a: {derived}, b: plain}}}}"
        );
        Manifest::parse(&text, "ns")
    }

    fn sends(new: &Manifest, secret: Option<&Manifest>) -> (Sends, Vec<String>) {
        let mut plan = StagePlan::new("helm.a".parse().unwrap(), StageAction::Create);
        let secrets = Secrets::default();
        let comparison = Comparison {
            secret,
            ..Comparison::of(new, &secrets)
        };
        (of(&comparison, &[], &mut plan), plan.notes)
    }

    #[test]
    fn secrets_and_what_is_made_of_them_are_hidden() {
        let (new, other) = (manifest("MADE-OF-IT"), manifest("QQQQ"));
        let Sends::Document(document) = sends(&new, Some(&other)).0 else {
            panic!("there is no document");
        };
        let bodies = Vec::from_iter(new.all().map(|it| it.body.clone()));
        assert_eq!(yaml::documents(&document.text), Ok(bodies));
        let masked = yaml::documents(document.masked.as_ref().unwrap()).unwrap();
        assert_eq!(masked[0]["data"], json!({"k": MASK}));
        assert_eq!(masked[1]["data"], json!({"a": MASK, "b": "plain"}));
        assert_eq!(
            document.secrets.mask("own-password MADE-OF-IT plain"),
            "(sensitive) (sensitive) plain"
        );

        // The chart refuses other secrets, so any field may hold one.
        let Sends::Document(document) = sends(&new, Some(&Manifest::default())).0 else {
            panic!("there is no document");
        };
        assert!(!document.masked.as_ref().unwrap().contains("MADE-OF-IT"));
    }

    #[test]
    fn an_object_that_cannot_be_read_is_not_left_out_quietly() {
        let (sends, notes) = sends(&Manifest::parse("kind: Odd\na: b: c\n", "ns"), None);
        assert!(matches!(sends, Sends::Unknown));
        assert!(notes[0].starts_with("Odd/"));
    }
}
