//! The jobs that a stage's jobspec or pack describes.

use serde_json::Value as Json;
use sha2::{Digest, Sha256};

use super::fields::{self, FieldPath, Key};
use crate::kinds::nomad::api::Submission;

#[derive(Default)]
pub(crate) struct Rendering {
    pub jobs: Vec<Rendered>,
    /// False if too much is unknown to say anything of some job.
    pub is_whole: bool,
    /// Of a pack from git.
    pub commit: Option<String>,
    pub notes: Vec<String>,
}

#[derive(Default)]
pub(crate) struct Rendered {
    /// It holds stand-ins at the `unknown` paths, which are never shown or sent.
    pub job: Json,
    pub unknown: Vec<FieldPath>,
    pub sensitive: Vec<FieldPath>,
    pub submission: Submission,
}

impl Rendered {
    /// A top-level field: `None` if it is unknown, `Some(None)` if it is left out.
    pub(crate) fn text(&self, name: &str) -> Option<Option<&str>> {
        let is_unknown = fields::covers(&self.unknown, &[Key::field(name)]);
        (!is_unknown).then(|| self.job.get(name).and_then(Json::as_str))
    }

    /// Whether it is a batch job, which Nomad's garbage collector takes once it has finished.
    pub(crate) fn ends_by_itself(&self) -> bool {
        matches!(self.job["Type"].as_str(), Some("batch" | "sysbatch"))
            && self.job["Periodic"].is_null()
            && self.job["ParameterizedJob"].is_null()
    }

    /// Whether the jobspec sets a field of this name to 0 or false. In the job's JSON, many that
    /// it leaves out look the same.
    pub(crate) fn writes_zero(&self, field: &str) -> bool {
        let mut pieces = self.submission.source.split('=');
        let mut before = pieces.next().unwrap_or_default();
        pieces.any(|after| {
            let name = std::mem::replace(&mut before, after)
                .split_whitespace()
                .next_back();
            let value = after.trim_start().trim_start_matches('"');
            name.is_some_and(|name| name.replace('_', "").eq_ignore_ascii_case(field))
                && !value.starts_with(|first| ('1'..='9').contains(&first))
                && !value.starts_with("true")
        })
    }

    /// Of all but its sensitive fields.
    pub(crate) fn digest(&self, tunnels: &[String]) -> String {
        hex::encode(Sha256::digest(
            self.fields_without(&self.sensitive, tunnels),
        ))
    }

    /// The job as a text to compare, without the fields `left_out` and the ports of `tunnels`.
    /// Empty fields do not count, as each version of the CLI prints others.
    pub(crate) fn fields_without(&self, left_out: &[FieldPath], tunnels: &[String]) -> String {
        fn add(left_out: &[FieldPath], path: &[Key], json: &Json, lines: &mut Vec<String>) {
            let is_ambient = matches!(path, [Key::Field(name)] if name.ends_with("Token"));
            if is_ambient || fields::covers(left_out, path) {
                return;
            }
            for (key, part) in fields::children(path, json) {
                add(left_out, &fields::below(path, key), part, lines);
            }
            let is_leaf = !(json.is_object() || json.is_array() || json.is_null());
            if is_leaf && !fields::is_zero(json) {
                lines.push(serde_json::json!([path, json]).to_string());
            }
        }
        let mut lines = Vec::new();
        add(left_out, &[], &self.job, &mut lines);
        lines.sort();
        (tunnels.iter()).fold(lines.join("\n"), |text, it| text.replace(it, ""))
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_digest_holds_no_secret_and_outlasts_a_new_cli() {
        let digest = |job| {
            let sensitive = vec![vec![Key::field("Key")]];
            let rendered = Rendered {
                job,
                sensitive,
                ..Rendered::default()
            };
            rendered.digest(&[])
        };
        let first = digest(json!({"ID": "a", "Key": "one"}));
        assert_eq!(first, digest(json!({"New": null, "ID": "a", "Key": "two"})));
        assert_ne!(first, digest(json!({"ID": "b", "Key": "one"})));
    }
}
