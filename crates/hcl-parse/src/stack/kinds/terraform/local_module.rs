//! What the checks keep of a stage's local module.

use std::cell::{OnceCell, RefCell};
use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
use std::path::{Path, PathBuf};
use std::rc::Rc;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::thread;

use super::schema;
use crate::eval::{Typing, Value};
use crate::stack::config::{Source, TerraformConfig};
use crate::stack::configure::literal;
use crate::stack::disk::{module_folder, paths};
use crate::stack::model::stack::{Block, Stack};
use crate::syntax::drafts::{Reading, remembered};
use crate::syntax::{Diagnostic, SourceFile, foreign_errors};
use crate::terraform::{
    Engine, GeneratedFile, ModuleBackend, ModuleTree, Outline, RootOutput, RootVariable,
};

/// Each thread gets as much stack as the main thread has, since the parser recurses.
const THREAD_STACK: usize = 8 << 20;

/// A folder as a stage names it, and the engine that the stage asks for.
pub type ModuleKey = (PathBuf, Option<Engine>);

const KEYWORDS: [&str; 13] = [
    "check",
    "data",
    "ephemeral",
    "import",
    "locals",
    "module",
    "moved",
    "output",
    "provider",
    "removed",
    "resource",
    "terraform",
    "variable",
];

type Texts = Vec<(PathBuf, Option<String>)>;

/// By the outputs that are read, and the variables that may be null.
type OutputTypes =
    HashMap<(Vec<String>, Typing, BTreeSet<String>), Option<BTreeMap<String, Value>>>;

/// How much the checks keep of a module.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Depth {
    /// What every run checks.
    Interface,
    /// Also what `stack validate` does.
    Outline,
}

/// Reads each module once, however many stages and environments use it.
pub struct Modules {
    depth: Depth,
    /// `None` if the folder holds no module.
    plain: HashMap<ModuleKey, Option<Rc<Module>>>,
    /// The same for the modules with generated files, also by each file's name and text.
    with_generated: HashMap<(ModuleKey, Texts), Option<Rc<Module>>>,
}

impl Modules {
    pub fn new(stack: &Stack, depth: Depth) -> Self {
        let read = read_in_parallel(stack, depth).into_iter();
        Self {
            depth,
            plain: read.map(|(key, it)| (key, it.map(Rc::new))).collect(),
            with_generated: HashMap::new(),
        }
    }

    /// The folders, as the stages name them, whose own code reads no other state on either engine.
    pub fn without_remote_states(&self) -> BTreeSet<PathBuf> {
        let modules = self
            .plain
            .iter()
            .filter_map(|(key, it)| Some((key, it.as_ref()?)));
        let without = modules.filter(|(_, module)| !module.may_read_a_state);
        without.map(|((dir, _), _)| dir.clone()).collect()
    }

    /// `None` unless the source is a local folder with Terraform files.
    pub fn of(&mut self, config: &TerraformConfig, root: &Path) -> Option<Rc<Module>> {
        let Source::Local(dir) = config.source.known()? else {
            return None;
        };
        let (key, files) = ((dir.clone(), config.engine), &config.additions.files);
        let depth = self.depth;
        let read = |key: &ModuleKey| Module::read(key, root, files, depth).map(Rc::new);
        if files.is_empty() {
            return self.plain.entry(key).or_insert_with_key(read).clone();
        }
        let text = |contents: &Value| contents.as_str().map(str::to_owned);
        let texts = files.iter().map(|it| (it.name.clone(), text(&it.contents)));
        let entry = self.with_generated.entry((key, texts.collect()));
        entry.or_insert_with_key(|(key, _)| read(key)).clone()
    }
}

pub struct Module {
    /// With links resolved.
    pub dir: PathBuf,
    pub backend: Option<ModuleBackend>,
    /// Whether every file was read, so that a name that is missing does not exist.
    pub is_complete: bool,
    pub variables: Vec<RootVariable>,
    pub outputs: Vec<RootOutput>,
    pub automatic_var_files: Vec<PathBuf>,
    /// `None` if it is not asked for, or if it depends on which engine will read the files.
    pub(crate) outline: Option<Outline>,
    pub output_types: RefCell<OutputTypes>,
    /// Of the module, and of the local modules that it calls.
    pub syntax_problems: Vec<Diagnostic>,
    /// The files with syntax errors, if those are why the module is not complete.
    pub broken_files: Option<Vec<Arc<SourceFile>>>,
    may_read_a_state: bool,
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
    /// `None` unless it is a folder with Terraform files. `root` holds no links. `generated` takes the
    /// place of any files of the same names.
    fn read(
        (dir, engine): &ModuleKey,
        root: &Path,
        generated: &[GeneratedFile],
        depth: Depth,
    ) -> Option<Self> {
        let dir = dir.canonicalize().ok()?;
        let mut names = paths::names_in(&dir);
        names.retain(|name| generated.iter().all(|it| it.name != Path::new(name)));
        let has_generated_code = generated.iter().any(GeneratedFile::is_code) && dir.is_dir();
        if !module_folder::any_is_terraform_file(&names) && !has_generated_code {
            return None;
        }
        let is_engine_named = engine.is_some();
        let engine = engine.unwrap_or_else(|| module_folder::likely_engine(&dir));
        let tree = match generated {
            [] => remembered(
                || format!("{}\0{engine:?}\0{}", dir.display(), root.display()),
                || {
                    Arc::new(ModuleTree::read_resolved(
                        dir.clone(),
                        engine,
                        None,
                        root.into(),
                        [].into(),
                    ))
                },
            ),
            _ => Arc::new(ModuleTree::read_with(&dir, engine, None, root, generated)),
        };
        let (variables, outputs) = (tree.root_variables(), tree.root_outputs());
        let var_files = (names.iter()).filter(|name| module_folder::is_automatic_var_file(name));
        let is_deep = depth == Depth::Outline;
        let is_for_any_engine = || is_engine_named || !tree.has_files_of_opentofu();
        let is_sure = is_deep && is_for_any_engine();
        let (mut syntax_problems, broken_files) = match is_deep {
            true => syntax_problems(&tree, generated.is_empty()),
            false => (Vec::new(), None),
        };
        if !is_sure {
            syntax_problems =
                Vec::from_iter(syntax_problems.into_iter().map(Diagnostic::into_warning));
        }
        Some(Self {
            outline: (is_sure && tree.is_root_complete()).then(|| Outline::of(&tree)),
            output_types: RefCell::default(),
            syntax_problems,
            broken_files: broken_files.filter(|_| is_sure && !tree.is_root_complete()),
            may_read_a_state: tree.has_files_of_opentofu()
                || (tree.nodes())
                    .any(|(_, it)| it.resource_type() == Some("terraform_remote_state")),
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

    /// The module's own files, for a question that comes up outside the checks.
    pub fn interface(key: &ModuleKey, root: &Path) -> Option<Self> {
        Self::read(key, root, &[], Depth::Interface)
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

/// What kept the tree from being read, and the files that are broken unless there is more to it.
/// Generated files are left out: they are checked where they are written, and may be secret.
fn syntax_problems(
    tree: &ModuleTree,
    has_only_own_files: bool,
) -> (Vec<Diagnostic>, Option<Vec<Arc<SourceFile>>>) {
    let (mut problems, mut broken) = (Vec::new(), Vec::new());
    for warning in tree.warnings().iter() {
        let file = warning.labels().first().map(|(span, _)| span.file());
        if file.map_or(!has_only_own_files, |it| {
            tree.added_file(it.path()).is_some()
        }) {
            continue;
        }
        let native = file.filter(|it| it.path().extension().is_some_and(|it| it != "json"));
        let errors = native.map_or_else(Vec::new, |it| foreign_errors(it, &KEYWORDS));
        if errors.is_empty() {
            problems.push(warning.clone());
        } else {
            problems.extend(errors);
            broken.extend(native.cloned());
        }
    }
    let is_all = broken.len() == tree.warnings().len();
    (problems, is_all.then_some(broken))
}

/// Reads the modules whose `source` is a literal, on every core. This only saves time: a module
/// that is left out is read when its stage is checked.
fn read_in_parallel(stack: &Stack, depth: Depth) -> Vec<(ModuleKey, Option<Module>)> {
    let keys = stack
        .blocks()
        .iter()
        .filter_map(|it| written_key(stack, it));
    let keys = Vec::from_iter(keys.collect::<BTreeSet<_>>());
    let (root, next) = (stack.root(), AtomicUsize::new(0));
    let read_some = || -> Vec<_> {
        std::iter::from_fn(|| keys.get(next.fetch_add(1, Ordering::Relaxed)))
            .map(|key| (key.clone(), Module::read(key, root, &[], depth)))
            .collect()
    };
    let threads = match keys.len() {
        0 | 1 => 1,
        many => thread::available_parallelism().map_or(1, |cores| many.min(cores.get())),
    };
    thread::scope(|scope| {
        let builder = || thread::Builder::new().stack_size(THREAD_STACK);
        let others: Vec<_> = (1..threads)
            .map(|_| Reading::current())
            .flat_map(|it| builder().spawn_scoped(scope, move || Reading::resume(it, read_some)))
            .collect();
        let mut read = read_some();
        read.extend(others.into_iter().flat_map(|it| it.join()).flatten());
        read
    })
}

/// Guesses the block's module without evaluating the block. A wrong guess is harmless, since
/// nothing will look it up.
pub fn written_key(stack: &Stack, block: &Block) -> Option<ModuleKey> {
    let written = |rule| block.body.expr(rule)?.node().as_str();
    let source = Path::new(written(&schema::SOURCE)?);
    let dir = paths::resolve(block.span().file().dir(), source);
    let engine = written(&schema::ENGINE).and_then(|name| literal::engine(name).ok());
    Some((dir, engine.or(stack.engine)))
}
