//! `set`, `setString` and `env`, as Helm reads the flags that Helmfile makes of them.

use serde_json::{Value as Json, json};

use super::reader::Reader;
use crate::commands::import::helmfile::lookups::{Function, Lookup};
use crate::system::json::{items, text};
use crate::system::paths::normalize;

/// Helm's own limit.
const LARGEST_INDEX: usize = 65536;

#[derive(Debug, PartialEq)]
pub(super) enum Step {
    Key(String),
    Index(usize),
}

/// In the order in which Helm takes them.
pub(super) fn assignments(reader: &mut Reader<'_>) -> Vec<(Vec<Step>, Json)> {
    let release = reader.release;
    let (mut found, mut files) = (Vec::new(), Vec::new());
    for key in ["set", "env", "setString"] {
        for item in items(&release.spec[key]) {
            let Some(path) = path(text(&item["name"])) else {
                reader.gap(
                    key,
                    format!("`{}` is no path that Helm takes", text(&item["name"])),
                );
                continue;
            };
            let (value, file) = (text(&item["value"]), text(&item["file"]));
            if key == "env" {
                let variable = reader.variable(value);
                found.push((path, typed(reader, variable)));
                continue;
            }
            let mut read = |value: &str| match key {
                "set" => typed(reader, unescaped(value)),
                _ => unescaped(value).into(),
            };
            if !value.is_empty() {
                found.push((path, read(value)));
            } else if let Some(list) = item["values"].as_array() {
                found.push((path, list.iter().map(|it| read(text(it))).collect()));
            } else if !file.is_empty() && key == "set" {
                files.push((path, content_of(reader, file).into()));
            }
        }
    }
    found.append(&mut files);
    found
}

fn content_of(reader: &mut Reader<'_>, file: &str) -> String {
    let path = normalize(&reader.release.dir().join(file));
    if path.is_file() {
        return reader.lookups.hole(Lookup::File(reader.path(&path)));
    }
    let stem = path.file_stem().unwrap_or_default().to_string_lossy();
    let why = format!("`set` reads {file}, which is no local file");
    reader.unknown(
        reader.at("file"),
        format!("{}_{stem}", reader.name()),
        why,
        false,
    )
}

pub(super) fn assign(values: &mut Json, path: &[Step], value: Json) {
    let mut place = values;
    for step in path {
        place = match step {
            Step::Key(key) => {
                if !place.is_object() {
                    *place = json!({});
                }
                &mut place[key]
            }
            Step::Index(at) => {
                let mut list = Vec::from_iter(items(place).cloned());
                list.resize(list.len().max(at + 1), Json::Null);
                *place = list.into();
                &mut place[at]
            }
        };
    }
    *place = value;
}

fn path(name: &str) -> Option<Vec<Step>> {
    let (mut steps, mut key, mut rest) = (Vec::new(), String::new(), name.chars());
    loop {
        match rest.next() {
            Some('\\') => key.push(rest.next()?),
            Some(c) if c != '.' && c != '[' => key.push(c),
            end => {
                let follows_index = matches!(steps.last(), Some(Step::Index(_)));
                match std::mem::take(&mut key) {
                    key if key.is_empty() && !follows_index => return None,
                    key => steps.extend((!key.is_empty()).then_some(Step::Key(key))),
                }
                if end == Some('[') {
                    let index = String::from_iter(rest.by_ref().take_while(|c| *c != ']'));
                    steps.push(Step::Index(
                        index.parse().ok().filter(|it| *it <= LARGEST_INDEX)?,
                    ));
                } else if end.is_none() {
                    return Some(steps);
                }
            }
        }
    }
}

/// Helmfile escapes commas and braces, but not the backslash.
fn unescaped(value: &str) -> String {
    let (mut plain, mut rest) = (String::new(), value.chars().peekable());
    while let Some(c) = rest.next() {
        match c {
            '\\' if !matches!(rest.peek(), Some('{' | '}')) => plain.extend(rest.next()),
            c => plain.push(c),
        }
    }
    plain
}

fn typed(reader: &mut Reader<'_>, value: String) -> Json {
    match reader.lookups.may_have_a_type(&value) {
        true => reader
            .lookups
            .hole(Lookup::Call(Function::Set, value))
            .into(),
        false => literal(value),
    }
}

fn literal(value: String) -> Json {
    match (value.to_lowercase().as_str(), value.parse::<i64>()) {
        ("true", _) => true.into(),
        ("false", _) => false.into(),
        ("null", _) => Json::Null,
        (_, Ok(number)) if value == "0" || !value.starts_with('0') => number.into(),
        _ => value.into(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn paths_and_types_are_those_of_helm() {
        let mut values = json!({"tls": [{"secret": "a", "hosts": ["x"]}], "flat": 1});
        for (name, value) in [
            ("tls[0].secret", "TRUE"),
            ("tls[2][1]", "007"),
            (r"flat.a\.b/c", "-12"),
            ("real", "1.5"),
            ("gone", "null"),
            ("text", r"a\.b,{c}"),
        ] {
            assign(&mut values, &path(name).unwrap(), literal(unescaped(value)));
        }
        let expected = json!({
            "tls": [{"secret": true, "hosts": ["x"]}, null, [null, "007"]],
            "flat": {"a.b/c": -12}, "real": "1.5", "gone": null, "text": "a.b,{c}",
        });
        assert_eq!(values, expected);
        assert_eq!([path(""), path("a..b"), path("a[x]")], [None, None, None]);
    }
}
