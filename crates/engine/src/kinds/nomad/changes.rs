//! A job's changes as the plan shows them: one for the job, and one for each group that changes.

use serde_json::Value as Json;
use stack_hcl_parse::eval::Value;

use super::fields::{self, FieldPath, Key};
use super::masks::Values;
use super::render::Rendered;
use super::replies::{Diff, DiffKind, FieldDiff};
use crate::plan::PlannedValue;
use crate::plan::{Change, ChangeAction, FieldChange, FieldValue};

pub(super) fn job_address(id: &str) -> String {
    format!("job.{id}")
}

pub(super) fn group_address(id: &str, group: &str) -> String {
    format!("job.{id}.group.{group}")
}

fn group_path(name: &str) -> FieldPath {
    vec![Key::field("TaskGroups"), Key::Named(name.to_owned())]
}

/// Shows what the jobspec says, without the hundreds of defaults in Nomad's own diff.
pub(super) fn creation(id: &str, rendered: &Rendered) -> Vec<Change> {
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
                let names = value
                    .as_array()
                    .into_iter()
                    .flatten()
                    .filter_map(fields::name_of);
                groups.extend(names.map(|name| new_group(id, name, rendered)));
            }
            _ => list_new(rendered, &path, &mut job.fields),
        }
    }
    [job].into_iter().chain(groups).collect()
}

/// What an approval of any change to the job covers: all that the jobspec says.
pub(super) fn planned_value(rendered: &Rendered) -> PlannedValue {
    fn marked(rendered: &Rendered, path: &[Key], json: &Json) -> Value {
        let parts = fields::children(path, json).into_iter();
        let parts = parts.map(|(key, part)| {
            (
                key.clone(),
                marked(rendered, &fields::below(path, key), part),
            )
        });
        // Its place is tied by itself, and the CLI may copy tokens from the environment.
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

fn new_group(id: &str, name: &str, rendered: &Rendered) -> Change {
    let mut change = Change::new(group_address(id, name), ChangeAction::Create);
    list_new(rendered, &group_path(name), &mut change.fields);
    change
}

fn list_new(rendered: &Rendered, path: &[Key], list: &mut Vec<FieldChange>) {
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
    } else if json.is_null() || (is_zero(json) && !is_users_own(&shown) && shown != "Count") {
        return;
    } else if fields::covers(&rendered.sensitive, path) {
        FieldValue::Sensitive
    } else {
        FieldValue::Known(readable(&shown, json.clone()))
    };
    list.push(field_change(shown, None, Some(after)));
}

/// The changes to a job that exists.
pub(super) struct Update<'a> {
    pub id: &'a str,
    pub rendered: &'a Rendered,
    pub live: &'a Json,
    pub old_secrets: Values,
    pub new_secrets: Values,
    /// What stood in for unknown fields when Nomad was asked.
    pub borrowed: Values,
    pub tunnels: &'a [String],
}

impl Update<'_> {
    /// Empty if nothing changes.
    pub(super) fn changes(&self, diff: &Diff) -> Vec<Change> {
        let mut job = Change::new(job_address(self.id), ChangeAction::Update);
        self.list_differences("", diff, &mut job.fields);
        let mut groups: Vec<_> = diff
            .task_groups
            .iter()
            .filter_map(|group| self.group(group))
            .collect();

        for path in &self.rendered.unknown {
            let change = match &path[..] {
                [_, Key::Named(name), ..] => {
                    let address = group_address(self.id, name);
                    if !groups.iter().any(|group| group.address == address) {
                        groups.push(Change::new(&address, ChangeAction::Update));
                    }
                    let group = groups.iter_mut().find(|group| group.address == address);
                    let Some(group) = group else { continue };
                    group
                }
                _ => &mut job,
            };
            let shown = show_path(path);
            if !change.fields.iter().any(|field| field.path == shown) {
                let before = self.live_value(&shown, path);
                change
                    .fields
                    .push(field_change(shown, before, Some(FieldValue::Unknown)));
            }
        }

        if job.fields.is_empty() && groups.is_empty() {
            return Vec::new();
        }
        [job].into_iter().chain(groups).collect()
    }

    fn live_value(&self, shown: &str, path: &[Key]) -> Option<FieldValue> {
        let json = fields::find(self.live, path).filter(|json| !json.is_null())?;
        // A list of blocks would fill the page.
        let is_blocks = fields::children(path, json)
            .iter()
            .any(|(_, item)| item.is_object());
        Some(if is_blocks {
            FieldValue::Known("…".into())
        } else if fields::texts(json)
            .iter()
            .any(|text| self.old_secrets.has(text))
        {
            FieldValue::Sensitive
        } else {
            FieldValue::Known(readable(shown, json.clone()))
        })
    }

    fn group(&self, diff: &Diff) -> Option<Change> {
        let address = group_address(self.id, &diff.name);
        let mut change = match diff.kind {
            DiffKind::None => return None,
            DiffKind::Added => new_group(self.id, &diff.name, self.rendered),
            DiffKind::Deleted => Change::new(address, ChangeAction::Delete),
            DiffKind::Edited => {
                let mut change = Change::new(address, ChangeAction::Update);
                self.list_differences("", diff, &mut change.fields);
                for task in &diff.tasks {
                    let mut path = group_path(&diff.name);
                    path.extend([Key::field("Tasks"), Key::Named(task.name.clone())]);
                    match task.kind {
                        DiffKind::Added => list_new(self.rendered, &path, &mut change.fields),
                        _ => self.list_differences(
                            &format!("{}.", show_path(&path)),
                            task,
                            &mut change.fields,
                        ),
                    }
                }
                if change.fields.is_empty() {
                    return None;
                }
                change
            }
        };
        if self.rendered.unknown.is_empty() {
            let updates = diff
                .updates
                .iter()
                .filter(|(what, count)| **count > 0 && *what != "ignore");
            let updates: Vec<_> = updates
                .map(|(what, count)| format!("{count} {what}"))
                .collect();
            change.note =
                (!updates.is_empty()).then(|| format!("allocations: {}", updates.join(", ")));
        }
        Some(change)
    }

    fn list_differences(&self, prefix: &str, diff: &Diff, list: &mut Vec<FieldChange>) {
        for field in diff
            .fields
            .iter()
            .filter(|field| field.kind != DiffKind::None)
        {
            // A set of strings is an object whose fields all have the object's name.
            let path = match prefix.strip_suffix('.') {
                Some(set)
                    if field.name == diff.name
                        && diff.fields.iter().all(|other| other.name == diff.name) =>
                {
                    set.to_owned()
                }
                _ => format!("{prefix}{}", field.name),
            };
            list.extend(self.difference(path, field));
        }
        for object in diff
            .objects
            .iter()
            .filter(|object| object.kind != DiffKind::None)
        {
            let prefix = format!("{prefix}{}{}.", object.name, self.label(object));
            self.list_differences(&prefix, object, list);
        }
    }

    /// Tells one service, template or port from the next.
    fn label(&self, object: &Diff) -> String {
        let is_label = |field: &&FieldDiff| matches!(&*field.name, "Name" | "DestPath" | "Label");
        let label = object.fields.iter().find(is_label);
        let label = label.map(|field| {
            if field.new.is_empty() {
                &field.old
            } else {
                &field.new
            }
        });
        match label {
            Some(text)
                if !text.is_empty()
                    && !self.old_secrets.has(text)
                    && !self.new_secrets.has(text) =>
            {
                format!("[{text:?}]")
            }
            _ => String::new(),
        }
    }

    fn difference(&self, path: String, field: &FieldDiff) -> Option<FieldChange> {
        if self.is_tunnel_move(field) {
            return None;
        }
        let (old, new) = (
            plain_number(&path, &field.old),
            plain_number(&path, &field.new),
        );
        let known = |text: &str| {
            let typed = serde_json::from_str(text)
                .ok()
                .filter(|json: &Json| json.is_number() || json.is_boolean());
            let json = typed
                .filter(|_| !is_users_own(&path))
                .unwrap_or_else(|| text.into());
            FieldValue::Known(readable(&path, json))
        };
        let is_secret = field.kind != DiffKind::Deleted && self.new_secrets.include(&path, &new);
        let was_secret = is_secret || self.old_secrets.include(&path, &old);
        let before = if was_secret {
            FieldValue::Sensitive
        } else {
            known(&old)
        };
        let after = if self.borrowed.include(&path, &new) {
            FieldValue::Unknown
        } else if is_secret {
            FieldValue::Sensitive
        } else {
            known(&new)
        };
        let before = (field.kind != DiffKind::Added).then_some(before);
        let after = (field.kind != DiffKind::Deleted).then_some(after);
        Some(field_change(path, before, after))
    }

    /// Whether all that differs is the port of a tunnel.
    fn is_tunnel_move(&self, field: &FieldDiff) -> bool {
        let mut pattern = regex::escape(&field.new);
        let mut has_tunnel = false;
        for tunnel in self
            .tunnels
            .iter()
            .filter(|tunnel| field.new.contains(*tunnel))
        {
            let host = tunnel.rsplit_once(':').map_or("", |(host, _)| host);
            pattern = pattern.replace(
                &regex::escape(tunnel),
                &format!(r"{}:\d+", regex::escape(host)),
            );
            has_tunnel = true;
        }
        has_tunnel
            && regex::Regex::new(&format!("^{pattern}$"))
                .is_ok_and(|same| same.is_match(&field.old))
    }
}

fn field_change(
    path: String,
    before: Option<FieldValue>,
    after: Option<FieldValue>,
) -> FieldChange {
    FieldChange {
        path,
        before,
        after,
        forces_replacement: false,
    }
}

/// A path from its group, or from the job, spelt as in Nomad's diffs: `task["web"].Env[PORT]`.
fn show_path(path: &[Key]) -> String {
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
fn is_users_own(path: &str) -> bool {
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

/// Nomad's diff writes a large number in a task's `config` as Go does: `1e+06`.
fn plain_number(path: &str, text: &str) -> String {
    let is_go_float = path.contains(".Config.") && text.contains("e+");
    let number = text.parse::<f64>().ok().filter(|_| is_go_float);
    number.map_or_else(|| text.to_owned(), |number| number.to_string())
}

fn is_zero(json: &Json) -> bool {
    json == "" || json == false || json == 0
}

/// Nomad gives durations in nanoseconds.
fn readable(path: &str, json: Json) -> Json {
    const ENDINGS: [&str; 9] = [
        "Time", "Timeout", "Deadline", "Delay", "Interval", "Splay", "Stagger", "TTL", "Grace",
    ];
    match json.as_i64() {
        Some(nanoseconds)
            if !is_users_own(path) && ENDINGS.iter().any(|ending| path.ends_with(ending)) =>
        {
            format!("{:#}", jiff::SignedDuration::from_nanos(nanoseconds))
                .replace(' ', "")
                .into()
        }
        _ => json,
    }
}
