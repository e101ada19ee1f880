//! Makes nodes of tokens. It never fails: what is not closed ends where the next block starts.

use std::ops::Range;

use super::node::{COMPUTED, Chain, Form, Name, Node};
use crate::stack::decode::top_level;
use crate::syntax::{Token, TokenKind as Kind};

/// What is nested deeper is passed over.
const DEEPEST: usize = 128;

pub(super) struct Reader<'a> {
    text: &'a str,
    tokens: &'a [Token],
    /// The keywords of the blocks that can stand only at the top level.
    keywords: Vec<&'static str>,
    depth: usize,
    open_templates: usize,
    /// The end of the last token that was taken.
    end: usize,
    /// Where strings have literal text.
    pub prose: Vec<Range<usize>>,
}

impl<'a> Reader<'a> {
    pub fn new(text: &'a str, tokens: &'a [Token]) -> Self {
        let (schemas, mut keywords) = (top_level::schemas(), top_level::keywords());
        let nested = || schemas.iter().flat_map(|schema| schema.blocks);
        keywords.retain(|keyword| nested().all(|it| it.keyword != *keyword));
        Self {
            text,
            tokens,
            keywords,
            depth: 0,
            open_templates: 0,
            end: 0,
            prose: Vec::new(),
        }
    }

    pub fn file(&mut self) -> Vec<Node> {
        let mut file = Node::default();
        while let Some(kind) = self.kind(0) {
            match kind {
                Kind::Word | Kind::OpenTemplate => file.children.push(self.item(false)),
                _ => self.skip(1),
            }
        }
        file.children
    }

    fn kind(&self, ahead: usize) -> Option<Kind> {
        Some(self.tokens.get(ahead)?.kind)
    }

    /// Empty for the literal text of a string, which may look like anything.
    fn code(&self, ahead: usize) -> &'a str {
        let token = self.tokens.get(ahead).filter(|it| it.kind != Kind::Text);
        let text = token.and_then(|it| self.text.get(it.range.clone()));
        text.unwrap_or_default()
    }

    fn start(&self) -> usize {
        (self.tokens.first()).map_or(self.text.len(), |it| it.range.start)
    }

    fn skip(&mut self, count: usize) {
        if let Some((taken, rest)) = self.tokens.split_at_checked(count) {
            self.end = taken.last().map_or(self.end, |it| it.range.end);
            self.tokens = rest;
        }
    }

    fn name(&self, range: Range<usize>, is_quoted: bool) -> Name {
        Name {
            text: self.text.get(range.clone()).unwrap_or_default().to_owned(),
            range,
            is_quoted,
        }
    }

    fn word(&mut self) -> Name {
        let start = self.start();
        self.skip(1);
        self.name(start..self.end, false)
    }

    fn computed(&self) -> Name {
        Name {
            text: COMPUTED.to_owned(),
            range: self.start()..self.start(),
            is_quoted: false,
        }
    }

    /// Whether the text ends here, or a top-level block starts in the first column.
    fn is_cut_off(&self) -> bool {
        let before = self.text.get(..self.start()).unwrap_or_default();
        let opens = matches!(self.code(1), "\"" | "{") || self.kind(1) == Some(Kind::Word);
        self.tokens.is_empty()
            || (before.ends_with('\n') && opens && self.keywords.contains(&self.code(0)))
    }

    /// Reads what is inside a bracket or a string, whose opening token is next.
    fn nested(&mut self, read: impl FnOnce(&mut Self)) {
        self.skip(1);
        if self.depth < DEEPEST {
            self.depth += 1;
            read(self);
            self.depth -= 1;
        }
    }

    /// A block, an argument or an object's entry, or the start of one.
    fn item(&mut self, in_object: bool) -> Node {
        let (mut node, start) = (Node::default(), self.start());
        node.name = match self.kind(0) {
            Some(Kind::Word) if !matches!(self.code(1), "." | "(" | "[") => self.word(),
            Some(Kind::OpenTemplate) => (self.template(&mut node)).unwrap_or(self.computed()),
            _ => {
                let name = self.computed();
                self.operand(&mut node);
                name
            }
        };
        while !in_object && let Some(kind @ (Kind::Word | Kind::OpenTemplate)) = self.kind(0) {
            let label = match kind {
                Kind::Word => Some(self.word()),
                _ => self.template(&mut node),
            };
            node.labels.extend(label);
        }
        if !in_object && self.code(0) == "{" {
            self.nested(|it| it.body(&mut node, false));
            node.range = start..self.end;
            return node;
        }
        if node.labels.is_empty() {
            node.form = Form::Entry;
        }
        if matches!(self.code(0), "=" | ":") {
            self.skip(1);
            node.value_start = Some(self.end);
        }
        if self.kind(0) == Some(Kind::OpenTemplate) {
            let text = self.template(&mut node);
            let is_all = matches!(self.code(0), "" | "\n" | "," | "}");
            node.literal = text.filter(|_| is_all).map(|it| it.text);
        }
        self.expression(&mut node, true);
        node.range = start..self.start();
        node
    }

    fn body(&mut self, node: &mut Node, is_object: bool) {
        let start = self.end;
        while !self.is_cut_off() {
            match self.kind(0) {
                Some(Kind::CloseSequence | Kind::CloseTemplate) if self.open_templates > 0 => break,
                _ if self.code(0) == "}" => {
                    node.bodies.push(start..self.start());
                    return self.skip(1);
                }
                Some(Kind::Word | Kind::OpenTemplate | Kind::Open | Kind::Number) => {
                    node.children.push(self.item(is_object));
                }
                _ => self.skip(1),
            }
        }
        self.end = self.start();
        node.bodies.push(start..self.end);
    }

    fn expression(&mut self, node: &mut Node, ends_with_line: bool) {
        while !self.is_cut_off() {
            match self.kind(0) {
                Some(Kind::Close | Kind::CloseSequence | Kind::CloseTemplate) => return,
                _ if ends_with_line && matches!(self.code(0), "\n" | ",") => return,
                _ => self.operand(node),
            }
        }
    }

    /// Takes at least one token.
    fn operand(&mut self, node: &mut Node) {
        match (self.kind(0), self.code(0)) {
            (Some(Kind::OpenTemplate), _) => drop(self.template(node)),
            (Some(Kind::Open), "{") if !self.is_loop() => self.nested(|it| it.body(node, true)),
            (Some(Kind::Open), _) => self.brackets(node),
            (Some(Kind::Word), "merge") if self.code(1) == "(" => {
                node.children.push(self.call(false));
            }
            (Some(Kind::Word), "in" | "if") if self.code(1) == "(" => self.skip(1),
            (Some(Kind::Word), _) if self.code(1) == "(" => node.children.push(self.call(true)),
            (Some(Kind::Word), _) => self.chain(node),
            // A name after a call or a bracket is an attribute, and starts no reference.
            (_, ".") if self.kind(1) == Some(Kind::Word) => self.skip(2),
            _ => self.skip(1),
        }
    }

    fn is_loop(&self) -> bool {
        let first = 1 + self.line_ends_from(1);
        self.code(first) == "for" && self.kind(first + 1) == Some(Kind::Word)
    }

    fn line_ends_from(&self, ahead: usize) -> usize {
        let tokens = self.tokens.iter().skip(ahead);
        tokens.take_while(|it| it.kind == Kind::Newline).count()
    }

    fn brackets(&mut self, node: &mut Node) {
        let is_brace = self.code(0) == "{";
        self.nested(|it| {
            it.expression(node, false);
            match it.kind(0) == Some(Kind::Close) && is_brace == (it.code(0) == "}") {
                true => it.skip(1),
                false => it.end = it.start(),
            }
        });
    }

    fn call(&mut self, takes_arguments: bool) -> Node {
        let name = self.word();
        let mut call = Node {
            form: Form::Call,
            ..Node::default()
        };
        if takes_arguments {
            self.brackets(&mut call);
        }
        (call.range, call.name) = (name.range.start..self.end, name);
        call
    }

    fn chain(&mut self, node: &mut Node) {
        let start = self.start();
        let mut parts = vec![self.word()];
        loop {
            let line_ends = self.line_ends_from(0);
            if self.code(line_ends) == "." && self.code(line_ends + 1) != "." {
                self.skip(line_ends + 1);
                match (self.kind(0), self.code(0)) {
                    (Some(Kind::Word), _) => parts.push(self.word()),
                    (Some(Kind::Number), _) | (_, "*") => {
                        parts.push(self.computed());
                        self.skip(1);
                    }
                    _ => parts.push(self.name(self.end..self.end, false)),
                }
            } else if self.code(0) == "[" {
                let mut part = self.computed();
                if self.code(1) == "\"" {
                    self.nested(|it| {
                        let key = it.template(node);
                        if let Some(key) = key.filter(|_| matches!(it.code(0), "]" | "\n" | "")) {
                            part = key;
                        }
                        it.expression(node, true);
                        it.skip(usize::from(it.code(0) == "]"));
                    });
                } else {
                    self.brackets(node);
                }
                parts.push(part);
            } else {
                let range = start..self.end;
                return node.chains.push(Chain { parts, range });
            }
        }
    }

    /// Gives the text of a quoted string in which nothing is interpolated.
    fn template(&mut self, node: &mut Node) -> Option<Name> {
        let (mut is_plain, mut plain) = (self.code(0) == "\"", None);
        self.open_templates += 1;
        self.nested(|it| {
            loop {
                let start = it.end;
                while it.kind(0) == Some(Kind::Text) {
                    it.skip(1);
                }
                it.prose.push(start..it.start());
                if it.kind(0) != Some(Kind::OpenSequence) {
                    plain = is_plain.then(|| it.name(start..it.end, true));
                    return it.skip(usize::from(it.kind(0) == Some(Kind::CloseTemplate)));
                }
                is_plain = false;
                it.skip(1);
                it.expression(node, false);
                if it.kind(0) != Some(Kind::CloseSequence) {
                    return;
                }
                it.skip(1);
            }
        });
        self.open_templates -= 1;
        plain
    }
}
