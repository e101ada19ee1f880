//! What is known of a module without running anything.

mod config;
mod links;
pub(crate) mod outer_stacks;
pub(crate) mod remote_states;
mod sources;
mod starter;
pub(crate) mod variables;

use std::collections::BTreeSet;
use std::path::Path;

use stack_hcl_parse::stack::{Block, Stack, StageAddress, StageConfig, TerraformConfig};
use stack_hcl_parse::syntax::{Diagnostics, Span};
use stack_hcl_parse::terraform::{DATA_DIR, Engine, ModuleTree, NodeSet};

use self::config::{config_of, local_dir};
use self::links::ModuleLinks;
pub(crate) use self::sources::module_folders;
pub(super) use self::starter::STARTER;
use super::instance::engine::choose_engine;
use super::rounds::{self, StageRounds};
use crate::graph::Links;
use crate::kinds::inspect::{Inspect, Module, NO_LOGIN, Needs, StateStore};
use crate::sources::{Search, Sources};
use crate::system::host::Host;

impl Inspect for TerraformConfig {
    fn add_sources(&self, sources: &mut Sources, stage: &StageConfig, search: &mut Search) {
        sources::add(sources, stage, self, search);
    }

    fn check_contents(&self, _: &StageConfig, _: &Path, _: &Host) -> Diagnostics {
        Diagnostics::new()
    }

    fn needs(&self, host: &Host) -> Needs<'_> {
        Needs {
            tool: Some(choose_engine(self.engine, local_dir(self), host).program()),
            login: NO_LOGIN,
            commands: Vec::new(),
        }
    }

    fn module(&self) -> Option<&dyn Module> {
        Some(self)
    }
}

impl Module for TerraformConfig {
    fn secret_inputs(&self, search: &mut Search) -> BTreeSet<String> {
        let tree = local_dir(self).map(|dir| search.module_with(dir, &self.additions.files));
        tree.map_or_else(BTreeSet::new, |tree| variables::secret_inputs(&tree))
    }

    fn links(
        &self,
        block: &Block,
        root: &Path,
        host: &Host,
    ) -> Result<Option<Box<dyn Links>>, Diagnostics> {
        Ok(match local_module(self, root, host) {
            Some((tree, _)) => Some(Box::new(ModuleLinks::new(block, tree)?)),
            None => None,
        })
    }

    fn check(&self, block: &Block, root: &Path, host: &Host) -> Diagnostics {
        let module = (!block.gates().is_empty()).then(|| local_module(self, root, host));
        let check =
            |(tree, _)| rounds::gates(&tree, &block.declared_gates(), &NodeSet::new()).err();
        module.flatten().and_then(check).unwrap_or_default()
    }

    fn required_versions(&self, root: &Path, host: &Host) -> Option<(&Path, Vec<(String, Span)>)> {
        let (tree, _) = local_module(self, root, host)?;
        Some((local_dir(self)?, tree.required_versions()))
    }

    fn state_store(&self, root: &Path, host: &Host) -> StateStore {
        let dir = local_dir(self);
        let engine = choose_engine(self.engine, dir, host);
        let generated = &self.additions.files;
        let read = |dir| ModuleTree::read_with(dir, engine, None, root, generated);
        let own = dir.and_then(|dir| read(dir).backend());
        let given = (self.backend.as_ref()).filter(|given| given.wins_over(own.as_ref()));
        let (backend, path) = match (given, own) {
            (Some(given), _) => (given.kind.clone(), given.arguments.value.get("path")),
            (None, Some(own)) => (own.kind, own.literal.get("path").cloned()),
            (None, None) if dir.is_some() => return StateStore::File(None),
            (None, None) => return StateStore::Unknown,
        };
        match backend.as_str() {
            "local" => StateStore::File(path),
            _ => StateStore::Remote(backend),
        }
    }
}

/// For `stack rounds`. `None` unless the stage's module is a local folder.
pub(crate) fn predict_rounds(
    stack: &Stack,
    block: &Block,
    stage: &StageConfig,
    root: &Path,
    host: &Host,
) -> Option<Result<StageRounds, Diagnostics>> {
    let (tree, engine) = local_module(config_of(stage)?, root, host)?;
    let address = StageAddress::new(stage.address.kind, &stage.address.name, None);
    let explained = rounds::explain(address, &tree, engine, &block.declared_gates());
    Some(explained.map(|rounds| match stack.is_implicit() {
        true => rounds,
        false => rounds.with_exec_note(&stage.address),
    }))
}

/// For a folder with no stack file: the warnings about the module's own code.
pub(crate) fn module_warnings(stage: &StageConfig, root: &Path, host: &Host) -> Diagnostics {
    let module = config_of(stage).and_then(|config| local_module(config, root, host));
    let warnings = module.iter().flat_map(|(tree, _)| tree.warnings().iter());
    warnings.cloned().collect()
}

/// The module with the child modules that `init` has fetched, and the engine that would run it.
fn local_module(
    config: &TerraformConfig,
    root: &Path,
    host: &Host,
) -> Option<(ModuleTree, Engine)> {
    let dir = local_dir(config)?;
    let engine = choose_engine(config.engine, Some(dir), host);
    let (data_dir, additions) = (dir.join(DATA_DIR), &config.additions);
    let (tree, _) =
        ModuleTree::read_with_providers(dir, engine, Some(&data_dir), root, additions, &[]);
    Some((tree, engine))
}
