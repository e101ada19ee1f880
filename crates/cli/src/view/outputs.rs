//! The stack's outputs, in the forms that `terraform output` has.

use serde_json::{Value as Json, json};
use stack_hcl_parse::eval::{Value, View};
use stack_hcl_parse::syntax::Diagnostic;

use super::text::{Line, Page, Tone};

/// Lists the outputs as `name = value`, with sensitive values masked.
pub(crate) fn listing(outputs: &[(String, Value)]) -> Page {
    let mut page = Page::new();
    for (name, value) in outputs {
        let lead = Line::of(Tone::Plain, name).faint(" = ");
        page.append(lines(lead, &value.masked()));
    }
    page
}

/// Shows a value that was asked for by name, even if it is sensitive.
pub(crate) fn exposed(value: &Value) -> Page {
    let unmarked = value
        .expose_json()
        .filter(|_| value.has_sensitive())
        .map(|json| Value::from_json(&json));
    lines(Line::new(), &unmarked.as_ref().unwrap_or(value).masked())
}

/// Makes a page of `text`, without wrapping. Its first line follows `lead`.
pub(crate) fn lines(mut lead: Line, text: &str) -> Page {
    let line = |line| std::mem::take(&mut lead).plain(line);
    text.lines().map(line).collect()
}

pub(crate) fn exposed_raw(name: &str, value: &Value) -> Result<String, Diagnostic> {
    let what = match value.expose() {
        View::String(text) => return Ok(text.to_owned()),
        View::Number(number) => return Ok(number.to_string()),
        View::Bool(flag) => return Ok(flag.to_string()),
        View::Unknown => return Err(not_known(name)),
        View::Null => "null",
        View::Sequence(_) => "a list",
        View::Mapping(_) => "an object",
    };
    Err(Diagnostic::error(format!(
        "--raw prints a string, a number or a bool, and `{name}` is {what}"
    ))
    .with_help("use --json for any value"))
}

pub(crate) fn exposed_json(name: &str, value: &Value) -> Result<Json, Diagnostic> {
    value.expose_json().ok_or_else(|| not_known(name))
}

/// The document of `terraform output -json`, with sensitive values included.
pub(crate) fn exposed_document(outputs: &[(String, Value)]) -> Json {
    document(outputs, Value::expose_json)
}

/// The document of `terraform output -json`, without the `value` of a sensitive output.
pub(crate) fn masked_document(outputs: &[(String, Value)]) -> Json {
    document(outputs, |value| {
        value.expose_json().filter(|_| !value.has_sensitive())
    })
}

fn document(outputs: &[(String, Value)], shown: impl Fn(&Value) -> Option<Json>) -> Json {
    let entry = |(name, value): &(String, Value)| {
        let mut entry = json!({ "sensitive": value.has_sensitive(), "type": value.ty().to_json() });
        if let Some(json) = shown(value) {
            entry["value"] = json;
        }
        (name.clone(), entry)
    };
    Json::Object(outputs.iter().map(entry).collect())
}

fn not_known(name: &str) -> Diagnostic {
    Diagnostic::error(format!("`{name}` is not known yet")).with_help("run `stack apply` first")
}
