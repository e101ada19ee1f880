//! What a stage would send, in the form that other tools read: for policies and `stack render`.

use std::sync::Arc;

use serde_json::Value as Json;

use crate::secrets::Secrets;

/// What a driver hands over beside its plan, if its situation has `wants_document`.
#[derive(Clone, Default)]
pub(crate) enum Sends {
    /// It cannot be said. A policy lets no such plan be applied.
    #[default]
    Unknown,
    /// The plan only takes away, and its tool has no document for that.
    Nothing,
    /// Applying the plan only leads to another plan, which has the document.
    Later,
    Document(Arc<Document>),
}

impl From<Document> for Sends {
    fn from(document: Document) -> Self {
        Self::Document(Arc::new(document))
    }
}

/// It holds secrets in clear, so it has no `Debug` or `Serialize`, and is no part of a plan.
pub(crate) struct Document {
    pub format: Format,
    pub text: String,
    /// If it has any, the text is made of these, and a policy reads each by itself.
    pub parts: Vec<String>,
    /// The text with its secrets hidden, for a kind that can be rendered.
    pub masked: Option<String>,
    /// What the text holds that is secret, and that the run may not know of.
    pub secrets: Secrets,
    /// What the text lacks, beside the deferred parts of the plan.
    pub gaps: Vec<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Format {
    Json,
    Yaml,
}

impl Document {
    pub(crate) fn new(format: Format, text: String) -> Self {
        Self {
            format,
            text,
            parts: Vec::new(),
            masked: None,
            secrets: Secrets::default(),
            gaps: Vec::new(),
        }
    }
}

/// `json` with the known secrets taken out of its keys and texts.
pub(crate) fn masked_json(json: &Json, secrets: &Secrets) -> Json {
    match json {
        Json::String(text) => secrets.mask_in_plan(text).into(),
        Json::Array(items) => items.iter().map(|it| masked_json(it, secrets)).collect(),
        Json::Object(entries) => (entries.iter())
            .map(|(key, it)| (secrets.mask_in_plan(key), masked_json(it, secrets)))
            .collect(),
        other => other.clone(),
    }
}
