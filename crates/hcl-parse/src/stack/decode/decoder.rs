//! Builds the model block by block, as the files are read.

use std::fmt::Display;
use std::path::Path;
use std::sync::Arc;

use hcl::edit::structure::{self, Structure};

use super::constants::Constants;
use super::top_level::{
    check_backend_type, check_is_no_settings_block, keywords, outside_any_block, unknown_block,
};
use super::{defaults, moves, references, settings, stages};
use crate::eval::Constraint;
use crate::stack::address::{BlockAddress, DataKind, StageKind, is_name};
use crate::stack::kinds;
use crate::stack::kinds::terraform::{additions, passthrough, sharing};
use crate::stack::model::body::{Argument, Body, check_labels, duplicate};
use crate::stack::model::environment::Environment;
use crate::stack::model::problems::distinct;
use crate::stack::model::stack::{Block, Stack, Variable};
use crate::stack::schema::block::Schema;
use crate::stack::schema::stage::{moved, removed};
use crate::stack::schema::values::settings::{INCLUDE, SCHEMA as SETTINGS};
use crate::stack::schema::values::{environment, locals, output, variable};
use crate::stack::schema::{backend, cluster, data, habits, policy, provider, tunnel};
use crate::syntax::{Diagnostic, Diagnostics, Expr, ProblemKind, SourceFile, Span, recover_body};

pub(super) struct Decoder {
    stack: Stack,
    problems: Diagnostics,
    /// The `stack` block of the first file.
    settings: Option<Body>,
}

/// `include` patterns, each with its span.
type Includes = Vec<(String, Span)>;

impl Decoder {
    pub fn new(root: &Path) -> Self {
        let name = root
            .file_name()
            .map_or("stack".into(), |name| name.to_string_lossy().into_owned());
        let stack = Stack {
            root: root.to_path_buf(),
            name,
            ..Stack::default()
        };
        Self {
            stack,
            problems: Diagnostics::new(),
            settings: None,
        }
    }

    /// Adds a file's blocks, and returns what it includes. Fails if none of it can be read.
    pub fn file(&mut self, file: &Arc<SourceFile>) -> Result<Includes, Diagnostic> {
        let mut includes = Vec::new();
        let recovered = recover_body(file, &keywords())?;
        self.problems.extend(recovered.errors.iter().cloned());
        self.stack.damage.errors.extend(recovered.errors);
        self.stack.damage.blocks.extend(recovered.broken);
        for item in recovered.body {
            match item {
                Structure::Block(block) if block.has_ident("stack") => {
                    includes.extend(self.stack_block(file, block))
                }
                Structure::Block(block) => drop(self.block(file, block)),
                Structure::Attribute(attribute) => {
                    let span = Span::of(file, &attribute.key);
                    self.problems
                        .push(outside_any_block(attribute.key.as_str(), &span));
                }
            }
        }
        self.stack.files.push(Arc::clone(file));
        Ok(includes)
    }

    pub fn unreadable(&mut self, problem: Diagnostic) {
        self.stack.incomplete |= problem.is_error();
        self.stack.unread.push(problem.clone());
        self.problems.push(problem);
    }

    pub fn finish(mut self) -> (Stack, Diagnostics) {
        // So far each block has been judged by itself.
        self.problems = independent(self.problems);
        settings::apply(self.settings.as_ref(), &mut self.stack, &mut self.problems);
        defaults::apply(&mut self.stack);
        stages::complete(&mut self.stack, &mut self.problems);
        let mut of_references = Diagnostics::new();
        references::link(&mut self.stack, &mut of_references);
        self.problems.extend(independent(of_references));
        moves::check(&self.stack, &mut self.problems);
        // This comes after linking, so that the stack file itself cannot read the module's
        // variables.
        passthrough::declare(&mut self.stack, &mut self.problems);
        self.stack = sharing::settle(self.stack, &mut self.problems);
        // Each stage finds the mistakes in its defaults.
        let mut problems: Vec<_> = distinct(self.problems).into_iter().collect();
        problems.retain(|problem| !self.stack.follows_from_syntax_error(problem));
        problems.sort_by_cached_key(|problem| {
            let (span, _) = problem.labels().first()?;
            Some((span.file().name().to_owned(), span.range().start))
        });
        (self.stack, problems.into_iter().collect())
    }

    /// `None` if the block had to be left out.
    fn block(&mut self, file: &Arc<SourceFile>, block: structure::Block) -> Option<()> {
        let whole = Span::of(file, &block);
        let (schema, address): (_, &dyn Fn(String) -> BlockAddress) = match block.ident.as_str() {
            "variable" => return self.variable(file, block),
            "locals" => return self.locals(file, block),
            "environment" => return self.environment(file, block),
            "backend" => return self.backend(file, block),
            "defaults" => return self.defaults(file, block),
            "removed" => return self.removed(file, block),
            "policy" => return self.policy(file, block),
            "provider" => return self.provider(file, block),
            "moved" => {
                let body = self.body(file, block, &moved::SCHEMA)?;
                let moved = moves::decode(&body, &mut self.problems)?;
                self.stack.moves.push(moved);
                return Some(());
            }
            "output" => (&output::SCHEMA, &BlockAddress::Output),
            "cluster" => (&cluster::SCHEMA, &BlockAddress::Cluster),
            "tunnel" => (&tunnel::SCHEMA, &BlockAddress::Tunnel),
            "data" => {
                let kind = self.kind(
                    file,
                    &block,
                    &["KIND", "NAME"],
                    &DataKind::ALL,
                    DataKind::as_str,
                )?;
                (data::of(kind), &move |name| BlockAddress::Data(kind, name))
            }
            keyword => {
                let header = Span::of_header(file, &block);
                let kind = check_is_no_settings_block(&block, &header).and_then(|()| {
                    StageKind::from_keyword(keyword).ok_or_else(|| unknown_block(&block, &header))
                });
                let kind = self.problems.keep(kind)?;
                (kinds::of(kind).schema, &move |name| {
                    BlockAddress::Stage(kind, name)
                })
            }
        };
        let body = self.body(file, block, schema)?;
        self.constants().text(&body, &output::DESCRIPTION);
        self.add(Block::new(address(body.name().to_owned()), body, whole))
    }

    fn stack_block(&mut self, file: &Arc<SourceFile>, block: structure::Block) -> Includes {
        let Some(body) = self.body(file, block, &SETTINGS) else {
            return Vec::new();
        };
        let includes = self.constants().texts(&body, &INCLUDE);
        if !self.stack.files.is_empty() {
            for argument in body.arguments.iter().filter(|it| it.name != INCLUDE.name) {
                self.problems.push(
                    Diagnostic::error(format!("an included file cannot set the stack's `{}`", argument.name))
                        .at(&argument.name_span, "")
                        .with_help("set it in the main file; here, a `stack` block can only `include` more files"),
                );
            }
        } else if let Some(first) = &self.settings {
            self.problems
                .push(duplicate("the `stack` block", &body.header, &first.header));
        } else {
            self.settings = Some(body);
        }
        includes
    }

    fn constants(&mut self) -> Constants<'_> {
        Constants {
            stack: &self.stack,
            problems: &mut self.problems,
        }
    }

    fn body(
        &mut self,
        file: &Arc<SourceFile>,
        block: structure::Block,
        schema: &'static Schema,
    ) -> Option<Body> {
        self.problems
            .keep(check_labels(file, &block, schema.labels))?;
        let body = Body::decode(file, block, schema, &mut self.problems);
        // A stage is checked once it has its defaults.
        if schema.shared.is_empty() {
            body.check_required(&mut self.problems);
        }
        Some(body)
    }

    /// The first of the `labels`.
    fn kind<K: Copy>(
        &mut self,
        file: &Arc<SourceFile>,
        block: &structure::Block,
        labels: &[&str],
        kinds: &[K],
        keyword: fn(K) -> &'static str,
    ) -> Option<K> {
        self.problems.keep(check_labels(file, block, labels))?;
        let label = block.labels.first()?;
        let (name, ident) = (label.as_str(), block.ident.as_str());
        let kind = kinds.iter().copied().find(|kind| keyword(*kind) == name);
        self.problems.keep(kind.ok_or_else(|| {
            let keywords: Vec<_> = kinds.iter().copied().map(keyword).collect();
            let problem = Diagnostic::error(format!("unknown kind {name:?} of `{ident}` block"))
                .at(&Span::of(file, label), "");
            match habits::advice(ident, name, block.labels.last().map(|it| it.as_str())) {
                Some(advice) => problem.with_help(advice),
                None => problem
                    .with_help(format!("the kinds are {}", keywords.join(", ")))
                    .suggest(name, keywords),
            }
        }))
    }

    fn add(&mut self, block: Block) -> Option<()> {
        let (address, span) = (&block.address, block.span());
        let first = self.stack.block(address).map(Block::span);
        let checked = check_new_name(address.name(), address, span, first);
        self.problems.keep(checked)?;
        let backends = block.body.nested(&backend::SCHEMA);
        self.problems
            .extend(backends.filter_map(check_backend_type));
        self.stack
            .positions
            .insert(block.address.clone(), self.stack.blocks.len());
        self.stack.blocks.push(block);
        Some(())
    }

    fn locals(&mut self, file: &Arc<SourceFile>, block: structure::Block) -> Option<()> {
        self.problems.keep(check_labels(file, &block, &[]))?;
        let rule = &locals::VALUE;
        for item in block.body {
            let attribute = match item {
                Structure::Attribute(attribute) => attribute,
                Structure::Block(nested) => {
                    let help = format!("write {} = {{ … }}", nested.ident.as_str());
                    let problem = Diagnostic::error("`locals` holds no blocks")
                        .at(&Span::of_header(file, &nested), "");
                    self.problems.push(problem.with_help(help));
                    continue;
                }
            };
            let address = BlockAddress::Local(attribute.key.as_str().to_owned());
            let (whole, name_span) = (Span::of(file, &attribute), Span::of(file, &attribute.key));
            let body = Body {
                schema: &locals::SCHEMA,
                keyword: locals::SCHEMA.keyword.to_owned(),
                labels: Vec::new(),
                header: name_span.clone(),
                arguments: vec![Argument::new(
                    rule.name.to_owned(),
                    name_span,
                    rule,
                    Expr::new(file, attribute.value),
                )],
                blocks: Vec::new(),
                misspelt: Vec::new(),
                strays: Vec::new(),
            };
            self.add(Block::new(address, body, whole));
        }
        Some(())
    }

    fn variable(&mut self, file: &Arc<SourceFile>, block: structure::Block) -> Option<()> {
        let body = self.body(file, block, &variable::SCHEMA)?;
        let name = body.name().to_owned();
        let first = self.stack.variables.get(&name).map(|first| &first.span);
        let checked = check_new_name(&name, format!("var.{name}"), &body.header, first);
        self.problems.keep(checked)?;
        let constraint = body
            .expr(&variable::TYPE)
            .and_then(|expr| self.problems.keep(Constraint::parse(expr)));
        let mut constants = self.constants();
        let variable = Variable {
            parses_text: constraint.as_ref().is_some_and(Variable::is_complex),
            constraint: constraint.unwrap_or_else(Constraint::any),
            default: body.expr(&variable::DEFAULT).cloned(),
            description: constants.text(&body, &variable::DESCRIPTION),
            // If the flag cannot be read, the value stays hidden.
            sensitive: constants.flag(&body, &variable::SENSITIVE).unwrap_or(true),
            nullable: constants.flag(&body, &variable::NULLABLE).unwrap_or(true),
            references: Vec::new(),
            span: body.header,
            validations: body.blocks,
        };
        self.stack.variables.insert(name, variable);
        Some(())
    }

    fn environment(&mut self, file: &Arc<SourceFile>, block: structure::Block) -> Option<()> {
        let body = self.body(file, block, &environment::SCHEMA)?;
        let environments = &mut self.stack.environments;
        let environment = match environments.iter().find(|it| it.pattern() == body.name()) {
            Some(first) => Err(duplicate(&body.title(), &body.header, first.span())),
            None => Environment::new(body),
        };
        environments.push(self.problems.keep(environment)?);
        Some(())
    }

    fn backend(&mut self, file: &Arc<SourceFile>, block: structure::Block) -> Option<()> {
        let body = self.body(file, block, &backend::SCHEMA)?;
        self.problems.extend(check_backend_type(&body));
        match &self.stack.backend {
            Some(first) => self.problems.push(
                duplicate("the stack's backend", &body.header, &first.header).with_help(
                    "a stage that needs another backend holds a `backend` block of its own",
                ),
            ),
            None => self.stack.backend = Some(body),
        }
        Some(())
    }

    fn provider(&mut self, file: &Arc<SourceFile>, block: structure::Block) -> Option<()> {
        let body = self.body(file, block, &provider::SCHEMA)?;
        additions::check_provider(&body, &mut self.problems);
        match (self.stack.providers.iter()).find(|it| it.is_same_block(&body)) {
            Some(first) => self.problems.push(
                duplicate(&body.title(), &body.header, &first.header)
                    .with_help("give each a different `alias`"),
            ),
            None => self.stack.providers.push(body),
        }
        Some(())
    }

    fn defaults(&mut self, file: &Arc<SourceFile>, block: structure::Block) -> Option<()> {
        let kind = self.kind(file, &block, &["KIND"], &StageKind::ALL, StageKind::as_str)?;
        let mut body = Body::decode(file, block, kinds::of(kind).schema, &mut self.problems);
        defaults::prepare(&mut body, &mut self.problems);
        let backends = body.nested(&backend::SCHEMA);
        self.problems
            .extend(backends.filter_map(check_backend_type));
        match defaults::of(&self.stack, kind) {
            Some(first) => {
                self.problems
                    .push(duplicate(&body.title(), &body.header, &first.header))
            }
            None => self.stack.defaults.push(body),
        }
        Some(())
    }

    fn policy(&mut self, file: &Arc<SourceFile>, block: structure::Block) -> Option<()> {
        let body = self.body(file, block, &policy::SCHEMA)?;
        let name = body.name();
        let first = self.stack.policies.iter().find(|it| it.name == name);
        let first = first.map(|first| &first.span);
        let checked = check_new_name(name, format!("policy.{name}"), &body.header, first);
        self.problems.keep(checked)?;
        let policy = super::policy::decode(&body, &mut self.constants())?;
        self.stack.policies.push(policy);
        Some(())
    }

    fn removed(&mut self, file: &Arc<SourceFile>, mut block: structure::Block) -> Option<()> {
        let kind = self.kind(
            file,
            &block,
            removed::SCHEMA.labels,
            &StageKind::ALL,
            StageKind::as_str,
        )?;
        let whole = Span::of(file, &block);
        // A kind may have a `destroy` argument of its own, as a task does. Giving that command asks
        // for it to be run.
        let schema = kinds::of(kind).schema;
        let destroy = block.body.get_attribute(removed::DESTROY.name);
        let has_command = schema.rule(removed::DESTROY.name).is_some()
            && destroy.is_some_and(|it| !it.value.is_bool());
        let flag = if has_command {
            None
        } else {
            block.body.remove_attribute(removed::DESTROY.name)
        };
        let body = Body::decode(file, block, schema, &mut self.problems);

        let destroys = match flag {
            Some(flag) => self
                .constants()
                .value(&removed::DESTROY, &Expr::new(file, flag.value))
                .and_then(|value| value.as_bool())
                .unwrap_or(false),
            None if has_command => true,
            None => {
                self.problems.push(
                    Diagnostic::error(format!("{} needs `destroy`", body.title()))
                        .at(&body.header, "not set in this block")
                        .with_help("`destroy = true` destroys what the stage made; `destroy = false` only forgets it"),
                );
                false
            }
        };

        let address = BlockAddress::Removed(kind, body.name().to_owned());
        self.add(Block {
            removal_destroys: Some(destroys),
            ..Block::new(address, body, whole)
        })
    }
}

fn independent(problems: Diagnostics) -> Diagnostics {
    let mark = |problem: Diagnostic| problem.of_kind(ProblemKind::Independent);
    problems.into_iter().map(mark).collect()
}

/// `first` is the span of an earlier declaration of `address`, if there is one.
fn check_new_name(
    name: &str,
    address: impl Display,
    span: &Span,
    first: Option<&Span>,
) -> Result<(), Diagnostic> {
    if !is_name(name) {
        return Err(Diagnostic::error(format!("{name:?} cannot be a name"))
            .at(span, "")
            .with_help("start with a letter or `_`, and go on with letters, digits, `_` and `-`"));
    }
    match first {
        Some(first) => Err(duplicate(&format!("`{address}`"), span, first)),
        None => Ok(()),
    }
}
