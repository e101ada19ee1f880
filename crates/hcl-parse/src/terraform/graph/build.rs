//! Follows module calls from the root, and makes a node for each declaration.

use crate::terraform::source::added::{self, AddedFiles};
use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::link;
use super::tree::{Contents, ModuleTree};
use crate::syntax::{Diagnostic, Diagnostics, SourceFile, Span, drafts, relative_name};
use crate::terraform::engine::Engine;
use crate::terraform::node::{Module, ModuleId, NodeId, NodeKind};
use crate::terraform::source::body::Attribute;
use crate::terraform::source::folder::{Declaration, Folder};
use crate::terraform::source::manifest::Manifest;
use crate::terraform::source::name::Name;
use crate::terraform::source::requirements::Requirements;

/// Calls multiply: ten folders that each call the next ten times are 10^10 modules.
const MAX_NODES: usize = 2_000_000;

type Loaded = (Arc<Folder>, Arc<Requirements>);

struct Builder {
    tree: ModuleTree,
    engine: Engine,
    manifest: Manifest,
    names_from: PathBuf,
    loaded: HashMap<PathBuf, Loaded>,
}

impl ModuleTree {
    /// Reads the root module in `dir` and all that it calls. What cannot be read is
    /// [`NodeKind::Opaque`]. `data_dir` holds `modules/modules.json`. Files are
    /// named relative to `names_from`.
    pub fn read(dir: &Path, engine: Engine, data_dir: Option<&Path>, names_from: &Path) -> Self {
        let resolved = |path: &Path| path.canonicalize().unwrap_or_else(|_| path.to_owned());
        let added = AddedFiles::new();
        Self::read_resolved(resolved(dir), engine, data_dir, resolved(names_from), added)
    }

    /// A jobspec in HCL, as a module in the file's folder. `None` if it cannot be parsed.
    #[doc(hidden)]
    pub fn of_jobspec(file: &Arc<SourceFile>) -> Option<Self> {
        let (dir, folder) = (file.dir().to_owned(), Folder::of_jobspec(file)?);
        let loaded = HashMap::from([(dir.clone(), (Arc::new(folder), Arc::default()))]);
        let (engine, manifest) = (Engine::Terraform, Manifest::default());
        Some(Self::empty().build(dir.clone(), engine, manifest, dir, loaded))
    }

    /// As [`read`](Self::read), where `dir` and `names_from` are absolute and hold no links.
    pub(crate) fn read_resolved(
        dir: PathBuf,
        engine: Engine,
        data_dir: Option<&Path>,
        names_from: PathBuf,
        added: AddedFiles,
    ) -> Self {
        let manifest = data_dir.map_or_else(Manifest::default, |data| Manifest::read(&dir, data));
        let mut tree = Self::empty();
        tree.added = added;
        tree.build(dir, engine, manifest, names_from, HashMap::new())
    }

    /// The same tree with other files added to its root. No other folder is read again.
    pub(crate) fn with_root_read_again(
        &self,
        engine: Engine,
        data_dir: Option<&Path>,
        names_from: &Path,
        added: AddedFiles,
    ) -> Self {
        let dir = self.module(ModuleId::ROOT).dir.clone();
        let manifest = data_dir.map_or_else(Manifest::default, |data| Manifest::read(&dir, data));
        let children = self.modules.iter().zip(&self.contents).skip(1);
        let loaded = (children.filter(|(module, _)| !module.opaque)).map(|(module, it)| {
            (
                module.dir.clone(),
                (it.folder.clone(), it.requirements.clone()),
            )
        });
        let mut tree = Self::empty();
        tree.added = added;
        let mut tree = tree.build(dir, engine, manifest, names_from.into(), loaded.collect());
        tree.warnings = self.warnings.clone();
        tree
    }

    fn build(
        self,
        dir: PathBuf,
        engine: Engine,
        manifest: Manifest,
        names_from: PathBuf,
        loaded: HashMap<PathBuf, Loaded>,
    ) -> Self {
        let mut builder = Builder {
            tree: self,
            engine,
            manifest,
            names_from,
            loaded,
        };
        builder.add_root(dir);
        // Each call appends its module, so this visits the whole tree without recursion.
        let mut next = 0;
        while next < builder.tree.modules.len() {
            builder.add_children(ModuleId(next));
            next += 1;
        }
        let mut tree = builder.tree;
        link::connect(&mut tree);
        tree.read_interface(engine);
        tree
    }
}

impl Builder {
    fn add_root(&mut self, dir: PathBuf) {
        let name = relative_name(&dir, &self.names_from);
        let span = Span::new(&SourceFile::new(&dir, &*name, ""), 0..0);
        let loaded = self.load(&dir).map_err(|error| {
            self.tree
                .warnings
                .push(Diagnostic::warning(format!("cannot read {name}: {error}")));
        });
        let root = Module {
            path: Vec::new(),
            dir,
            parent: None,
            children: Vec::new(),
            call: None,
            whole: None,
            keyed: false,
            opaque: loaded.is_err(),
        };
        self.add_module(root, loaded.unwrap_or_default(), &span);
    }

    fn load(&mut self, dir: &Path) -> std::io::Result<Loaded> {
        if let Some(loaded) = self.loaded.get(dir) {
            return Ok(loaded.clone());
        }
        let (added, engine, names_from) = (&self.tree.added, self.engine, &self.names_from);
        let read = || -> Result<(Loaded, Diagnostics), String> {
            drafts::look_at(dir);
            let mut warnings = Diagnostics::new();
            let folder = Folder::read(dir, engine, names_from, added, &mut warnings);
            let folder = folder.map_err(|error| error.to_string())?;
            let requirements = Arc::new(Requirements::of(&folder));
            Ok(((Arc::new(folder), requirements), warnings))
        };
        let key = || format!("{}\0{engine:?}\0{}", dir.display(), names_from.display());
        let read = match added.is_empty() {
            true => drafts::remembered(key, read),
            false => read(),
        };
        let (loaded, warnings) = read.map_err(std::io::Error::other)?;
        self.tree.warnings.extend(warnings);
        self.loaded.insert(dir.to_owned(), loaded.clone());
        Ok(loaded)
    }

    fn add_module(&mut self, module: Module, (folder, requirements): Loaded, span: &Span) {
        let id = ModuleId(self.tree.modules.len());
        let first = self.tree.nodes.len();
        for declaration in &folder.declarations {
            let kind = kind_of(&declaration.name, &requirements);
            self.tree.add_node(id, kind, &declaration.header);
        }
        let unread = module.opaque.then_some(span).or(folder.unread.first());
        let opaque = unread.map(|span| self.tree.add_node(id, NodeKind::Opaque, span));
        self.tree.modules.push(module);
        self.tree.contents.push(Contents {
            folder,
            requirements,
            first,
            opaque,
        });
    }

    fn add_children(&mut self, parent: ModuleId) {
        let contents = self.tree.contents(parent).clone();
        for (call, declaration) in contents.declarations() {
            if let Name::Module(name) = &declaration.name {
                self.add_child(parent, call, name, declaration);
            }
        }
    }

    fn add_child(&mut self, parent: ModuleId, call: NodeId, name: &str, block: &Declaration) {
        let mut path = self.tree.module(parent).path.clone();
        path.push(name.to_owned());
        let source = block.body.attribute("source").and_then(Attribute::string);
        let caller = &self.tree.module(parent).dir;
        let located = self.manifest.locate(&path, caller, source);
        let opened = located.map(|dir| self.open(parent, &dir)).transpose();
        let found = self.tree.warnings.keep(opened.map_err(|cause| {
            let path = path.join(".module.");
            let assumed = "taken to use all its inputs, and any provider that it may inherit";
            Diagnostic::warning(format!("module.{path} could not be analysed: {cause}"))
                .at(&block.header, assumed)
        }));
        let found = found.flatten();
        let id = ModuleId(self.tree.modules.len());
        let whole = self.tree.add_node(parent, NodeKind::Whole, &block.header);
        self.tree.called.extend([(call, id), (whole, id)]);
        self.tree.modules[parent.0].children.push(id);
        let opaque = found.is_none();
        let (dir, loaded) = found.unwrap_or_default();
        let module = Module {
            path,
            dir,
            parent: Some(parent),
            children: Vec::new(),
            call: Some(call),
            whole: Some(whole),
            keyed: self.tree.is_keyed(call),
            opaque,
        };
        self.add_module(module, loaded, &block.header);
    }

    /// The called module's folder, or why it stays opaque.
    fn open(&mut self, parent: ModuleId, dir: &Path) -> Result<(PathBuf, Loaded), String> {
        if self.tree.nodes.len() > MAX_NODES {
            return Err(format!(
                "the module tree has more than {MAX_NODES} declarations"
            ));
        }
        // The folder may be missing, or be a link that comes to lead elsewhere.
        drafts::look_at(dir);
        let name = relative_name(dir, &self.names_from);
        let cannot_read = |error| format!("cannot read {name}: {error}");
        let dir = match dir.canonicalize() {
            Err(_) if added::names_in(&self.tree.added, dir).next().is_some() => dir.to_owned(),
            real => real.map_err(cannot_read)?,
        };
        let is_same = |above| self.tree.module(above).dir == dir;
        if self.tree.ancestry(parent).any(is_same) {
            return Err("it calls itself".to_owned());
        }
        let loaded = self.load(&dir).map_err(cannot_read)?;
        Ok((dir, loaded))
    }
}

fn kind_of(name: &Name, requirements: &Requirements) -> NodeKind {
    match name.clone() {
        Name::Resource(mode, type_name, name) => NodeKind::Resource {
            mode,
            type_name,
            name,
        },
        Name::Variable(name) => NodeKind::Variable(name),
        Name::Local(name) => NodeKind::Local(name),
        Name::Output(name) => NodeKind::Output(name),
        Name::Module(_) => NodeKind::Call,
        Name::Provider(provider) => NodeKind::Provider {
            type_name: requirements.source(&provider.name).type_name,
            name: provider.name,
            alias: provider.alias,
        },
        Name::Check(name) => NodeKind::Check(name),
        Name::Action(type_name, name) => NodeKind::Action { type_name, name },
        Name::Import(_) => NodeKind::Import { to: None },
    }
}
