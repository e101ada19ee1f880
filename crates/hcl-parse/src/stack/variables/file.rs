//! Var files. They hold secrets, so a message gives the file and the line, and never the text.

use std::collections::HashSet;
use std::path::Path;
use std::sync::Arc;

use hcl::edit::structure::Structure;

use crate::eval::{Constraint, Type, Value, View, evaluate_constant, yaml_decode};
use crate::syntax::{Diagnostic, Diagnostics, Expr, SourceFile, Span, parse_body};

const QUOTING: &str = "without them, YAML reads no as false and 1.10 as 1.1";

/// One variable that a var file sets.
pub struct Entry {
    pub name: String,
    pub value: Value,
    /// `FILE:LINE`, or the file alone.
    pub place: String,
    /// The file, if it is YAML.
    yaml: Option<Arc<SourceFile>>,
}

impl Entry {
    /// An error if a variable of this type would get another string than the one written.
    pub fn misread_as(&self, constraint: &Constraint) -> Option<Diagnostic> {
        let converted = constraint.apply(&self.value).ok()?;
        self.is_respelt_in(&converted).then(|| {
            let message = format!("{}: a string in `{}` needs quotes", self.place, self.name);
            Diagnostic::error(message).with_help(QUOTING)
        })
    }

    /// Whether YAML read some text as a bool or a number, and conversion then made a different
    /// string of it: `no` becomes "false", and `1.10` becomes "1.1".
    fn is_respelt_in(&self, converted: &Value) -> bool {
        let Some(file) = &self.yaml else { return false };
        let mut strings = Vec::new();
        made_strings(&self.value, converted, &mut strings);
        let ends_word = |c: char| c.is_whitespace() || ",:[]{}".contains(c);
        !strings.is_empty() && {
            let words: HashSet<_> = file.text().split(ends_word).collect();
            strings.iter().any(|string| !words.contains(string))
        }
    }
}

/// The strings in `after` that were something else in `before`.
fn made_strings<'a>(before: &Value, after: &'a Value, found: &mut Vec<&'a str>) {
    match (before.expose(), after.expose()) {
        (View::Bool(_) | View::Number(_), View::String(text)) => found.push(text),
        (View::Sequence(before), View::Sequence(items)) if matches!(after.ty(), Type::Set(_)) => {
            let was_string = |text: &&str| before.contains(&Value::string(*text));
            let texts = items.iter().filter_map(Value::as_str);
            found.extend(texts.filter(|text| !was_string(text)));
        }
        (View::Sequence(before), View::Sequence(after)) => {
            for (before, after) in before.iter().zip(after) {
                made_strings(before, after, found);
            }
        }
        (View::Mapping(before), View::Mapping(after)) => {
            let pairs = before
                .iter()
                .filter_map(|(key, before)| Some((before, after.get(key)?)));
            pairs.for_each(|(before, after)| made_strings(before, after, found));
        }
        _ => {}
    }
}

/// JSON or YAML by extension, else HCL.
pub fn read(path: &Path) -> Result<Vec<Entry>, Diagnostics> {
    let file = SourceFile::read(path, path.display().to_string())
        .map_err(|problem| problem.without_text())?;
    parse(file)
}

/// As [`read`], for a file that may not be on the disk.
pub fn parse(file: Arc<SourceFile>) -> Result<Vec<Entry>, Diagnostics> {
    let extension = file
        .path()
        .extension()
        .map(|extension| extension.to_string_lossy().to_ascii_lowercase());
    let document = match extension.as_deref() {
        Some("json") => json(&file)?,
        Some("yaml" | "yml") => yaml(&file)?,
        _ => return hcl(&file),
    };
    let entry = |(name, value): (&String, &Value)| Entry {
        name: name.clone(),
        value: value.clone(),
        place: file.name().into(),
        yaml: (extension.as_deref() != Some("json")).then(|| Arc::clone(&file)),
    };
    match document.expose() {
        View::Null => Ok(Vec::new()),
        View::Mapping(values) => Ok(values.iter().map(entry).collect()),
        _ => {
            let message = format!("{} must map the names of variables to values", file.name());
            Err(Diagnostic::error(message).into())
        }
    }
}

fn json(file: &SourceFile) -> Result<Value, Diagnostic> {
    file.check_size()?;
    let document = serde_json::from_str(file.text()).map_err(|error| {
        let message = format!("{}:{}: invalid JSON: {error}", file.name(), error.line());
        let usual =
            "JSON takes no comments, trailing commas or NaN, and strings need double quotes";
        Diagnostic::error(message).with_help(stray_text(file).unwrap_or(usual))
    })?;
    Ok(Value::from_json(&document))
}

fn yaml(file: &SourceFile) -> Result<Value, Diagnostic> {
    let document = yaml_decode(file.text()).map_err(|why| {
        // The parser's own words may quote the file.
        let line = why
            .strip_prefix("line ")
            .and_then(|rest| rest.split(':').next()?.parse::<usize>().ok());
        let line = line.map(|line| format!(":{line}")).unwrap_or_default();
        let usual = "indent with spaces, give each key once, keep to one document, and quote a \
                     value that holds `: ` or starts with a symbol";
        Diagnostic::error(format!("{}{line}: invalid YAML", file.name()))
            .with_help(stray_text(file).unwrap_or(usual))
    })?;
    let is_written = |key| {
        let ends = [":", " :", "\":", "':"];
        ends.iter()
            .any(|end| file.text().contains(&format!("{key}{end}")))
    };
    let is_misread = |key| has_key(&document, key) && !is_written(key);
    if is_misread("true") || is_misread("false") {
        let name = file.name();
        let message = format!("{name}: a key such as y, n, on, off or no needs quotes");
        return Err(Diagnostic::error(message).with_help(QUOTING));
    }
    Ok(document)
}

fn has_key(value: &Value, key: &str) -> bool {
    value.get(key).is_some() || value.parts().into_iter().any(|part| has_key(part, key))
}

/// Help for text that copying from a web page or a chat leaves behind, and that is hard to see.
fn stray_text(file: &SourceFile) -> Option<&'static str> {
    let text = file.text().trim_start();
    if text.is_empty() {
        Some("the file is empty; write {} for no values")
    } else if text.starts_with("```") {
        Some("remove the Markdown fence (```) around the values")
    } else if text.contains('\u{a0}') {
        Some("the file holds a no-break space (U+00A0); use plain spaces")
    } else if text.contains(['“', '”']) {
        Some("the file holds curly quotes; use straight ones")
    } else {
        None
    }
}

fn hcl(file: &Arc<SourceFile>) -> Result<Vec<Entry>, Diagnostics> {
    let mut entries = Vec::new();
    let mut problems = Diagnostics::new();
    for item in parse_body(file).map_err(|problem| problem.without_text())? {
        let place = Span::of(file, &item).to_string();
        let Structure::Attribute(attribute) = item else {
            let problem = Diagnostic::error(format!("{place}: a var file holds no blocks"));
            problems.push(problem.with_help("write NAME = VALUE, or NAME = { … } for an object"));
            continue;
        };
        let name = attribute.key.as_str().to_owned();
        match evaluate_constant(&Expr::new(file, attribute.value)) {
            Ok(value) => entries.push(Entry {
                name,
                value,
                place,
                yaml: None,
            }),
            Err(_) => {
                let message = format!("{place}: the value of `{name}` is not a valid constant");
                let help = "put text in double quotes, and write `${` inside them as `$${`";
                problems.push(Diagnostic::error(message).with_help(help));
            }
        }
    }
    problems.or(entries)
}
