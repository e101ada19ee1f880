//! A job's changes as the plan shows them: one for the job, and one for each group that changes.

use serde_json::Value as Json;
use stack_hcl_parse::eval::Value;

use crate::kinds::nomad::jobspec::{FieldPath, Key, Rendered, fields};
use crate::plan::{Change, ChangeAction, FieldChange, FieldValue, PlannedValue};
use crate::system::json::items;

pub(crate) fn job_address(id: &str) -> String {
    format!("job.{id}")
}

pub(crate) fn group_address(id: &str, group: &str) -> String {
    format!("job.{id}.group.{group}")
}

pub(crate) fn group_path(name: &str) -> FieldPath {
    vec![Key::field("TaskGroups"), Key::Named(name.to_owned())]
}

/// Shows what the jobspec says, without the hundreds of defaults in Nomad's own diff.
pub(crate) fn creation(id: &str, rendered: &Rendered) -> Vec<Change> {
    let mut job = Change::new(job_address(id), ChangeAction::Create);
    let mut groups = Vec::new();
    for (key, value) in fields::children(&[], &rendered.job) {
        let path = vec![key];
        match &path[..] {
            // Before 1.10, the CLI copies Vault and Consul tokens from the environment into the job.
            [Key::Field(name)] if name == "ID" || name.ends_with("Token") => {}
            [Key::Field(name)] if name == "Name" && value == id => {}
            [Key::Field(name)]
                if name == "TaskGroups" && !fields::covers(&rendered.unknown, &path) =>
            {
                let names = items(value).filter_map(fields::name_of);
                groups.extend(names.map(|name| new_group(id, name, rendered)));
            }
            _ => list_new(rendered, &path, &mut job.fields),
        }
    }
    [job].into_iter().chain(groups).collect()
}

/// What an approval of any change to the job covers: all that the jobspec says.
pub(crate) fn planned_value(rendered: &Rendered) -> PlannedValue {
    fn marked(rendered: &Rendered, path: &[Key], json: &Json) -> Value {
        let parts = fields::children(path, json).into_iter();
        let parts = parts.map(|(key, part)| {
            let value = marked(rendered, &fields::below(path, key.clone()), part);
            (key, value)
        });
        // An approval covers the job's place separately, and the CLI may copy tokens from the environment.
        let counts = |name: &str| {
            !path.is_empty() || !(matches!(name, "Namespace" | "Region") || name.ends_with("Token"))
        };
        let entry = |(key, value)| match key {
            Key::Field(name) if counts(&name) => Some((name, value)),
            _ => None,
        };
        let value = match json {
            _ if fields::covers(&rendered.unknown, path) => Value::unknown(),
            Json::Object(_) => Value::object(parts.filter_map(entry).collect()),
            Json::Array(_) => Value::tuple(parts.map(|(_, value)| value).collect()),
            _ => Value::from_json(json),
        };
        value.sensitive_if(fields::covers(&rendered.sensitive, path))
    }
    let value = PlannedValue::new(None, marked(rendered, &[], &rendered.job));
    if rendered.unknown.is_empty() {
        value
    } else {
        value.partial()
    }
}

pub(crate) fn new_group(id: &str, name: &str, rendered: &Rendered) -> Change {
    let mut change = Change::new(group_address(id, name), ChangeAction::Create);
    list_new(rendered, &group_path(name), &mut change.fields);
    change
}

pub(crate) fn list_new(rendered: &Rendered, path: &[Key], list: &mut Vec<FieldChange>) {
    let Some(json) = fields::find(&rendered.job, path) else {
        return;
    };
    let shown = show_path(path);
    let after = if fields::covers(&rendered.unknown, path) {
        FieldValue::Unknown
    } else if json.is_object() || json.is_array() {
        for (key, _) in fields::children(path, json) {
            if !(matches!(path.last(), Some(Key::Named(_))) && key == Key::field("Name")) {
                list_new(rendered, &fields::below(path, key), list);
            }
        }
        return;
    } else if json.is_null() || (fields::is_zero(json) && !is_written(rendered, path, json)) {
        return;
    } else if fields::covers(&rendered.sensitive, path) {
        FieldValue::Sensitive
    } else {
        FieldValue::Known(readable(&shown, json.clone()))
    };
    list.push(field_change(shown, None, Some(after)));
}

pub(crate) fn field_change(
    path: String,
    before: Option<FieldValue>,
    after: Option<FieldValue>,
) -> FieldChange {
    FieldChange::new(path, before, after)
}

/// A path from its group, or from the job, spelt as in Nomad's diffs: `task["web"].Env[PORT]`.
pub(crate) fn show_path(path: &[Key]) -> String {
    let path = match path {
        [_, Key::Named(_), rest @ ..] => rest,
        _ => path,
    };
    let mut shown = String::new();
    let mut in_map = false;
    for key in path {
        match key {
            Key::Named(name) => shown = format!("task[{name:?}]"),
            Key::Index(index) => shown.push_str(&format!("[{index}]")),
            Key::Field(name) if in_map => shown.push_str(&format!("[{name}]")),
            Key::Field(name) if shown.is_empty() => shown.push_str(name),
            Key::Field(name) => shown.push_str(&format!(".{name}")),
        }
        in_map = matches!(key, Key::Field(name) if name == "Env" || name == "Meta");
    }
    shown
}

/// Whether the value is the user's own text, in which nothing is a default or a duration.
pub(crate) fn is_free_text(path: &str) -> bool {
    [
        "Env[",
        "Meta[",
        ".Config.",
        "EmbeddedTmpl",
        "Perms",
        "RTarget",
        "Tags",
    ]
    .iter()
    .any(|part| path.contains(part))
}

/// Whether the jobspec itself gives the field at `path` its empty value.
fn is_written(rendered: &Rendered, path: &[Key], zero: &Json) -> bool {
    let shown = show_path(path);
    is_free_text(&shown)
        || shown == "Count"
        || matches!(path.last(), Some(Key::Field(name)) if zero != "" && rendered.writes_zero(name))
}

/// Nomad gives durations in nanoseconds.
pub(crate) fn readable(path: &str, json: Json) -> Json {
    const ENDINGS: [&str; 9] = [
        "Time", "Timeout", "Deadline", "Delay", "Interval", "Splay", "Stagger", "TTL", "Grace",
    ];
    match json.as_i64() {
        Some(nanoseconds)
            if !is_free_text(path) && ENDINGS.iter().any(|ending| path.ends_with(ending)) =>
        {
            format!("{:#}", jiff::SignedDuration::from_nanos(nanoseconds))
                .replace(' ', "")
                .into()
        }
        _ => json,
    }
}
