//! Says where the providers that a stack gives a module act.

use stack_hcl_parse::eval::{Value, View};
use stack_hcl_parse::terraform::ModuleValues;

use super::module::Module;
use crate::kinds::terraform::rounds::provider_nodes;

/// The settings that choose an account or a region, at any depth, and what to call each.
const SHOWN: [(&str, &str); 4] = [
    ("region", "region"),
    ("profile", "profile"),
    ("role_arn", "role"),
    ("impersonate_service_account", "as"),
];

/// For a plan's heading: `aws.shared region eu-west-1 role arn:…`, for each provider that has any.
pub(crate) fn describe(module: &Module) -> Vec<String> {
    let tree = &module.tree;
    let values = ModuleValues::new(tree, &module.inputs.values, &|_| None);
    let describe = |provider| {
        let is_sensitive = (tree.added_parts(provider).map(|it| it.is_sensitive)).max()?;
        let mut text = String::new();
        let settings = values.provider_settings(provider);
        for (setting, word) in SHOWN {
            let is_it = |name: &str| name.rsplit('.').next() == Some(setting);
            let named =
                (settings.iter()).filter(|(name, ..)| is_it(name) && !name.contains("tags"));
            for (_, value, _) in named {
                let value = shown(&value.clone().sensitive_if(is_sensitive));
                text.extend(value.map(|value| format!(" {word} {value}")));
            }
        }
        let name = tree.label(provider).replacen("provider.", "", 1);
        (!text.is_empty()).then(|| name + &text)
    };
    provider_nodes(tree).filter_map(describe).collect()
}

fn shown(value: &Value) -> Option<String> {
    match value.expose() {
        View::Null => None,
        View::String(text) if !value.is_sensitive() => Some(text.to_owned()),
        _ => Some(value.masked()),
    }
}
