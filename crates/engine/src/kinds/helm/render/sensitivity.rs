//! The sensitive parts of a release's values.

use stack_hcl_parse::eval::{Value, View};

use crate::kinds::helm::instance::Helm;
use crate::kinds::helm::kubernetes::map_leaves;
use crate::kinds::helm::release::History;
use crate::secrets::is_distinctive;

/// The map keys inside a secret that look like tokens, and so are secrets themselves.
pub(crate) fn secret_keys(value: &Value, inside_secret: bool) -> Vec<&str> {
    let secret = inside_secret || value.is_sensitive();
    let is_token = |key: &&str| {
        secret && key.matches(|c: char| c.is_ascii_digit()).count() > 2 && is_distinctive(key)
    };
    match value.expose() {
        View::Sequence(items) => items
            .iter()
            .flat_map(|it| secret_keys(it, secret))
            .collect(),
        View::Mapping(entries) => {
            let own = entries.keys().map(String::as_str).filter(is_token);
            own.chain(entries.values().flat_map(|it| secret_keys(it, secret)))
                .collect()
        }
        _ => Vec::new(),
    }
}

/// `values` with other secrets of the same shape. Whatever then renders differently holds a secret.
pub(crate) fn with_other_secrets(values: &Value) -> Value {
    let other = |c: char| match c {
        '7' => '3',
        'q' => 'z',
        _ if c.is_ascii_digit() => '7',
        _ if c.is_alphabetic() => 'q',
        _ => c,
    };
    map_leaves(values, false, &|leaf, secret| match leaf.expose() {
        View::String(text) if secret => Value::string(text.chars().map(other).collect::<String>()),
        View::Number(number) if secret => {
            Value::int(if number.as_i64() == Some(7) { 3 } else { 7 })
        }
        _ => leaf.clone(),
    })
}

/// JSON pointers to the sensitive parts of `value`.
pub(crate) fn sensitive_pointers(value: &Value, pointer: &str, found: &mut Vec<String>) {
    match value.expose() {
        _ if value.is_sensitive() => found.push(pointer.to_owned()),
        View::Sequence(items) => {
            for (index, item) in items.iter().enumerate() {
                sensitive_pointers(item, &format!("{pointer}/{index}"), found);
            }
        }
        View::Mapping(entries) => {
            for (key, item) in entries {
                let key = key.replace('~', "~0").replace('/', "~1");
                sensitive_pointers(item, &format!("{pointer}/{key}"), found);
            }
        }
        _ => {}
    }
}

/// Adds the secrets of earlier revisions to those that are masked: the release still holds them.
pub(crate) fn hide_old_secrets(helm: &Helm, history: &History) {
    let mut pointers = helm.memo().sensitive;
    sensitive_pointers(&helm.config.values.value, "", &mut pointers);
    for revision in [history.baseline(), &history.latest] {
        let config = &revision.release["config"];
        for old in pointers.iter().filter_map(|it| config.pointer(it)) {
            let secret = Value::from_json(old).sensitive();
            helm.step.secrets().add_value(&secret);
        }
    }
}
