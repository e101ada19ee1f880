//! Decides which values an editor may show.
//!
//! A run learns of some secrets only from its tools, and an editor runs none. So besides what is
//! marked, this hides whatever is used as a secret, is named like one, or comes from a file.

use std::collections::{HashMap, HashSet};

use super::field::Field;
use super::grammar;
use super::members::input_keys;
use super::outline::Outline;
use super::outline::node::{Chain, Form, Node};
use super::view::{View, declared_by};
use crate::eval::{self, Value, may_read_files};
use crate::stack::schema::backend;
use crate::stack::schema::stage::FOR_EACH;

pub(super) const HIDDEN: &str = "(sensitive)";

/// Whether a key of this name usually holds a credential: `db_password`, `apiKey`, `TOKEN`.
pub(super) fn is_credential(name: &str) -> bool {
    const ENDINGS: [&str; 15] = [
        "password",
        "passwd",
        "passphrase",
        "token",
        "secret",
        "credential",
        "apikey",
        "accesskey",
        "privatekey",
        "secretkey",
        "encryptionkey",
        "signingkey",
        "licensekey",
        "dsn",
        "connectionstring",
    ];
    let letters = name
        .to_lowercase()
        .replace(|c: char| !c.is_alphabetic(), "");
    let singular = letters.strip_suffix('s').unwrap_or(&letters);
    // A chart's `existingSecret` and `imagePullSecrets` are the names of Secrets.
    let is_name = singular.starts_with("existing") || singular.ends_with("pullsecret");
    backend::SECRETS.contains(&name)
        || matches!(name.rsplit(['_', '-']).next(), Some("pass" | "pw" | "pwd"))
        || (!is_name && ENDINGS.iter().any(|it| singular.ends_with(it)))
}

/// Whether `value` has a key for which `wanted` holds, at any depth.
fn has_key(value: &Value, wanted: &dyn Fn(&str) -> bool) -> bool {
    matches!(value.expose(), eval::View::Mapping(all) if all.keys().any(|key| wanted(key)))
        || value.parts().into_iter().any(|part| has_key(part, wanted))
}

/// Whether `value` has a credential at any depth: under its name, or as Kubernetes writes a variable,
/// `{ name = "DB_PASSWORD", value = "…" }`.
pub(super) fn holds_a_credential(value: &Value) -> bool {
    let is_own = match value.expose() {
        eval::View::Mapping(all) => {
            let name = all.get("name").and_then(Value::as_str);
            all.keys().any(|key| is_credential(key))
                || (all.contains_key("value") && name.is_some_and(is_credential))
        }
        _ => false,
    };
    is_own || value.parts().into_iter().any(holds_a_credential)
}

/// Whether `entry` is a `value` whose braces also have a `name` that is a credential's.
fn is_value_of_a_credential(parent: &Node, entry: &Node) -> bool {
    let names_one = |other: &Node| {
        other.is("name")
            && other.literal.as_deref().is_some_and(is_credential)
            && (parent.bodies.iter())
                .any(|it| it.contains(&other.range.start) && it.contains(&entry.range.start))
    };
    entry.is("value") && parent.children.iter().any(names_one)
}

fn secret_names<'f>(fields: &'f [Field], found: &mut HashSet<&'f str>) {
    for field in fields {
        found.extend(field.is_secret.then_some(field.name.as_str()));
        secret_names(&field.fields, found);
    }
}

/// Whether the end of `path` is, or is inside, something that is called a credential or is marked.
fn is_called_secret(path: &[&Node]) -> bool {
    let is_marked = |block: &Node| block.is("output") && block.child("sensitive").is_some();
    let is_manifest = path.get(1).is_some_and(|it| it.is("manifests"));
    path.iter().any(|node| match node.form {
        Form::Call => node.is("sensitive"),
        Form::Entry if is_manifest => {
            node.is("data") || node.is("stringData") || is_credential(&node.name.text)
        }
        Form::Entry => is_credential(&node.name.text),
        Form::Block => is_marked(node),
    }) || grammar::rule_at(path).is_some_and(|rule| rule.secret)
        || (path.windows(2))
            .any(|it| matches!(it, [parent, entry] if is_value_of_a_credential(parent, entry)))
}

fn reads_a_file(node: &Node) -> bool {
    node.form == Form::Call && may_read_files(&format!("{}(", node.name.text))
}

/// The address of the value that a reference in `block` reads. A stage's results do not count,
/// since the source does not give them.
fn source_of(chain: &Chain, block: &Node) -> Option<String> {
    match chain.names()[..] {
        ["each", "value", ..] => Some(each_of(block)),
        ["var" | "local" | "cluster", ..] => Some(chain.target()?.0),
        _ => None,
    }
}

/// A `defaults` block or a backend can be evaluated for any stage.
const ANY_EACH: &str = "each";

fn each_of(block: &Node) -> String {
    let own = declared_by(block).pop();
    own.map_or(ANY_EACH.to_owned(), |(address, ..)| {
        format!("each of {address}")
    })
}

pub(super) struct Guard<'v, 'a> {
    view: &'v View<'a>,
    /// The addresses of the values that are hidden.
    hidden: HashSet<String>,
}

impl<'v, 'a> Guard<'v, 'a> {
    pub fn new(view: &'v View<'a>) -> Self {
        let mut guard = Self {
            view,
            hidden: view
                .given
                .iter()
                .map(|name| format!("var.{name}"))
                .collect(),
        };
        let (mut used_as_secrets, mut edges) = (HashSet::new(), Vec::new());
        for (address, it) in &view.declarations {
            if is_credential(&it.name.text) && address.starts_with("var.") {
                guard.hidden.insert(address.clone());
            }
        }
        for (outline, block) in view.blocks() {
            block.walk(&mut Vec::new(), &mut |path| {
                let Some(node) = path.last() else { return };
                let sources = Vec::from_iter(
                    node.chains
                        .iter()
                        .filter_map(|it| Some((it, source_of(it, block)?))),
                );
                let owners = guard.owners(path);
                if !owners.is_empty() && (reads_a_file(node) || is_called_secret(path)) {
                    guard.hidden.extend(owners.iter().cloned());
                }
                for (chain, source) in sources {
                    edges.extend(owners.iter().map(|owner| (owner.clone(), source.clone())));
                    if guard.takes_a_secret(outline, path)
                        || guard.hands_on_a_secret(outline, path, chain)
                    {
                        used_as_secrets.insert(source);
                    }
                }
            });
        }
        // All that a secret is made of is hidden, and so is all that is made of anything hidden.
        spread(
            &mut used_as_secrets,
            edges.iter().map(|(owner, source)| (owner, source)),
        );
        guard.hidden.extend(used_as_secrets);
        spread(
            &mut guard.hidden,
            edges.iter().map(|(owner, source)| (source, owner)),
        );
        guard
    }

    /// The values that the end of `path` is a part of.
    fn owners(&self, path: &[&Node]) -> Vec<String> {
        let [block, argument, keys @ ..] = path else {
            return Vec::new();
        };
        let declared = || declared_by(block).into_iter().map(|it| it.0).collect();
        match (block.name.text.as_str(), keys.first()) {
            ("locals", _) => vec![format!("local.{}", argument.name.text)],
            ("variable", _) if argument.is("default") => declared(),
            ("output" | "cluster", _) => declared(),
            ("environment", Some(key)) if key.form == Form::Entry => {
                vec![format!("var.{}", key.name.text)]
            }
            ("environment", Some(call)) if !call.is("merge") => {
                let all = self.view.declarations.keys();
                all.filter(|it| it.starts_with("var.")).cloned().collect()
            }
            _ if argument.is(FOR_EACH.name) => vec![each_of(block), ANY_EACH.to_owned()],
            _ => Vec::new(),
        }
    }

    /// Whether what is written at the end of `path` is taken for a secret.
    fn takes_a_secret(&self, outline: &'a Outline, path: &[&'a Node]) -> bool {
        let is_secret = |fields: &[Field], keys: &[&str]| {
            let mut fields = fields;
            keys.iter().any(|key| {
                let field = fields.iter().find(|it| it.name == *key);
                fields = field.map_or(fields, |it| &it.fields);
                field.is_some_and(|it| it.is_secret)
            })
        };
        is_called_secret(path)
            || (path.first().zip(input_keys(path))).is_some_and(|(block, keys)| {
                (self.view.interfaces(outline, block)).any(|it| is_secret(&it.inputs, &keys))
            })
    }

    /// Whether a reference gives several inputs at once, of which one may be a secret.
    fn hands_on_a_secret(&self, outline: &'a Outline, path: &[&'a Node], chain: &Chain) -> bool {
        let (Some(block), Some(_)) = (path.first(), input_keys(path)) else {
            return false;
        };
        let keys = path.iter().skip(2).take_while(|it| it.form == Form::Entry);
        let keys = Vec::from_iter(keys.map(|it| it.name.text.as_str()));
        let is_direct = keys.len() + 2 == path.len();
        self.view.interfaces(outline, block).any(|interface| {
            let (fields, mut names) = (Field::below(&interface.inputs, &keys), HashSet::new());
            secret_names(&fields, &mut names);
            let address = chain.target().map(|it| it.0).unwrap_or_default();
            let mut values = self
                .view
                .evaluations
                .iter()
                .map(|it| it.value(&address, &[]));
            let may_hold = |value: Option<Value>| match &value {
                Some(value) if matches!(value.expose(), eval::View::Mapping(_)) => {
                    has_key(value, &|key| names.contains(key))
                }
                Some(value) => {
                    !is_direct
                        || value
                            .parts()
                            .iter()
                            .any(|it| has_key(it, &|key| names.contains(key)))
                }
                None => true,
            };
            // A computed key may be any of them.
            let is_any = keys.last() == Some(&super::outline::node::COMPUTED);
            (is_any && interface.inputs.iter().any(|it| it.is_secret))
                || (!names.is_empty() && values.any(may_hold))
        })
    }

    pub fn hides(&self, address: &str) -> bool {
        self.hidden.contains(address)
    }

    /// Whether the value of the last node of `path`, or any part of it, is hidden.
    pub fn hides_node(&self, outline: &'a Outline, path: &[&'a Node]) -> bool {
        let (Some(block), Some((last, above))) = (path.first(), path.split_last()) else {
            return false;
        };
        let mut is_hidden = self.owners(path).iter().any(|it| self.hides(it));
        last.walk(&mut above.to_vec(), &mut |path| {
            let Some(node) = path.last() else { return };
            let mut sources = node.chains.iter().filter_map(|it| source_of(it, block));
            is_hidden = is_hidden
                || reads_a_file(node)
                || sources.any(|it| self.hides(&it))
                || self.takes_a_secret(outline, path);
        });
        is_hidden
    }
}

/// Adds all that the edges lead to from `set`.
fn spread<'e>(set: &mut HashSet<String>, edges: impl Iterator<Item = (&'e String, &'e String)>) {
    let mut next: HashMap<&str, Vec<&String>> = HashMap::new();
    for (from, to) in edges {
        next.entry(from).or_default().push(to);
    }
    let mut pending = Vec::from_iter(set.iter().cloned());
    while let Some(from) = pending.pop() {
        let reached = next.remove(from.as_str()).into_iter().flatten();
        pending.extend(reached.filter(|it| set.insert((*it).clone())).cloned());
    }
}
