//! Finds what each block refers to, and reports the references that name nothing.

use crate::stack::kinds::terraform::{additions, sharing};
use std::collections::HashSet;
use std::sync::LazyLock;

use hcl::edit::expr::Expression;

use super::attributes::{check_attribute, reads, translation};
use super::traversal::{Written, written_in};
use crate::eval::as_variable;
use crate::stack::address::{BlockAddress, DataKind, StageKind};
use crate::stack::configure::shape::needed_early;
use crate::stack::kinds::terraform::schema::gate;
use crate::stack::model::body::{Argument, Body, literal_entries};
use crate::stack::model::stack::{Block, Reads, Reference, Stack, Via};
use crate::stack::schema::rule::{Needed, Rule, Shape};
use crate::stack::schema::values::variable;
use crate::stack::schema::{backend, common, provider};
use crate::syntax::{Diagnostic, Diagnostics, Expr, Span, StartKey, did_you_mean};

/// The names that a reference can start with.
static ROOTS: LazyLock<Vec<&str>> = LazyLock::new(|| {
    let values = ["var", "local", "each", "stack", "stage", "cluster"];
    let stages = StageKind::ALL.map(StageKind::as_str);
    [&values[..], &stages, &["tunnel", "data"]].concat()
});

/// A suggestion has to look at every name, so only the first mistakes get one.
const MOST_SUGGESTIONS: usize = 100;

/// Where an expression stands, which decides what is in scope.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Position {
    /// A default, or an `environment` block.
    BeforeVariables,
    Validation,
    OutsideStage,
    /// `for_each` or `enabled`.
    Instances,
    StackBackend,
    Stage {
        keyed: bool,
    },
}

/// Whether a stage has the `each` that a default reads is found out when it is evaluated.
const DEFAULTS: Position = Position::Stage { keyed: true };

struct Linker<'a> {
    stack: &'a Stack,
    problems: &'a mut Diagnostics,
    rejected: HashSet<StartKey>,
    found: Vec<Reference>,
}

pub(super) fn link(stack: &mut Stack, problems: &mut Diagnostics) {
    let mut linker = Linker {
        stack,
        problems,
        rejected: HashSet::new(),
        found: Vec::new(),
    };
    for environment in &stack.environments {
        let position = Position::BeforeVariables;
        linker.body(&environment.body, position, None, &Via::Stage);
    }
    let of_variables = stack.variables.values().map(|variable| {
        if let Some(default) = &variable.default {
            let (position, rule) = (Position::BeforeVariables, &variable::DEFAULT);
            linker.expr(default, position, rule, rule.name, &Via::Stage);
        }
        for validation in &variable.validations {
            linker.body(validation, Position::Validation, None, &Via::Stage);
        }
        std::mem::take(&mut linker.found)
    });
    let of_variables: Vec<_> = of_variables.collect();
    if let Some(backend) = &stack.backend {
        let within = Some(backend::SCHEMA.keyword);
        linker.body(backend, Position::StackBackend, within, &Via::Stage);
    }
    let of_backend = std::mem::take(&mut linker.found);
    let of_providers = stack.providers.iter().map(|body| {
        linker.provider(body, Position::StackBackend);
        std::mem::take(&mut linker.found)
    });
    let of_providers: Vec<_> = of_providers.collect();
    // A mistake in a default counts even if no stage takes that default.
    for defaults in &stack.defaults {
        linker.body(defaults, DEFAULTS, None, &Via::Stage);
    }
    linker.found.clear();
    let of_blocks: Vec<_> = stack
        .blocks
        .iter()
        .map(|block| linker.block(block, &of_backend))
        .collect();

    stack.rejected = linker.rejected;
    for (variable, references) in stack.variables.values_mut().zip(of_variables) {
        variable.references = references;
    }
    for (block, references) in stack.blocks.iter_mut().zip(of_blocks) {
        block.references = references;
    }
    sharing::offer(stack, &of_providers);
}

impl Linker<'_> {
    fn block(&mut self, block: &Block, of_backend: &[Reference]) -> Vec<Reference> {
        let position = match block.address {
            BlockAddress::Stage(..) | BlockAddress::Removed(..) => Position::Stage {
                keyed: block.is_keyed(),
            },
            _ => Position::OutsideStage,
        };
        self.body(&block.body, position, None, &Via::Stage);
        additions::check_file_names(&block.body, self.problems);
        let takes_backend = block.body.schema.nested(backend::SCHEMA.keyword).is_some();
        if takes_backend && block.body.nested(&backend::SCHEMA).next().is_none() {
            let (own, others): (Vec<_>, _) = of_backend
                .iter()
                .cloned()
                .partition(|r| r.target == block.address);
            self.found.extend(others);
            self.problems.extend(own.first().map(|reference| {
                Diagnostic::error(format!(
                    "`{}` cannot keep its state in a backend that it makes",
                    block.address
                ))
                .at(&reference.span, "the stack's backend reads it here")
                .at(block.span(), "")
                .with_help("give this stage a backend of its own, such as `backend \"local\" {}`")
            }));
        }
        std::mem::take(&mut self.found)
    }

    /// `within` is the nested block, if any, whose name a [`Reference`] gives as its argument.
    fn body(&mut self, body: &Body, position: Position, within: Option<&str>, via: &Via) {
        let all = body.arguments.iter();
        for (argument, expr) in all.flat_map(|it| it.exprs().map(move |expr| (it, expr))) {
            let before = self.found.len();
            let (name, rule) = (within.unwrap_or(&argument.name), argument.rule);
            let is_default = (argument.default_expr()).is_some_and(|it| std::ptr::eq(it, expr));
            let position = if is_default { DEFAULTS } else { position };
            if rule.shape == Shape::Dependencies {
                self.check_dependencies(expr);
            }
            match rule.needed {
                Needed::AtLoad => {}
                Needed::ForInstances => self.expr(expr, Position::Instances, rule, name, via),
                Needed::BeforeRun | Needed::InTurn => self.expr(expr, position, rule, name, via),
            }
            let added = self.found.get_mut(before..).unwrap_or_default();
            if rule.per_entry {
                assign_inputs(added, expr);
            }
            if rule.needed == Needed::BeforeRun {
                self.problems.extend(too_late(argument, added));
            }
        }
        let mut gates = 0;
        for nested in &body.blocks {
            if nested.schema.keyword == gate::SCHEMA.keyword {
                self.body(nested, position, None, &Via::Gate(gates));
                gates += 1;
            } else if std::ptr::eq(nested.schema, &provider::SCHEMA) {
                additions::check_provider(nested, self.problems);
                self.provider(nested, position);
            } else {
                self.body(nested, position, within.or(Some(&nested.keyword)), via);
            }
        }
    }

    fn provider(&mut self, body: &Body, position: Position) {
        let via = Via::Input(additions::variable_of(body));
        self.body(body, position, Some(provider::SCHEMA.keyword), &via);
    }

    fn check_dependencies(&mut self, expr: &Expr) {
        let problem = |span: &Span, help| {
            Diagnostic::error("`depends_on` must be a list of blocks")
                .at(span, "")
                .with_help(help)
        };
        let Expression::Array(items) = expr.node() else {
            let help = "write it out: depends_on = [terraform.network, helm.vault]";
            return self.problems.push(problem(&expr.span(), help));
        };
        for item in items {
            let help = match as_variable(item).map(|(root, _)| root.as_str()) {
                Some("var" | "each" | "stack" | "stage") => {
                    "this is known from the start, so there is nothing to wait for"
                }
                Some(_) => continue,
                None if item.is_str() => "remove the quotes",
                None => "name a block, such as terraform.network",
            };
            self.problems
                .push(problem(&Span::of(expr.file(), item), help));
        }
    }

    fn expr(&mut self, expr: &Expr, position: Position, rule: &Rule, argument: &str, via: &Via) {
        for written in written_in(expr) {
            match self.target(&written, position) {
                Ok(None) => {}
                Ok(Some((target, reads))) => self.found.push(Reference {
                    target,
                    reads,
                    via: via.clone(),
                    argument: argument.to_owned(),
                    span: written.span,
                    optional: written.optional,
                    purpose: rule.purpose,
                }),
                Err(problem) => {
                    self.rejected.insert(written.span.start_key());
                    self.problems
                        .extend(problem.map(|problem| problem.at(&written.span, "")));
                }
            }
        }
    }

    /// Gives `Ok(None)` for a name that is not a block, such as a variable. Gives `Err(None)` for a
    /// missing name that an unreadable file may declare.
    fn target(
        &self,
        written: &Written,
        position: Position,
    ) -> Result<Option<(BlockAddress, Reads)>, Option<Diagnostic>> {
        let root = written.root.as_str();
        if let Some(problem) = translation(self.stack, written) {
            return Err(Some(problem));
        }
        if !ROOTS.contains(&root) {
            return Err(Some(self.unknown_root(written)));
        }
        check_in_scope(root, position)?;
        let name = |position| {
            written.name(position).map(str::to_owned).ok_or_else(|| {
                let labels = if root == "data" { "KIND.NAME" } else { "NAME" };
                Diagnostic::error(format!("`{root}` is not a value by itself"))
                    .with_help(format!("write {root}.{labels}"))
            })
        };
        let first = name(0)?;

        let (address, used) = match (root, StageKind::from_keyword(root)) {
            (_, Some(kind)) => (BlockAddress::Stage(kind, first), 1),
            ("stack" | "stage" | "each", _) => {
                let own = common::BUILT_IN.iter().filter(|it| it.0 == root);
                check_attribute(root, &first, &Vec::from_iter(own.map(|it| it.1)))?;
                return Ok(None);
            }
            ("var", _) if self.stack.variables.contains_key(&first) => return Ok(None),
            ("var", _) => return Err(self.undeclared(&format!("var.{first}"), &first)),
            ("local", _) => (BlockAddress::Local(first), 1),
            ("cluster", _) => (BlockAddress::Cluster(first), 1),
            ("tunnel", _) => (BlockAddress::Tunnel(first), 1),
            _ => {
                let kind = DataKind::from_keyword(&first).ok_or_else(|| {
                    let kinds = DataKind::ALL.map(DataKind::as_str);
                    Diagnostic::error(format!("unknown kind of data `{first}`"))
                        .with_help(format!("the kinds are {}", kinds.join(", ")))
                        .suggest(&first, kinds)
                })?;
                (BlockAddress::Data(kind, name(1)?), 2)
            }
        };
        let Some(block) = self.stack.block(&address) else {
            if self.stack.is_removed(&address) {
                let message = format!("`{address}` is removed, so nothing can refer to it");
                return Err(Some(Diagnostic::error(message)));
            }
            return Err(self.undeclared(&address.to_string(), address.name()));
        };
        let reads = reads(block, written.parts.get(used..).unwrap_or_default())?;
        Ok(Some((address, reads)))
    }

    /// The address and the name of all that can be referred to.
    fn declared(&self) -> impl Iterator<Item = (String, &str)> {
        let variables = self.stack.variables.keys();
        let variables = variables.map(|name| (format!("var.{name}"), name.as_str()));
        let blocks = self.stack.blocks.iter().map(Block::address);
        let blocks = blocks.filter(|address| {
            !matches!(address, BlockAddress::Output(_) | BlockAddress::Removed(..))
        });
        let all = variables.chain(blocks.map(|address| (address.to_string(), address.name())));
        all.take_while(|_| self.rejected.len() < MOST_SUGGESTIONS)
    }

    fn undeclared(&self, address: &str, name: &str) -> Option<Diagnostic> {
        if self.stack.may_have_lost(name) {
            return None;
        }
        let problem = Diagnostic::error(format!("`{address}` is not declared"));
        // Names alone are compared, or the shared `terraform.` would make every stage seem close.
        let prefix = address.strip_suffix(name).unwrap_or_default();
        let siblings = self
            .declared()
            .filter(|(address, name)| address.strip_suffix(name) == Some(prefix));
        let close = did_you_mean(name, siblings.map(|(_, name)| name))
            .map(|close| format!("{prefix}{close}"));
        Some(match close.or_else(|| self.same_name(name)) {
            Some(close) => problem.with_help(format!("did you mean `{close}`?")),
            None => problem,
        })
    }

    fn same_name(&self, name: &str) -> Option<String> {
        self.declared()
            .find(|(_, other)| *other == name)
            .map(|(address, _)| address)
    }

    fn unknown_root(&self, written: &Written) -> Diagnostic {
        let root = written.root.as_str();
        let problem = Diagnostic::error(format!("unknown name `{root}`"));
        let help = match root {
            "path" => "paths are relative to this file; `stack.root` is the stack's folder",
            "count" => "use `for_each` with `each.key`",
            "output" => "an output cannot be read inside the stack; name the value in `locals`",
            "env" => "an environment variable is env(\"NAME\")",
            "variable" | "variables" => "a variable is var.NAME",
            _ => &match self.same_name(root) {
                Some(address) => format!("did you mean `{address}`?"),
                None if written.parts.is_empty() => {
                    format!(
                        "text needs quotes, and `${{` inside quotes is written `$${{`: \"{root}\""
                    )
                }
                None => {
                    return problem
                        .with_help(format!("a reference starts with {}", ROOTS.join(", ")))
                        .suggest(root, ROOTS.iter());
                }
            },
        };
        problem.with_help(help)
    }
}

/// The names that a reference can start with there.
pub fn roots_in_scope(position: Position) -> impl Iterator<Item = &'static str> {
    (ROOTS.iter().copied()).filter(move |root| check_in_scope(root, position).is_ok())
}

fn check_in_scope(root: &str, position: Position) -> Result<(), Diagnostic> {
    let help = match (root, position) {
        ("stack", _) | ("each", Position::Stage { keyed: true } | Position::StackBackend) => {
            return Ok(());
        }
        (_, Position::BeforeVariables) => {
            "a default and an `environment` block can only use `stack.*` and functions"
        }
        ("var" | "local", _) | ("stage", Position::Stage { .. } | Position::StackBackend) => {
            return Ok(());
        }
        (_, Position::Validation) => {
            "a validation runs before any stage, so it can only use variables and locals"
        }
        ("each" | "stage", Position::Instances) => {
            "`for_each` and `enabled` decide which instances there are; to leave one out, filter `for_each` with `if`"
        }

        ("each", _) => "it exists only in a stage with `for_each`",
        ("stage", _) => "it exists only in a stage, in `defaults` and in `backend`",
        _ => return Ok(()),
    };
    Err(Diagnostic::error(format!("`{root}` cannot be used here")).with_help(help))
}

fn assign_inputs(references: &mut [Reference], inputs: &Expr) {
    let mut entries = literal_entries(inputs);
    entries.sort_by_key(|(_, span)| span.range().start);
    for reference in references {
        let start = reference.span.range().start;
        let entry = entries.get(entries.partition_point(|(_, span)| span.range().end <= start));
        if let Some((name, _)) = entry.filter(|(_, span)| span.range().contains(&start)) {
            reference.via = Via::Input(name.clone());
        }
    }
}

fn too_late(argument: &Argument, references: &[Reference]) -> Option<Diagnostic> {
    let late = references
        .iter()
        .find(|reference| matches!(reference.target, BlockAddress::Stage(..)))?;
    Some(needed_early(&argument.name, &late.span))
}
