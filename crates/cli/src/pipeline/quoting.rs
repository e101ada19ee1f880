//! Quotes users' text, so that neither the shell, YAML nor a CI system reads it as syntax.
//!
//! `askama.toml` applies the two escapers to every value that a pipeline's template prints.

use std::fmt;

use askama::filters::{Escaper, Safe};

/// Prints each value as one shell word. A value that may need quotes must not be put inside quotes.
#[derive(Clone, Copy)]
pub(crate) struct ShellEscaper;

impl Escaper for ShellEscaper {
    fn write_escaped_str<W: fmt::Write>(&self, mut out: W, text: &str) -> fmt::Result {
        out.write_str(&word(text))
    }
}

/// Escapes each value for a double-quoted YAML string. The template supplies the quotes, and may
/// leave them out only around a slug or a name that the command line has checked.
#[derive(Clone, Copy)]
pub(crate) struct YamlEscaper;

impl Escaper for YamlEscaper {
    fn write_escaped_str<W: fmt::Write>(&self, mut out: W, text: &str) -> fmt::Result {
        let quoted = string(text);
        out.write_str(quoted.get(1..quoted.len() - 1).unwrap_or_default())
    }
}

/// Quotes `text` as one shell word. Each `$` is escaped outside the quotes, so that the result holds
/// no `${{` or `$[[` for a CI system to expand.
pub(super) fn word(text: &str) -> String {
    let is_plain = |c: char| c.is_ascii_alphanumeric() || "._/:@+=,-".contains(c);
    if !text.is_empty() && text.chars().all(is_plain) {
        return text.to_owned();
    }
    let mut quoted = String::from("'");
    for c in text.chars() {
        match c {
            '\'' | '$' | '`' => quoted.extend(['\'', '\\', c, '\'']),
            _ => quoted.push(c),
        }
    }
    quoted + "'"
}

/// Writes a YAML list of strings on one line.
pub(super) fn list(items: &[String]) -> Safe<String> {
    let items: Vec<String> = items.iter().map(|item| string(item)).collect();
    Safe(format!("[{}]", items.join(", ")))
}

/// Writes a script as lines of a YAML literal block, each after a newline and `indent` spaces.
pub(super) fn block(script: impl AsRef<str>, indent: usize) -> Safe<String> {
    let lines = script.as_ref().lines();
    Safe(
        lines
            .map(|line| format!("\n{:indent$}{line}", ""))
            .collect(),
    )
}

/// A JSON string is also a double-quoted YAML string.
fn string(text: &str) -> String {
    serde_json::Value::from(text).to_string()
}

#[cfg(test)]
mod tests {
    use askama::Template;

    #[derive(Template)]
    #[template(source = "echo <{ self.0 }>", ext = "sh", syntax = "pipeline")]
    struct Shell(&'static str);

    #[derive(Template)]
    #[template(source = r#"name: "<{ self.0 }>""#, ext = "yml", syntax = "pipeline")]
    struct Yaml(&'static str);

    #[test]
    fn a_template_quotes_what_it_prints() {
        assert_eq!(Shell("a/b.sh").to_string(), "echo a/b.sh");
        assert_eq!(Shell("").to_string(), "echo ''");
        assert_eq!(
            Shell("it's ${{x}}").to_string(),
            r"echo 'it'\''s '\$'{{x}}'"
        );
        assert_eq!(Yaml("a\"\nb: \\").to_string(), r#"name: "a\"\nb: \\""#);
    }
}
