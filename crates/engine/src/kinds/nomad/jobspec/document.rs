//! A job as the document that policies read and `stack render` prints.

use serde_json::{Value as Json, json};
use stack_hcl_parse::eval::Value;

use super::fields::{self, FieldPath};
use crate::plan::{Document, Format, masked_json};
use crate::secrets::{MASK, Secrets};

/// It has the shape that `nomad job run -output` prints, and that `-json` takes.
pub(crate) fn of(job: &Json, sensitive: &[FieldPath], secrets: &Secrets) -> Document {
    let text = |job: &Json| format!("{:#}\n", json!({ "Job": job }));
    let mut document = Document::new(Format::Json, text(job));
    let mut masked = job.clone();
    for path in sensitive {
        if let Some(field) = fields::find_mut(&mut masked, path) {
            let secret = Value::from_json(&std::mem::replace(field, MASK.into()));
            document.secrets.add_value(&secret.sensitive());
        }
    }
    document.masked = Some(text(&masked_json(&masked, secrets)));
    document
}
