//! A stack's files as they are now, together with what its last check found.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::field::{Code, Interface};
use super::grammar::stage_kind;
use super::outline::Outline;
use super::outline::node::{Form, Name, Node};
use crate::eval::Value;
use crate::stack::address::{BlockAddress, StageKind};
use crate::stack::check::Checked;
use crate::stack::config::{Chart, Jobspec, Source, StageConfig, ToolConfig};
use crate::stack::disk::paths;
use crate::stack::model::context::Context;
use crate::stack::model::stack::Stack;
use crate::syntax::SourceFile;

/// The stack in one environment.
pub struct Evaluation {
    pub context: Context,
    pub checked: Checked,
}

pub struct View<'a> {
    /// Every file of the stack, in the order in which they are loaded.
    pub(super) outlines: Vec<&'a Outline>,
    pub(super) stack: Option<&'a Stack>,
    pub(super) evaluations: &'a [Evaluation],
    /// The variables whose values come from outside the stack's files.
    pub(super) given: &'a BTreeSet<String>,
    read_interface: &'a dyn Fn(&Code) -> Arc<Interface>,
    /// By address, such as `var.region`.
    pub(super) declarations: BTreeMap<String, Declaration<'a>>,
}

#[derive(Clone, Copy)]
pub(super) struct Declaration<'a> {
    pub outline: &'a Outline,
    pub node: &'a Node,
    pub name: &'a Name,
}

/// What a top-level block declares: each address, its node and its name.
pub(super) fn declared_by(block: &Node) -> Vec<(String, &Node, &Name)> {
    let keyword = block.name.text.as_str();
    let prefix = match (keyword, &block.labels[..]) {
        ("locals", []) => {
            let locals = block.children.iter().filter(|it| it.form == Form::Entry);
            return Vec::from_iter(
                locals.map(|it| (format!("local.{}", it.name.text), it, &it.name)),
            );
        }
        ("variable", [_]) => "var".to_owned(),
        ("data" | "removed", [kind, _]) => format!("{keyword}.{}", kind.text),
        ("output" | "cluster" | "tunnel", [_]) => keyword.to_owned(),
        (_, [_]) if StageKind::from_keyword(keyword).is_some() => keyword.to_owned(),
        _ => return Vec::new(),
    };
    let name = block.labels.last();
    Vec::from_iter(name.map(|name| (format!("{prefix}.{}", name.text), block, name)))
}

impl<'a> View<'a> {
    pub fn new(
        outlines: Vec<&'a Outline>,
        (stack, evaluations): (Option<&'a Stack>, &'a [Evaluation]),
        given: &'a BTreeSet<String>,
        read_interface: &'a dyn Fn(&Code) -> Arc<Interface>,
    ) -> Self {
        let mut declarations = BTreeMap::new();
        for &outline in &outlines {
            for (address, node, name) in outline.nodes.iter().flat_map(declared_by) {
                let declaration = Declaration {
                    outline,
                    node,
                    name,
                };
                declarations.entry(address).or_insert(declaration);
            }
        }
        Self {
            outlines,
            stack,
            evaluations,
            given,
            read_interface,
            declarations,
        }
    }

    /// Every top-level block, with its file.
    pub(super) fn blocks(&self) -> impl Iterator<Item = (&'a Outline, &'a Node)> {
        (self.outlines.iter())
            .flat_map(|&outline| outline.nodes.iter().map(move |it| (outline, it)))
    }

    /// The interface of a stage's code. For a `defaults` block, that of each stage that it serves.
    pub(super) fn interfaces(
        &self,
        outline: &'a Outline,
        block: &'a Node,
    ) -> impl Iterator<Item = Arc<Interface>> {
        let served = stage_kind(block).filter(|_| block.is("defaults"));
        let blocks = served
            .into_iter()
            .flat_map(|kind| self.blocks().filter(move |(_, it)| it.is(kind.as_str())));
        let codes = std::iter::once((outline, block)).chain(blocks);
        let codes = codes.flat_map(|(outline, block)| self.codes(outline, block));
        codes.map(|code| (self.read_interface)(&code))
    }

    /// A path that is written out wins over the last check, which may be older than the text.
    fn codes(&self, outline: &Outline, block: &Node) -> Vec<Code> {
        let path = |argument| {
            let text = block.literal_of(argument)?;
            let path = paths::resolve(outline.file.dir(), Path::new(text));
            (block.child("repository").is_none() && path.exists()).then_some(path)
        };
        let written = match stage_kind(block) {
            Some(StageKind::Terraform) => path("source").map(Code::Module),
            Some(StageKind::Helm) => path("chart").map(Code::Chart),
            Some(StageKind::Nomad) => {
                (path("pack").map(Code::Pack)).or_else(|| jobspec(&path("file")?))
            }
            _ => return Vec::new(),
        };
        if let Some(code) = written {
            return vec![code];
        }
        let addresses = declared_by(block)
            .into_iter()
            .filter_map(|it| it.0.parse().ok());
        let addresses: Vec<BlockAddress> = addresses.collect();
        let stages =
            (self.evaluations.iter()).flat_map(|it| addresses.iter().flat_map(|at| it.stages(at)));
        let mut codes: Vec<Code> = stages.filter_map(code_of).collect();
        let mut seen = BTreeSet::new();
        codes.retain(|code| seen.insert(location(code)));
        codes
    }
}

fn location(code: &Code) -> PathBuf {
    match code {
        Code::Module(path) | Code::Chart(path) | Code::Pack(path) => path.clone(),
        Code::Jobspec(file) => file.path().to_owned(),
    }
}

fn jobspec(path: &Path) -> Option<Code> {
    let file = path.is_file().then(|| SourceFile::read(path, ""))?;
    file.ok().map(Code::Jobspec)
}

fn code_of(stage: &StageConfig) -> Option<Code> {
    let local = |source: &Source| match source {
        Source::Local(path) => Some(path.clone()),
        Source::Git(_) => None,
    };
    match &stage.tool {
        ToolConfig::Terraform(it) => local(it.source.known()?).map(Code::Module),
        ToolConfig::Helm(it) => match it.chart.known()? {
            Chart::Source(source) => local(source).map(Code::Chart),
            _ => None,
        },
        ToolConfig::Nomad(it) => match (&it.pack, it.jobspec.known()) {
            (Some(pack), _) => local(pack.known()?).map(Code::Pack),
            (None, Some(Jobspec::File(path))) => jobspec(path),
            (None, Some(Jobspec::Text { text, .. })) => {
                Some(Code::Jobspec(SourceFile::new("", "", format!("{text}\n"))))
            }
            (None, None) => None,
        },
        ToolConfig::Task(_) => None,
    }
}

impl Evaluation {
    /// Each instance of a block that is known, or else one that stands for any.
    pub fn stages(&self, block: &BlockAddress) -> Vec<&StageConfig> {
        let sample = self.checked.stage_of(block);
        let Some(first) = sample.map(|it| &it.address).filter(|it| it.key.is_some()) else {
            return Vec::from_iter(sample);
        };
        let all = self.checked.stages.iter();
        let own = all.filter(|it| it.address.kind == first.kind && it.address.name == first.name);
        own.collect()
    }

    /// The value of a variable or a block, at `path` inside it.
    pub(super) fn value(&self, address: &str, path: &[&str]) -> Option<Value> {
        let whole = match address.split_once('.')? {
            ("var", name) => self.context.variables().get(name)?.clone(),
            ("stack", "name") => Value::string(self.context.stack().name()),
            _ => self.checked.values.get(&address.parse().ok()?)?.clone(),
        };
        inside(whole, path)
    }
}

pub(super) fn inside(value: Value, path: &[&str]) -> Option<Value> {
    path.iter().try_fold(value, |value, name| value.get(name))
}
