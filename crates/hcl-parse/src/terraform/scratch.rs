//! A copy of the root's files in which some variables are expressions, and so may be unknown.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::Arc;

use hcl::edit::template::Template;

use super::graph::tree::ModuleTree;
use super::node::ModuleId;
use super::source::body::{Attribute, Block, Body};
use super::source::folder::is_json;
use super::source::json::{Json, JsonValue};
use super::source::json_body::{FILE, Strings, label_count, strings_in};
use crate::eval::{self, Traversal};
use crate::syntax::{
    Diagnostic, Edit, SourceFile, edited, parse_body, parse_expression, template_sequences,
};

/// The file that holds the added locals and resources.
pub(crate) const SCRATCH_FILE: &str = "stack_scratch.tf";

const STATE_SETTINGS: [&str; 3] = ["backend", "cloud", "encryption"];

type Replaced = BTreeMap<String, String>;

/// The name and new text of each of the root's files, for a copy that is only ever planned.
///
/// The `backend`, `cloud` and `encryption` blocks are gone. So is each variable in `replaced`;
/// its references lead to a local that holds the given expression. `terraform_data.stack_read_N`
/// has the value of the output `reads[N]` as its `input`. In native syntax, lines keep their numbers.
pub fn scratch_root(
    tree: &ModuleTree,
    replaced: &BTreeMap<String, String>,
    reads: &[String],
) -> Result<Vec<(String, String)>, Diagnostic> {
    scratch_root_from(tree, &BTreeMap::new(), replaced, reads)
}

/// As [`scratch_root`], where `texts` take the place of the files at those paths.
pub fn scratch_root_from(
    tree: &ModuleTree,
    texts: &BTreeMap<PathBuf, String>,
    replaced: &BTreeMap<String, String>,
    reads: &[String],
) -> Result<Vec<(String, String)>, Diagnostic> {
    let contents = tree.contents(ModuleId::ROOT);
    if let Some(unread) = contents.opaque {
        let name = tree.label(unread);
        let message = format!("{name} could not be analysed, so it cannot be copied");
        return Err(Diagnostic::error(message));
    }
    let mut files = Vec::new();
    for file in &contents.folder.files {
        let name = file.path().file_name().unwrap_or_default();
        let other = texts.get(file.path());
        let other = other.map(|text| SourceFile::new(file.path(), file.name(), text.as_str()));
        let file = other.as_ref().unwrap_or(file);
        let text = match is_json(file.path()) {
            true => rewrite_json(file, replaced)?,
            false => rewrite_native(file, replaced)?,
        };
        files.push((name.to_string_lossy().into_owned(), text));
    }
    let mut added = String::new();
    for (name, expression) in replaced {
        let variable = tree.root_variables().iter().find(|it| it.name == *name);
        let is_sensitive = variable.is_some_and(|variable| variable.sensitive);
        let mark = if is_sensitive { "sensitive" } else { "" };
        let local = local_name(name);
        added += &format!("locals {{\n  {local} = {mark}(\n{expression}\n)\n}}\n");
    }
    for (index, name) in reads.iter().enumerate() {
        let value = tree.output(name).and_then(|id| tree.attribute(id, "value"));
        let value = value.ok_or_else(|| {
            Diagnostic::error(format!("the module has no output `{name}`"))
                .suggest(name, tree.root_outputs().iter().map(|output| &output.name))
        })?;
        let span = value.expr.span();
        let edits = renames(&eval::references(&value.expr), replaced);
        let input = edited(span.file().text(), span.range(), edits);
        added += &format!(
            "resource \"terraform_data\" \"stack_read_{index}\" {{\n  input = (\n{input}\n)\n}}\n"
        );
    }
    files.push((SCRATCH_FILE.to_owned(), added));
    Ok(files)
}

fn local_name(variable: &str) -> String {
    format!("stack_input_{variable}")
}

/// Turns each `var.x.rest` that is replaced into `local.stack_input_x.rest`.
fn renames(references: &[Traversal], replaced: &Replaced) -> Vec<Edit> {
    let rename = |reference: &Traversal| {
        let name = reference.name(0).filter(|_| reference.root == "var")?;
        replaced.contains_key(name).then(|| {
            let mut renamed = reference.clone();
            renamed.root = format!("local.{}", local_name(name));
            renamed.steps.drain(..1);
            (reference.span.range(), renamed.to_string())
        })
    };
    references.iter().filter_map(rename).collect()
}

fn rewrite_native(file: &Arc<SourceFile>, replaced: &Replaced) -> Result<String, Diagnostic> {
    let removal = |block: &Block| {
        let lines = block.span.text().matches('\n').count();
        (block.span.range(), "\n".repeat(lines))
    };
    let mut edits = Vec::new();
    for block in Body::from_native(file, parse_body(file)?).blocks {
        match (block.kind.as_str(), block.labels.as_slice()) {
            ("variable", [name]) if replaced.contains_key(name) => edits.push(removal(&block)),
            ("terraform", _) => {
                let is_removed = |nested: &&Block| STATE_SETTINGS.contains(&nested.kind.as_str());
                edits.extend(block.body.blocks.iter().filter(is_removed).map(removal));
            }
            // Before Terraform 1.9 a validation may refer to its own variable alone, and from
            // then on to locals too, so renaming is right in both.
            _ => {
                let rename = |argument: &Attribute| renames(&argument.references, replaced);
                edits.extend(block.body.all_attributes().into_iter().flat_map(rename));
            }
        }
    }
    Ok(edited(file.text(), 0..file.text().len(), edits))
}

fn rewrite_json(file: &Arc<SourceFile>, replaced: &Replaced) -> Result<String, Diagnostic> {
    let mut document = Json::parse(file)?;
    rewrite_blocks(&mut document, FILE, 0, replaced);
    Ok(format!("{document}\n"))
}

/// Rewrites the blocks of one `kind`, which have `labels` more labels before their bodies.
fn rewrite_blocks(json: &mut Json, kind: &str, labels: usize, replaced: &Replaced) {
    let members = match &mut json.value {
        JsonValue::Object(members) => members,
        JsonValue::Array(items) => {
            return items
                .iter_mut()
                .for_each(|item| rewrite_blocks(item, kind, labels, replaced));
        }
        JsonValue::Word(_) | JsonValue::String(_) => return,
    };
    members.retain(|member| match (kind, labels) {
        ("variable", 1) => !replaced.contains_key(&member.key),
        ("terraform", _) => !STATE_SETTINGS.contains(&member.key.as_str()),
        _ => true,
    });
    for member in members.iter_mut() {
        match (labels.checked_sub(1), label_count(kind, &member.key)) {
            (Some(left), _) => rewrite_blocks(&mut member.value, kind, left, replaced),
            (None, Some(count)) => rewrite_blocks(&mut member.value, &member.key, count, replaced),
            (None, None) => {
                rewrite_value(&mut member.value, strings_in(kind, &member.key), replaced)
            }
        }
    }
    // Terraform rejects a block type with no label under it.
    if kind == FILE {
        members.retain(|member| member.key != "variable" || !member.value.members().is_empty());
        for member in members.iter_mut().filter(|member| member.key == "variable") {
            let variables = member.value.members().into_iter().cloned().collect();
            member.value.value = JsonValue::Object(variables);
        }
    }
}

fn rewrite_value(json: &mut Json, strings: Strings, replaced: &Replaced) {
    match &mut json.value {
        JsonValue::Word(_) => {}
        JsonValue::String(text) => rewrite_string(text, strings, replaced),
        JsonValue::Array(items) => {
            items
                .iter_mut()
                .for_each(|item| rewrite_value(item, strings, replaced));
        }
        JsonValue::Object(members) => {
            for member in members {
                rewrite_string(&mut member.key, strings, replaced);
                rewrite_value(&mut member.value, strings, replaced);
            }
        }
    }
}

fn rewrite_string(text: &mut String, strings: Strings, replaced: &Replaced) {
    let file = SourceFile::new("", "", text.as_str());
    let references = match strings {
        Strings::Expression => parse_expression(&file)
            .ok()
            .map(|expr| eval::references(&expr)),
        Strings::Template if !template_sequences(text).is_empty() => {
            let template = text.parse::<Template>().ok();
            template.map(|template| eval::template_references(&file, &template))
        }
        Strings::Template | Strings::Literal => None,
    };
    let edits = renames(&references.unwrap_or_default(), replaced);
    *text = edited(text, 0..text.len(), edits);
}
