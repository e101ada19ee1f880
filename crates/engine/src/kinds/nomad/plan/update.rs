//! The changes to a job that exists, from Nomad's diff.

use serde_json::{Value as Json, json};

use super::changes::{
    field_change, group_address, group_path, is_free_text, job_address, list_new, new_group,
    readable, show_path,
};
use crate::kinds::nomad::api::{Api, Diff, DiffKind, FieldDiff, LiveJob};
use crate::kinds::nomad::instance::Nomad;
use crate::kinds::nomad::jobspec::{FieldValues, Key, Rendered, fields};

use crate::plan::{Change, ChangeAction, FieldChange, FieldValue};

pub(crate) struct Update<'a> {
    id: &'a str,
    rendered: &'a Rendered,
    live: &'a Json,
    old_secrets: FieldValues,
    new_secrets: FieldValues,
    /// The live job's values that stood in for unknown fields when Nomad was asked.
    stand_ins: FieldValues,
    tunnels: &'a [String],
}

impl<'a> Update<'a> {
    pub(crate) fn new(
        nomad: &'a Nomad,
        api: &'a Api,
        rendered: &'a Rendered,
        live: &'a LiveJob,
    ) -> Update<'a> {
        let old_secrets = match nomad.memo(&api.job.id).sensitive_fields {
            Some(earlier) => {
                FieldValues::around(&live.json, &[earlier, rendered.sensitive.clone()].concat())
            }
            // Adopted, or the ledger is lost: the secrets may have been in any field.
            None if !rendered.sensitive.is_empty() => FieldValues::everything(),
            // An unknown value may turn out to be a secret.
            None => FieldValues::around(&live.json, &rendered.unknown),
        };
        Update {
            id: &api.job.id,
            rendered,
            live: &live.json,
            old_secrets,
            new_secrets: FieldValues::at(&rendered.job, &rendered.sensitive),
            stand_ins: FieldValues::at(&live.json, &rendered.unknown),
            tunnels: &nomad.situation.tunnels,
        }
    }

    /// Empty if nothing changes.
    pub(crate) fn changes(&self, diff: &Diff) -> Vec<Change> {
        let mut job = Change::new(job_address(self.id), ChangeAction::Update);
        self.list_differences("", diff, &mut job.fields);
        let groups = diff.task_groups.iter();
        let mut groups: Vec<_> = groups.filter_map(|it| self.group(it)).collect();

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
        let children = fields::children(path, json);
        let is_secret = |text: &String| self.old_secrets.has(text);
        Some(if children.iter().any(|(_, item)| item.is_object()) {
            FieldValue::Known("…".into())
        } else if fields::texts(json).iter().any(is_secret) {
            FieldValue::Sensitive
        } else {
            FieldValue::Known(readable(shown, json.clone()))
        })
    }

    fn group(&self, diff: &Diff) -> Option<Change> {
        let address = group_address(self.id, &diff.name);
        let mut change = match diff.kind {
            DiffKind::None => return None,
            DiffKind::Added => return Some(new_group(self.id, &diff.name, self.rendered)),
            DiffKind::Deleted => Change::new(address, ChangeAction::Delete),
            DiffKind::Edited => Change::new(address, ChangeAction::Update),
        };
        self.list_differences("", diff, &mut change.fields);
        for task in &diff.tasks {
            let mut path = group_path(&diff.name);
            path.extend([Key::field("Tasks"), Key::Named(task.name.clone())]);
            let prefix = format!("{}.", show_path(&path));
            match task.kind {
                DiffKind::Added => list_new(self.rendered, &path, &mut change.fields),
                _ => self.list_differences(&prefix, task, &mut change.fields),
            }
        }
        Some(change).filter(|it| diff.kind == DiffKind::Deleted || !it.fields.is_empty())
    }

    fn list_differences(&self, prefix: &str, diff: &Diff, list: &mut Vec<FieldChange>) {
        for field in diff.fields.iter().filter(|it| it.kind != DiffKind::None) {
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
        for object in diff.objects.iter().filter(|it| it.kind != DiffKind::None) {
            let path = format!("{prefix}{}{}", object.name, self.label(object));
            let listed = list.len();
            self.list_differences(&format!("{path}."), object, list);
            // A block with nothing in it still counts by being there.
            if list.len() == listed && object.kind != DiffKind::Edited {
                let empty = |kind| (object.kind == kind).then(|| FieldValue::Known(json!({})));
                list.push(field_change(
                    path,
                    empty(DiffKind::Deleted),
                    empty(DiffKind::Added),
                ));
            }
        }
    }

    /// Tells one service, template or port from the next.
    fn label(&self, object: &Diff) -> String {
        let is_label = |field: &&FieldDiff| matches!(&*field.name, "Name" | "DestPath" | "Label");
        let label = object.fields.iter().find(is_label);
        let label = label.map(|it| if it.new.is_empty() { &it.old } else { &it.new });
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
        let [old, new] = [&field.old, &field.new].map(|it| plain_number(&path, it));
        let known = |text: &str| {
            let json = match serde_json::from_str(text) {
                Ok(typed @ (Json::Number(_) | Json::Bool(_))) if !is_free_text(&path) => typed,
                _ => text.into(),
            };
            FieldValue::Known(readable(&path, json))
        };
        let is_secret = field.kind != DiffKind::Deleted && self.new_secrets.include(&path, &new);
        let was_secret = is_secret || self.old_secrets.include(&path, &old);
        let before = if was_secret {
            FieldValue::Sensitive
        } else {
            known(&old)
        };
        let after = if self.stand_ins.include(&path, &new) {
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
        for tunnel in self.tunnels.iter().filter(|it| field.new.contains(*it)) {
            let host = tunnel.rsplit_once(':').map_or("", |(host, _)| host);
            let any_port = format!(r"{}:\d+", regex::escape(host));
            pattern = pattern.replace(&regex::escape(tunnel), &any_port);
            has_tunnel = true;
        }
        has_tunnel
            && regex::Regex::new(&format!("^{pattern}$"))
                .is_ok_and(|same| same.is_match(&field.old))
    }
}

/// Nomad's diff writes a large number in a task's `config` as Go does: `1e+06`.
fn plain_number(path: &str, text: &str) -> String {
    let is_go_float = path.contains(".Config.") && text.contains("e+");
    let number = text.parse::<f64>().ok().filter(|_| is_go_float);
    number.map_or_else(|| text.to_owned(), |number| number.to_string())
}
