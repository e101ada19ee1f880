//! What an `env` argument does to the environment that a tool inherits.

use std::collections::{BTreeMap, BTreeSet};

use stack_hcl_parse::eval::{Value, View};

use super::host::Host;

/// The variables that together say who a tool logs in as.
struct Login {
    /// One of these in `env` names a login.
    naming: &'static [&'static str],
    /// These belong to a login, but do not name one by themselves.
    parts: &'static [&'static str],
}

const LOGINS: [Login; 2] = [
    Login {
        naming: &[
            "AWS_PROFILE",
            "AWS_DEFAULT_PROFILE",
            "AWS_ACCESS_KEY_ID",
            "AWS_ACCESS_KEY",
        ],
        parts: &[
            "AWS_SECRET_ACCESS_KEY",
            "AWS_SECRET_KEY",
            "AWS_SESSION_TOKEN",
            "AWS_SECURITY_TOKEN",
            "AWS_CREDENTIAL_EXPIRATION",
            "AWS_WEB_IDENTITY_TOKEN_FILE",
            "AWS_ROLE_ARN",
        ],
    },
    Login {
        naming: &[
            "GOOGLE_APPLICATION_CREDENTIALS",
            "GOOGLE_CREDENTIALS",
            "GOOGLE_CLOUD_KEYFILE_JSON",
            "GCLOUD_KEYFILE_JSON",
            "GOOGLE_OAUTH_ACCESS_TOKEN",
        ],
        parts: &[],
    },
];

#[derive(Clone, Default)]
pub(crate) struct EnvChanges {
    pub set: BTreeMap<String, String>,
    /// The variables that are null, and those of an inherited login that would overrule a named one.
    pub unset: BTreeSet<String>,
}

impl EnvChanges {
    /// Reads the `env` among a block's evaluated arguments, as far as it is known.
    pub(crate) fn of(arguments: &Value) -> Self {
        let mut changes = Self::default();
        let env = arguments.get("env");
        let Some(View::Mapping(entries)) = env.as_ref().map(Value::expose) else {
            return changes;
        };
        for (name, value) in entries {
            match value.expose() {
                View::Null => drop(changes.unset.insert(name.clone())),
                View::String(text) => drop(changes.set.insert(name.clone(), text.to_owned())),
                _ => {}
            }
        }
        let is_named = |name: &&str| changes.set.get(*name).is_some_and(|it| !it.is_empty());
        // If `env` sets only an access key's id, the inherited secret key is still needed.
        let is_half =
            is_named(&"AWS_ACCESS_KEY_ID") && !entries.contains_key("AWS_SECRET_ACCESS_KEY");
        let is_whole = |name: &&str| is_named(name) && !(is_half && *name == "AWS_ACCESS_KEY_ID");
        for Login { naming, parts } in LOGINS {
            if naming.iter().any(is_whole) {
                let all = naming.iter().chain(parts).map(|name| (*name).to_owned());
                (changes.unset).extend(all.filter(|name| !entries.contains_key(name)));
            }
        }
        changes
    }

    /// `later` wins.
    pub(crate) fn extend(&mut self, later: Self) {
        self.set.retain(|name, _| !later.unset.contains(name));
        self.unset.retain(|name| !later.set.contains_key(name));
        self.set.extend(later.set);
        self.unset.extend(later.unset);
    }
}

/// The names, without `prefix`, of the variables with that prefix whose values are secret: those
/// that are sensitive in a block's `env`, and the inherited ones that `STACK_SECRET_ENV` lists.
pub(crate) fn secret_variables(arguments: &Value, host: &Host, prefix: &str) -> BTreeSet<String> {
    let env = arguments.get("env").unwrap_or_else(Value::null);
    let mut names: Vec<&str> = host.secret_variables().map(|(name, _)| name).collect();
    names.retain(|name| env.get(name).is_none());
    if let View::Mapping(entries) = env.expose() {
        let is_secret = |name: &&String| env.get(name).is_some_and(|it| it.is_sensitive());
        names.extend(entries.keys().filter(is_secret).map(String::as_str));
    }
    names
        .iter()
        .filter_map(|name| name.strip_prefix(prefix))
        .map(str::to_owned)
        .collect()
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn unset_by(env: serde_json::Value) -> BTreeSet<String> {
        EnvChanges::of(&Value::from_json(&json!({ "env": env }))).unset
    }

    #[test]
    fn a_named_login_drops_the_inherited_one_and_nothing_else() {
        let by_profile = unset_by(json!({"AWS_PROFILE": "workload"}));
        assert!(
            by_profile.contains("AWS_ACCESS_KEY_ID") && by_profile.contains("AWS_SESSION_TOKEN")
        );
        assert!(!by_profile.contains("AWS_PROFILE") && !by_profile.contains("GOOGLE_CREDENTIALS"));

        let by_keys = unset_by(json!({"AWS_ACCESS_KEY_ID": "a", "AWS_SECRET_ACCESS_KEY": "b"}));
        assert!(
            by_keys.contains("AWS_SESSION_TOKEN") && !by_keys.contains("AWS_SECRET_ACCESS_KEY")
        );

        assert!(unset_by(json!({"AWS_ACCESS_KEY_ID": "a"})).is_empty());
        let no_login = json!({"AWS_REGION": "eu-west-1", "AWS_PROFILE": "", "GONE": null});
        assert_eq!(unset_by(no_login), ["GONE".to_owned()].into());
    }
}
