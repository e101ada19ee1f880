//! The names that can stand at a place: the next step of a reference, or a key.

use std::collections::BTreeMap;

use super::field::{Field, Role};
use super::grammar;
use super::outline::Outline;
use super::outline::node::{Chain, Form, Name, Node, split_address, touches};
use super::view::{Declaration, View};
use crate::eval::{self, Type, signatures};
use crate::stack::decode::references::roots_in_scope;
use crate::stack::schema::common::BUILT_IN;
use crate::stack::schema::stage::FOR_EACH;

/// A `defaults` block is offered the inputs of this many of its stages.
const MOST_INTERFACES: usize = 50;

/// What a cursor is on.
pub(super) enum Spot<'a> {
    /// A reference, and the position of one of its parts.
    Part(&'a Chain, usize),
    /// The keyword, key or function of the last node of the path.
    Name(&'a Name),
    /// A label of that node, and its position.
    Label(&'a Name, usize),
    /// A place in that node where a new key can start.
    Body,
    /// A place in an expression where a new operand can start.
    Value,
    Nothing,
}

impl Outline {
    pub(super) fn spot_at(&self, offset: usize) -> (Vec<&Node>, Spot<'_>) {
        let path = self.path_at(offset);
        let Some(&node) = path.last().filter(|_| !self.is_comment(offset)) else {
            let is_free = path.is_empty() && !self.is_comment(offset);
            return (path, if is_free { Spot::Body } else { Spot::Nothing });
        };
        let part = (node.chains.iter()).find_map(|it| Some(Spot::Part(it, it.part_at(offset)?)));
        let mut labels = node.labels.iter().enumerate();
        let spot = match (part, labels.find(|(_, it)| touches(&it.range, offset))) {
            (Some(part), _) => part,
            (_, Some((position, label))) => Spot::Label(label, position),
            _ if touches(&node.name.range, offset) => Spot::Name(&node.name),
            _ if self.is_prose(offset) => Spot::Nothing,
            _ if node.bodies.iter().any(|it| touches(it, offset)) => Spot::Body,
            _ if node.form == Form::Call || node.value_start.is_some_and(|it| it <= offset) => {
                Spot::Value
            }
            _ => Spot::Nothing,
        };
        (path, spot)
    }
}

pub(super) fn functions() -> impl Iterator<Item = Field> {
    signatures().map(|(name, type_name)| Field {
        type_name,
        ..Field::new(name, Role::Function)
    })
}

/// What an operand at `path` can start with.
pub(super) fn operands(path: &[&Node]) -> Vec<Field> {
    let roots = roots_in_scope(grammar::position_at(path));
    let roots = roots.map(|root| Field::new(root, Role::Block));
    roots.chain(functions()).collect()
}

/// The keys that lead from a stage's `inputs` or `values` to the end of `path`.
pub(super) fn input_keys<'a>(path: &[&'a Node]) -> Option<Vec<&'a str>> {
    let [block, argument, keys @ ..] = path else {
        return None;
    };
    let is_input =
        grammar::stage_kind(block).is_some() && (argument.is("inputs") || argument.is("values"));
    is_input.then(|| keys.iter().map(|it| it.name.text.as_str()).collect())
}

fn distinct(fields: impl Iterator<Item = Field>) -> Vec<Field> {
    let mut by_name = BTreeMap::new();
    for field in fields {
        by_name.entry(field.name.clone()).or_insert(field);
    }
    by_name.into_values().collect()
}

impl<'a> View<'a> {
    /// The keys that the last node of `path` takes.
    pub(super) fn keys(&self, outline: &'a Outline, path: &[&'a Node]) -> Vec<Field> {
        match (path, input_keys(path)) {
            ([block, ..], Some(keys)) => {
                let interfaces = self.interfaces(outline, block).take(MOST_INTERFACES);
                distinct(interfaces.flat_map(|it| Field::below(&it.inputs, &keys)))
            }
            ([block, argument, keys @ ..], _)
                if block.is("environment") && argument.is("variables") =>
            {
                let keys = Vec::from_iter(keys.iter().map(|it| it.name.text.as_str()));
                Field::below(&self.members(&["var"]), &keys)
            }
            _ => grammar::contents(path),
        }
    }

    /// What can follow these names in a reference.
    pub(super) fn members(&self, names: &[&str]) -> Vec<Field> {
        let Some((address, rest)) = split_address(names) else {
            let built_in = BUILT_IN.iter().filter(|it| names == [it.0]);
            let built_in = built_in.map(|it| Field::new(it.1, Role::Attribute).described(it.2));
            return match names {
                ["data"] => grammar::kinds_of("data"),
                ["output" | "removed"] => Vec::new(),
                _ => built_in.chain(self.declared_in(&names.join("."))).collect(),
            };
        };
        let Some(declaration) = self.declarations.get(&address) else {
            return Vec::new();
        };
        if !matches!(names, ["var" | "local", ..]) {
            return self.attributes(&address, declaration, rest);
        }
        let typed = self.field(&address, declaration).attributes_at(rest);
        distinct(typed.into_iter().chain(self.keys_of_value(&address, rest)))
    }

    fn declared_in(&self, prefix: &str) -> Vec<Field> {
        let prefix = format!("{prefix}.");
        let all = self.declarations.range(prefix.clone()..);
        let own = all.take_while(|(address, _)| address.starts_with(&prefix));
        own.map(|(address, it)| self.field(address, it)).collect()
    }

    pub(super) fn field(&self, address: &str, declaration: &Declaration<'_>) -> Field {
        let Declaration {
            outline,
            node,
            name,
        } = declaration;
        let is_value = node.is("variable") || node.form == Form::Entry;
        let mut field = Field::new(&name.text, if is_value { Role::Value } else { Role::Stage });
        field.span = Some(outline.span(&name.range));
        let variable = address
            .strip_prefix("var.")
            .and_then(|it| self.stack?.variables.get(it));
        if let Some(variable) = variable {
            field.ty = Some(variable.constraint.ty());
            field.description.clone_from(&variable.description);
            field.is_secret = variable.sensitive;
        } else if node.form == Form::Block {
            field.description = node.literal_of("description").map(str::to_owned);
        } else if let Some(value) = self
            .evaluations
            .iter()
            .find_map(|it| it.value(address, &[]))
        {
            // The keys of a sensitive object are secrets too.
            field.ty = Some(value.ty()).filter(|ty| ty.is_primitive() || !value.has_sensitive());
        }
        field
    }

    fn keys_of_value(&self, address: &str, path: &[&str]) -> Vec<Field> {
        let mut fields = Vec::new();
        for value in self
            .evaluations
            .iter()
            .filter_map(|it| it.value(address, path))
        {
            if let eval::View::Mapping(entries) = value.expose()
                && !value.is_sensitive()
            {
                fields.extend(entries.iter().map(|(name, value)| Field {
                    ty: Some(value.ty()).filter(Type::is_primitive),
                    ..Field::new(name, Role::Attribute)
                }));
            }
        }
        fields
    }

    /// What can be read of a block, after `path`.
    fn attributes(&self, address: &str, block: &Declaration<'a>, mut path: &[&str]) -> Vec<Field> {
        let Some((schema, _)) = grammar::schema_at(&[block.node]) else {
            return Vec::new();
        };
        if block.node.child(FOR_EACH.name).is_some() {
            let Some((_, rest)) = path.split_first() else {
                return distinct(self.keys_of_value(address, &[]).into_iter());
            };
            path = rest;
        }
        let attribute = |name: &str| match schema.attributes.iter().find(|it| it.0 == name) {
            Some((_, description)) => {
                Some(Field::new(name, Role::Attribute).described(description))
            }
            None => schema.rule(name).map(grammar::argument),
        };
        match path {
            [] => schema
                .attribute_names()
                .into_iter()
                .filter_map(attribute)
                .collect(),
            ["outputs", rest @ ..] => {
                let interfaces = self.interfaces(block.outline, block.node);
                distinct(interfaces.flat_map(|it| Field::below(&it.outputs, rest)))
            }
            _ => Vec::new(),
        }
    }

    /// What the name at a spot stands for.
    pub(super) fn field_at(
        &self,
        outline: &'a Outline,
        path: &[&'a Node],
        spot: &Spot<'a>,
    ) -> Option<Field> {
        let (node, above) = path.split_last()?;
        if let Some((address, _)) = self.address_at(outline, path, spot) {
            return Some(self.field(&address, self.declarations.get(&address)?));
        }
        let (fields, name) = match *spot {
            Spot::Part(chain, position) if is_free(outline, path, chain) => {
                let names = chain.names();
                (
                    self.members(names.get(..position)?),
                    chain.parts.get(position)?,
                )
            }
            Spot::Name(name) if node.form == Form::Call => (functions().collect(), name),
            Spot::Name(_) if above.is_empty() => {
                return grammar::top_schema(&node.name.text, node.label(0)).map(grammar::block);
            }
            Spot::Name(name) => (self.keys(outline, above), name),
            Spot::Label(name, 0) => (grammar::kinds_of(&node.name.text), name),
            _ => return None,
        };
        fields.into_iter().find(|it| it.name == name.text)
    }

    /// The address that a spot declares or names, and the name in it.
    pub(super) fn address_at(
        &self,
        outline: &Outline,
        path: &[&'a Node],
        spot: &Spot<'a>,
    ) -> Option<(String, &'a Name)> {
        match (spot, path) {
            (Spot::Part(chain, position), _) => {
                let (address, name) = chain.target()?;
                let is_inside = chain.parts.get(*position)?.range.start <= name.range.start;
                let is_declared = self.declarations.contains_key(&address);
                (is_inside && is_declared && is_free(outline, path, chain))
                    .then_some((address, name))
            }
            (Spot::Name(name), [block, argument, _]) if block.is("environment") => {
                (argument.is("variables")).then(|| (format!("var.{}", name.text), *name))
            }
            (Spot::Name(name) | Spot::Label(name, _), [block, ..]) => {
                let mut declared = super::view::declared_by(block).into_iter();
                declared
                    .find(|it| it.2.range == name.range)
                    .map(|it| (it.0, it.2))
            }
            _ => None,
        }
    }
}

/// Whether no `for` binds the name that `chain` starts with.
fn is_free(outline: &Outline, path: &[&Node], chain: &Chain) -> bool {
    let is_it = |other: &Chain| other.range == chain.range;
    (path.first()).is_some_and(|block| !outline.chains_in(block, &is_it).is_empty())
}
