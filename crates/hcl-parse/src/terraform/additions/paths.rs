//! Keeps the absolute paths that a module works out the same when it runs in a mirror of its folder.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use hcl::edit::expr::Expression;
use hcl::edit::visit::{self, Visit};

use crate::eval::Value;
use crate::syntax::{SourceFile, Span, edited, parse_body};
use crate::terraform::graph::tree::ModuleTree;
use crate::terraform::source::body::Body;
use crate::terraform::source::folder::is_json;

impl ModuleTree {
    /// The new text of each file that uses `abspath` or `path.cwd`, for a mirror in which every
    /// path is the real one with `prefix` before it. Lines keep their numbers.
    #[doc(hidden)]
    pub fn without_path_prefix(&self, prefix: &Path) -> BTreeMap<PathBuf, String> {
        let prefix = Value::string(prefix.to_string_lossy()).expose_hcl("");
        let files = self.contents.iter().flat_map(|it| &it.folder.files);
        let files: BTreeMap<&Path, _> = files.map(|file| (file.path(), file)).collect();
        let rewrite = |(path, file): (&Path, _)| Some((path.to_owned(), trimmed(file, &prefix)?));
        files.into_iter().filter_map(rewrite).collect()
    }
}

fn trimmed(file: &Arc<SourceFile>, prefix: &str) -> Option<String> {
    let text = file.text();
    if is_json(file.path()) || !(text.contains("abspath") || text.contains("path.cwd")) {
        return None;
    }
    let body = Body::from_native(file, parse_body(file).ok()?);
    let mut found = AbsolutePaths(file, Vec::new());
    for attribute in body.all_attributes() {
        found.visit_expr(attribute.expr.node());
        let references = attribute.references.iter();
        let cwd = references.filter(|it| it.root == "path" && it.name(0) == Some("cwd"));
        found.1.extend(cwd.map(|it| it.span.clone()));
    }
    let edits = found.1.iter().map(Span::range).flat_map(|range| {
        let before = (range.start..range.start, "trimprefix(".to_owned());
        [before, (range.end..range.end, format!(", {prefix})"))]
    });
    (!found.1.is_empty()).then(|| edited(text, 0..text.len(), edits.collect()))
}

struct AbsolutePaths<'a>(&'a Arc<SourceFile>, Vec<Span>);

impl Visit for AbsolutePaths<'_> {
    fn visit_expr(&mut self, node: &Expression) {
        if let Expression::FuncCall(call) = node
            && call.name.name.as_str() == "abspath"
        {
            let span = Span::of(self.0, node);
            let is_the_call = span.text().contains("abspath") && span.text().ends_with(')');
            self.1.extend(is_the_call.then_some(span));
        }
        visit::visit_expr(self, node);
    }
}

#[test]
fn each_absolute_path_loses_the_prefix() {
    let text = r#"locals {
  a = "${abspath("${path.module}/x")}:${path.cwd}"
  b = abspath(path.cwd)
  c = "path.cwd abspath(x)"
  d = <<-TEXT
    é ${ abspath(".") }
  TEXT
}
"#;
    let expected = r#"locals {
  a = "${trimprefix(abspath("${path.module}/x"), P)}:${trimprefix(path.cwd, P)}"
  b = trimprefix(abspath(trimprefix(path.cwd, P)), P)
  c = "path.cwd abspath(x)"
  d = <<-TEXT
    é ${ trimprefix(abspath("."), P) }
  TEXT
}
"#;
    let file = SourceFile::new("main.tf", "main.tf", text);
    assert_eq!(trimmed(&file, "P").unwrap(), expected);
}
