//! Writes HCL as a person would: short things on one line, and room around long ones.

use std::path::Path;

use serde_json::Value as Json;
use stack_hcl_parse::eval::{object_key, quote};
use stack_hcl_parse::stack::STACK_FILE;
use stack_hcl_parse::syntax::{self, Diagnostic};

use super::result::LeftOver;
use crate::system::paths::relative;

/// The widest list or call that stays on one line.
const WIDTH: usize = 80;

pub(super) fn json(value: &Json) -> String {
    match value {
        Json::String(text) => quote(text),
        Json::Array(items) => list(items.iter().map(json)),
        Json::Object(items) => object(items.iter().map(|(key, it)| (object_key(key), json(it)))),
        other => other.to_string(),
    }
}

/// `path` as a file in `base` names it, with no quotes.
pub(super) fn path(path: &Path, base: &Path) -> String {
    let path = relative(path, base);
    let is_plain = path == "." || path == ".." || path.starts_with('/') || path.starts_with("../");
    if is_plain { path } else { format!("./{path}") }
}

pub(super) fn list(items: impl IntoIterator<Item = String>) -> String {
    let items = Vec::from_iter(items);
    match items.join(", ") {
        line if fits(&line) || items.len() == 1 => format!("[{line}]"),
        _ => format!("[\n{},\n]", items.join(",\n")),
    }
}

pub(super) fn call(name: &str, arguments: impl IntoIterator<Item = String>) -> String {
    let arguments = Vec::from_iter(arguments);
    let line = arguments.join(", ");
    match line.lines().all(|it| it.len() <= WIDTH + WIDTH / 4) || arguments.len() == 1 {
        true => format!("{name}({line})"),
        false => format!("{name}(\n{}\n)", arguments.join(",\n")),
    }
}

/// The keys are written as they are given: see [`object_key`].
pub(super) fn object(entries: impl IntoIterator<Item = (String, String)>) -> String {
    let entry = |(key, value)| format!("{key} = {value}");
    let lines = Vec::from_iter(entries.into_iter().map(entry));
    match &lines[..] {
        [] => "{}".to_owned(),
        [only] if fits(only) => format!("{{ {only} }}"),
        _ => format!("{{\n{}\n}}", lines.join("\n")),
    }
}

fn fits(text: &str) -> bool {
    text.len() <= WIDTH && !text.contains('\n')
}

/// A file, or what is inside a block. Values are given as HCL text.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(super) struct Body {
    items: Vec<String>,
    /// They go above the next item.
    comments: String,
}

impl Body {
    pub fn attribute(&mut self, name: &str, value: impl AsRef<str>) -> &mut Self {
        self.push(&format!("{name} = {}", value.as_ref()))
    }

    pub fn block(&mut self, kind: &str, labels: &[&str], body: &Self) -> &mut Self {
        let labels = String::from_iter(labels.iter().map(|it| format!(" {}", quote(it))));
        let inside = match (&body.items[..], body.text()) {
            (_, text) if text.is_empty() => text,
            ([_], text) if fits(&text) && !text.ends_with('}') => format!(" {text} "),
            (_, text) => format!("\n{text}\n"),
        };
        self.push(&format!("{kind}{labels} {{{inside}}}"))
    }

    /// One line, whatever is in the text.
    pub fn comment(&mut self, text: &str) -> &mut Self {
        self.comments += &format!("# {}\n", text.replace(char::is_control, " "));
        self
    }

    /// Marks the place where something is missing.
    pub fn mark_missing(&mut self, left: &LeftOver) -> &mut Self {
        self.comment(&format!(
            "TODO {}:{}: {}",
            left.file, left.line, left.message
        ))
    }

    pub fn is_empty(&self) -> bool {
        self.items.is_empty() && self.comments.is_empty()
    }

    /// The text of a whole file, as `stack fmt` leaves it.
    pub fn file(&self) -> Result<String, Diagnostic> {
        let parts = self.items.iter().map(String::as_str);
        let parts = Vec::from_iter(parts.chain(self.comments.strip_suffix('\n')));
        let text = syntax::format((parts.join("\n\n") + "\n").as_bytes(), STACK_FILE)?;
        Ok(String::from_utf8_lossy(&text).into_owned())
    }

    fn push(&mut self, item: &str) -> &mut Self {
        self.items.push(std::mem::take(&mut self.comments) + item);
        self
    }

    fn text(&self) -> String {
        let (mut text, mut was_long) = (String::new(), false);
        let items = self.items.iter().map(String::as_str);
        for item in items.chain(self.comments.strip_suffix('\n')) {
            let is_long = item.contains('\n');
            if !text.is_empty() {
                text += if is_long || was_long { "\n\n" } else { "\n" };
            }
            text += item;
            was_long = is_long;
        }
        text
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn short_things_take_one_line_and_text_stays_text() {
        let value = serde_json::json!({ "a b": ["${x}", 1], "for": { "on": null } });
        let (mut file, mut stack, mut stage) = <(Body, Body, Body)>::default();
        stack.attribute("name", quote("shop"));
        stage.attribute("chart", quote("./app"));
        stage
            .comment("two\nlines")
            .attribute("values", json(&value));
        file.block("stack", &[], &stack)
            .block("helm", &["app"], &stage);
        let expected = r#"stack { name = "shop" }

helm "app" {
  chart = "./app"

  # two lines
  values = {
    "a b" = ["$${x}", 1]
    "for" = { on = null }
  }
}
"#;
        assert_eq!(file.file().unwrap(), expected);
    }
}
