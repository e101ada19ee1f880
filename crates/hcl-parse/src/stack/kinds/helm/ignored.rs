//! `ignore_changes`: objects and fields, written as a plan shows them.

use crate::eval::{Type, Value, View};
use crate::stack::config::{FieldStep, IgnoredFields};
use crate::stack::configure::shape;

pub fn parse(value: &Value) -> Result<Vec<IgnoredFields>, String> {
    const FORM: &str = r#"write it as { "Deployment/web" = ["spec.replicas"] }"#;
    if value.has_sensitive() {
        return Err("it is sensitive, and plans show it".into());
    }
    let lists = value.convert(&Type::map(Type::list(Type::String)));
    let lists = lists.map_err(|_| FORM)?;
    let View::Mapping(entries) = lists.expose() else {
        return Err(FORM.into());
    };
    let entry = |(address, paths): (&String, &Value)| {
        let parts: Vec<&str> = address.split('/').collect();
        let is_valid = address.starts_with(char::is_uppercase) && !parts.contains(&"");
        let (kind, namespace, name) = match parts[..] {
            [kind] if is_valid => (kind, None, None),
            [kind, name] if is_valid => (kind, None, Some(name)),
            [kind, namespace, name] if is_valid => (kind, Some(namespace), Some(name)),
            _ => {
                return Err(format!(
                    "{address:?} must be Kind, Kind/NAME or Kind/NAMESPACE/NAME"
                ));
            }
        };
        let paths = shape::as_texts(paths);
        Ok(IgnoredFields {
            address: address.clone(),
            kind: kind.to_owned(),
            namespace: namespace.map(String::from),
            name: name.map(String::from),
            paths: paths.iter().map(|it| path(it)).collect::<Result<_, _>>()?,
        })
    };
    entries.iter().map(entry).collect()
}

fn path(text: &str) -> Result<Vec<FieldStep>, String> {
    let steps = steps(text).ok_or_else(|| {
        format!(r#"{text:?} is not a field such as spec.replicas, data["a.b"] or webhooks[*].clientConfig"#)
    })?;
    let names_the_object = [
        "apiVersion",
        "kind",
        "metadata",
        "metadata.name",
        "metadata.namespace",
    ];
    match (names_the_object.iter()).any(|it| self::steps(it).as_ref() == Some(&steps)) {
        true => Err(format!(
            "{text} says which object it is, so it cannot be ignored"
        )),
        false => Ok(steps),
    }
}

fn steps(text: &str) -> Option<Vec<FieldStep>> {
    let dotted = format!(".{text}");
    let (mut rest, mut steps) = (dotted.as_str(), Vec::new());
    while !rest.is_empty() {
        let (step, after) = if let Some(quoted) = rest.strip_prefix("[\"") {
            let (key, after) = quoted.split_once("\"]")?;
            (FieldStep::Key(key.to_owned()), after)
        } else if let Some(after) = rest.strip_prefix("[*]") {
            (FieldStep::Item(None), after)
        } else if let Some(bracketed) = rest.strip_prefix('[') {
            let (index, after) = bracketed.split_once(']')?;
            (FieldStep::Item(Some(index.parse().ok()?)), after)
        } else {
            let name = rest.strip_prefix('.')?;
            let end = name.find(|c: char| !c.is_alphanumeric() && !"_-".contains(c));
            let (key, after) = name.split_at(end.unwrap_or(name.len()));
            let key = Some(key).filter(|key| !key.is_empty())?;
            (FieldStep::Key(key.to_owned()), after)
        };
        steps.push(step);
        rest = after;
    }
    Some(steps)
}
