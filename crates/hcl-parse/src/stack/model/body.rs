//! A block's contents, checked against its schema but not evaluated.

use std::sync::Arc;

use hcl::edit::Span as _;
use hcl::edit::expr::{Expression, ObjectKey};
use hcl::edit::structure::{self, Structure};

use super::dynamic;
use crate::stack::schema::block::Schema;
use crate::stack::schema::rule::Rule;
use crate::stack::schema::{habits, provider};
use crate::syntax::{Diagnostic, Diagnostics, Expr, SourceFile, Span, did_you_mean};

#[derive(Clone)]
pub(crate) struct Body {
    pub schema: &'static Schema,
    pub keyword: String,
    pub labels: Vec<String>,
    pub header: Span,
    pub arguments: Vec<Argument>,
    pub blocks: Vec<Body>,
    /// The arguments that an unknown name seems to be a typo for. They are not also reported as
    /// missing.
    pub misspelt: Vec<String>,
    /// The arguments that the schema does not have, each with where its name is.
    pub strays: Vec<(String, Span)>,
}

#[derive(Clone)]
pub(crate) struct Argument {
    pub name: String,
    pub name_span: Span,
    pub rule: &'static Rule,
    pub expr: Expr,
    /// `expr` stands in a `defaults` block.
    pub is_default: bool,
    /// The default that the stage's own `expr` is merged with.
    pub default: Option<Expr>,
}

impl Argument {
    pub fn new(name: String, name_span: Span, rule: &'static Rule, expr: Expr) -> Self {
        Self {
            name,
            name_span,
            rule,
            expr,
            is_default: false,
            default: None,
        }
    }

    /// The part of it that stands in a `defaults` block.
    pub fn default_expr(&self) -> Option<&Expr> {
        self.default
            .as_ref()
            .or(self.is_default.then_some(&self.expr))
    }

    /// All that its value is made of.
    pub fn exprs(&self) -> impl Iterator<Item = &Expr> {
        std::iter::once(&self.expr).chain(&self.default)
    }
}

#[cfg(test)]
thread_local! {
    /// The arguments that were looked up, so that a test can find one that nothing reads.
    pub(crate) static ASKED_FOR: std::cell::RefCell<Vec<(&'static Schema, &'static str)>> =
        std::cell::RefCell::default();
}

impl Body {
    /// Keeps what the schema allows and reports the rest. The caller checks the labels.
    pub fn decode(
        file: &Arc<SourceFile>,
        block: structure::Block,
        schema: &'static Schema,
        problems: &mut Diagnostics,
    ) -> Self {
        let mut block = block;
        if std::ptr::eq(schema, &provider::SCHEMA) {
            dynamic::flatten(file, &mut block.body, problems);
        }
        let mut body = Self {
            schema,
            keyword: block.ident.as_str().to_owned(),
            labels: block.labels.iter().map(|it| it.as_str().into()).collect(),
            header: Span::of_header(file, &block),
            arguments: Vec::new(),
            blocks: Vec::new(),
            misspelt: Vec::new(),
            strays: Vec::new(),
        };
        for item in block.body {
            match item {
                Structure::Attribute(attribute) => body.add_argument(file, attribute, problems),
                Structure::Block(nested) => body.add_block(file, nested, problems),
            }
        }
        body.check_combinations(problems);
        body
    }

    fn add_argument(
        &mut self,
        file: &Arc<SourceFile>,
        attribute: structure::Attribute,
        problems: &mut Diagnostics,
    ) {
        let name = attribute.key.as_str().to_owned();
        let name_span = Span::of(file, &attribute.key);
        match self.schema.rule(&name) {
            Some(rule) => {
                let expr = Expr::new(file, attribute.value);
                self.arguments
                    .push(Argument::new(name, name_span, rule, expr));
            }
            None if self.schema.nested(&name).is_some() => problems.push(
                Diagnostic::error(format!("`{name}` is a block, not an argument"))
                    .at(&name_span, "")
                    .with_help(format!("write it without the `=`: {name} {{ … }}")),
            ),
            None => {
                problems.push(self.unknown("argument", &name, None, &name_span));
                self.strays.push((name, name_span));
            }
        }
    }

    fn add_block(
        &mut self,
        file: &Arc<SourceFile>,
        block: structure::Block,
        problems: &mut Diagnostics,
    ) {
        let keyword = block.ident.as_str();
        let span = Span::of_header(file, &block);
        let Some(schema) = self.schema.nested(keyword) else {
            problems.push(match self.schema.rule(keyword) {
                Some(_) => Diagnostic::error(format!("`{keyword}` is an argument, not a block"))
                    .at(&span, "")
                    .with_help(format!("write it with a `=`: {keyword} = {{ … }}")),
                None => {
                    let label = block.labels.last().map(|it| it.as_str());
                    self.unknown("block", keyword, label, &span)
                }
            });
            return;
        };
        if let Err(problem) = check_labels(file, &block, schema.labels) {
            return problems.push(problem);
        }
        let nested = Self::decode(file, block, schema, problems);
        let same = |other: &&Self| other.is_same_block(&nested);
        let may_be_alike = schema.repeats && schema.labels.is_empty();
        let first = (self.blocks.iter().take_while(|_| !may_be_alike).find(same))
            .map(|first| &first.header)
            .or(self.named(&nested.keyword).map(|it| &it.name_span));
        let Some(first) = first else {
            return self.blocks.push(nested);
        };
        let what = format!("the `{}` block", nested.keyword);
        problems.push(duplicate(&what, &span, first));
    }

    fn unknown(&mut self, what: &str, name: &str, label: Option<&str>, span: &Span) -> Diagnostic {
        let arguments = self.schema.rules().map(|rule| rule.name);
        let names: Vec<_> = arguments
            .chain(self.schema.blocks.iter().map(|schema| schema.keyword))
            .collect();
        self.misspelt.extend(did_you_mean(name, &names));
        let problem = Diagnostic::error(format!("unknown {what} `{name}` in {}", self.title()));
        let problem = problem.at(span, "");
        if let Some(advice) = habits::advice(self.schema.keyword, name, label) {
            return problem.with_help(advice);
        }
        let takes = format!("takes {}", names.join(", "));
        let help = match ["inputs", "values"].iter().find(|it| names.contains(it)) {
            Some(contents) if what == "argument" => format!(
                "to pass it on, write {contents} = {{ {name} = … }}; the block itself {takes}"
            ),
            _ => format!("it {takes}"),
        };
        problem.with_help(help).suggest(name, names)
    }

    fn check_combinations(&self, problems: &mut Diagnostics) {
        for argument in &self.arguments {
            let (name, name_span, rule) = (&argument.name, &argument.name_span, argument.rule);
            for other in rule.excludes.iter().filter_map(|other| self.named(other)) {
                let message = format!("`{name}` and `{}` cannot be used together", other.name);
                problems.push(
                    Diagnostic::error(message)
                        .at(name_span, "")
                        .at(&other.name_span, "")
                        .with_help("remove one of them"),
                );
            }
        }
    }

    /// This is apart from decoding, since a default may be what an argument needs.
    pub fn check_needs(&self, problems: &mut Diagnostics) {
        for argument in &self.arguments {
            let (name, name_span, rule) = (&argument.name, &argument.name_span, argument.rule);
            for group in rule.needs.iter().filter(|group| !self.has_any(group)) {
                let message = format!("`{name}` needs {} as well", either(group));
                let problem = Diagnostic::error(message).at(name_span, "");
                problems.push(match argument.is_default {
                    true => problem.at(&self.header, "not set in this block"),
                    false => problem,
                });
            }
        }
    }

    pub fn check_required(&self, problems: &mut Diagnostics) {
        self.check_needs(problems);
        let required = self.schema.rules().filter(|rule| rule.required);
        let groups = required
            .map(|rule| std::slice::from_ref(&rule.name))
            .chain([self.schema.one_of]);
        for group in groups.filter(|group| !group.is_empty() && !self.has_any(group)) {
            let message = format!("{} needs {}", self.title(), either(group));
            problems.push(Diagnostic::error(message).at(&self.header, "not set in this block"));
        }
        self.check_nested_required(problems);
    }

    pub fn check_nested_required(&self, problems: &mut Diagnostics) {
        for nested in &self.blocks {
            nested.check_required(problems);
        }
    }

    fn has_any(&self, names: &[&str]) -> bool {
        names.iter().any(|name| {
            self.named(name).is_some() || self.misspelt.iter().any(|meant| meant == name)
        })
    }

    /// The header as messages give it: `helm "app"`.
    pub fn title(&self) -> String {
        let labels: String = self.labels.iter().map(|it| format!(" {it:?}")).collect();
        format!("`{}{labels}`", self.keyword)
    }

    /// Whether the two have the same keyword and, if such blocks can repeat, the same name.
    pub fn is_same_block(&self, other: &Self) -> bool {
        let has_same_name = self.labels == other.labels && self.alias() == other.alias();
        self.keyword == other.keyword && (!self.schema.repeats || has_same_name)
    }

    /// A provider's `alias`, if it is written out.
    pub fn alias(&self) -> Option<&str> {
        self.named("alias")?.expr.node().as_str()
    }

    /// The last label.
    pub fn name(&self) -> &str {
        self.labels.last().map_or("", String::as_str)
    }

    pub fn named(&self, name: &str) -> Option<&Argument> {
        self.arguments.iter().find(|argument| argument.name == name)
    }

    pub fn argument(&self, rule: &Rule) -> Option<&Argument> {
        #[cfg(test)]
        ASKED_FOR.with_borrow_mut(|asked| asked.push((self.schema, rule.name)));
        self.named(rule.name)
    }

    pub fn expr(&self, rule: &Rule) -> Option<&Expr> {
        self.argument(rule).map(|argument| &argument.expr)
    }

    pub fn nested<'a>(&'a self, schema: &'a Schema) -> impl Iterator<Item = &'a Body> {
        self.blocks
            .iter()
            .filter(move |nested| nested.keyword == schema.keyword)
    }
}

pub(crate) fn check_labels(
    file: &Arc<SourceFile>,
    block: &structure::Block,
    wanted: &[&str],
) -> Result<(), Diagnostic> {
    if block.labels.len() == wanted.len() {
        return Ok(());
    }
    let keyword = block.ident.as_str();
    let count = match wanted.len() {
        0 => "no label",
        1 => "one label",
        _ => "two labels",
    };
    let labels: String = wanted.iter().map(|label| format!(" \"{label}\"")).collect();
    let problem = Diagnostic::error(format!("a `{keyword}` block takes {count}"))
        .at(&Span::of_header(file, block), "");
    Err(problem.with_help(format!("write {keyword}{labels} {{ … }}")))
}

pub(crate) fn duplicate(what: &str, again: &Span, first: &Span) -> Diagnostic {
    Diagnostic::error(format!("{what} is declared twice"))
        .at(again, "again here")
        .at(first, "first here")
}

/// "`a`, `b` or `c`"
fn either(names: &[&str]) -> String {
    match names {
        [rest @ .., last] if !rest.is_empty() => format!("`{}` or `{last}`", rest.join("`, `")),
        _ => format!("`{}`", names.concat()),
    }
}

/// The entries of an object literal whose keys are written out, in source order.
pub(crate) fn literal_entries(expr: &Expr) -> Vec<(String, Span)> {
    let Expression::Object(object) = expr.node() else {
        return Vec::new();
    };
    let entries = object.iter().filter_map(|(key, value)| {
        let name = literal_key(key)?;
        let range = key.span()?.start..value.expr().span()?.end;
        Some((name.to_owned(), Span::new(expr.file(), range)))
    });
    entries.collect()
}

/// The key of an object's entry, if it is written out.
pub(crate) fn literal_key(key: &ObjectKey) -> Option<&str> {
    match key {
        ObjectKey::Ident(name) => Some(name.as_str()),
        ObjectKey::Expression(key) => key.as_str(),
    }
}
