//! One folder of Terraform files, read once however often it is called, with overrides applied.

use super::added::{self, AddedFiles};
use std::collections::{BTreeSet, HashMap};
use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::body::{Attribute, Block, Body};
use super::json_body;
use super::name::{Name, ProviderName};
use super::uses::{self, Use};
use crate::syntax::{
    Diagnostic, Diagnostics, SourceFile, Span, parse_body, relative_name, salvage_body,
};
use crate::terraform::address::Mode;
use crate::terraform::engine::Engine;

/// The override file that `stack` itself may leave in a module for a while. It is never read.
pub const OVERRIDE_FILE: &str = "stack_override.tf";

/// Where `init` pins a root module's providers.
pub const LOCK_FILE: &str = ".terraform.lock.hcl";

#[derive(Debug)]
pub(crate) struct Declaration {
    pub name: Name,
    pub header: Span,
    /// The whole block, and each block that overrides it.
    pub extents: Vec<Span>,
    /// A local has one argument, `value`.
    pub body: Body,
    pub uses: Vec<Use>,
    /// Providers whose functions it calls. Only OpenTofu configures a provider for that.
    pub function_providers: Vec<(ProviderName, Span)>,
}

#[derive(Debug, Default)]
pub(crate) struct Folder {
    /// Every file that counts, read or not.
    pub paths: Vec<PathBuf>,
    pub files: Vec<Arc<SourceFile>>,
    /// The start of each file that could not be read.
    pub unread: Vec<Span>,
    pub declarations: Vec<Declaration>,
    /// The `terraform` blocks, those of override files last.
    pub settings: Vec<Block>,
    pub moved: Vec<Block>,
    pub removed: Vec<Block>,
    index: HashMap<Name, usize>,
}

impl Folder {
    pub fn read(
        dir: &Path,
        engine: Engine,
        names_from: &Path,
        added: &AddedFiles,
        warnings: &mut Diagnostics,
    ) -> io::Result<Self> {
        let mut folder = Self::default();
        for file_name in configuration_files(dir, engine, added)? {
            let path = dir.join(&file_name);
            let name = relative_name(&path, names_from);
            let file = match added.get(&path) {
                Some(added) => (added.source.clone())
                    .ok_or_else(|| Diagnostic::error("its text is not known yet")),
                None => SourceFile::read_verbatim(&path, &name),
            };
            match file.and_then(|file| parse_file(file, warnings)) {
                Ok((file, body)) => {
                    folder.files.push(file);
                    body.blocks.into_iter().for_each(|block| folder.add(block));
                }
                Err(problem) => {
                    warnings.push(unread_warning(&name, &problem));
                    let empty = SourceFile::new(&path, name, "");
                    folder.unread.push(Span::new(&empty, 0..0));
                }
            }
            folder.paths.push(path);
        }
        for declaration in &mut folder.declarations {
            declaration.uses = uses::of(&declaration.name, &declaration.body);
            if engine == Engine::Tofu {
                declaration.function_providers = ProviderName::called_by(&declaration.body);
            }
        }
        Ok(folder)
    }

    /// Reads a Nomad jobspec, which has variables and locals as a module does. Its job is treated
    /// as a resource.
    pub fn of_jobspec(file: &Arc<SourceFile>) -> Option<Self> {
        let mut folder = Self::default();
        for mut block in Body::from_native(file, parse_body(file).ok()?).blocks {
            if block.kind == "job" {
                let job = std::mem::replace(&mut block.kind, "resource".into());
                block.labels.insert(0, job);
            }
            if block.kind == "variables" {
                for short in block.body.attributes {
                    let name = Name::Variable(short.name.clone());
                    folder.declare_value(name, "default", short.name_span.clone(), short);
                }
            } else {
                folder.add(block);
            }
        }
        Some(folder)
    }

    pub fn position(&self, name: &Name) -> Option<usize> {
        self.index.get(name).copied()
    }

    fn add(&mut self, mut block: Block) {
        let name = match (block.kind.as_str(), block.labels.as_slice()) {
            ("resource", [kind, name]) => Name::Resource(Mode::Managed, kind.clone(), name.clone()),
            ("data", [kind, name]) => Name::Resource(Mode::Data, kind.clone(), name.clone()),
            ("ephemeral", [kind, name]) => {
                Name::Resource(Mode::Ephemeral, kind.clone(), name.clone())
            }
            ("action", [kind, name]) => Name::Action(kind.clone(), name.clone()),
            ("variable", [name]) => Name::Variable(name.clone()),
            ("output", [name]) => Name::Output(name.clone()),
            ("module", [name]) => Name::Module(name.clone()),
            ("check", [name]) => Name::Check(name.clone()),
            ("provider", [name]) => {
                let alias = block.body.attribute("alias").and_then(Attribute::word);
                Name::Provider(ProviderName::new(name, alias))
            }
            ("import", []) => Name::Import(self.declarations.len()),
            ("locals", []) => return self.add_locals(block.body),
            ("terraform", []) => return self.settings.push(block),
            ("removed", []) => return self.removed.push(block),
            ("moved", []) => return self.moved.push(block),
            _ => return,
        };
        if matches!(name, Name::Check(_)) {
            let scoped = block.body.blocks.extract_if(.., |it| it.kind == "data");
            scoped.for_each(|data| self.add(data));
        }
        self.declare(name, block.header, block.span, block.body);
    }

    fn add_locals(&mut self, body: Body) {
        for local in body.attributes {
            let range = local.name_span.range().start..local.value_span.range().end;
            let extent = Span::new(local.name_span.file(), range);
            self.declare_value(Name::Local(local.name.clone()), "value", extent, local);
        }
    }

    /// Declares `NAME = VALUE` as if it were a block whose one `argument` has that value.
    fn declare_value(&mut self, name: Name, argument: &str, extent: Span, mut value: Attribute) {
        let header = value.name_span.clone();
        value.name = argument.to_owned();
        let mut body = Body::default();
        body.attributes.push(value);
        self.declare(name, header, extent, body);
    }

    /// A name that is declared again is merged as an override. Override files are read last, and in
    /// any other file Terraform itself reports the repeat.
    fn declare(&mut self, name: Name, header: Span, extent: Span, body: Body) {
        let position = self.position(&name);
        if let Some(base) = position.and_then(|at| self.declarations.get_mut(at)) {
            base.extents.push(extent);
            base.body.apply_override(body);
            return;
        }
        self.index.insert(name.clone(), self.declarations.len());
        self.declarations.push(Declaration {
            name,
            header,
            extents: vec![extent],
            body,
            uses: Vec::new(),
            function_providers: Vec::new(),
        });
    }
}

pub(crate) fn is_json(path: &Path) -> bool {
    path.extension()
        .is_some_and(|extension| extension == "json")
}

fn parse_file(
    file: Arc<SourceFile>,
    warnings: &mut Diagnostics,
) -> Result<(Arc<SourceFile>, Body), Diagnostic> {
    let body = match is_json(file.path()) {
        true => json_body::read(&file)?,
        false => read_native(&file, warnings)?,
    };
    Ok((file, body))
}

fn read_native(file: &Arc<SourceFile>, warnings: &mut Diagnostics) -> Result<Body, Diagnostic> {
    let problem = match parse_body(file) {
        Ok(body) => return Ok(Body::from_native(file, body)),
        Err(problem) => problem,
    };
    let (body, lost) = salvage_body(file).ok_or_else(|| problem.clone())?;
    let outcome = format!("{} could be analysed only in part", file.name());
    let help = "every name in an expression that could not be read counts as a reference";
    warnings.push(warning(outcome, &problem, help));
    let mut body = Body::from_native(file, body);
    body.guess_references(&lost);
    Ok(body)
}

fn unread_warning(name: &str, problem: &Diagnostic) -> Diagnostic {
    let help = "what it declares is taken to depend on the rest of its module; if it configures a \
                provider from a resource, say so with a `gate` block";
    warning(format!("{name} could not be analysed"), problem, help)
}

fn warning(outcome: String, problem: &Diagnostic, help: &str) -> Diagnostic {
    let warning = Diagnostic::warning(format!("{outcome}: {problem}")).with_help(help);
    problem
        .labels()
        .iter()
        .fold(warning, |warning, (span, label)| warning.at(span, label))
}

/// The names of the files that `engine` loads from `dir`, in the order in which it merges them.
fn configuration_files(dir: &Path, engine: Engine, added: &AddedFiles) -> io::Result<Vec<String>> {
    let names = added::names_in(added, dir).filter(|name| is_configuration_file(name));
    let mut names: BTreeSet<String> = names.map(str::to_owned).collect();
    let entries = match std::fs::read_dir(dir) {
        Err(error) if error.kind() == io::ErrorKind::NotFound && !names.is_empty() => None,
        entries => Some(entries?),
    };
    for entry in entries.into_iter().flatten() {
        let entry = entry?;
        if let Ok(name) = entry.file_name().into_string()
            && is_configuration_file(&name)
            && (entry.file_type().is_ok_and(|it| it.is_file()) || !entry.path().is_dir())
        {
            names.insert(name);
        }
    }
    let is_loaded = |name: &&String| match (split_name(name), engine) {
        (Some((stem, ".tf")), Engine::Tofu) => !names.contains(&format!("{stem}.tofu")),
        (Some((stem, ".tf.json")), Engine::Tofu) => !names.contains(&format!("{stem}.tofu.json")),
        (Some((_, ".tofu" | ".tofu.json")), _) => engine == Engine::Tofu,
        _ => true,
    };
    let mut loaded: Vec<String> = names.iter().filter(is_loaded).cloned().collect();
    loaded.sort_by_key(|name| is_override(name));
    Ok(loaded)
}

pub(crate) fn is_override(name: &str) -> bool {
    split_name(name).is_some_and(|(stem, _)| stem == "override" || stem.ends_with("_override"))
}

/// Whether either engine may read a file of this name.
pub(crate) fn is_configuration_file(name: &str) -> bool {
    split_name(name).is_some() && !name.starts_with('.') && name != OVERRIDE_FILE
}

fn split_name(name: &str) -> Option<(&str, &'static str)> {
    let extensions = [".tf", ".tf.json", ".tofu", ".tofu.json"];
    extensions
        .into_iter()
        .find_map(|extension| Some((name.strip_suffix(extension)?, extension)))
}
