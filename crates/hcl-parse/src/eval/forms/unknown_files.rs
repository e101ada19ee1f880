//! Tells the scope which files an expression might read, when unknown values hide the exact paths.

use std::path::Path;
use std::sync::LazyLock;

use hcl::edit::expr::{Expression, FuncCall};
use hcl::edit::template::Element;
use regex::Regex;

use crate::eval::evaluator::Evaluator;
use crate::eval::values::{Type, Value, View};

pub(crate) const ANY_FILE: &str = "/**";

/// Whether the source text of an expression or a template calls a file function.
pub fn may_read_files(text: &str) -> bool {
    static CALL: LazyLock<Option<Regex>> =
        LazyLock::new(|| Regex::new(r"\b(templatefile|file[a-z0-9]*)\s*\(").ok());
    CALL.as_ref().is_none_or(|call| call.is_match(text))
}

impl Evaluator<'_> {
    /// An unknown value kept `text` from being evaluated. If it calls a file function, it may read
    /// any file.
    pub fn report_skipped_reads(&self, text: &str) {
        if may_read_files(text) {
            self.scope.note_file(Path::new(ANY_FILE));
        }
    }

    pub fn report_unknown_path(&mut self, call: &FuncCall, arguments: &[Value]) {
        let name = call.name.name.as_str();
        if !name.starts_with("file") && name != "templatefile" {
            return;
        }
        let known_part = match (arguments.first().map(Value::expose), call.args.get(0)) {
            (Some(View::Unknown), Some(path)) => self.known_start(path),
            (Some(View::String(folder)), _)
                if name == "fileset" && !arguments.iter().all(Value::is_known) =>
            {
                format!("{folder}/")
            }
            _ => return,
        };
        let folder = known_part
            .rsplit_once('/')
            .filter(|_| !known_part.starts_with('~'));
        match folder {
            Some((folder, _)) => self.scope.note_file(&self.dir.join(format!("{folder}/**"))),
            None => self.scope.note_file(Path::new(ANY_FILE)),
        }
    }

    /// The text of a template, up to its first unknown part.
    fn known_start(&mut self, path: &Expression) -> String {
        let elements = path
            .as_string_template()
            .into_iter()
            .flat_map(|it| it.iter());
        let mut text_of = |element: &Element| match element {
            Element::Literal(text) => Some(text.value().clone()),
            Element::Interpolation(part) => {
                let value = self.tentatively(|this| this.evaluate(&part.expr)).ok()?;
                Some(value.convert(&Type::String).ok()?.as_str()?.to_owned())
            }
            Element::Directive(_) => None,
        };
        elements.map_while(&mut text_of).collect()
    }
}
