//! The parts of an outline.

use std::ops::Range;

/// Stands for a key or an index that is not written out.
pub const COMPUTED: &str = "*";

#[derive(Clone, Default)]
pub struct Name {
    pub text: String,
    /// Without any quotes.
    pub range: Range<usize>,
    pub is_quoted: bool,
}

#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub enum Form {
    #[default]
    Block,
    /// An argument, or an entry of an object.
    Entry,
    /// A call of any function but `merge`, whose objects count as written in its place.
    Call,
}

#[derive(Default)]
pub struct Node {
    pub form: Form,
    pub name: Name,
    pub labels: Vec<Name>,
    pub range: Range<usize>,
    /// Where an entry's value starts, once it has its `=`.
    pub value_start: Option<usize>,
    /// An entry's value, if it is a plain string.
    pub literal: Option<String>,
    /// The insides of its braces.
    pub bodies: Vec<Range<usize>>,
    pub children: Vec<Node>,
    /// The references in it that are in no child.
    pub chains: Vec<Chain>,
}

/// A name and the steps after it. After a last dot, there is an empty step.
pub struct Chain {
    pub parts: Vec<Name>,
    pub range: Range<usize>,
}

/// Whether a cursor at `offset` is in `range` or at one of its ends.
pub fn touches(range: &Range<usize>, offset: usize) -> bool {
    (range.start..=range.end).contains(&offset)
}

impl Node {
    pub fn is(&self, name: &str) -> bool {
        self.name.text == name
    }

    pub fn child(&self, name: &str) -> Option<&Node> {
        (self.children.iter()).find(|it| it.is(name) && it.form != Form::Call)
    }

    pub fn literal_of(&self, name: &str) -> Option<&str> {
        self.child(name)?.literal.as_deref()
    }

    pub fn label(&self, position: usize) -> Option<&str> {
        Some(&self.labels.get(position)?.text)
    }

    /// Visits it and all inside it. Each comes last in a path that starts with `above`.
    pub fn walk<'a>(&'a self, above: &mut Vec<&'a Node>, visit: &mut dyn FnMut(&[&'a Node])) {
        above.push(self);
        visit(above);
        for child in &self.children {
            child.walk(above, visit);
        }
        above.pop();
    }
}

impl Chain {
    pub fn names(&self) -> Vec<&str> {
        self.parts.iter().map(|part| part.text.as_str()).collect()
    }

    pub fn is(&self, root: &str, name: &str) -> bool {
        self.names() == [root, name]
    }

    /// The position of the written name that a cursor is on.
    pub fn part_at(&self, offset: usize) -> Option<usize> {
        (self.parts.iter()).position(|it| it.text != COMPUTED && touches(&it.range, offset))
    }

    /// The address of what it reads, and the part that has that one's name.
    pub fn target(&self) -> Option<(String, &Name)> {
        let (address, rest) = split_address(&self.names()).map(|(it, rest)| (it, rest.len()))?;
        Some((address, self.parts.iter().rev().nth(rest)?))
    }
}

/// The address that the names start with, and the names after it.
pub fn split_address<'a, 'b>(names: &'a [&'b str]) -> Option<(String, &'a [&'b str])> {
    let length = if *names.first()? == "data" { 3 } else { 2 };
    let (address, rest) = names.split_at_checked(length)?;
    Some((address.join("."), rest))
}
