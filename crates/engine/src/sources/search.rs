//! Collects the files of a stage, of each block, or of the whole stack.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use stack_hcl_parse::eval::Value;
use stack_hcl_parse::stack::{BlockAddress, Context, StageConfig};
use stack_hcl_parse::syntax::drafts::{look_at, remembered};
use stack_hcl_parse::terraform::{Engine, GeneratedFile, ModuleTree, ModuleValues, Reads};

use super::commands::{add_data, add_probes};
use super::files::{Sources, Use};
use crate::graph::analysis::Analysis;
use crate::system::context::pins::PinFile;

/// Adds the files that only the stage's kind knows of. Callers pass `kinds::add_sources`.
pub(crate) type AddOwn = fn(&mut Sources, &StageConfig, &mut Search);

/// What the stages of one search share, so that each folder is read once.
pub(crate) struct Search<'a> {
    pub context: &'a Context,
    /// The files that belong to the code in a folder, whatever a stage's inputs are.
    pub own_files: BTreeMap<PathBuf, Sources>,
    modules: BTreeMap<PathBuf, Arc<ModuleTree>>,
}

impl<'a> Search<'a> {
    pub(crate) fn new(context: &'a Context) -> Self {
        Self {
            context,
            own_files: BTreeMap::new(),
            modules: BTreeMap::new(),
        }
    }

    /// The code in `dir`, as OpenTofu reads it: that includes every file that Terraform reads.
    pub(crate) fn module(&mut self, dir: &Path) -> Arc<ModuleTree> {
        let read_anew = || {
            look_at(dir);
            Arc::new(ModuleTree::read(dir, Engine::Tofu, None, dir))
        };
        let read = || remembered(|| dir.display().to_string(), read_anew);
        Arc::clone(self.modules.entry(dir.to_owned()).or_insert_with(read))
    }

    /// As [`Self::module`], with the files that a stage generates.
    pub(crate) fn module_with(&mut self, dir: &Path, files: &[GeneratedFile]) -> Arc<ModuleTree> {
        match files {
            [] => self.module(dir),
            _ => Arc::new(ModuleTree::read_with(dir, Engine::Tofu, None, dir, files)),
        }
    }

    /// The paths that the expressions in `tree` read, given these values.
    pub(crate) fn reads(
        &self,
        tree: &ModuleTree,
        variables: &BTreeMap<String, Value>,
        workspace: Option<String>,
    ) -> Reads {
        let mut values = ModuleValues::new(tree, variables, &|_| None);
        values.workspace = workspace;
        values.home = self.context.env("HOME").map(str::to_owned);
        values.reads()
    }

    /// Leaves out the files that the stack file's own expressions read.
    pub(super) fn add_stage(
        &mut self,
        sources: &mut Sources,
        stage: &StageConfig,
        add_own: AddOwn,
    ) {
        add_probes(sources, stage);
        add_own(sources, stage, self);
    }
}

/// The files of each block, with all its instances.
pub(crate) fn by_block(analysis: &Analysis, add_own: AddOwn) -> BTreeMap<BlockAddress, Sources> {
    let (stack, checked) = (analysis.stack(), &analysis.checked);
    let mut search = Search::new(&analysis.context);
    let mut all = BTreeMap::new();
    let blank = || Sources::new(stack.root());
    for stage in &checked.stages {
        let sources = all.entry(stage.address.block()).or_insert_with(blank);
        search.add_stage(sources, stage, add_own);
    }
    for block in stack.blocks().iter().map(|block| block.address()) {
        let has_instances = all.contains_key(block);
        let sources = all.entry(block.clone()).or_insert_with(blank);
        if let Some(example) = checked.stage_of(block).filter(|_| !has_instances) {
            search.add_stage(sources, example, add_own);
        }
        if let Some(data) = checked.data.get(block) {
            add_data(sources, data);
        }
        for path in checked.files_read.get(block).into_iter().flatten() {
            sources.add_looked_at(path, Use::Given);
        }
    }
    all
}

/// The files of every block, the stack files and `stack.lock`.
pub(crate) fn of_stack(analysis: &Analysis, add_own: AddOwn) -> Sources {
    let mut all = Sources::new(analysis.stack().root());
    for file in analysis.stack().files() {
        all.files.insert(file.path().to_owned(), Use::Code);
    }
    let pins = Some(PinFile::path(analysis.stack())).filter(|it| it.exists());
    all.files.extend(pins.map(|file| (file, Use::Code)));
    for sources in by_block(analysis, add_own).into_values() {
        all.merge(sources);
    }
    all
}
