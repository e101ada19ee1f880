//! What is kept while a repository is read: its files, and each use of one for a unit.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::path::{Path, PathBuf};
use std::rc::Rc;
use std::sync::Arc;

use hcl::edit::structure::Body;
use stack_hcl_parse::stack::Assignments;
use stack_hcl_parse::syntax::{SourceFile, Span, parse_body};

use super::block::Block;
use crate::commands::import::terragrunt::term::{Problem, Term, Today};
use crate::system::git::Ignores;
use crate::system::paths::relative;

pub const UNIT_FILE: &str = "terragrunt.hcl";

pub struct Reader<'a> {
    /// The stack file's folder.
    pub base: &'a Path,
    pub assignments: &'a Assignments,
    pub today: Today<'a>,
    pub guards: Vec<Guard>,
    pub notes: BTreeSet<String>,
    /// The folder that holds every path that a function has given.
    pub top: PathBuf,
    pub(super) frames: Vec<Frame>,
    /// What `read_terragrunt_config` gave for the files that are the same for every unit.
    pub(super) read_configs: HashMap<PathBuf, Term>,
    /// Counts the calls whose answer depends on the unit, in whichever file they stand.
    pub(super) asked_for_unit: usize,
    pub(super) depth: usize,
    pub(super) steps: usize,
    units: HashMap<PathBuf, FrameId>,
    files: HashMap<PathBuf, Result<Rc<Parsed>, Problem>>,
    ignores: Option<Ignores>,
}

/// What held during the import, and has to hold for the stack file to be right.
pub struct Guard {
    pub condition: Term,
    pub span: Span,
}

pub(super) struct Parsed {
    pub source: Arc<SourceFile>,
    pub body: Body,
    /// Git ignores it, so it may hold secrets.
    pub is_private: bool,
}

pub(super) type FrameId = usize;

/// A file, as one unit sees it.
pub(super) struct Frame {
    pub file: Rc<Parsed>,
    /// What `get_terragrunt_dir` gives.
    pub dir: PathBuf,
    /// What `get_original_terragrunt_dir` gives.
    pub unit: PathBuf,
    pub included_by: Option<FrameId>,
    pub includes: Option<Result<Vec<Include>, Problem>>,
    /// By name, such as `local.region`. `None` while one is being worked out.
    pub values: BTreeMap<String, Option<Term>>,
    pub config: Option<Result<Rc<Block>, Problem>>,
}

#[derive(Clone)]
pub(super) struct Include {
    pub label: String,
    pub frame: FrameId,
    pub strategy: Strategy,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Strategy {
    NoMerge,
    Shallow,
    Deep,
}

/// What an expression can see.
#[derive(Clone)]
pub(super) struct Scope {
    pub source: Arc<SourceFile>,
    /// `None` in a generated file, whose names are a module's.
    pub frame: Option<FrameId>,
    /// What the markers in a generated file stand for.
    pub holes: Rc<Vec<Term>>,
    /// The variables of `for` expressions, innermost last.
    pub bindings: Vec<(String, Term)>,
    /// A run may not come here, or may go on after an error here.
    pub is_optional: bool,
    pub is_in_try: bool,
}

impl Scope {
    pub fn new(source: &Arc<SourceFile>, frame: Option<FrameId>) -> Self {
        Self {
            source: Arc::clone(source),
            frame,
            holes: Rc::default(),
            bindings: Vec::new(),
            is_optional: false,
            is_in_try: false,
        }
    }

    pub fn span(&self, node: &impl hcl::edit::Span) -> Span {
        Span::of(&self.source, node)
    }

    pub fn optional(&self) -> Self {
        Self {
            is_optional: true,
            ..self.clone()
        }
    }
}

impl<'a> Reader<'a> {
    pub fn new(root: &Path, base: &'a Path, assignments: &'a Assignments) -> Self {
        Self {
            base,
            assignments,
            today: Today::new(&assignments.process_env),
            guards: Vec::new(),
            notes: BTreeSet::new(),
            top: base.to_owned(),
            frames: Vec::new(),
            read_configs: HashMap::new(),
            asked_for_unit: 0,
            depth: 0,
            steps: 0,
            units: HashMap::new(),
            files: HashMap::new(),
            ignores: Ignores::of(root),
        }
    }

    pub fn name_of(&self, path: &Path) -> String {
        relative(path, self.base)
    }

    /// The first line of a file.
    pub fn start_of(&self, path: &Path) -> Span {
        Span::new(&SourceFile::new(path, self.name_of(path), ""), 0..0)
    }

    pub(super) fn unit_frame(&mut self, dir: &Path) -> Result<FrameId, Problem> {
        self.steps = 0;
        if let Some(frame) = self.units.get(dir) {
            return Ok(*frame);
        }
        let file = dir.join(UNIT_FILE);
        let frame = self.open(&file, dir, dir, &self.start_of(&file))?;
        self.units.insert(dir.to_owned(), frame);
        Ok(frame)
    }

    pub(super) fn open(
        &mut self,
        path: &Path,
        dir: &Path,
        unit: &Path,
        at: &Span,
    ) -> Result<FrameId, Problem> {
        let file = self.parsed(path, at)?;
        self.frames.push(Frame {
            file,
            dir: dir.to_owned(),
            unit: unit.to_owned(),
            included_by: None,
            includes: None,
            values: BTreeMap::new(),
            config: None,
        });
        Ok(self.frames.len() - 1)
    }

    pub(super) fn parsed(&mut self, path: &Path, at: &Span) -> Result<Rc<Parsed>, Problem> {
        let name = self.name_of(path);
        if !path.is_file() {
            let problem = Problem::new(at, format!("{name} does not exist"));
            return Err(Problem {
                is_catchable: true,
                ..problem
            });
        }
        if let Some(known) = self.files.get(path) {
            return known.clone();
        }
        let parsed = SourceFile::read(path, &name).and_then(|source| {
            let is_private = self.ignores.as_ref().is_some_and(|it| it.covers(path));
            let body = parse_body(&source)?;
            Ok(Rc::new(Parsed {
                source,
                body,
                is_private,
            }))
        });
        let parsed = parsed.map_err(|error| {
            let span = error.labels().first().map_or(at, |(span, _)| span);
            Problem::new(span, error.message())
        });
        self.files.insert(path.to_owned(), parsed.clone());
        parsed
    }

    pub(super) fn scope(&self, frame: FrameId) -> Scope {
        Scope::new(&self.frames[frame].file.source, Some(frame))
    }

    /// An absolute path as a string. The stack file will spell it from its own folder.
    pub(super) fn absolute(&mut self, path: &Path) -> Term {
        while !path.starts_with(&self.top) && self.top.pop() {}
        Term::string(path.to_string_lossy())
    }
}
