//! Writes a term as HCL.

use stack_hcl_parse::eval::{View, object_key, quote};

use super::model::{Kind, Term};
use crate::commands::import::writer;

const HEREDOC_END: &str = "EOT";

/// Where a term stands.
#[derive(Clone, Copy)]
struct Printer {
    /// How many levels its line is indented. `None` inside a string, where no heredoc may start.
    depth: Option<usize>,
}

impl Term {
    /// The value of an argument that is indented `depth` levels. What only the importer knows, such
    /// as a path or a unit's outputs, must have been replaced.
    pub fn hcl(&self, depth: usize) -> String {
        Printer { depth: Some(depth) }.value(self)
    }

    pub(super) fn expression(&self) -> String {
        INLINE.term(self)
    }
}

const INLINE: Printer = Printer { depth: None };

impl Printer {
    /// A term that ends its line.
    fn value(self, term: &Term) -> String {
        let heredoc = self.depth.and_then(|depth| heredoc(term, depth));
        heredoc.unwrap_or_else(|| self.term(term))
    }

    fn term(self, term: &Term) -> String {
        if let Some(unpacked) = term.unpacked() {
            return self.term(&unpacked);
        }
        let parts = term.parts();
        let each = || parts.iter().map(|it| self.term(it));
        let inner = Self {
            depth: self.depth.map(|depth| depth + 1),
        };
        match (term.kind(), parts) {
            (Kind::Raw(text), _) => text.clone(),
            (Kind::Named(..), [only]) => self.term(only),
            (Kind::Text, _) => quoted(parts),
            (Kind::List, _) => writer::list(each()),
            (Kind::Object(keys), _) => {
                let values = parts.iter().map(|it| inner.value(it));
                writer::object(keys.iter().map(|it| object_key(it)).zip(values))
            }
            (Kind::Pairs, _) => {
                let pairs = parts.as_chunks::<2>().0.iter();
                writer::object(pairs.map(|[key, value]| (computed_key(key), inner.value(value))))
            }
            (Kind::Call(name), _) => writer::call(name, each()),
            (Kind::Expansion(name), _) => {
                format!("{name}({}...)", Vec::from_iter(each()).join(", "))
            }
            (Kind::Index, [base, key]) => match key.value().expose() {
                View::String(name) if object_key(name) == name => {
                    format!("{}.{name}", self.operand(base, u8::MAX))
                }
                _ => format!("{}[{}]", self.operand(base, u8::MAX), self.term(key)),
            },
            (Kind::Splat, [base, steps]) => {
                format!("{}[*]{}", self.operand(base, u8::MAX), self.term(steps))
            }
            (Kind::Unary(operator), [only]) => format!("{operator}{}", self.operand(only, u8::MAX)),
            (Kind::Binary(operator, level), [left, right]) => {
                let (left, right) = (self.operand(left, *level), self.operand(right, level + 1));
                format!("{left} {operator} {right}")
            }
            (Kind::Conditional, [test, yes, no]) => {
                let [test, yes, no] = [test, yes, no].map(|it| self.operand(it, 0));
                format!("{test} ? {yes} : {no}")
            }
            (
                Kind::For {
                    names,
                    is_object,
                    is_grouped,
                },
                _,
            ) => {
                let mut parts = parts.iter().map(|it| self.operand(it, 0));
                let mut next = |before: &str| parts.next().map(|it| format!("{before}{it}"));
                let head = [next(&format!("for {names} in ")), next(" : ")];
                let value = is_object.then(|| next(" => ")).flatten();
                let tail = [value, is_grouped.then(|| "...".to_owned()), next(" if ")];
                let text = String::from_iter(head.into_iter().chain(tail).flatten());
                if *is_object {
                    format!("{{ {text} }}")
                } else {
                    format!("[{text}]")
                }
            }
            _ => term.value().expose_hcl("null"),
        }
    }

    /// In parentheses, unless it binds at least as tightly as `level`.
    fn operand(self, term: &Term, level: u8) -> String {
        let is_loose = match term.unnamed().kind() {
            Kind::Conditional => true,
            Kind::Binary(_, own) => *own < level,
            Kind::Unary(_) | Kind::Splat => level == u8::MAX,
            _ => false,
        };
        let text = self.term(term);
        if is_loose { format!("({text})") } else { text }
    }
}

fn computed_key(key: &Term) -> String {
    match (key.kind(), key.as_text()) {
        (Kind::Known, Some(text)) => object_key(&text),
        (Kind::Text, _) => key.expression(),
        _ => format!("({})", key.expression()),
    }
}

fn literal(part: &Term) -> Option<&str> {
    match (part.kind(), part.value().expose()) {
        (Kind::Known, View::String(text)) => Some(text),
        _ => None,
    }
}

fn quoted(parts: &[Term]) -> String {
    let mut out = String::new();
    for part in parts {
        match literal(part).map(quote) {
            Some(text) => out += &text[1..text.len() - 1],
            None => {
                // `$${` would be an escape.
                if out.ends_with('$') {
                    out.pop();
                    out += "\\u0024";
                }
                out += &format!("${{{}}}", part.expression());
            }
        }
    }
    format!("\"{out}\"")
}

fn heredoc_text(term: &Term) -> Option<String> {
    let is_special = |c: char| c.is_control() && c != '\n' && c != '\t';
    let has_lines = |it: &Term| {
        [it].into_iter()
            .chain(it.parts())
            .filter_map(literal)
            .any(|it| it.contains('\n'))
    };
    Some(match (literal(term), term.kind(), term.parts()) {
        (Some(text), ..) if text.contains(is_special) || text.ends_with(['$', '%']) => return None,
        (Some(text), ..) if text.contains("$${") || text.contains("%%{") => return None,
        (Some(text), ..) => text.replace("${", "$${").replace("%{", "%%{"),
        (_, Kind::Text, parts) => parts.iter().map(heredoc_text).collect::<Option<_>>()?,
        (_, Kind::Conditional, [test, yes, no]) if has_lines(yes) || has_lines(no) => {
            let (yes, no) = (heredoc_text(yes)?, heredoc_text(no)?);
            let otherwise = if no.is_empty() { "" } else { "%{else}" };
            format!(
                "%{{if {}}}{yes}{otherwise}{no}%{{endif}}",
                test.expression()
            )
        }
        _ => format!("${{{}}}", term.expression()),
    })
}

/// `None` unless it is several whole lines that a heredoc gives back exactly.
fn heredoc(term: &Term, depth: usize) -> Option<String> {
    let parts = match term.kind() {
        Kind::Text => term.parts(),
        _ => std::slice::from_ref(term),
    };
    literal(parts.last()?).filter(|it| it.ends_with('\n'))?;
    let body = heredoc_text(term)?;
    if body.lines().count() < 2 || body.lines().any(|line| line.trim() == HEREDOC_END) {
        return None;
    }
    let is_blank = |line: &str| line.trim().is_empty();
    let first = body.lines().find(|line| !is_blank(line))?;
    if first.starts_with(char::is_whitespace) {
        return Some(format!("<<{HEREDOC_END}\n{body}{HEREDOC_END}"));
    }
    let indent = "  ".repeat(depth);
    let lines = body.lines().map(|line| match is_blank(line) {
        true => format!("{line}\n"),
        false => format!("{indent}  {line}\n"),
    });
    Some(format!(
        "<<-{HEREDOC_END}\n{}{indent}{HEREDOC_END}",
        String::from_iter(lines)
    ))
}
