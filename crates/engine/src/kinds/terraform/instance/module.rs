//! A stage instance's module: its folder, its graph and its inputs.

use std::path::{Path, PathBuf};

use stack_hcl_parse::syntax::{Diagnostic, SourceFile, Span};
use stack_hcl_parse::terraform::{Engine, ModuleTree, NodeId, NodeKind};

use super::inputs::Inputs;
use super::pending_reads::PendingReads;
use super::request::Request;
use crate::kinds::terraform::formats::problem::Problem;
use crate::step::Step;
use crate::system::paths::relative;

pub(crate) struct Module {
    pub step: Step,
    pub engine: Engine,
    pub dir: PathBuf,
    /// Where modules and providers are installed: the module's own `.terraform`, as without `stack`.
    pub data_dir: PathBuf,
    pub tree: ModuleTree,
    pub inputs: Inputs,
    pub pending_reads: PendingReads,
    /// `None` for a local module.
    pub revision: Option<Revision>,
}

/// What a fetched module's source has resolved to.
#[derive(Clone)]
pub(crate) enum Revision {
    Commit(String),
    Version(String),
}

impl Revision {
    /// Its key in a plan's `resolved`, and its value.
    pub(crate) fn entry(&self) -> (String, String) {
        match self {
            Self::Commit(commit) => ("commit".to_owned(), commit.clone()),
            Self::Version(version) => ("module_version".to_owned(), version.clone()),
        }
    }

    pub(crate) fn describe(&self) -> String {
        match self {
            Self::Commit(commit) => format!("commit {commit}"),
            Self::Version(version) => format!("module {version}"),
        }
    }
}

impl Module {
    /// An `init` may have fetched modules that the graph lacks.
    pub(crate) fn reread_tree(&mut self) {
        self.pending_reads = PendingReads::default();
        let root = &self.step.shared().root;
        self.tree = ModuleTree::read(&self.dir, self.engine, Some(&self.data_dir), root);
    }

    /// Where `problem` is, but only in the module's own files: a line of a variables file may hold a secret.
    pub(crate) fn span_of(&self, problem: &Problem) -> Option<Span> {
        let range = problem.range.as_ref()?;
        let is_module_file = [".tf", ".tf.json", ".tofu", ".tofu.json"]
            .iter()
            .any(|end| range.filename.ends_with(end));
        let path = is_module_file.then(|| self.dir.join(&range.filename).canonicalize().ok())??;
        let file = SourceFile::read(&path, relative(&path, &self.step.shared().root)).ok()?;
        let start = range.start.offset_in(file.text());
        Some(Span::new(
            &file,
            start..range.end.offset_in(file.text()).max(start),
        ))
    }

    /// The blocks that `problem` is about: one, or one for each call of the module that holds it.
    pub(crate) fn nodes_of(&self, problem: &Problem) -> Vec<NodeId> {
        let address = problem.address.as_deref();
        let resource = address.and_then(|address| self.tree.resource(&address.parse().ok()?));
        let by_span = || {
            let (range, span) = problem.range.as_ref().zip(self.span_of(problem))?;
            let mut nodes = self
                .tree
                .nodes_at(Path::new(&range.filename), span.range().start);
            // A module block also holds the arguments that become its variables.
            let is_call = |node: &NodeId| self.tree.node(*node).kind == NodeKind::Call;
            if nodes.iter().any(is_call) {
                nodes.retain(is_call);
            }
            Some(nodes).filter(|nodes| !nodes.is_empty())
        };
        (resource.map(|node| vec![node]))
            .or_else(by_span)
            .or_else(|| Some(vec![self.tree.provider_in_state(address?)?]))
            .unwrap_or_default()
    }

    pub(crate) fn diagnostic(&self, request: &Request, problem: &Problem) -> Diagnostic {
        let mut diagnostic =
            Diagnostic::error(problem.summary.clone()).with_detail(problem.detail.trim());
        let span = self.span_of(problem);
        if let Some(span) = &span {
            diagnostic = diagnostic.at(span, problem.address.clone().unwrap_or_default());
        }
        let inputs = &request.config.inputs;
        let blamed = self.inputs.values.keys().find(|name| {
            let declared = span
                .as_ref()
                .is_some_and(|span| span.text().starts_with(&format!("variable \"{name}\"")));
            declared || problem.says(&format!("for var.{name} "))
        });
        match blamed.filter(|_| !request.implicit) {
            Some(name) => diagnostic.at(inputs.span_of(name), "the value is given here"),
            None => diagnostic,
        }
    }
}
