//! Turns parsed files into the model, and reports all that is wrong without evaluating it.

mod attributes;
mod moves;
mod references;
mod settings;
mod traversal;

use std::path::Path;
use std::sync::Arc;

use hcl::edit::structure::{self, Structure};

use super::address::is_name;
use super::body::{Argument, Body, check_labels, duplicate, header};
use super::model::Variable;
use super::schema::{self, Schema};
use super::{Block, BlockAddress, DataKind, Environment, GateDeclaration, Stack, StageKind};
use crate::eval::Constraint;
use crate::syntax::{Diagnostic, Diagnostics, Expr, SourceFile, Span, did_you_mean, parse_body};

pub(super) struct Decoder {
    stack: Stack,
    problems: Diagnostics,
    /// The `stack` block of the first file.
    settings: Option<Body>,
}

/// `include` patterns, each with its place.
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

    /// Adds a file's blocks, and returns what it includes. Fails on a syntax error.
    pub fn file(&mut self, file: &Arc<SourceFile>) -> Result<Includes, Diagnostic> {
        let mut includes = Vec::new();
        for item in parse_body(file)? {
            match item {
                Structure::Block(block) if block.has_ident("stack") => {
                    includes.extend(self.stack_block(file, block))
                }
                Structure::Block(block) => drop(self.block(file, block)),
                Structure::Attribute(attribute) => self.problems.push(
                    Diagnostic::error(format!("`{}` is outside any block", attribute.key.as_str()))
                        .at(&Span::of(file, &attribute.key), "")
                        .with_help(
                            "put a setting in `stack { … }` and a named value in `locals { … }`",
                        ),
                ),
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
        self.apply_settings();
        references::link(&mut self.stack, &mut self.problems);
        moves::check(&self.stack, &mut self.problems);
        // After linking: the stack file itself cannot read the module's variables.
        super::passthrough::declare(&mut self.stack, &mut self.problems);
        let mut problems: Vec<_> = self.problems.into_iter().collect();
        problems.sort_by_cached_key(|problem| {
            problem
                .labels()
                .first()
                .map(|(span, _)| (span.file().name().to_owned(), span.range().start))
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
            "removed" => return self.removed(file, block),
            "moved" => {
                let body = self.body(file, block, &schema::MOVED)?;
                self.stack
                    .moves
                    .push(moves::decode(&body, &mut self.problems)?);
                return Some(());
            }
            "output" => (&schema::OUTPUT, &BlockAddress::Output),
            "cluster" => (&schema::CLUSTER, &BlockAddress::Cluster),
            "tunnel" => (&schema::TUNNEL, &BlockAddress::Tunnel),
            "data" => {
                let kind = self.kind(file, &block, &DataKind::ALL, DataKind::as_str)?;
                (schema::data(kind), &move |name| {
                    BlockAddress::Data(kind, name)
                })
            }
            keyword => {
                let kind = StageKind::from_keyword(keyword)
                    .ok_or_else(|| unknown_block(keyword, &header(file, &block)));
                let kind = self.problems.keep(kind)?;
                (schema::stage(kind), &move |name| {
                    BlockAddress::Stage(kind, name)
                })
            }
        };
        let body = self.body(file, block, schema)?;
        self.constant_text(&body, "description");
        self.add(Block::new(address(body.name().to_owned()), body, whole))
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
        body.check_required(&mut self.problems);
        Some(body)
    }

    /// The first of two labels.
    fn kind<K: Copy>(
        &mut self,
        file: &Arc<SourceFile>,
        block: &structure::Block,
        kinds: &[K],
        keyword: fn(K) -> &'static str,
    ) -> Option<K> {
        self.problems
            .keep(check_labels(file, block, &["KIND", "NAME"]))?;
        let label = block.labels.first()?;
        let kind = kinds
            .iter()
            .copied()
            .find(|kind| keyword(*kind) == label.as_str())
            .ok_or_else(|| {
                let keywords: Vec<_> = kinds.iter().copied().map(keyword).collect();
                Diagnostic::error(format!(
                    "unknown kind {:?} of `{}` block",
                    label.as_str(),
                    block.ident.as_str()
                ))
                .at(&Span::of(file, label), "")
                .with_help(format!("the kinds are {}", keywords.join(", ")))
                .suggest(label.as_str(), keywords)
            });
        self.problems.keep(kind)
    }

    fn check_name(&mut self, name: &str, span: &Span) -> Option<()> {
        if !is_name(name) {
            self.problems.push(
                Diagnostic::error(format!("{name:?} cannot be a name"))
                    .at(span, "")
                    .with_help(
                        "start with a letter or `_`, and go on with letters, digits, `_` and `-`",
                    ),
            );
            return None;
        }
        Some(())
    }

    fn add(&mut self, mut block: Block) -> Option<()> {
        self.check_name(block.address.name(), block.span())?;
        if let Some(first) = self.stack.block(&block.address) {
            self.problems.push(duplicate(
                &format!("`{}`", block.address),
                block.span(),
                first.span(),
            ));
            return None;
        }
        self.problems
            .extend(block.body.nested("backend").filter_map(check_backend_type));
        for gate in block.body.nested("gate") {
            let after = self.constant_texts(gate, "after");
            block.gates.push(GateDeclaration {
                subject: gate.name().to_owned(),
                span: gate.header.clone(),
                after,
            });
        }
        self.stack
            .positions
            .insert(block.address.clone(), self.stack.blocks.len());
        self.stack.blocks.push(block);
        Some(())
    }

    fn locals(&mut self, file: &Arc<SourceFile>, block: structure::Block) -> Option<()> {
        self.problems.keep(check_labels(file, &block, &[]))?;
        let rule = schema::LOCAL.rule("value")?;
        for item in block.body {
            let attribute = match item {
                Structure::Attribute(attribute) => attribute,
                Structure::Block(nested) => {
                    let help = format!("write {} = {{ … }}", nested.ident.as_str());
                    let problem = Diagnostic::error("`locals` holds no blocks")
                        .at(&header(file, &nested), "");
                    self.problems.push(problem.with_help(help));
                    continue;
                }
            };
            let address = BlockAddress::Local(attribute.key.as_str().to_owned());
            let (whole, name_span) = (Span::of(file, &attribute), Span::of(file, &attribute.key));
            let body = Body {
                schema: &schema::LOCAL,
                keyword: schema::LOCAL.keyword.to_owned(),
                labels: Vec::new(),
                header: name_span.clone(),
                arguments: vec![Argument {
                    name: rule.name.to_owned(),
                    name_span,
                    rule,
                    expr: Expr::new(file, attribute.value),
                }],
                blocks: Vec::new(),
                misspelt: Vec::new(),
            };
            self.add(Block::new(address, body, whole));
        }
        Some(())
    }

    fn variable(&mut self, file: &Arc<SourceFile>, block: structure::Block) -> Option<()> {
        let body = self.body(file, block, &schema::VARIABLE)?;
        let name = body.name().to_owned();
        self.check_name(&name, &body.header)?;
        if let Some(first) = self.stack.variables.get(&name) {
            self.problems.push(duplicate(
                &format!("`var.{name}`"),
                &body.header,
                &first.span,
            ));
            return None;
        }
        let constraint = body
            .expr("type")
            .and_then(|expr| self.problems.keep(Constraint::parse(expr)));
        let variable = Variable {
            parses_text: constraint.as_ref().is_some_and(Variable::is_complex),
            constraint: constraint.unwrap_or_else(Constraint::any),
            default: body.expr("default").cloned(),
            description: self.constant_text(&body, "description"),
            // A mark that could not be read must not leave the value open to view.
            sensitive: self
                .constant_flag(&body, "sensitive")
                .unwrap_or(body.expr("sensitive").is_some()),
            nullable: self.constant_flag(&body, "nullable").unwrap_or(true),
            references: Vec::new(),
            span: body.header,
            validations: body.blocks,
        };
        self.stack.variables.insert(name, variable);
        Some(())
    }

    fn environment(&mut self, file: &Arc<SourceFile>, block: structure::Block) -> Option<()> {
        let body = self.body(file, block, &schema::ENVIRONMENT)?;
        if let Some(first) = self
            .stack
            .environments
            .iter()
            .find(|other| other.pattern() == body.name())
        {
            self.problems
                .push(duplicate(&body.title(), &body.header, first.span()));
            return None;
        }
        self.stack
            .environments
            .push(self.problems.keep(Environment::new(body))?);
        Some(())
    }

    fn backend(&mut self, file: &Arc<SourceFile>, block: structure::Block) -> Option<()> {
        let body = self.body(file, block, &schema::BACKEND)?;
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

    fn removed(&mut self, file: &Arc<SourceFile>, mut block: structure::Block) -> Option<()> {
        let kind = self.kind(file, &block, &StageKind::ALL, StageKind::as_str)?;
        let whole = Span::of(file, &block);
        // A task's own `destroy` is a command. To give one is to ask for it to be run.
        let has_command = kind == StageKind::Task
            && block
                .body
                .get_attribute("destroy")
                .is_some_and(|a| !a.value.is_bool());
        let flag = if has_command {
            None
        } else {
            block.body.remove_attribute("destroy")
        };
        let body = Body::decode(file, block, schema::stage(kind), &mut self.problems);
        body.check_nested_required(&mut self.problems);
        let destroys = match flag {
            Some(flag) => self
                .flag("destroy", &Expr::new(file, flag.value))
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
        if destroys && kind == StageKind::Terraform {
            body.check_required(&mut self.problems);
        }
        let block = Block::new(
            BlockAddress::Removed(kind, body.name().to_owned()),
            body,
            whole,
        );
        self.add(Block {
            removal_destroys: Some(destroys),
            ..block
        })
    }
}

fn unknown_block(keyword: &str, span: &Span) -> Diagnostic {
    let help = match keyword {
        "resource" | "provider" | "module" | "import" => {
            "this belongs in a Terraform module, which a `terraform \"NAME\" { source = … }` block then runs".to_owned()
        }
        _ => format!("the blocks are {}", schema::TOP_LEVEL.join(", ")),
    };
    Diagnostic::error(format!("unknown block `{keyword}`"))
        .at(span, "")
        .with_help(help)
        .suggest(keyword, schema::TOP_LEVEL)
}

/// A type that is unlike every known one may be new, so it is left to Terraform.
fn check_backend_type(backend: &Body) -> Option<Diagnostic> {
    const KNOWN: [&str; 13] = [
        "s3",
        "gcs",
        "azurerm",
        "consul",
        "cos",
        "http",
        "inmem",
        "kubernetes",
        "local",
        "oci",
        "oss",
        "pg",
        "remote",
    ];
    let name = backend.name();
    if KNOWN.contains(&name) {
        return None;
    }
    let message = format!("unknown backend type {name:?}");
    let is_slip = !is_name(name) || did_you_mean(name, KNOWN).is_some();
    let problem = if is_slip {
        Diagnostic::error(message)
    } else {
        Diagnostic::warning(message)
    };
    Some(
        problem
            .at(&backend.header, "")
            .with_help(format!("the usual ones are {}", KNOWN.join(", ")))
            .suggest(name, KNOWN),
    )
}
