//! Values as text: HCL for Terraform, and a masked form for people.

use super::quote::{object_key, push_path_key, quote};
use super::types::Type;
use super::value::{Value, View};

impl Value {
    /// An expression that Terraform evaluates to this value, with its types and marks. `unknown`
    /// is written for each unknown part.
    pub fn expose_hcl(&self, unknown: &str) -> String {
        let content = match self.expose() {
            View::Unknown => unknown.to_owned(),
            View::Null => typed_null(&self.ty()),
            View::Bool(truth) => truth.to_string(),
            View::Number(number) => number.to_string(),
            View::String(text) => quote(text),
            View::Sequence(items) => {
                let items: Vec<_> = items.iter().map(|item| item.expose_hcl(unknown)).collect();
                self.with_conversion(format!("[{}]", items.join(", ")))
            }
            View::Mapping(items) => {
                let items = items
                    .iter()
                    .map(|(key, item)| format!("{} = {}", quote(key), item.expose_hcl(unknown)));
                self.with_conversion(format!("{{{}}}", items.collect::<Vec<_>>().join(", ")))
            }
        };
        if self.is_sensitive() {
            format!("sensitive({content})")
        } else {
            content
        }
    }

    fn with_conversion(&self, literal: String) -> String {
        match self.ty() {
            Type::List(element) | Type::Set(element) | Type::Map(element)
                if self.parts().is_empty() && *element != Type::Any =>
            {
                format!("(true ? {literal} : {})", example(&self.ty()))
            }
            Type::List(_) => format!("tolist({literal})"),
            Type::Set(_) => format!("toset({literal})"),
            Type::Map(_) => format!("tomap({literal})"),
            _ => literal,
        }
    }

    /// Where the unknown parts are: `image.tag`, `ports[0]`, or an empty path for the value itself.
    /// Paths do not lead into a sensitive part, whose keys are sensitive too.
    pub fn unknown_paths(&self) -> Vec<String> {
        let mut paths = Vec::new();
        self.find_unknown(String::new(), &mut paths);
        paths
    }

    fn find_unknown(&self, path: String, paths: &mut Vec<String>) {
        match self.expose() {
            _ if self.is_wholly_known() => {}
            View::Sequence(items) if !self.is_sensitive() => {
                for (index, item) in items.iter().enumerate() {
                    item.find_unknown(format!("{path}[{index}]"), paths);
                }
            }
            View::Mapping(items) if !self.is_sensitive() => {
                for (key, item) in items {
                    let mut path = path.clone();
                    push_path_key(&mut path, key);
                    item.find_unknown(path, paths);
                }
            }
            _ => paths.push(path),
        }
    }

    /// Several lines like HCL, with `(sensitive)` and `(known after apply)` for those parts.
    pub fn masked(&self) -> String {
        let mut text = String::new();
        self.write_masked(0, &mut text);
        text
    }

    fn write_masked(&self, level: usize, out: &mut String) {
        let new_line = |level: usize, out: &mut String| {
            out.push('\n');
            out.push_str(&"  ".repeat(level));
        };
        match self.expose() {
            _ if self.is_sensitive() => out.push_str("(sensitive)"),
            View::Unknown => out.push_str("(known after apply)"),
            View::Null => out.push_str("null"),
            View::Bool(_) | View::Number(_) | View::String(_) => out.push_str(&self.expose_hcl("")),
            View::Sequence([]) => out.push_str("[]"),
            View::Mapping(items) if items.is_empty() => out.push_str("{}"),
            View::Sequence(items) => {
                out.push('[');
                for item in items {
                    new_line(level + 1, out);
                    item.write_masked(level + 1, out);
                    out.push(',');
                }
                new_line(level, out);
                out.push(']');
            }
            View::Mapping(items) => {
                out.push('{');
                for (key, item) in items {
                    new_line(level + 1, out);
                    out.push_str(&object_key(key));
                    out.push_str(" = ");
                    item.write_masked(level + 1, out);
                }
                new_line(level, out);
                out.push('}');
            }
        }
    }
}

fn typed_null(ty: &Type) -> String {
    match ty {
        Type::Any => "null".to_owned(),
        Type::Bool | Type::Number | Type::String => format!("to{ty}(null)"),
        _ => format!("(true ? null : {})", example(ty)),
    }
}

/// An expression of the type. HCL has no casts, but a conditional takes its other result's type.
fn example(ty: &Type) -> String {
    let parts: Vec<String> = ty.parts().into_iter().map(example).collect();
    match ty {
        Type::Any | Type::Bool | Type::Number | Type::String => typed_null(ty),
        Type::List(_) => format!("tolist([{}])", parts.concat()),
        Type::Set(_) => format!("toset([{}])", parts.concat()),
        Type::Map(_) => format!("tomap({{k = {}}})", parts.concat()),
        Type::Tuple(_) => format!("[{}]", parts.join(", ")),
        Type::Object(attributes) => {
            let pairs = attributes.keys().zip(parts);
            let pairs = pairs.map(|(name, part)| format!("{} = {part}", quote(name)));
            format!("{{{}}}", pairs.collect::<Vec<_>>().join(", "))
        }
    }
}
