//! Finds the expressions of a jobspec that depend on some variables, and writes the jobspec with
//! stand-ins in their place.
//!
//! Nomad has no unknown or sensitive values. But where two renderings with different stand-ins
//! disagree, the job depends on those variables, and we need not know its schema. Whole
//! expressions are replaced, not variables: `var.x == "a" ? 3 : 1` is 1 for any stand-in of `x`.

use std::collections::BTreeSet;
use std::ops::Range;
use std::sync::Arc;

use hcl::edit::Span as _;
use hcl::edit::expr::{Expression, ObjectKey, TraversalOperator};
use hcl::edit::structure::{Attribute, Block, Body};
use hcl::edit::visit::{self, Visit};
use stack_hcl_parse::syntax::{SourceFile, Span, parse_body};

/// Variables, or parts of them: each is a name, and then keys into its value.
pub(super) type Parts = BTreeSet<Vec<String>>;

/// A parsed jobspec.
pub(super) struct ParsedJobspec {
    file: Arc<SourceFile>,
    body: Body,
}

/// The jobspec, with holes where it depends on the variables.
#[derive(Clone)]
pub(super) struct Holes {
    file: Arc<SourceFile>,
    /// A word that stands for an unknown value. Outside the holes, it is in a label or a key.
    word: Option<&'static str>,
    /// In source order.
    holes: Vec<(Range<usize>, Shape)>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Shape {
    /// A declaration that nothing reads any more.
    Dropped,
    /// Nomad takes "1" and "0" for a string, a number or a bool.
    Scalar,
    Duration,
    List,
    Map,
}

#[derive(Clone, Copy)]
pub(super) enum Filling {
    First,
    Second,
}

/// The variables that are traced, and the locals and iterators that are made of them.
#[derive(Clone, Default)]
struct Traced {
    variables: Parts,
    locals: Parts,
    iterators: BTreeSet<String>,
    /// A word that is traced too, and the file that it is looked for in.
    word: Option<(&'static str, Arc<SourceFile>)>,
}

impl ParsedJobspec {
    pub(super) fn parse(file: &Arc<SourceFile>) -> Option<Self> {
        let body = parse_body(file).ok()?;
        Some(Self {
            file: Arc::clone(file),
            body,
        })
    }

    pub(super) fn variables(&self) -> BTreeSet<String> {
        let blocks = self.variable_blocks().map(|(name, _)| name);
        let short = self.short_variables().map(|variable| variable.key.as_str());
        blocks.chain(short).map(str::to_owned).collect()
    }

    fn variable_blocks(&self) -> impl Iterator<Item = (&str, &Block)> {
        let blocks = self.body.get_blocks("variable");
        blocks.filter_map(|block| Some((block.labels.first()?.as_str(), block)))
    }

    fn short_variables(&self) -> impl Iterator<Item = &Attribute> {
        self.attributes_of("variables")
    }

    fn attributes_of(&self, keyword: &'static str) -> impl Iterator<Item = &Attribute> {
        let blocks = self.body.get_blocks(keyword);
        blocks.flat_map(|block| block.body.attributes())
    }

    pub(super) fn holes(&self, parts: &Parts) -> Option<Holes> {
        self.find_holes(parts, None)
    }

    /// For a jobspec in which a template has printed `word` for each unknown value.
    pub(super) fn holes_at(&self, word: &'static str) -> Option<Holes> {
        self.find_holes(&Parts::new(), Some(word))
    }

    fn find_holes(&self, parts: &Parts, word: Option<&'static str>) -> Option<Holes> {
        let mut traced = Traced {
            variables: parts.clone(),
            word: word.map(|word| (word, Arc::clone(&self.file))),
            ..Traced::default()
        };
        let mut holes = Found::new();
        let is_whole = |name: &str| parts.contains(&vec![name.to_owned()]);
        for (name, block) in self.variable_blocks() {
            if is_whole(name) {
                holes.push((block.span(), Shape::Dropped));
            } else if overlaps(parts, &[name]) {
                let rules = block.body.get_blocks("validation");
                holes.extend(rules.map(|rule| (rule.span(), Shape::Dropped)));
            }
        }
        let short = self
            .short_variables()
            .filter(|variable| is_whole(variable.key.as_str()));
        holes.extend(short.map(|variable| (variable.span(), Shape::Dropped)));

        let locals = || self.attributes_of("locals");
        while let Some(local) = locals().find(|local| {
            !overlaps(&traced.locals, &[local.key.as_str()]) && traced.reaches(&local.value)
        }) {
            traced.locals.insert(vec![local.key.as_str().to_owned()]);
            holes.push((local.span(), Shape::Dropped));
        }
        for job in self.body.get_blocks("job") {
            traced.search_block(job, &mut holes);
        }

        let holes = holes
            .into_iter()
            .map(|(range, shape)| Some((range?, shape)));
        let mut holes: Vec<_> = holes.collect::<Option<_>>()?;
        holes.sort_by_key(|(range, _)| range.start);
        Some(Holes {
            file: Arc::clone(&self.file),
            word,
            holes,
        })
    }
}

type Found = Vec<(Option<Range<usize>>, Shape)>;

impl Traced {
    fn reaches(&self, expression: &Expression) -> bool {
        let mut search = Search {
            traced: self,
            found: false,
        };
        search.visit_expr(expression);
        let has_word = |(word, file): &(&str, _)| Span::of(file, expression).text().contains(word);
        search.found || self.word.as_ref().is_some_and(has_word)
    }

    fn search_block(&self, block: &Block, holes: &mut Found) {
        let is_dynamic = block.has_ident("dynamic");
        let attribute = |name| block.body.get_attribute(name).filter(|_| is_dynamic);
        let mut inner = self.clone();
        if let Some(for_each) = attribute("for_each").filter(|list| self.reaches(&list.value)) {
            holes.push((for_each.value.span(), Shape::List));
            let named = attribute("iterator").and_then(|name| name.value.as_variable());
            let label = block.labels.first().map(|label| label.as_str());
            let iterator = named.map(|name| name.as_str()).or(label);
            inner.iterators.extend(iterator.map(str::to_owned));
        }
        for attribute in block.body.attributes() {
            if !(is_dynamic && matches!(attribute.key.as_str(), "for_each" | "iterator")) {
                inner.search_expression(&attribute.value, holes);
            }
        }
        for child in block.body.blocks() {
            inner.search_block(child, holes);
        }
    }

    /// Goes into literal lists and objects, so that their other entries stay in view.
    fn search_expression(&self, expression: &Expression, holes: &mut Found) {
        let is_traced_key =
            |key: &ObjectKey| matches!(key, ObjectKey::Expression(key) if self.reaches(key));
        match expression {
            Expression::Array(items) => {
                for item in items {
                    self.search_expression(item, holes);
                }
            }
            Expression::Object(entries) if !entries.iter().any(|(key, _)| is_traced_key(key)) => {
                for (_, value) in entries.iter() {
                    self.search_expression(value.expr(), holes);
                }
            }
            _ if self.reaches(expression) => holes.push((expression.span(), Shape::Scalar)),
            _ => {}
        }
    }
}

/// Whether reading `keys` reads any of `parts`, or something inside one.
fn overlaps(parts: &Parts, keys: &[&str]) -> bool {
    parts
        .iter()
        .any(|part| part.iter().zip(keys).all(|(one, other)| one == other))
}

fn literal_key(operator: &TraversalOperator) -> Option<&str> {
    match operator {
        TraversalOperator::GetAttr(name) => Some(name.as_str()),
        TraversalOperator::Index(key) => key.as_str(),
        _ => None,
    }
}

struct Search<'a> {
    traced: &'a Traced,
    found: bool,
}

impl Search<'_> {
    /// With no keys, as in `var[name]`, it could read anything under the root.
    fn read(&mut self, root: &str, keys: &[&str]) {
        self.found |= match root {
            "var" => overlaps(&self.traced.variables, keys),
            "local" => overlaps(&self.traced.locals, keys),
            _ => self.traced.iterators.contains(root),
        };
    }
}

impl Visit for Search<'_> {
    fn visit_expr(&mut self, node: &Expression) {
        if let Expression::Traversal(traversal) = node
            && let Expression::Variable(root) = &traversal.expr
        {
            let operators = traversal.operators.iter().map(|operator| operator.value());
            let keys: Vec<_> = operators.clone().map_while(literal_key).collect();
            self.read(root.as_str(), &keys);
            operators.for_each(|operator| self.visit_traversal_operator(operator));
        } else if let Expression::Variable(root) = node {
            self.read(root.as_str(), &[]);
        } else {
            visit::visit_expr(self, node);
        }
    }
}

impl Holes {
    /// The text keeps its line numbers.
    pub(super) fn fill(&self, filling: Filling) -> Option<String> {
        let source = self.file.text();
        let mut text = String::new();
        let mut done = 0;
        for (range, shape) in &self.holes {
            text.push_str(source.get(done..range.start)?);
            let lines = "\n".repeat(source.get(range.clone())?.matches('\n').count());
            let stand_in = match (shape, filling) {
                (Shape::Dropped, _) => None,
                (Shape::Scalar, Filling::First) => Some(r#""1""#),
                (Shape::Scalar, Filling::Second) => Some(r#""0""#),
                (Shape::Duration, Filling::First) => Some(r#""1s""#),
                (Shape::Duration, Filling::Second) => Some(r#""2s""#),
                (Shape::List, Filling::First) => Some(r#"["1"]"#),
                (Shape::List, Filling::Second) => Some("[]"),
                (Shape::Map, Filling::First) => Some(r#"{ a = "1" }"#),
                (Shape::Map, Filling::Second) => Some(r#"{ b = "0" }"#),
            };
            text.push_str(&match stand_in {
                Some(value) => format!("({value}{lines})"),
                None => lines,
            });
            done = range.end;
        }
        text.push_str(source.get(done..)?);
        Some(match (self.word, filling) {
            (Some(word), Filling::Second) => text.replace(word, "another"),
            _ => text,
        })
    }

    /// Takes the types that Nomad asks for in `errors`. False if that changes nothing.
    pub(super) fn learn_from(&mut self, errors: &str) -> bool {
        let source = self.file.text();
        let mut learnt = false;
        for error in errors.lines() {
            let position = error.trim().strip_prefix("stdin:");
            let position = position.and_then(|rest| rest.split_once(','));
            let Some(line) = position.and_then(|(line, _)| line.parse::<usize>().ok()) else {
                continue;
            };
            let wanted = if error.contains("duration") {
                Shape::Duration
            } else if error.contains("list of") {
                Shape::List
            } else {
                Shape::Map
            };
            for (range, shape) in &mut self.holes {
                let line_of = |end| {
                    source
                        .get(..end)
                        .map_or(0, |text: &str| text.matches('\n').count() + 1)
                };
                if *shape == Shape::Scalar
                    && (line_of(range.start)..=line_of(range.end)).contains(&line)
                {
                    *shape = wanted;
                    learnt = true;
                }
            }
        }
        learnt
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn holes(text: &str) -> Holes {
        let parsed = ParsedJobspec::parse(&SourceFile::new("j", "j", text)).unwrap();
        parsed
            .holes(&Parts::from([
                vec!["x".to_owned()],
                vec!["o".to_owned(), "k".to_owned()],
            ]))
            .unwrap()
    }

    #[test]
    fn follows_locals_templates_and_iterators() {
        let source = r#"variable "x" {}
variable "y" {}
locals {
  b = upper(local.a)
  a = var.x
  c = var.y
}
job "j" {
  count = var.x == "prod" ? 3 : 1
  args  = [local.c, "-${local.b}", var.y[var.x]]
  env   = { A = var.y, B = var["x"] }
  data  = <<-T
    ${var.x}
  T
  dynamic "port" {
    for_each = var.x
    labels   = [port.key]
    content { to = 80 }
  }
}
"#;
        let filled = holes(source).fill(Filling::First).unwrap();
        assert_eq!(filled.lines().count(), source.lines().count());
        assert_eq!(
            filled.split_whitespace().collect::<Vec<_>>().join(" "),
            r#"variable "y" {} locals { c = var.y } job "j" { count = ("1") args = [local.c, ("1"), ("1")] env = { A = var.y, B = ("1") } data = ("1" ) dynamic "port" { for_each = (["1"]) labels = [("1")] content { to = 80 } } }"#
        );
    }

    #[test]
    fn tells_the_parts_of_a_variable_apart() {
        let holes = holes(
            r#"job "j" { a = [var.o.k.deep, var.o["k"], var.o, var.o[var.y], var.o.other] }"#,
        );
        assert_eq!(
            holes.fill(Filling::First).unwrap(),
            r#"job "j" { a = [("1"), ("1"), ("1"), ("1"), var.o.other] }"#
        );
    }

    #[test]
    fn learns_types_from_errors_once() {
        let mut holes = holes("job \"j\" {\n  a = var.x\n  b = var.x\n}\n");
        let errors = "stdin:3,7-8: Unsuitable value type; list of string required, but have string";
        assert!(holes.learn_from(errors));
        assert!(!holes.learn_from(errors));
        assert_eq!(
            holes.fill(Filling::Second).unwrap(),
            "job \"j\" {\n  a = (\"0\")\n  b = ([])\n}\n"
        );
    }
}
