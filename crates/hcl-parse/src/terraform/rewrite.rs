//! A module's files, rewritten to read what will be rather than what is. Such a copy is only ever planned.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use serde_json::json;

use super::graph::tree::ModuleTree;
use super::node::{ModuleId, NodeId};
use super::source::body::Attribute;
use super::source::folder::is_json;
use super::source::name::Name;
use crate::eval::{self, Value, View, quote};
use crate::syntax::{Edit, SourceFile, Span, edited, parse_body};

/// The arguments by which a `terraform_remote_state` says which state it reads.
pub const STATE_ARGUMENTS: [&str; 3] = ["backend", "config", "workspace"];

/// An unknown of any type while planning.
const UNKNOWN: &str = "jsondecode(timestamp())";

/// The output by which a state that stands in for another tells which one it is.
const NUMBER: &str = "stack_next_state";

/// The outputs that a state will have.
#[derive(Clone, Debug, PartialEq)]
pub struct NextOutputs {
    /// An object, which may be unknown wholly or in part.
    pub values: Value,
    /// Those that the state will flag as sensitive.
    pub flagged: BTreeSet<String>,
}

impl NextOutputs {
    pub fn unknown() -> Self {
        Self {
            values: Value::unknown(),
            flagged: BTreeSet::new(),
        }
    }

    fn entries(&self) -> impl Iterator<Item = (&String, &Value)> {
        match self.values.expose() {
            View::Mapping(entries) => Some(entries),
            _ => None,
        }
        .into_iter()
        .flatten()
    }

    /// A state with the outputs that are known. Like any state, it has none that is null.
    fn state(&self, number: usize) -> String {
        let own = (&NUMBER.to_owned(), &Value::string(number.to_string()));
        let entry = |(name, value): (&String, &Value)| {
            let json = value.expose_json().filter(|it| !it.is_null())?;
            let (ty, flagged) = (value.ty().to_json(), self.flagged.contains(name));
            let output = json!({ "value": json, "type": ty, "sensitive": flagged });
            Some((name.clone(), output))
        };
        let outputs: serde_json::Map<_, _> =
            self.entries().chain([own]).filter_map(entry).collect();
        let state = json!({
            "version": 4, "terraform_version": "1.0.0", "serial": 1, "lineage": "",
            "outputs": outputs, "resources": [],
        });
        state.to_string()
    }

    /// The outputs as an expression, from `read`, which is what [`Self::state`] holds.
    fn expression(&self, read: &str) -> String {
        if !self.values.is_known() {
            return UNKNOWN.to_owned();
        }
        let rest = self.entries().filter(|(_, value)| !value.is_wholly_known());
        let rest = Value::object(rest.map(|(name, it)| (name.clone(), it.clone())).collect());
        format!(
            "merge({{ for name, value in {read} : name => value if name != {NUMBER:?} }}, {})",
            rest.without_marks().expose_hcl(UNKNOWN)
        )
    }
}

/// One instance of a `terraform_remote_state`: its [`STATE_ARGUMENTS`], and what it is to read in
/// place of the state as it is.
pub type StateRead = ([Value; 3], Option<NextOutputs>);

/// Collects what is to be rewritten. A folder is rewritten for all the calls of its module.
#[derive(Default)]
pub struct Rewrite {
    edits: BTreeMap<PathBuf, (Arc<SourceFile>, Vec<Edit>)>,
    states: Vec<(NodeId, Vec<StateRead>)>,
    is_impossible: bool,
}

impl Rewrite {
    /// Makes unknown what the file functions give in the argument of `node` at `span`.
    pub fn unknown_files(&mut self, tree: &ModuleTree, node: NodeId, span: &Span) {
        let mut arguments = tree.all_attributes(node);
        arguments.extend(tree.value_of(node).map(|(_, value)| value));
        let is_it = |it: &&Attribute| it.value_span.start_key() == span.start_key();
        let paths = (arguments.into_iter().find(is_it))
            .map(|argument| eval::file_arguments(&argument.expr))
            .unwrap_or_default();
        self.is_impossible |= paths.is_empty() || is_json(span.file().path());
        paths.iter().for_each(|path| self.unknown(path));
    }

    /// Makes the expression at `span` unknown. It is still evaluated, so a mistake in it shows.
    pub fn unknown(&mut self, span: &Span) {
        let Range { start, end } = span.range();
        self.edit(span, start..start, "[".to_owned());
        self.edit(span, end..end, format!(", {UNKNOWN}][1]"));
    }

    /// `reads` has the instances of the block `node`, in every call of its module.
    pub fn next_states(&mut self, node: NodeId, reads: Vec<StateRead>) {
        self.states.push((node, reads));
    }

    /// The text of each file that differs or is new, by its path. Lines keep their numbers. `None` if
    /// it cannot be done, as in JSON syntax.
    pub fn finish(mut self, tree: &ModuleTree) -> Option<BTreeMap<PathBuf, String>> {
        let states = std::mem::take(&mut self.states);
        for (node, _) in &states {
            self.redirect_references(tree, *node)?;
        }
        let mut files = BTreeMap::new();
        for (number, (node, reads)) in states.iter().enumerate() {
            let root = &tree.module(ModuleId::ROOT).dir;
            let choice = Choice::new(number, reads);
            files.extend(choice.state_files(root));
            self.replace_block(tree, *node, &choice)?;
        }
        for (path, (file, edits)) in self.edits {
            let text = edited(file.text(), 0..file.text().len(), edits);
            parse_body(&SourceFile::new(&path, "", text.as_str())).ok()?;
            files.insert(path, text);
        }
        (!self.is_impossible).then_some(files)
    }

    fn edits_of(&mut self, span: &Span) -> &mut Vec<Edit> {
        let file = span.file();
        self.is_impossible |= is_json(file.path());
        let entry = self.edits.entry(file.path().to_owned());
        &mut entry.or_insert_with(|| (Arc::clone(file), Vec::new())).1
    }

    fn edit(&mut self, within: &Span, range: Range<usize>, text: String) {
        let (edits, edit) = (self.edits_of(within), (range, text));
        if !edits.contains(&edit) {
            edits.push(edit);
        }
    }

    /// Removes the edits inside `span`, and gives its text with them made.
    fn take(&mut self, span: &Span) -> String {
        let (whole, edits) = (span.range(), self.edits_of(span));
        let is_inside = |(part, _): &mut Edit| whole.start <= part.start && part.end <= whole.end;
        let inside = edits.extract_if(.., is_inside).collect();
        edited(span.file().text(), span.range(), inside)
    }

    /// Leads each reference to the data source to the local that [`Self::replace_block`] adds.
    fn redirect_references(&mut self, tree: &ModuleTree, node: NodeId) -> Option<()> {
        let (module, name) = (tree.node(node).module, name_of(tree, node)?);
        let contents = tree.contents(module);
        self.is_impossible |= contents.opaque.is_some();
        let arguments = (contents.declarations()).flat_map(|(_, it)| it.body.all_attributes());
        for argument in arguments.filter(|it| it.name != "depends_on") {
            for reference in &argument.references {
                if tree.resolve(module, reference).map(|it| it.0) == Some(node) {
                    let mut renamed = reference.clone();
                    renamed.root = format!("local.stack_next_{name}");
                    renamed.steps.drain(..2.min(renamed.steps.len()));
                    let range = reference.span.range();
                    self.edit(&argument.value_span, range, renamed.to_string());
                }
            }
        }
        Some(())
    }

    /// Moves the block to the end of its file, where it may take more lines.
    fn replace_block(&mut self, tree: &ModuleTree, node: NodeId, choice: &Choice) -> Option<()> {
        let (block, name) = (tree.declaration(node)?, name_of(tree, node)?);
        let mut arguments = BTreeMap::new();
        for argument in &block.body.attributes {
            arguments.insert(argument.name.as_str(), self.take(&argument.value_span));
        }
        for extent in &block.extents {
            self.take(extent);
            let lines = extent.text().matches('\n').count();
            self.edit(extent, extent.range(), "\n".repeat(lines));
        }
        let own = STATE_ARGUMENTS.map(|name| {
            let text = arguments.remove(name);
            text.map_or("null".to_owned(), |text| format!("(\n{text}\n)"))
        });
        let mut text = format!("\ndata \"terraform_remote_state\" {} {{\n", quote(name));
        let chosen = STATE_ARGUMENTS.into_iter().zip(choice.arguments(&own));
        let (data, is_counted, is_keyed) = (
            format!("data.terraform_remote_state.{name}"),
            arguments.contains_key("count"),
            arguments.contains_key("for_each"),
        );
        for (name, value) in arguments.into_iter().chain(chosen) {
            text += &format!("{name} = {value}\n");
        }
        let value = match (is_counted, is_keyed) {
            (true, _) => format!("[for one in {data} : {}]", choice.value("one")),
            (_, true) => format!(
                "{{ for key, one in {data} : key => {} }}",
                choice.value("one")
            ),
            _ => choice.value(&data),
        };
        text += &format!("}}\nlocals {{\nstack_next_{name} = {value}\n}}\n");
        let end = block.header.file().text().len();
        self.edit(&block.header, end..end, text);
        Some(())
    }
}

fn name_of(tree: &ModuleTree, node: NodeId) -> Option<&str> {
    match &tree.declaration(node)?.name {
        Name::Resource(_, _, name) => Some(name),
        _ => None,
    }
}

/// How the instances of one block choose between the state that they name, which is number 0, and
/// the states that stand in for it.
struct Choice {
    block: usize,
    stand_ins: Vec<NextOutputs>,
    /// The number for each instance's arguments. `None` if all take the first stand-in.
    table: Option<Vec<String>>,
}

impl Choice {
    fn new(block: usize, reads: &[StateRead]) -> Self {
        if let Some((_, first @ Some(next))) = reads.first()
            && reads.iter().all(|(_, other)| other == first)
        {
            return Self {
                block,
                stand_ins: vec![next.clone()],
                table: None,
            };
        }
        // The first is for any instance that the table lacks.
        let (mut stand_ins, mut table) = (vec![NextOutputs::unknown()], Vec::new());
        for (arguments, next) in reads {
            let arguments = Value::tuple(arguments.to_vec()).without_marks();
            if arguments.is_wholly_known() {
                stand_ins.extend(next.clone());
                let number = next.as_ref().map_or(0, |_| stand_ins.len());
                let arguments = arguments.expose_hcl("");
                table.push(format!("(jsonencode({arguments})) = {number}"));
            }
        }
        Self {
            block,
            stand_ins,
            table: Some(table),
        }
    }

    fn file_name(&self, number: usize) -> String {
        format!("stack_next_state_{}_{number}.json", self.block)
    }

    fn state_files(&self, root: &Path) -> impl Iterator<Item = (PathBuf, String)> {
        let file = move |(number, next): (usize, &NextOutputs)| {
            (root.join(self.file_name(number)), next.state(number))
        };
        (1..).zip(&self.stand_ins).map(file)
    }

    /// The block's new [`STATE_ARGUMENTS`], from its `own`.
    fn arguments(&self, own: &[String; 3]) -> [String; 3] {
        let number = self.table.as_ref().map_or("1".to_owned(), |table| {
            let (table, own) = (table.join(", "), own.join(", "));
            format!("lookup({{ {table} }}, jsonencode([{own}]), 1)")
        });
        let choose = |own: &str, other: &dyn Fn(usize) -> String| {
            let others = Vec::from_iter((1..=self.stand_ins.len()).map(other));
            format!("[{own}, {}][{number}]", others.join(", "))
        };
        let config = |number| format!("{{ path = {} }}", quote(&self.file_name(number)));
        [
            choose(&own[0], &|_| quote("local")),
            choose(&own[1], &config),
            choose(&own[2], &|_| quote("default")),
        ]
    }

    /// What the module reads of the data source's `instance`. It has only `outputs`, as the other
    /// attributes are those of a stand-in.
    fn value(&self, instance: &str) -> String {
        let read = format!("{instance}.outputs");
        let others = Vec::from_iter(self.stand_ins.iter().map(|next| next.expression(&read)));
        format!(
            "{{ outputs = [{read}, {}][tonumber(try({read}.{NUMBER}, 0))] }}",
            others.join(", ")
        )
    }
}
