//! Terraform's JSON syntax as blocks and arguments.
//!
//! Only a schema tells a nested block from an object. The language's own blocks are known here;
//! a provider's are read as objects, which hold the same references.

use std::ops::Range;
use std::sync::Arc;

use hcl::edit::expr::Expression;

use super::body::{Attribute, Block, Body, dotted_names};
use super::json::{Json, JsonValue, Member};
use crate::eval::{self, Traversal};
use crate::syntax::{Diagnostic, Expr, SourceFile, Span, parse_expression};
use crate::terraform::address::Quoted;

/// The kind of the body that is a whole file.
pub(crate) const FILE: &str = "";

/// What a string means in an argument.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Strings {
    Literal,
    Template,
    /// The text of an expression, as in `"depends_on": ["a.b"]`.
    Expression,
}

/// The number of labels of `name`, if it is a block inside a block of the kind `parent`.
pub(crate) fn label_count(parent: &str, name: &str) -> Option<usize> {
    match (parent, name) {
        (FILE, "resource" | "data" | "ephemeral" | "action") | ("check", "data") => Some(2),
        (FILE, "variable" | "output" | "module" | "provider" | "check")
        | ("terraform", "backend")
        | ("resource" | "removed", "provisioner")
        | ("resource" | "data" | "ephemeral" | "provider" | "content", "dynamic") => Some(1),
        (FILE, _)
        | ("terraform", "required_providers" | "cloud" | "encryption")
        | ("resource" | "data" | "ephemeral" | "module" | "removed", "lifecycle")
        | ("resource" | "provisioner", "connection")
        | ("lifecycle", "precondition" | "postcondition" | "action_trigger")
        | ("output", "precondition")
        | ("variable", "validation")
        | ("check", "assert")
        | ("dynamic", "content") => Some(0),
        _ => None,
    }
}

pub(crate) fn strings_in(parent: &str, name: &str) -> Strings {
    match (parent, name) {
        ("resource" | "data" | "ephemeral" | "action" | "import", "provider")
        | ("resource" | "data" | "ephemeral" | "module" | "output", "depends_on")
        | ("module", "providers")
        | ("lifecycle", "replace_triggered_by")
        | ("action_trigger", "actions")
        | ("import" | "moved" | "removed", "to" | "from")
        | ("variable", "type") => Strings::Expression,
        ("variable" | "terraform" | "required_providers", _)
        | ("output", "description")
        | ("lifecycle", "ignore_changes") => Strings::Literal,
        _ => Strings::Template,
    }
}

pub(crate) fn read(file: &Arc<SourceFile>) -> Result<Body, Diagnostic> {
    Ok(body(file, FILE, &Json::parse(file)?))
}

fn body(file: &Arc<SourceFile>, kind: &str, json: &Json) -> Body {
    let mut body = Body::default();
    for member in json.members().into_iter().filter(|it| it.key != "//") {
        let name = &member.key;
        if let Some(count) = label_count(kind, name) {
            blocks(file, name, Vec::new(), count, member, &mut body.blocks);
        } else {
            let strings = strings_in(kind, name);
            body.attributes.push(attribute(file, strings, member));
        }
    }
    body
}

fn blocks(
    file: &Arc<SourceFile>,
    kind: &str,
    labels: Vec<String>,
    count: usize,
    member: &Member,
    found: &mut Vec<Block>,
) {
    if labels.len() < count {
        for inner in member.value.members() {
            let labels = labels.iter().chain([&inner.key]).cloned().collect();
            blocks(file, kind, labels, count, inner, found);
        }
        return;
    }
    let mut add = |json: &Json, start: usize| {
        found.push(Block {
            kind: kind.to_owned(),
            labels: labels.clone(),
            header: Span::new(file, member.key_range.clone()),
            span: Span::new(file, start..json.range.end),
            body: body(file, kind, json),
        });
    };
    match &member.value.value {
        JsonValue::Object(_) => add(&member.value, member.key_range.start),
        JsonValue::Array(items) => items.iter().for_each(|item| add(item, item.range.start)),
        JsonValue::Word(_) | JsonValue::String(_) => {}
    }
}

fn attribute(file: &Arc<SourceFile>, strings: Strings, member: &Member) -> Attribute {
    let mut translator = Translator {
        file,
        strings,
        references: Vec::new(),
    };
    let text = translator.value(&member.value);
    let translation = SourceFile::new(file.path(), file.name(), text);
    Attribute {
        name: member.key.clone(),
        name_span: Span::new(file, member.key_range.clone()),
        value_span: Span::new(file, member.value.range.clone()),
        // The references were found string by string, so none is lost with the value.
        expr: parse_expression(&translation)
            .unwrap_or_else(|_| Expr::new(&translation, Expression::null())),
        references: translator.references,
    }
}

/// Writes a JSON value as the HCL expression that it stands for.
struct Translator<'a> {
    file: &'a Arc<SourceFile>,
    strings: Strings,
    references: Vec<Traversal>,
}

impl Translator<'_> {
    fn value(&mut self, json: &Json) -> String {
        match &json.value {
            JsonValue::Word(word) => word.clone(),
            JsonValue::String(text) => self.string(text, &json.range),
            JsonValue::Array(items) => {
                let items: Vec<_> = items.iter().map(|item| self.value(item)).collect();
                format!("[{}]", items.join(", "))
            }
            JsonValue::Object(members) => {
                let entry = |member: &Member| {
                    let key = self.string(&member.key, &member.key_range);
                    format!("{key} = {}", self.value(&member.value))
                };
                let entries: Vec<_> = members.iter().map(entry).collect();
                format!("{{{}}}", entries.join(", "))
            }
        }
    }

    fn string(&mut self, text: &str, range: &Range<usize>) -> String {
        let source = match self.strings {
            Strings::Expression => text.to_owned(),
            Strings::Template if text.contains("${") || text.contains("%{") => quote_template(text),
            Strings::Template | Strings::Literal => return Quoted(text).to_string(),
        };
        let span = Span::new(self.file, range.clone());
        let translation = SourceFile::new(self.file.path(), self.file.name(), &*source);
        match parse_expression(&translation) {
            Ok(expr) => {
                let found = eval::references(&expr).into_iter();
                self.references.extend(found.map(|found| Traversal {
                    span: span.clone(),
                    ..found
                }));
                source
            }
            Err(_) => {
                self.references.extend(dotted_names(text, &span));
                Quoted(text).to_string()
            }
        }
    }
}

/// A bare template as a quoted one: only its literal parts need escapes.
fn quote_template(template: &str) -> String {
    let mut quoted = String::from('"');
    let mut literal_from = 0;
    let escape = |range: Range<usize>| {
        let text = template.get(range).unwrap_or_default();
        text.replace('\\', "\\\\")
            .replace('"', "\\\"")
            .replace('\n', "\\n")
            .replace('\r', "\\r")
    };
    for range in crate::syntax::template_sequences(template) {
        quoted.push_str(&escape(literal_from..range.start));
        literal_from = range.end;
        quoted.push_str(template.get(range).unwrap_or_default());
    }
    quoted + &escape(literal_from..template.len()) + "\""
}
