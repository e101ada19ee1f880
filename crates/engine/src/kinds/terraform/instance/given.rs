//! Says where the providers that a stack gives a module act.

use std::collections::BTreeMap;

use stack_hcl_parse::eval::{Value, View};
use stack_hcl_parse::terraform::ModuleValues;

use super::module::Module;
use crate::kinds::terraform::rounds::provider_nodes;

/// The settings that choose an account or a region, and what to call each.
const TARGETS: [(&str, &str); 6] = [
    ("region", "region"),
    ("profile", "profile"),
    ("assume_role.role_arn", "role"),
    ("assume_role_with_web_identity.role_arn", "role"),
    ("role_arn", "role"),
    ("impersonate_service_account", "as"),
];

/// For each given provider that has any of those: its name, and the values that are not null.
fn targets(module: &Module) -> Vec<(String, Vec<(&'static str, Value)>)> {
    let tree = &module.tree;
    let values = ModuleValues::new(tree, &module.inputs.values, &|_| None);
    let of_provider = |provider| {
        let is_sensitive = (tree.added_parts(provider).map(|it| it.is_sensitive)).max()?;
        let (settings, mut found) = (values.provider_settings(provider), Vec::new());
        for (setting, word) in TARGETS {
            let set = (settings.iter()).filter(|(name, it, _)| name == setting && !it.is_null());
            found.extend(set.map(|(_, it, _)| (word, it.clone().sensitive_if(is_sensitive))));
        }
        let name = tree.label(provider).replacen("provider.", "", 1);
        (!found.is_empty()).then_some((name, found))
    };
    provider_nodes(tree).filter_map(of_provider).collect()
}

fn plain_text(value: &Value) -> Option<&str> {
    match value.expose() {
        View::String(text) if !value.is_sensitive() => Some(text),
        _ => None,
    }
}

/// For a plan's heading: `aws.shared region eu-west-1 role arn:…`, for each provider.
pub(crate) fn describe(module: &Module) -> Vec<String> {
    let describe = |(mut text, values): (String, Vec<(&str, Value)>)| {
        for (word, value) in values {
            let shown = plain_text(&value).map_or_else(|| value.masked(), str::to_owned);
            text += &format!(" {word} {shown}");
        }
        text
    };
    targets(module).into_iter().map(describe).collect()
}

/// What an approval holds them to, as the same changes could be made in another region or account.
/// The role and the profile are free, since a plan often has weaker ones than its apply.
pub(crate) fn pins(module: &Module) -> BTreeMap<String, String> {
    let mut pins = BTreeMap::new();
    for (name, values) in targets(module) {
        for (word, value) in &values {
            let text = plain_text(value).filter(|it| !module.step.secrets().appears_in(it));
            let pin = match *word {
                "region" => text.map(|region| ("region", region)),
                "role" => text.and_then(|arn| Some(("account", arn.split(':').nth(4)?))),
                _ => None,
            };
            pins.extend(pin.map(|(what, it)| (format!("{what} of provider.{name}"), it.into())));
        }
    }
    pins
}
