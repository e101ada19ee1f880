//! A stage's jobs as the document that policies read and `stack render` prints.

use serde_json::{Value as Json, json};
use stack_hcl_parse::eval::Value;

use super::fields::{self, FieldPath};
use crate::plan::{Document, Format, masked_json};
use crate::secrets::{MASK, Secrets};

/// Each job, given with its sensitive fields, has the shape that `nomad job run -output` prints
/// and that `-json` takes.
pub(crate) fn of<'a>(
    jobs: impl IntoIterator<Item = (&'a Json, &'a [FieldPath])>,
    secrets: &Secrets,
) -> Document {
    let text = |job: &Json| format!("{:#}\n", json!({ "Job": job }));
    let mut document = Document::new(Format::Json, String::new());
    let mut masked_text = String::new();
    for (job, sensitive) in jobs {
        let mut masked = job.clone();
        for path in sensitive {
            if let Some(field) = fields::find_mut(&mut masked, path) {
                let secret = Value::from_json(&std::mem::replace(field, MASK.into()));
                document.secrets.add_value(&secret.sensitive());
            }
        }
        document.parts.push(text(job));
        masked_text += &text(&masked_json(&masked, secrets));
    }
    document.text = document.parts.concat();
    document.masked = Some(masked_text);
    document
}
