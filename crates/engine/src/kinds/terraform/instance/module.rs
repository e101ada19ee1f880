//! A stage instance's module: its folder, its graph and its inputs.

use std::collections::BTreeSet;
use std::io;
use std::path::{Path, PathBuf};

use stack_hcl_parse::syntax::{Diagnostic, Diagnostics, SourceFile, Span};
use stack_hcl_parse::terraform::{
    Additions, DATA_DIR, Engine, LOCK_FILE, ModuleTree, NodeId, NodeKind, real_path,
};

use super::inputs::Inputs;
use super::pending_reads::PendingReads;
use super::request::Request;
use crate::failure::Failure;
use crate::kinds::terraform::formats::problem::Problem;
use crate::kinds::terraform::formats::state::State;
use crate::step::Step;
use crate::system::paths::{normalize, relative};

pub(crate) struct Module {
    pub step: Step,
    pub engine: Engine,
    pub dir: PathBuf,
    /// Where modules and providers are installed: the module's own `.terraform`, as without `stack`,
    /// unless the stage generates code.
    pub data_dir: PathBuf,
    pub tree: ModuleTree,
    pub inputs: Inputs,
    pub pending_reads: PendingReads,

    /// What is wrong with the stack's providers for this module. Its state can be read regardless.
    pub provider_problems: Diagnostics,
    additions: Additions,
    /// The providers that only the state names, as it writes them.
    only_in_state: Vec<String>,
    has_own_install: bool,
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
    pub(crate) fn read(
        request: &Request,
        engine: Engine,
        dir: PathBuf,
        data_dir: PathBuf,
        revision: Option<Revision>,
    ) -> Result<Self, Failure> {
        let (step, additions) = (request.step.clone(), request.config.additions.clone());
        let root = &step.shared().root;
        let (tree, provider_problems) =
            ModuleTree::read_with_providers(&dir, engine, Some(&data_dir), root, &additions, &[]);
        let mut inputs = Inputs::new(request, &tree)?;
        inputs.set_providers(&step, &tree)?;
        Ok(Self {
            step,
            engine,
            dir,
            data_dir,
            tree,
            inputs,
            pending_reads: PendingReads::default(),
            revision,
            provider_problems,
            has_own_install: additions.changes_the_code(),
            additions,
            only_in_state: Vec::new(),
        })
    }

    /// An `init` may have fetched modules that the graph lacks.
    pub(crate) fn reread_tree(&mut self) -> io::Result<()> {
        self.pending_reads = PendingReads::default();
        (self.tree, self.provider_problems) = ModuleTree::read_with_providers(
            &self.dir,
            self.engine,
            Some(&self.data_dir),
            &self.step.shared().root,
            &self.additions,
            &self.only_in_state,
        );
        self.inputs.set_providers(&self.step, &self.tree)
    }

    /// The nodes that stand for code that could not be read, such as a module that is not installed.
    pub(crate) fn unread_parts(&self) -> impl Iterator<Item = NodeId> {
        (self.tree.nodes()).filter_map(|(id, node)| (node.kind == NodeKind::Opaque).then_some(id))
    }

    /// Whether the stack has a provider that this module is not given.
    pub(crate) fn has_spare_providers(&self) -> bool {
        !(self.additions.providers.iter()).all(|it| self.tree.takes(it))
    }

    /// A resource that has left the module still needs its provider, to be deleted.
    pub(crate) fn provide_for(&mut self, state: &State) -> io::Result<()> {
        if !self.has_spare_providers() {
            return Ok(());
        }
        let named: BTreeSet<&String> = state.managed().map(|it| &it.provider).collect();
        let is_missing = |name: &&String| {
            self.tree.provider_in_state(name).is_none() && !self.only_in_state.contains(name)
        };
        let missing = Vec::from_iter(named.into_iter().filter(is_missing).cloned());
        if missing.is_empty() {
            return Ok(());
        }
        self.only_in_state.extend(missing);
        self.reread_tree()
    }

    /// Fails if the module would run without a provider that is meant for it.
    pub(crate) fn check_providers(&self) -> Result<(), Diagnostics> {
        let errors = self.provider_problems.iter().filter(|it| it.is_error());
        errors.cloned().collect::<Diagnostics>().or(())
    }

    /// Whether `data_dir` and the lock file are this instance's own.
    pub(crate) fn has_own_install(&self) -> bool {
        self.has_own_install
    }

    /// Gives the instance `data_dir` for its own.
    pub(crate) fn install_apart(&mut self, data_dir: PathBuf) -> io::Result<()> {
        (self.data_dir, self.has_own_install) = (data_dir, true);
        self.reread_tree()
    }

    pub(crate) fn lock_file(&self) -> PathBuf {
        match self.has_own_install() {
            true => self.data_dir.join(LOCK_FILE),
            false => self.dir.join(LOCK_FILE),
        }
    }

    /// What a path that the engine names stands for.
    pub(crate) fn real_path(&self, path: &Path) -> PathBuf {
        real_path(&self.dir, &self.data_dir, path)
    }

    /// The reverse of [`Self::real_path`], as an absolute path.
    pub(crate) fn as_the_engine_sees(&self, path: &Path) -> PathBuf {
        match path.strip_prefix(&self.data_dir) {
            Ok(inside) if self.has_own_install() => self.dir.join(DATA_DIR).join(inside),
            _ => path.to_owned(),
        }
    }

    /// Where `problem` is, but only in the module's own files: a line of a variables file may hold a secret.
    pub(crate) fn span_of(&self, problem: &Problem) -> Option<Span> {
        let range = problem.range.as_ref()?;
        let is_module_file = [".tf", ".tf.json", ".tofu", ".tofu.json"]
            .iter()
            .any(|end| range.filename.ends_with(end));
        let path = is_module_file.then(|| self.real_path(Path::new(&range.filename)))?;
        let file = match self.tree.added_file(&normalize(&path)) {
            Some(added) => added.source.clone()?,
            None => {
                let path = path.canonicalize().ok()?;
                SourceFile::read(&path, relative(&path, &self.step.shared().root)).ok()?
            }
        };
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
            let file = self.real_path(Path::new(&range.filename));
            let mut nodes = self.tree.nodes_at(&file, span.range().start);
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
            let label = problem.address.as_deref().unwrap_or_default();
            diagnostic = self.tree.point_at(diagnostic, span, label);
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
