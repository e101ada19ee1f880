//! Takes the default inputs that a local module or jobspec will never read out of the graph.
//!
//! This is only about edges. The engine leaves out every default input that is not declared, also
//! where only it can read the source.

use std::cell::RefCell;
use std::collections::{BTreeMap, HashMap};
use std::path::{Path, PathBuf};

use super::merge::{entry, retain_entries};
use super::reach::Reach;
use crate::eval::{Scope, Traversal, Type, Value, evaluate, references};
use crate::stack::address::{BlockAddress, StageKind};
use crate::stack::configure::literal;
use crate::stack::disk::{module_folder, paths};
use crate::stack::kinds::terraform::schema::{ENGINE, INPUTS, SOURCE, generate};
use crate::stack::model::body::Body;
use crate::stack::model::stack::Stack;
use crate::stack::schema::values::locals;
use crate::syntax::{Diagnostic, Expr, SourceFile, parse_body};
use crate::terraform::{Engine, GeneratedFile, ModuleTree};

/// Each variable, and whether its value may be an object.
type Variables = BTreeMap<String, bool>;

type ModuleKey = (PathBuf, Option<Engine>);

pub(super) struct DeclaredInputs<'a> {
    stack: &'a Stack,
    modules: RefCell<HashMap<ModuleKey, Option<Variables>>>,
}

impl<'a> DeclaredInputs<'a> {
    pub fn new(stack: &'a Stack) -> Self {
        Self {
            stack,
            modules: RefCell::default(),
        }
    }

    /// `body` is the stage's, with its defaults.
    pub fn drop_unread(&self, stage: &BlockAddress, body: &mut Body, reach: &Reach<'_>) {
        // Reading every module would slow a large stack down, and most defaults wait for nothing.
        let matters = |expr: &Expr| {
            reach.any(expr, |it| !matches!(it, BlockAddress::Local(_)))
                || references(expr).iter().any(|it| it.root == "each")
        };
        let default = body.named(INPUTS.name).and_then(|it| it.default_expr());
        let Some(default) = default.filter(|it| matters(it)).cloned() else {
            return;
        };
        let declared = self.variables(stage, body);
        let inputs = body.arguments.iter_mut().find(|it| it.name == INPUTS.name);
        let Some((declared, inputs)) = declared.zip(inputs) else {
            return;
        };
        let is_given = |name: &str| !inputs.is_default && entry(inputs.expr.node(), name).is_some();
        let mut node = default.node().clone();
        retain_entries(&mut node, |name, _| {
            name.is_none_or(|name| (declared.get(name)).is_some_and(|it| *it || !is_given(name)))
        });
        let pruned = Expr::new(default.file(), node);
        match &mut inputs.default {
            Some(default) => *default = pruned,
            None => inputs.expr = pruned,
        }
    }

    /// `None` if there is no telling yet.
    fn variables(&self, stage: &BlockAddress, body: &Body) -> Option<Variables> {
        let scope = Fixed {
            stack: self.stack,
            stage: stage.name(),
            depth: 0,
        };
        let text = |name: &str| {
            let value = evaluate(&body.named(name)?.expr, &scope).ok()?;
            value.as_str().map(str::to_owned)
        };
        let path = |name: &str| {
            let dir = body.named(name)?.expr.file().dir();
            paths::resolve(dir, Path::new(&text(name)?))
                .canonicalize()
                .ok()
        };
        match StageKind::from_keyword(body.schema.keyword)? {
            StageKind::Terraform => {
                let engine = text(ENGINE.name).and_then(|it| literal::engine(&it).ok());
                let key = (path(SOURCE.name)?, engine.or(self.stack.engine));
                let files = body.nested(&generate::SCHEMA);
                let files = Vec::from_iter(files.filter_map(|it| generated(it, &scope)));
                let read = |(dir, engine): &ModuleKey| self.of_module(dir, *engine, &files);
                match files.is_empty() {
                    true => self
                        .modules
                        .borrow_mut()
                        .entry(key)
                        .or_insert_with_key(read)
                        .clone(),
                    false => read(&key),
                }
            }
            StageKind::Nomad => of_jobspec(&path("file")?),
            _ => None,
        }
    }

    fn of_module(
        &self,
        dir: &Path,
        engine: Option<Engine>,
        files: &[GeneratedFile],
    ) -> Option<Variables> {
        let engine = engine.unwrap_or_else(|| module_folder::likely_engine(dir));
        let tree = ModuleTree::read_with(dir, engine, None, &self.stack.root, files);
        let variables = tree.root_variables().iter().map(|variable| {
            let ty = variable.constraint.ty();
            let may_be_object = matches!(ty, Type::Any | Type::Map(_) | Type::Object(_));
            (variable.name.clone(), may_be_object)
        });
        (module_folder::has_terraform_files(dir) && tree.is_root_complete())
            .then(|| variables.collect())
    }
}

fn generated(block: &Body, scope: &Fixed<'_>) -> Option<GeneratedFile> {
    let contents = evaluate(block.expr(&generate::CONTENTS)?, scope);
    let contents = contents.unwrap_or_else(|_| Value::unknown());
    (!contents.is_null()).then(|| GeneratedFile {
        name: block.name().into(),
        contents,
        span: block.header.clone(),
    })
}

fn of_jobspec(path: &Path) -> Option<Variables> {
    let body = parse_body(&SourceFile::read(path, "").ok()?).ok()?;
    let long = body
        .get_blocks("variable")
        .filter_map(|it| it.labels.first());
    let short = (body.get_blocks("variables")).flat_map(|it| it.body.attributes());
    let names = (long.map(|it| it.as_str())).chain(short.map(|it| it.key.as_str()));
    Some(names.map(|name| (name.to_owned(), true)).collect())
}

/// The names whose values are the same in every run.
struct Fixed<'a> {
    stack: &'a Stack,
    stage: &'a str,
    /// How many locals have led here. They may form a cycle, which is reported later.
    depth: usize,
}

impl Scope for Fixed<'_> {
    fn resolve(&self, traversal: &Traversal) -> Result<(Value, usize), Diagnostic> {
        let value = match (traversal.root.as_str(), traversal.name(0)) {
            ("stack", Some("root")) => Some(Value::string(self.stack.root.to_string_lossy())),
            ("stage", Some("name")) => Some(Value::string(self.stage)),
            ("local", Some(name)) if self.depth < 3 => {
                let local = self.stack.block(&BlockAddress::Local(name.to_owned()));
                let depth = self.depth + 1;
                let expr = local.and_then(|it| it.body.expr(&locals::VALUE));
                expr.and_then(|it| evaluate(it, &Self { depth, ..*self }).ok())
            }
            _ => None,
        };
        Ok((
            value.unwrap_or_else(Value::unknown),
            traversal.steps.len().min(1),
        ))
    }

    fn env(&self, _name: &str) -> Option<String> {
        None
    }

    fn has_env(&self) -> bool {
        false
    }
}
