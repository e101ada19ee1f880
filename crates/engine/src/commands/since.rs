//! `--since GIT_REF`: the stages that the changes since a commit touch, and their dependents.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;
use std::sync::{Arc, LazyLock};

use regex::Regex;
use stack_hcl_parse::stack::{Block, BlockAddress};
use stack_hcl_parse::syntax::{Diagnostic, SourceFile, Span, parse_body};
use stack_hcl_parse::terraform::LOCK_FILE;

use crate::graph::analysis::Analysis;
use crate::graph::{NodeSet, stage_of};
use crate::kinds;
use crate::sources::{self, Sources};
use crate::system::context::pins::PinFile;
use crate::system::git;

/// The addresses of the blocks that are touched. `var_files` are those of the command line.
pub(crate) fn blocks(
    analysis: &Analysis,
    reference: &str,
    var_files: &[PathBuf],
) -> Result<BTreeSet<String>, Diagnostic> {
    let stack = analysis.context.stack();
    let mut changed = BTreeSet::new();
    for file in git::changed_since(stack.root(), reference)? {
        // `init` writes one into every module that has none.
        if !file.ends_with(LOCK_FILE) || git::file_at(&file, reference)?.is_some() {
            changed.insert(file);
        }
    }
    let (then, now) = (texts_at(analysis, reference)?, texts_of(analysis)?);
    let nodes = touched(analysis, changed, &then, &now, var_files).into_iter();
    Ok(nodes
        .map(|node| analysis.graph.address(node).to_string())
        .collect())
}

/// The nodes that the `changed` files and the edits to the stack files touch, and their dependents.
pub(crate) fn touched(
    analysis: &Analysis,
    mut changed: BTreeSet<PathBuf>,
    then: &Texts,
    now: &Texts,
    var_files: &[PathBuf],
) -> NodeSet {
    let stack = analysis.context.stack();
    let mut edits = Edits::between(analysis, then, now);
    edits.every_variable = var_files.iter().any(|file| {
        file.canonicalize()
            .is_ok_and(|file| changed.contains(&file))
    });
    for file in stack.files() {
        changed.remove(&file.path().canonicalize().unwrap_or_default());
    }
    changed.remove(&sources::real(&PinFile::path(stack)));

    let sources = sources::by_block(analysis, kinds::add_sources);
    let is_touched = |block: &Block| {
        let has = |sources: &Sources| {
            sources.is_unsure || changed.iter().any(|file| sources.includes(file))
        };
        sources.get(block.address()).is_some_and(has)
            || (!stack.is_implicit() && edits.touch(block))
            || stage_of(block.address()).is_some_and(|it| edits.pinned.contains(&it.to_string()))
    };
    let graph = &analysis.graph;
    graph.downstream(graph.filter(|node| is_touched(graph.block(node))))
}

/// The text of each block and local, by its keyword and labels.
pub(crate) type Texts = BTreeMap<Vec<String>, String>;

/// Stands for a keyword in [`Texts`], before the address of a block that `stack.lock` pins.
const PINS: &str = "stack.lock";

fn pin_texts(file: Option<PinFile>) -> Texts {
    let blocks = file.into_iter().flat_map(|file| file.stages);
    let text = |(block, pins)| (vec![PINS.to_owned(), block], format!("{pins:?}"));
    blocks.map(text).collect()
}

pub(crate) fn texts_of(analysis: &Analysis) -> Result<Texts, Diagnostic> {
    let stack = analysis.context.stack();
    let mut all = pin_texts(PinFile::read(&PinFile::path(stack))?);
    for file in stack.files().iter().filter(|_| !stack.is_implicit()) {
        append(&mut all, texts(file)?);
    }
    Ok(all)
}

fn texts_at(analysis: &Analysis, reference: &str) -> Result<Texts, Diagnostic> {
    let pins = git::file_at(&PinFile::path(analysis.stack()), reference)?;
    let parse = |text: String| PinFile::parse(text.trim_start_matches('\u{feff}'), PINS).ok();
    let mut all = pin_texts(pins.and_then(parse));
    for file in analysis.context.stack().files() {
        let old = git::file_at(file.path(), reference)?
            .unwrap_or_default()
            .replace("\r\n", "\n");
        let old = SourceFile::new(file.path(), file.name(), old.trim_start_matches('\u{feff}'));
        // If it could not be parsed then, all of it is new.
        append(&mut all, texts(&old).unwrap_or_default());
    }
    Ok(all)
}

/// A provider's aliases have one header, so they count as one block.
fn append(all: &mut Texts, more: impl IntoIterator<Item = (Vec<String>, String)>) {
    for (header, text) in more {
        match header.first().map(String::as_str) {
            Some("provider") => all.entry(header).or_default().push_str(&text),
            _ => drop(all.insert(header, text)),
        }
    }
}

fn texts(file: &Arc<SourceFile>) -> Result<Texts, Diagnostic> {
    let mut texts = Texts::new();
    for block in parse_body(file)?.blocks() {
        let keyword = block.ident.as_str().to_owned();
        if keyword == "locals" {
            for local in block.body.attributes() {
                let header = vec![keyword.clone(), local.key.as_str().to_owned()];
                texts.insert(header, Span::of(file, local).text().trim().to_owned());
            }
        } else {
            let labels = block.labels.iter().map(|label| label.as_str().to_owned());
            let header = [keyword].into_iter().chain(labels).collect();
            let text = Span::of(file, block).text().trim().to_owned();
            append(&mut texts, [(header, text)]);
        }
    }
    Ok(texts)
}

fn blocks_in(providers: Option<&String>) -> usize {
    providers.map_or(0, |text| text.matches("provider ").count())
}

/// What was edited in the stack files.
#[derive(Default)]
struct Edits {
    /// The text of each block and local that is new or has changed.
    texts: BTreeSet<String>,
    variables: BTreeSet<String>,
    every_variable: bool,
    /// By name: whether the top-level `provider` was edited, and its text.
    providers: BTreeMap<String, (bool, String)>,
    /// The blocks whose pins have changed.
    pinned: BTreeSet<String>,
    /// The top-level `backend` or the `stack` block was edited.
    settings: bool,
    /// The text of the top-level `backend`.
    backend: String,
    /// By kind: whether its `defaults` block was edited, and its text.
    defaults: BTreeMap<String, (bool, String)>,
}

impl Edits {
    fn between(analysis: &Analysis, then: &Texts, now: &Texts) -> Self {
        let context = &analysis.context;
        let mut edits = Self::default();
        for header in then.keys().chain(now.keys()) {
            let (keyword, text) = (header.first().map(String::as_str), now.get(header));
            if keyword == Some("backend")
                && let Some(text) = text
            {
                edits.backend.clone_from(text);
            }
            if let (Some("provider"), Some(name), Some(text)) = (keyword, header.get(1), text) {
                let block = (then.get(header) != Some(text), text.clone());
                edits.providers.insert(name.clone(), block);
            }
            if let (Some("defaults"), Some(kind)) = (keyword, header.get(1)) {
                let block = (then.get(header) != text, text.cloned().unwrap_or_default());
                edits.defaults.insert(kind.clone(), block);
            }
            match keyword {
                _ if then.get(header) == text => {}
                // There is no telling any more which stages had a block that is gone.
                Some("provider") if blocks_in(text) < blocks_in(then.get(header)) => {
                    edits.settings = true;
                }
                Some(PINS) => edits.pinned.extend(header.get(1).cloned()),
                Some("variable") => edits.variables.extend(header.get(1).cloned()),
                Some("environment") => edits.variables.extend(context.variables().keys().cloned()),
                Some("backend" | "stack") => edits.settings = true,
                _ => edits.texts.extend(text.cloned()),
            }
        }
        edits
    }

    fn touch(&self, block: &Block) -> bool {
        let text = block.source_text().trim();
        let takes_settings = matches!(
            block.address(),
            BlockAddress::Stage(kind, _) if kinds::traits(*kind).takes_stack_settings
        );
        let defaults = stage_of(block.address()).and_then(|it| self.defaults.get(it.kind.as_str()));
        self.texts.contains(text)
            || defaults
                .is_some_and(|(is_edited, text)| *is_edited || self.touch_a_variable_of(text))
            || self.touch_a_variable_of(text)
            || (block
                .provider_names()
                .filter_map(|it| self.providers.get(it)))
            .any(|(is_edited, text)| *is_edited || self.touch_a_variable_of(text))
            || (takes_settings && (self.settings || self.touch_a_variable_of(&self.backend)))
    }

    fn touch_a_variable_of(&self, text: &str) -> bool {
        static VARIABLE: LazyLock<Option<Regex>> =
            LazyLock::new(|| Regex::new(r"\bvar\.([\w-]+)").ok());
        let mut read = VARIABLE
            .iter()
            .flat_map(|pattern| pattern.captures_iter(text));
        read.any(|found| self.every_variable || self.variables.contains(&found[1]))
    }
}
