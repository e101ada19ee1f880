//! What there is to say of the name at a position.

use super::field::{Field, Role};
use super::grammar;
use super::members::Spot;
use super::outline::Outline;
use super::outline::node::{Form, Node, split_address};
use super::secrets::{Guard, HIDDEN, holds_a_credential, is_credential};
use super::view::{View, declared_by, inside};
use crate::eval::Value;
use crate::stack::address::BlockAddress;
use crate::syntax::Span;

#[derive(Debug)]
pub struct Hover {
    pub span: Span,
    pub title: String,
    pub type_text: Option<String>,
    /// Markdown.
    pub description: Option<String>,
    pub is_required: bool,
    pub default: Option<String>,
    /// Each environment or instance, with the value there. Secrets are masked.
    pub values: Vec<(String, String)>,
    /// The stage that it names.
    pub stage: Option<BlockAddress>,
}

/// Each environment or instance, with the value there, and whether those are hidden.
type Values = (Vec<(String, Value)>, bool);

fn shown(value: &Value, is_hidden: bool) -> String {
    match is_hidden || holds_a_credential(value) {
        true => HIDDEN.to_owned(),
        false => value
            .masked()
            .replace("(known after apply)", "(not known yet)"),
    }
}

impl<'a> View<'a> {
    pub fn hover(&self, outline: &'a Outline, offset: usize) -> Option<Hover> {
        let (path, spot) = outline.spot_at(offset);
        let mut field = self.field_at(outline, &path, &spot)?;
        let address = self.address_at(outline, &path, &spot);
        let (title, range) = match (&address, &spot) {
            (Some((address, name)), _) => (address.clone(), name.range.clone()),
            (_, Spot::Part(chain, position)) => {
                let range = chain.parts.get(*position)?.range.clone();
                (chain.names().get(..=*position)?.join("."), range)
            }
            (_, Spot::Name(name) | Spot::Label(name, _)) => (name.text.clone(), name.range.clone()),
            _ => return None,
        };
        let (values, is_hidden) = match (&address, &spot) {
            // A file that was not read whole may be the one that makes a value a secret.
            _ if self
                .stack
                .is_none_or(|it| it.incomplete || it.has_syntax_errors()) =>
            {
                (Vec::new(), true)
            }
            (Some((address, _)), _) => self.values_of(address, &[]),
            (_, Spot::Part(chain, position)) => {
                let names = chain.names();
                let split = split_address(names.get(..=*position)?);
                split.map_or_else(Values::default, |(address, rest)| {
                    self.values_of(&address, rest)
                })
            }
            _ => self.values_at(outline, &path),
        };
        if field.role == Role::Stage && field.description.is_none() {
            let block = self.declarations.get(&title).map(|it| it.node);
            let schema = block.and_then(|it| grammar::top_schema(&it.name.text, it.label(0)));
            field.description = schema.and_then(|it| grammar::block(it).description);
        }
        let mut keys = path.iter().filter(|it| it.form == Form::Entry);
        let is_secret = field.is_secret
            || is_credential(&field.name)
            || keys.any(|it| is_credential(&it.name.text));
        let values = values
            .into_iter()
            .filter(|(_, value)| value.is_known() || value.is_sensitive());
        Some(Hover {
            span: outline.span(&range),
            type_text: field.type_text(),
            default: default_of(&field, is_secret),
            values: (values.map(|(name, it)| (name, shown(&it, is_hidden || is_secret)))).collect(),
            stage: (title.parse().ok()).filter(|it| matches!(it, BlockAddress::Stage(..))),
            is_required: field.is_required,
            description: field.description,
            title,
        })
    }

    fn values_of(&self, address: &str, path: &[&str]) -> Values {
        if !matches!(
            address.split_once('.'),
            Some(("var" | "local" | "output" | "stack", _))
        ) {
            return Values::default();
        }
        let values = (self.evaluations.iter()).filter_map(|it| {
            Some((
                it.context.environment().to_owned(),
                it.value(address, path)?,
            ))
        });
        let is_hidden = Guard::new(self).hides(address) || path.iter().any(|it| is_credential(it));
        (values.collect(), is_hidden)
    }

    /// The values of a stage's argument, or of a key in one.
    fn values_at(&self, outline: &'a Outline, path: &[&'a Node]) -> Values {
        let Some((block, keys)) = path.split_first() else {
            return Values::default();
        };
        let address = declared_by(block).pop().and_then(|it| it.0.parse().ok());
        let is_plain = keys.iter().all(|it| it.form == Form::Entry);
        let Some(address) = address.filter(|_| is_plain && !keys.is_empty()) else {
            return Values::default();
        };
        let names = Vec::from_iter(keys.iter().map(|it| it.name.text.as_str()));
        let mut values = Vec::new();
        for evaluation in self.evaluations {
            let environment = evaluation.context.environment();
            for stage in evaluation.stages(&address) {
                let name = match &stage.address.key {
                    Some(_) => format!("{environment}, {}", stage.address),
                    None => environment.to_owned(),
                };
                values.extend(inside(stage.arguments.clone(), &names).map(|it| (name, it)));
            }
        }
        // Other parts of the argument, and of its default, may be merged into the value.
        let guard = Guard::new(self);
        let defaults = self
            .blocks()
            .filter(|(_, it)| it.is("defaults") && it.label(0) == Some(&block.name.text));
        let mut writers = std::iter::once((outline, *block)).chain(defaults);
        let is_hidden = writers
            .any(|(outline, block)| may_be_hidden(&guard, outline, &mut vec![block], &names));
        (values, is_hidden)
    }
}

/// Whether anything hidden can end up at `names` below the last node of `path`.
fn may_be_hidden<'a>(
    guard: &Guard<'_, 'a>,
    outline: &'a Outline,
    path: &mut Vec<&'a Node>,
    names: &[&str],
) -> bool {
    let (Some(&node), Some((name, rest))) = (path.last(), names.split_first()) else {
        return guard.hides_node(outline, path);
    };
    let is_computed = |it: &Node| it.form == Form::Call && !it.is("merge");
    if path.len() > 1 && (!node.chains.is_empty() || node.children.iter().any(is_computed)) {
        return guard.hides_node(outline, path);
    }
    let mut children = node.children.iter().filter(|it| it.is(name));
    children.any(|child| {
        path.push(child);
        let is_hidden = may_be_hidden(guard, outline, path, rest);
        path.pop();
        is_hidden
    })
}

/// The default of a whole group of values is left to the hovers of its parts.
fn default_of(field: &Field, is_secret: bool) -> Option<String> {
    let default = field.default.as_ref().filter(|_| field.fields.is_empty());
    default.map(|it| shown(it, is_secret))
}
