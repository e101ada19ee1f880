//! Definitions, references and symbols.

use super::field::Role;
use super::members::Spot;
use super::outline::Outline;
use super::outline::node::{Chain, Form, Node};
use super::view::{View, declared_by};
use crate::syntax::{SourceFile, Span};

#[derive(Debug)]
pub struct Symbol {
    pub name: String,
    pub role: Role,
    pub whole: Span,
    pub name_span: Span,
    pub children: Vec<Symbol>,
}

impl Outline {
    /// The file's blocks and locals.
    pub fn symbols(&self) -> Vec<Symbol> {
        let of_block = |block: &Node| match declared_by(block) {
            declared if declared.is_empty() => Vec::from_iter(self.symbol(block, None)),
            declared => (declared.into_iter())
                .filter_map(|(address, node, _)| self.symbol(node, Some(address)))
                .collect(),
        };
        self.nodes.iter().flat_map(of_block).collect()
    }

    fn symbol(&self, node: &Node, address: Option<String>) -> Option<Symbol> {
        let role = match (&address, node.form) {
            (None, Form::Block) if !node.name.text.is_empty() => Role::Block,
            (None, _) => return None,
            (Some(_), Form::Block) if !node.is("variable") => Role::Stage,
            (Some(_), _) => Role::Value,
        };
        let name = node.labels.last().unwrap_or(&node.name);
        let words = std::iter::once(&node.name).chain(&node.labels);
        let header = || Vec::from_iter(words.map(|it| it.text.as_str())).join(" ");
        Some(Symbol {
            name: address.unwrap_or_else(header),
            role,
            whole: self.span(&node.range),
            name_span: self.span(&name.range),
            children: node
                .children
                .iter()
                .filter_map(|it| self.symbol(it, None))
                .collect(),
        })
    }
}

impl<'a> View<'a> {
    pub fn definition(&self, outline: &'a Outline, offset: usize) -> Option<Span> {
        let (path, spot) = outline.spot_at(offset);
        let span = match path[..] {
            [block, argument]
                if matches!(&*argument.name.text, "source" | "chart" | "file" | "pack")
                    && !matches!(spot, Spot::Part(..)) =>
            {
                let entry = self
                    .interfaces(outline, block)
                    .find_map(|it| it.entry.clone())?;
                Span::new(&SourceFile::new(entry, "", ""), 0..0)
            }
            _ => self.field_at(outline, &path, &spot)?.span?,
        };
        // A jobspec that is given as text has no file.
        span.file().path().is_absolute().then_some(span)
    }

    /// The address that is declared or named at a position, and the name there.
    pub fn address(&self, outline: &'a Outline, offset: usize) -> Option<(String, Span)> {
        let (path, spot) = outline.spot_at(offset);
        let (address, name) = self.address_at(outline, &path, &spot)?;
        Some((address, outline.span(&name.range)))
    }

    /// Where the thing at a position is declared, and where it is used.
    pub fn references(&self, outline: &'a Outline, offset: usize) -> (Option<Span>, Vec<Span>) {
        let uses = match (self.address(outline, offset), outline.spot_at(offset).1) {
            (Some((address, _)), _) => self.uses(&Vec::from_iter(address.split('.'))),
            (None, Spot::Part(chain, position @ 1..)) => {
                self.uses(chain.names().get(..=position).unwrap_or_default())
            }
            _ => return (None, Vec::new()),
        };
        (self.definition(outline, offset), uses)
    }

    /// The last of `names`, in each reference that starts with them and in each environment.
    pub(super) fn uses(&self, names: &[&str]) -> Vec<Span> {
        let mut found = Vec::new();
        for (outline, block) in self.blocks() {
            let chains = outline.chains_in(block, &|it: &Chain| it.names().starts_with(names));
            let parts = chains
                .iter()
                .filter_map(|it| it.parts.get(names.len().checked_sub(1)?));
            found.extend(parts.map(|it| outline.span(&it.range)));
            if let (["var", name], true) = (names, block.is("environment")) {
                let entries = block
                    .child("variables")
                    .into_iter()
                    .flat_map(|it| &it.children);
                let keys = entries.filter(|it| it.form == Form::Entry && it.is(name));
                found.extend(keys.map(|it| outline.span(&it.name.range)));
            }
        }
        found
    }
}
