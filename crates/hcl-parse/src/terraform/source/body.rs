//! Blocks and arguments in one form, whichever syntax they were written in.

use std::collections::HashSet;
use std::sync::Arc;

use hcl::edit::expr::{Expression, TraversalOperator};
use hcl::edit::structure::{self, Structure};

use crate::eval::{self, Step, Traversal};
use crate::syntax::{Expr, SourceFile, Span};

#[derive(Clone, Debug, Default)]
pub(crate) struct Body {
    pub attributes: Vec<Attribute>,
    pub blocks: Vec<Block>,
}

#[derive(Clone, Debug)]
pub(crate) struct Attribute {
    pub name: String,
    pub name_span: Span,
    pub value_span: Span,
    /// In a JSON file this is a translation, whose own spans are not in that file.
    pub expr: Expr,
    pub references: Vec<Traversal>,
}

#[derive(Clone, Debug)]
pub(crate) struct Block {
    pub kind: String,
    pub labels: Vec<String>,
    pub header: Span,
    pub span: Span,
    pub body: Body,
}

impl Body {
    pub fn from_native(file: &Arc<SourceFile>, native: structure::Body) -> Self {
        let mut body = Self::default();
        for structure in native {
            match structure {
                Structure::Attribute(attribute) => {
                    let expr = Expr::new(file, attribute.value);
                    body.attributes.push(Attribute {
                        name: attribute.key.as_str().to_owned(),
                        name_span: Span::of(file, &attribute.key),
                        value_span: expr.span(),
                        references: eval::references(&expr),
                        expr,
                    });
                }
                Structure::Block(block) => body.blocks.push(Block {
                    kind: block.ident.as_str().to_owned(),
                    labels: block.labels.iter().map(|it| it.as_str().into()).collect(),
                    header: Span::of_header(file, &block),
                    span: Span::of(file, &block),
                    body: Self::from_native(file, block.body),
                }),
            }
        }
        body
    }

    /// For each value that could not be parsed, takes every name in its text as a reference. `lost`
    /// is in the order of the file.
    pub fn guess_references(&mut self, lost: &[Span]) {
        for attribute in &mut self.attributes {
            let start = attribute.value_span.range().start;
            let found = lost.binary_search_by_key(&start, |span| span.range().start);
            if let Some(span) = found.ok().and_then(|index| lost.get(index)) {
                attribute.references = dotted_names(span.text(), span);
                attribute.value_span = span.clone();
            }
        }
        for block in &mut self.blocks {
            block.body.guess_references(lost);
        }
    }

    pub fn attribute(&self, name: &str) -> Option<&Attribute> {
        self.attributes.iter().find(|it| it.name == name)
    }

    pub fn blocks_of<'a>(&'a self, kind: &'a str) -> impl DoubleEndedIterator<Item = &'a Block> {
        self.blocks.iter().filter(move |block| block.kind == kind)
    }

    /// The arguments at any depth.
    pub fn all_attributes(&self) -> Vec<&Attribute> {
        let nested = self.blocks.iter().flat_map(|it| it.body.all_attributes());
        self.attributes.iter().chain(nested).collect()
    }

    /// Merges in the same block from an override file. Whatever the override sets replaces what was
    /// here. `lifecycle` is merged setting by setting, so both are kept.
    pub fn apply_override(&mut self, over: Self) {
        let mut replaced: HashSet<&str> = over.blocks.iter().map(Block::generates).collect();
        replaced.extend(over.attributes.iter().map(|it| it.name.as_str()));
        replaced.remove("lifecycle");
        self.attributes
            .retain(|attribute| !replaced.contains(attribute.name.as_str()));
        self.blocks
            .retain(|block| !replaced.contains(block.generates()));
        self.attributes.extend(over.attributes);
        self.blocks.extend(over.blocks);
    }
}

impl Block {
    /// Its kind, or for a `dynamic` block the kind that it makes.
    pub fn generates(&self) -> &str {
        match self.labels.first() {
            Some(label) if self.kind == "dynamic" => label,
            _ => &self.kind,
        }
    }
}

impl Attribute {
    /// The value, if it is a plain string or a bare word.
    pub fn word(&self) -> Option<&str> {
        word(self.expr.node())
    }

    /// The value, if it is a plain string.
    pub fn string(&self) -> Option<&str> {
        self.expr.node().as_str()
    }
}

pub(crate) fn word(expression: &Expression) -> Option<&str> {
    expression
        .as_str()
        .or_else(|| expression.as_variable().map(|name| name.as_str()))
}

/// The name in `.name`.
pub(crate) fn attribute_name(operator: &TraversalOperator) -> Option<&str> {
    match operator {
        TraversalOperator::GetAttr(name) => Some(name.as_str()),
        _ => None,
    }
}

/// Every `a.b.c` in `text`: the most that an expression that cannot be parsed may refer to.
pub(crate) fn dotted_names(text: &str, span: &Span) -> Vec<Traversal> {
    let words = text.split(|c: char| !(c.is_alphanumeric() || matches!(c, '_' | '-' | '.')));
    let traversal = |word: &str| {
        let (root, rest) = word.trim_start_matches('-').split_once('.')?;
        let steps = rest.split('.').map(|name| Step::Attribute(name.to_owned()));
        Some(Traversal {
            root: root.to_owned(),
            steps: steps.collect(),
            span: span.clone(),
        })
    };
    words.filter_map(traversal).collect()
}
