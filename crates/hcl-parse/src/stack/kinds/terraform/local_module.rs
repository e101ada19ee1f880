//! What the checks keep of a stage's local module.

use std::cell::OnceCell;
use std::collections::{BTreeSet, HashMap, HashSet};
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::thread;

use super::schema;
use crate::stack::configure::literal;
use crate::stack::disk::{module_folder, paths};
use crate::stack::model::stack::{Block, Stack};
use crate::terraform::{
    Engine, GeneratedFile, ModuleBackend, ModuleTree, RootOutput, RootVariable,
};

/// Each thread gets as much stack as the main thread has, since the parser recurses.
const THREAD_STACK: usize = 8 << 20;

/// A folder as a stage names it, and the engine that the stage asks for.
pub type ModuleKey = (PathBuf, Option<Engine>);

pub struct Module {
    /// With links resolved.
    pub dir: PathBuf,
    pub backend: Option<ModuleBackend>,
    /// Whether every file was read, so that a name that is missing does not exist.
    pub is_complete: bool,
    pub variables: Vec<RootVariable>,
    pub outputs: Vec<RootOutput>,
    pub automatic_var_files: Vec<PathBuf>,
    variable_positions: HashMap<String, usize>,
    output_names: HashSet<String>,
    engine: Engine,
    generated: Vec<GeneratedFile>,
    root: PathBuf,
    /// The tree is read again on demand. Few checks need it, and it is many times larger than the
    /// other fields.
    tree: OnceCell<Box<ModuleTree>>,
}

impl Module {
    /// `None` unless it is a folder with Terraform files. `root` holds no links.
    pub fn read(key: &ModuleKey, root: &Path) -> Option<Self> {
        Self::read_with(key, root, &[])
    }

    /// As [`Self::read`], with `generated` in the place of any files of the same names.
    pub fn read_with(
        (dir, engine): &ModuleKey,
        root: &Path,
        generated: &[GeneratedFile],
    ) -> Option<Self> {
        let dir = dir.canonicalize().ok()?;
        let mut names = paths::names_in(&dir);
        names.retain(|name| generated.iter().all(|it| it.name != Path::new(name)));
        let has_generated_code = generated.iter().any(GeneratedFile::is_code) && dir.is_dir();
        if !module_folder::any_is_terraform_file(&names) && !has_generated_code {
            return None;
        }
        let engine = engine.unwrap_or_else(|| module_folder::likely_engine(&dir));
        let tree = match generated {
            [] => ModuleTree::read_resolved(dir.clone(), engine, None, root.into(), [].into()),
            _ => ModuleTree::read_with(&dir, engine, None, root, generated),
        };
        let (variables, outputs) = (tree.root_variables(), tree.root_outputs());
        let var_files = (names.iter()).filter(|name| module_folder::is_automatic_var_file(name));
        Some(Self {
            backend: tree.backend(),
            is_complete: tree.is_root_complete(),
            variables: variables.to_vec(),
            outputs: outputs.to_vec(),
            automatic_var_files: var_files.map(|name| dir.join(name)).collect(),
            variable_positions: (variables.iter().map(|it| it.name.clone()).zip(0..)).collect(),
            output_names: outputs.iter().map(|it| it.name.clone()).collect(),
            engine,
            generated: generated.to_vec(),
            root: root.to_owned(),
            tree: OnceCell::new(),
            dir,
        })
    }

    pub fn variable(&self, name: &str) -> Option<&RootVariable> {
        self.variables.get(*self.variable_positions.get(name)?)
    }

    pub fn has_output(&self, name: &str) -> bool {
        self.output_names.contains(name)
    }

    pub fn tree(&self) -> &ModuleTree {
        let read =
            || ModuleTree::read_with(&self.dir, self.engine, None, &self.root, &self.generated);
        self.tree.get_or_init(|| Box::new(read()))
    }
}

/// Reads the modules whose `source` is a literal, on every core. This only saves time: a module
/// that is left out is read when its stage is checked.
pub fn read_in_parallel(stack: &Stack) -> Vec<(ModuleKey, Option<Module>)> {
    let keys = stack
        .blocks()
        .iter()
        .filter_map(|it| written_key(stack, it));
    let keys = Vec::from_iter(keys.collect::<BTreeSet<_>>());
    let (root, next) = (stack.root(), AtomicUsize::new(0));
    let read_some = || -> Vec<_> {
        std::iter::from_fn(|| keys.get(next.fetch_add(1, Ordering::Relaxed)))
            .map(|key| (key.clone(), Module::read(key, root)))
            .collect()
    };
    let threads = match keys.len() {
        0 | 1 => 1,
        many => thread::available_parallelism().map_or(1, |cores| many.min(cores.get())),
    };
    thread::scope(|scope| {
        let builder = || thread::Builder::new().stack_size(THREAD_STACK);
        let others: Vec<_> = (1..threads)
            .flat_map(|_| builder().spawn_scoped(scope, read_some))
            .collect();
        let mut read = read_some();
        read.extend(others.into_iter().flat_map(|it| it.join()).flatten());
        read
    })
}

/// Guesses the block's module without evaluating the block. A wrong guess is harmless, since
/// nothing will look it up.
fn written_key(stack: &Stack, block: &Block) -> Option<ModuleKey> {
    let written = |rule| block.body.expr(rule)?.node().as_str();
    let source = Path::new(written(&schema::SOURCE)?);
    let dir = paths::resolve(block.span().file().dir(), source);
    let engine = written(&schema::ENGINE).and_then(|name| literal::engine(name).ok());
    Some((dir, engine.or(stack.engine)))
}
