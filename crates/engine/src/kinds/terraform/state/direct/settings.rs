//! A backend's arguments and environment, and the checks that nothing in them is overlooked.

use std::collections::BTreeMap;
use std::path::Path;

use stack_hcl_parse::eval::{Value, View};
use url::Url;

use crate::kinds::terraform::state::initialised::Arguments;
use crate::kinds::terraform::state::names::DEFAULT_WORKSPACE;
use crate::system::host::Host;

/// Why the engine has to read the state.
pub(crate) type Doubt = String;

/// Where a state is.
pub(super) enum Address {
    /// `bucket` is written as a ledger's URL is.
    Object {
        bucket: Url,
        key: String,
    },
    Http {
        url: Url,
        login: Login,
    },
}

pub(super) enum Login {
    None,
    Basic(String, Option<String>),
    Header(&'static str, String),
}

pub(crate) struct Settings {
    /// Those that nothing has taken yet. The parts of an object are named `object.part`.
    arguments: BTreeMap<String, Value>,
    /// `None` for the default one.
    pub(super) workspace: Option<String>,
    /// The variables that the engine would get.
    pub(super) host: Host,
    /// The engine may be Terraform 1.5, whose `s3` backend has other rules.
    pub may_be_old: bool,
}

impl Settings {
    pub(crate) fn new(arguments: &Arguments, workspace: Option<&str>, host: Host) -> Self {
        let mut flat = BTreeMap::new();
        for (name, value) in arguments {
            if let View::Mapping(parts) = value.expose() {
                let named =
                    |(part, value): (&String, &Value)| (format!("{name}.{part}"), value.clone());
                flat.extend(parts.iter().map(named));
            } else {
                flat.insert(name.clone(), value.clone());
            }
        }
        flat.retain(|_, value| !matches!(value.expose(), View::Null));
        Self {
            arguments: flat,
            workspace: (workspace.filter(|it| *it != DEFAULT_WORKSPACE)).map(str::to_owned),
            host,
            may_be_old: true,
        }
    }

    /// Takes an argument. An empty one stays, as the engines differ in whether that counts as set.
    pub(super) fn take(&mut self, name: &str) -> Option<String> {
        let text = match self.arguments.get(name)?.expose() {
            View::String(text) if !text.is_empty() => text.to_owned(),
            View::Bool(flag) => flag.to_string(),
            _ => return None,
        };
        self.arguments.remove(name);
        Some(text)
    }

    pub(super) fn need(&mut self, name: &str) -> Result<String, Doubt> {
        (self.take(name)).ok_or_else(|| format!("the backend's `{name}` is not known"))
    }

    /// Takes an argument, for which `variables` stand in.
    pub(super) fn take_or(&mut self, name: &str, variables: &[&str]) -> Option<String> {
        self.take(name).or_else(|| self.first(variables))
    }

    /// Takes an argument, and sets the variable that means the same.
    pub(super) fn take_into(&mut self, name: &str, variable: &str) {
        if let Some(text) = self.take(name) {
            self.set(variable, &text);
        }
    }

    /// The first of these variables that is set.
    pub(super) fn first(&self, variables: &[&str]) -> Option<String> {
        let found = variables.iter().find_map(|name| self.host.var(name));
        found.map(str::to_owned)
    }

    pub(super) fn set(&mut self, variable: &str, value: &str) {
        self.host.env.insert(variable.into(), value.into());
    }

    pub(super) fn unset(&mut self, is_dropped: impl Fn(&str) -> bool) {
        (self.host.env).retain(|name, _| !name.to_str().is_some_and(&is_dropped));
    }

    /// Every argument that is left must be among `harmless`, which change nothing about a read.
    pub(super) fn allow_arguments(&self, harmless: &[&str]) -> Result<(), Doubt> {
        match self.arguments.keys().find(|it| !is_listed(it, harmless)) {
            Some(name) => Err(format!("the backend has `{name}`")),
            None => Ok(()),
        }
    }

    /// Every variable that is among `family` must be among `known`.
    pub(super) fn allow_variables(&self, family: &[&str], known: &[&str]) -> Result<(), Doubt> {
        let set = self.host.env.iter().filter(|(_, value)| !value.is_empty());
        let mut names = set.filter_map(|(name, _)| name.to_str());
        match names.find(|name| is_listed(name, family) && !is_listed(name, known)) {
            Some(name) => Err(format!("{name} is set")),
            None => Ok(()),
        }
    }

    /// A relative path would start from wherever the engine runs. JSON in its place is fine.
    pub(super) fn allow_paths(&self, variables: &[&str]) -> Result<(), Doubt> {
        let is_relative = |text: &str| {
            Path::new(text).is_relative()
                && !text.starts_with("~/")
                && !text.trim_start().starts_with('{')
        };
        match (variables.iter()).find(|name| self.host.var(name).is_some_and(is_relative)) {
            Some(name) => Err(format!("{name} is a relative path")),
            None => Ok(()),
        }
    }
}

/// An entry that ends in `*` stands for all names that start so.
pub(super) fn is_listed(name: &str, list: &[&str]) -> bool {
    list.iter().any(|entry| match entry.strip_suffix('*') {
        Some(start) => name.starts_with(start),
        None => name == *entry,
    })
}

/// Leaves out the entries of `query` that have no value.
pub(super) fn bucket_url(
    scheme: &str,
    bucket: &str,
    query: &[(&str, Option<String>)],
) -> Result<Url, Doubt> {
    let is_plain = (bucket.chars()).all(|c| c.is_ascii_alphanumeric() || "-_.".contains(c));
    let query = (query.iter()).filter_map(|(name, value)| Some((name, value.as_ref()?)));
    let url = Url::parse_with_params(&format!("{scheme}://{bucket}"), query);
    (url.ok().filter(|_| is_plain)).ok_or_else(|| "the bucket's name is not a plain one".to_owned())
}
