//! Writes values that have look-ups in them, and declares the blocks that those need.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::Value as Json;
use stack_hcl_parse::eval::{object_key, quote};

use super::environments::Environments;
use crate::commands::authoring::identifiers::{Taken, identifier};
use crate::commands::import::helmfile::lookups::{
    Function, Lookup, Lookups, Part, has_holes, parts,
};
use crate::commands::import::writer::{self, Body};

/// What Helm's `--set` does not take as text.
const TYPED: &str = "^(?:true|false|null|0|-?[1-9][0-9]*)$";

pub(super) struct Expressions<'a> {
    pub lookups: &'a mut Lookups,
    pub environments: &'a Environments,
    /// The environments in which an installed release needs each look-up.
    needed_in: BTreeMap<usize, BTreeSet<usize>>,
    /// How each thing that is declared is referred to, by what it stands for.
    references: BTreeMap<String, String>,
    names: BTreeMap<&'static str, Taken>,
    pub locals: Body,
    pub data: Vec<(&'static str, String, Body)>,
    pub variables: Vec<(String, Body)>,
    /// The variables that an environment has no use for.
    pub unused: BTreeMap<usize, Vec<String>>,
    pub programs: BTreeSet<String>,
}

impl<'a> Expressions<'a> {
    pub fn new(
        lookups: &'a mut Lookups,
        environments: &'a Environments,
        needed_in: BTreeMap<usize, BTreeSet<usize>>,
    ) -> Self {
        Self {
            lookups,
            environments,
            needed_in,
            references: BTreeMap::new(),
            names: BTreeMap::new(),
            locals: Body::default(),
            data: Vec::new(),
            variables: Vec::new(),
            unused: BTreeMap::new(),
            programs: BTreeSet::new(),
        }
    }

    /// What is looked up in it is sensitive.
    pub fn value(&mut self, value: &Json) -> String {
        match value {
            Json::String(text) if text.matches('\n').count() > 2 => {
                let lines = writer::list(text.split('\n').map(|it| self.text(it, true)));
                format!("join(\"\\n\", {lines})")
            }
            Json::String(text) => self.text(text, true),
            Json::Array(items) => writer::list(items.iter().map(|it| self.value(it))),
            Json::Object(entries) => writer::object(entries.iter().map(|(key, it)| {
                let key = match has_holes(key) {
                    true => format!("({})", self.text(key, false)),
                    false => object_key(key),
                };
                (key, self.value(it))
            })),
            other => other.to_string(),
        }
    }

    pub fn text(&mut self, text: &str, is_secret: bool) -> String {
        let parts = parts(text);
        if let [Part::Hole(id)] = parts[..] {
            return self.lookup(id, is_secret);
        }
        let mut inner = String::new();
        for part in parts {
            match part {
                Part::Text(text) => {
                    let quoted = quote(text);
                    inner += &quoted[1..quoted.len() - 1];
                }
                Part::Hole(id) => {
                    // Before a look-up it would read as an escape.
                    if inner.ends_with('$') {
                        inner.replace_range(inner.len() - 1.., "\\u0024");
                    }
                    inner += &format!("${{{}}}", self.lookup(id, is_secret));
                }
            }
        }
        format!("\"{inner}\"")
    }

    /// One expression for a text of each environment, which may differ by the environment's name.
    pub fn choice(&mut self, values: &[(usize, Json)], is_secret: bool) -> String {
        let mut general = BTreeSet::new();
        for (at, value) in values {
            let name = &self.environments.0[*at];
            general.insert(
                value
                    .as_str()
                    .map(|it| self.lookups.for_any_environment(it, name)),
            );
        }
        let differs = values.iter().any(|(_, it)| *it != values[0].1);
        if let (true, 1, Some(Some(text))) = (differs, general.len(), general.first()) {
            return self.text(text, is_secret);
        }
        let written = Vec::from_iter(values.iter().map(|(at, value)| match value {
            Json::String(text) => (*at, self.text(text, is_secret)),
            other => (*at, other.to_string()),
        }));
        self.environments.choice(&written)
    }

    pub fn lookup(&mut self, id: usize, is_secret: bool) -> String {
        let needed = self.needed(|it, _| it == id);
        let secret = match self.lookups.get(id).clone() {
            Lookup::Environment => return "stack.environment".to_owned(),
            Lookup::Call(function, text) => return self.call(function, &text, is_secret),
            Lookup::Variable { name, default, .. } => {
                let read = match default.as_deref() {
                    None => format!("env({})", quote(&name)),
                    Some("") => format!("env({}, \"\")", quote(&name)),
                    // Helmfile's default also replaces an empty variable.
                    Some(it) => format!(
                        "coalesce(env({}, \"\"), {})",
                        quote(&name),
                        self.text(it, false)
                    ),
                };
                if !is_secret {
                    return read;
                }
                let needed = self.needed(
                    |_, it| matches!(it, Lookup::Variable { name: other, .. } if *other == name),
                );
                self.local(&name, format!("sensitive({read})"), &needed)
            }
            Lookup::File(file) => format!("sensitive(file({}))", quote(&file)),
            Lookup::YamlFile { file, path } => {
                let needed = self.needed(
                    |_, it| matches!(it, Lookup::YamlFile { file: other, .. } if *other == file),
                );
                let read = format!(
                    "sensitive(yamldecode(file({})))",
                    self.source(&file, &needed)
                );
                self.local(&wish(&file), read, &needed) + &traversal(&path)
            }
            Lookup::Sops { file, path } => {
                let needed = self.needed(
                    |_, it| matches!(it, Lookup::Sops { file: other, .. } if *other == file),
                );
                let command = ["sops", "--decrypt", "--output-type", "json", &file];
                let data = self.command(&wish(&file), &command, ".", &needed);
                format!("{data}.json{}", traversal(&path))
            }
            Lookup::Reference { address, dir } => self.reference(&address, &dir, &needed),
            Lookup::Unknown(unknown) => {
                let mut body = Body::default();
                body.attribute("description", quote(&without_holes(&unknown.why)));
                if unknown.is_secret {
                    body.attribute("sensitive", "true");
                }
                let variable = self.variable(id, &unknown.name, body, &needed);
                if !unknown.is_secret {
                    return variable;
                }
                variable
            }
        };
        match is_secret {
            true => secret,
            false => format!("nonsensitive({secret})"),
        }
    }

    fn call(&mut self, function: Function, text: &str, is_secret: bool) -> String {
        if let (Function::Base64, [Part::Hole(id)]) = (function, &parts(text)[..])
            && let Lookup::File(file) = self.lookups.get(*id)
        {
            return format!("sensitive(filebase64({}))", quote(file));
        }
        let text = self.text(text, is_secret);
        match function {
            Function::Base64 => format!("base64encode({text})"),
            Function::Yaml => format!("yamldecode({text})"),
            Function::Set => format!("try(jsondecode(regex({}, {text})), {text})", quote(TYPED)),
            Function::Text => format!("tostring({text})"),
        }
    }

    fn reference(&mut self, address: &str, dir: &str, needed: &[usize]) -> String {
        let in_vault = address
            .strip_prefix("vault://")
            .filter(|it| !it.contains('?'));
        let secret = in_vault.and_then(|it| it.split_once('#').or_else(|| it.rsplit_once('/')));
        let secret = secret.map(|(path, key)| (path, key.trim_start_matches('/')));
        let data = match secret.filter(|(_, key)| !key.contains('/') && !has_holes(key)) {
            Some((path, key)) if needed == self.environments.all() => {
                let mut body = Body::default();
                body.attribute("path", self.source(path, needed));
                let data = self.data("vault", &wish(path), body);
                return format!("{data}.data{}", traversal(&[key.into()]));
            }
            // Only a command can be left out of an environment.
            Some((path, key)) => {
                let command = ["vault", "kv", "get", &format!("-field={key}"), path];
                self.command(&wish(&format!("{path}/{key}")), &command, ".", needed)
            }
            None => {
                let command = ["vals", "get", &format!("ref+{address}")];
                self.command(&wish(address), &command, dir, needed)
            }
        };
        format!("{data}.stdout")
    }

    fn needed(&self, is_meant: impl Fn(usize, &Lookup) -> bool) -> Vec<usize> {
        let meant =
            (self.needed_in.iter()).filter(|(id, _)| is_meant(**id, self.lookups.get(**id)));
        Vec::from_iter(BTreeSet::from_iter(
            meant.flat_map(|(_, some)| some.iter().copied()),
        ))
    }

    /// A path or an address, which names its environment if only one needs it.
    pub fn source(&mut self, text: &str, needed: &[usize]) -> String {
        let any = self.lookups.hole(Lookup::Environment);
        match needed {
            [only] => self.text(&text.replace(&any, &self.environments.0[*only]), false),
            _ => self.text(text, false),
        }
    }

    fn command(&mut self, name: &str, words: &[&str], dir: &str, needed: &[usize]) -> String {
        self.programs
            .extend(words.first().map(|it| (*it).to_owned()));
        let command = writer::list(words.iter().map(|it| self.source(it, needed)));
        let mut body = Body::default();
        let all = self.environments.all();
        body.attribute(
            "command",
            self.environments.only(needed, &all, command, "[\"true\"]"),
        );
        if dir != "." {
            body.attribute("dir", quote(dir));
        }
        self.data("command", name, body)
    }

    fn data(&mut self, kind: &'static str, name: &str, body: Body) -> String {
        let name = match self.data.iter().find(|it| it.2 == body) {
            Some((_, name, _)) => name.clone(),
            None => {
                let name = self.take(kind, name);
                self.data.push((kind, name.clone(), body));
                name
            }
        };
        format!("data.{kind}.{name}")
    }

    fn local(&mut self, name: &str, value: String, needed: &[usize]) -> String {
        if let Some(reference) = self.references.get(&value) {
            return reference.clone();
        }
        let (name, all) = (self.take("local", name), self.environments.all());
        self.references
            .insert(value.clone(), format!("local.{name}"));
        self.locals
            .attribute(&name, self.environments.only(needed, &all, value, "null"));
        format!("local.{name}")
    }

    fn variable(&mut self, id: usize, name: &str, mut body: Body, needed: &[usize]) -> String {
        if let Some(reference) = self.references.get(&id.to_string()) {
            return reference.clone();
        }
        let name = self.take("var", name);
        if needed.is_empty() {
            body.attribute("default", "null");
        }
        let others = self.environments.all().into_iter();
        for other in others.filter(|it| !needed.is_empty() && !needed.contains(it)) {
            self.unused.entry(other).or_default().push(name.clone());
        }
        self.references
            .insert(id.to_string(), format!("var.{name}"));
        self.variables.push((name.clone(), body));
        format!("var.{name}")
    }

    fn take(&mut self, kind: &'static str, wish: &str) -> String {
        let wish = identifier(&without_holes(wish)).replace('-', "_");
        self.names.entry(kind).or_default().take(&wish)
    }
}

pub(super) fn without_holes(text: &str) -> String {
    let text = parts(text).into_iter().map(|part| match part {
        Part::Text(text) => text,
        Part::Hole(_) => "",
    });
    text.collect()
}

/// A name from the end of a path or an address.
fn wish(path: &str) -> String {
    let path = without_holes(path.split('?').next().unwrap_or(path));
    let is_telling = |word: &&str| !["", "yaml", "yml", "json", "enc", "sops"].contains(word);
    let words = Vec::from_iter(path.split(['/', '.', '#', ':']).filter(is_telling));
    match words[words.len().saturating_sub(2)..].join("_") {
        name if name.is_empty() => "secrets".to_owned(),
        name => name,
    }
}

fn traversal(path: &[Json]) -> String {
    let step = |key: &Json| match key.as_str().map(object_key) {
        Some(key) if !key.starts_with('"') => format!(".{key}"),
        _ => format!("[{}]", writer::json(key)),
    };
    path.iter().map(step).collect()
}
