//! What can be typed at a position.

use super::field::{Field, Role};
use super::grammar;
use super::members::{Spot, operands};
use super::outline::Outline;
use super::outline::node::{Form, Name, Node};
use super::view::View;
use crate::eval::{object_key, quote};
use crate::stack::address::is_name;
use crate::syntax::Span;

impl<'a> View<'a> {
    /// Each candidate, with the text that it would replace and the text to put there.
    pub fn complete(&self, outline: &'a Outline, offset: usize) -> Vec<(Field, Span, String)> {
        let (path, spot) = outline.spot_at(offset);
        let blank = Name {
            range: offset..offset,
            ..Name::default()
        };
        let (fields, typed) = match (&spot, path.split_last()) {
            (Spot::Part(chain, position), _) => {
                let fields = match chain.names().get(..*position) {
                    Some([]) | None => operands(&path),
                    Some(names) => self.members(names),
                };
                (fields, chain.parts.get(*position).unwrap_or(&blank))
            }
            (Spot::Name(name), Some((node, _))) if node.form == Form::Call => {
                (operands(&path), *name)
            }
            (Spot::Name(name), Some((_, above))) => (self.unused_keys(outline, above, name), *name),
            (Spot::Label(name, 0), Some((node, []))) => (grammar::kinds_of(&node.name.text), *name),
            (Spot::Body, _) => (self.unused_keys(outline, &path, &blank), &blank),
            (Spot::Value, _) => (operands(&path), &blank),
            _ => return Vec::new(),
        };
        let is_step = matches!(spot, Spot::Part(_, 1..));
        // An instance's key, and any key that is no name, goes in brackets.
        let is_instance = matches!(spot, Spot::Part(chain, 2) if chain.target().is_some_and(|it| self.is_keyed(&it.0)));
        let candidate = |field: Field| {
            let mut range = typed.range.clone();
            let text = match &field.name {
                name if typed.is_quoted => {
                    let quoted = quote(name);
                    quoted.get(1..quoted.len() - 1).unwrap_or(name).to_owned()
                }
                name if is_step && (is_instance || !is_name(name)) => {
                    range.start -= usize::from(outline.text(0..range.start).ends_with('.'));
                    format!("[{}]", quote(name))
                }
                name if is_step => name.clone(),
                name => object_key(name),
            };
            (field, outline.span(&range), text)
        };
        fields.into_iter().map(candidate).collect()
    }

    fn is_keyed(&self, address: &str) -> bool {
        let block = self.declarations.get(address).map(|it| it.node);
        block.is_some_and(|it| it.form == Form::Block && it.child("for_each").is_some())
    }

    /// Without those that the same braces have already, apart from the one that is being typed.
    fn unused_keys(&self, outline: &'a Outline, path: &[&'a Node], typed: &Name) -> Vec<Field> {
        let mut fields = self.keys(outline, path);
        if let Some(node) = path.last() {
            let at = typed.range.start;
            let body = node.bodies.iter().find(|it| it.start <= at && at <= it.end);
            let is_set = |name: &str| {
                let mut others = node
                    .children
                    .iter()
                    .filter(|it| it.name.range != typed.range);
                others.any(|it| {
                    it.is(name) && body.is_some_and(|body| body.contains(&it.range.start))
                })
            };
            fields.retain(|it| it.role == Role::Block || !is_set(&it.name));
        }
        fields
    }
}
