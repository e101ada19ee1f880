//! Which values in Nomad's diff are sensitive. The diff names fields in its own way, so a value
//! is recognised by its text.

use serde_json::Value as Json;

use super::fields::{self, FieldPath, Key};
use crate::secrets::is_distinctive;

/// A shorter value would garble logs.
const SHORTEST_MASKED: usize = 6;

/// The values at some paths of a job.
pub(crate) struct FieldValues {
    everything: bool,
    /// Each with the name of the field that holds it, if it is directly in one.
    texts: Vec<(String, Option<String>)>,
}

impl FieldValues {
    pub(crate) fn everything() -> Self {
        Self {
            everything: true,
            texts: Vec::new(),
        }
    }

    pub(crate) fn at(job: &Json, paths: &[FieldPath]) -> Self {
        Self::collect(job, paths, |path| Vec::from_iter(fields::find(job, path)))
    }

    /// For another version of the job than the one that the paths come from.
    pub(crate) fn around(job: &Json, paths: &[FieldPath]) -> Self {
        Self::collect(job, paths, |path| fields::find_loosely(job, path))
    }

    fn collect<'a>(
        job: &Json,
        paths: &[FieldPath],
        find: impl Fn(&[Key]) -> Vec<&'a Json>,
    ) -> Self {
        let mut values = Self {
            everything: paths.iter().any(Vec::is_empty),
            texts: Vec::new(),
        };
        for path in paths.iter().filter(|path| !path.is_empty()) {
            for found in find(path) {
                let field = path.iter().rev().find_map(|key| match key {
                    Key::Field(name) if !found.is_object() && !found.is_array() => Some(name),
                    _ => None,
                });
                for text in fields::texts(found).into_iter().filter(|it| !it.is_empty()) {
                    values.texts.push((text, field.cloned()));
                }
            }
        }
        // A long text that the job has nowhere else is masked wherever the diff shows it.
        let all = fields::texts(job);
        let counts: Vec<bool> = (values.texts.iter())
            .map(|(text, _)| {
                all.iter().filter(|it| *it == text).count()
                    <= values.texts.iter().filter(|(it, _)| it == text).count()
            })
            .collect();
        for ((text, field), is_only_here) in values.texts.iter_mut().zip(counts) {
            field.take_if(|_| is_only_here && text.len() >= SHORTEST_MASKED);
        }
        values
    }

    /// Whether `text`, shown at `path`, is or holds one of the values.
    pub(crate) fn include(&self, path: &str, text: &str) -> bool {
        self.everything
            || self.texts.iter().any(|(value, field)| match field {
                _ if is_distinctive(value) => text.contains(value),
                Some(field) => value == text && path.contains(field),
                None => value == text,
            })
    }

    /// As [`Self::include`], for text whose field is not known.
    pub(crate) fn has(&self, text: &str) -> bool {
        let holds = |value: &String| {
            value == text || (value.len() >= SHORTEST_MASKED && text.contains(value))
        };
        self.everything || self.texts.iter().any(|(value, _)| holds(value))
    }
}

/// Values made from secrets, such as their base64 or upper case, to keep out of logs and errors.
/// A file that holds a secret is left out: its other lines are no secret.
pub(crate) fn derived_secrets<'a>(job: &'a Json, sensitive: &[FieldPath]) -> Vec<&'a str> {
    let found = sensitive
        .iter()
        .filter_map(|path| fields::find(job, path)?.as_str());
    found
        .filter(|text| text.len() >= SHORTEST_MASKED && !text.contains('\n'))
        .collect()
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_short_secret_hides_only_its_own_field() {
        let job = json!({"Env": {"PIN": "1", "KEY": "c0rrect-h0rse", "USER": "postgres"}});
        let path = |name| vec![Key::field("Env"), Key::field(name)];
        let values = FieldValues::at(&job, &[path("PIN"), path("KEY"), path("USER")]);
        assert!(values.include("Env[PIN]", "1"));
        assert!(!values.include("Count", "1"));
        assert!(values.include("anywhere", "the c0rrect-h0rse"));
        assert!(values.include("Env[USER]", "postgres"));
        assert!(!values.include("Config.image", "postgres:16"));
    }

    #[test]
    fn an_old_secret_is_found_after_its_list_has_shifted() {
        let live = json!({"args": ["-v", "-p", "old"]});
        let values = FieldValues::around(&live, &[vec![Key::field("args"), Key::Index(1)]]);
        assert!(values.include("Config.args[2]", "old"));
    }
}
