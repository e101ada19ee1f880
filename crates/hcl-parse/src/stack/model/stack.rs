//! A stack as it is written: its blocks and their references, with nothing evaluated.

use super::damage::Damage;
use crate::stack::schema::provider;
use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
use std::fmt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::body::Body;
use super::environment::Environment;
use super::policy::Policy;
use crate::eval::Constraint;
use crate::stack::address::{BlockAddress, StageAddress};
use crate::stack::config::{DeclaredGate, GateDeclaration};
use crate::stack::schema::purpose::Purpose;
use crate::stack::schema::stage::FOR_EACH;
use crate::syntax::{Diagnostic, Expr, SourceFile, Span, StartKey};
use crate::terraform::Engine;

#[derive(Default)]
pub struct Stack {
    pub(crate) root: PathBuf,
    pub(crate) name: String,
    /// The name is written in the file, and is not just the folder's.
    pub(crate) is_named: bool,
    pub(crate) implicit: bool,
    pub(crate) passthrough: Option<Passthrough>,
    pub(crate) files: Vec<Arc<SourceFile>>,
    pub(crate) engine: Option<Engine>,
    pub(crate) ledger: Option<(String, Span)>,
    pub(crate) backend: Option<Body>,
    /// The `defaults` blocks. The body of each stage already holds what it takes from them.
    pub(crate) defaults: Vec<Body>,
    pub(crate) variables: BTreeMap<String, Variable>,
    /// The top-level `provider` blocks. The body of each stage holds those that it may use.
    pub(crate) providers: Vec<Body>,
    pub(crate) environments: Vec<Environment>,
    pub(crate) moves: Vec<Moved>,
    pub(crate) policies: Vec<Policy>,
    pub(crate) blocks: Vec<Block>,
    pub(crate) positions: HashMap<BlockAddress, usize>,
    /// A file could not be read, so a name that is missing may be declared there.
    pub(crate) incomplete: bool,
    pub(crate) unread: Vec<Diagnostic>,
    pub(crate) damage: Damage,
    /// The references that were found to be mistakes at load. They evaluate to unknown, so that
    /// none is reported twice.
    pub(crate) rejected: HashSet<StartKey>,
}

impl Stack {
    /// The folder of the stack file: absolute, with links resolved.
    pub fn root(&self) -> &Path {
        &self.root
    }

    /// The stack file, then those that it includes.
    pub fn files(&self) -> &[Arc<SourceFile>] {
        &self.files
    }

    /// Why each included file that is not among [`Self::files`] could not be read.
    pub fn unread(&self) -> &[Diagnostic] {
        &self.unread
    }

    /// Whether one of [`Self::files`] could be read only in part.
    #[doc(hidden)]
    pub fn has_syntax_errors(&self) -> bool {
        !self.damage.errors.is_empty()
    }

    /// Whether the stack file itself could, whatever those that it includes are like.
    #[doc(hidden)]
    pub fn has_broken_main_file(&self) -> bool {
        let first = self.damage.blocks.first().zip(self.files.first());
        first.is_some_and(|(block, main)| Arc::ptr_eq(block.span.file(), main))
    }

    /// Whether `problem` may be no more than a result of a syntax error, which is reported itself.
    #[doc(hidden)]
    pub fn follows_from_syntax_error(&self, problem: &Diagnostic) -> bool {
        self.damage.may_cause(problem)
    }

    /// Whether any of the stack's files has that text in it.
    pub(crate) fn mentions(&self, text: &str) -> bool {
        self.files.iter().any(|file| file.text().contains(text))
    }

    /// Whether `name` may be declared in text that could not be read.
    pub(crate) fn may_have_lost(&self, name: &str) -> bool {
        self.incomplete || self.damage.may_declare(name)
    }

    pub fn name(&self) -> &str {
        &self.name
    }

    /// The name, if it is the same in every clone.
    #[doc(hidden)]
    pub fn declared_name(&self) -> Option<&str> {
        self.is_named.then_some(&self.name)
    }

    /// Whether `-e` takes that name.
    #[doc(hidden)]
    pub fn takes_environment(&self, name: &str) -> bool {
        super::environment::choose(&self.environments, Some(name)).is_ok()
    }

    /// Whether the block has `passthrough = true`, as the one stage of a folder with no stack file has.
    #[doc(hidden)]
    pub fn passes_through_to(&self, block: &BlockAddress) -> bool {
        self.passthrough
            .as_ref()
            .is_some_and(|it| it.stage == *block)
    }

    /// Whether this is a folder of Terraform files with no stack file.
    pub fn is_implicit(&self) -> bool {
        self.implicit
    }

    /// The `ledger` of the `stack` block. An environment may have another: see [`Self::ledger_of`].
    pub fn ledger(&self) -> Option<(&str, &Span)> {
        self.ledger.as_ref().map(|(url, span)| (url.as_str(), span))
    }

    /// The environment's own `ledger`, or else the stack's.
    pub fn ledger_of(&self, environment: &str) -> Option<(&str, &Span)> {
        let declared = super::environment::choose(&self.environments, Some(environment));
        let own = declared.ok().flatten().and_then(Environment::ledger);
        own.or(self.ledger())
    }

    /// In source order.
    pub fn blocks(&self) -> &[Block] {
        &self.blocks
    }

    pub fn block(&self, address: &BlockAddress) -> Option<&Block> {
        self.blocks.get(*self.positions.get(address)?)
    }

    /// Whether a `removed` block names the stage at `address`.
    pub(crate) fn is_removed(&self, address: &BlockAddress) -> bool {
        matches!(address, BlockAddress::Stage(kind, name)
            if self.block(&BlockAddress::Removed(*kind, name.clone())).is_some())
    }

    pub fn environments(&self) -> &[Environment] {
        &self.environments
    }

    #[doc(hidden)]
    pub fn policies(&self) -> &[Policy] {
        &self.policies
    }

    pub fn moves(&self) -> &[Moved] {
        &self.moves
    }
}

impl fmt::Debug for Stack {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Stack")
            .field("name", &self.name)
            .field("blocks", &self.blocks)
            .finish_non_exhaustive()
    }
}

/// A block that others can refer to or that can refer to them, such as a stage, a local or a data
/// source.
#[derive(Clone)]
pub struct Block {
    pub(crate) address: BlockAddress,
    pub(crate) body: Body,
    pub(crate) whole: Span,
    pub(crate) references: Vec<Reference>,
    /// The shared providers that its module does not use, and that need nothing but locals.
    pub(crate) spare_providers: Vec<Body>,
    /// The shared providers that read what this stage does not wait for.
    pub(crate) withheld_providers: Vec<Body>,
    pub(crate) gates: Vec<GateDeclaration>,
    /// The `alongside` of each gate.
    pub(crate) alongside: Vec<Vec<(String, Span)>>,
    pub(crate) removal_destroys: Option<bool>,
    pub(crate) labels: Vec<String>,
}

impl Block {
    pub(crate) fn new(address: BlockAddress, body: Body, whole: Span) -> Self {
        Self {
            address,
            body,
            whole,
            references: Vec::new(),
            spare_providers: Vec::new(),
            withheld_providers: Vec::new(),
            gates: Vec::new(),
            alongside: Vec::new(),
            removal_destroys: None,
            labels: Vec::new(),
        }
    }

    pub fn address(&self) -> &BlockAddress {
        &self.address
    }

    /// The header.
    pub fn span(&self) -> &Span {
        &self.body.header
    }

    /// Every target is a block of this stack.
    pub fn references(&self) -> &[Reference] {
        &self.references
    }

    /// A stage's `labels`, sorted.
    pub fn labels(&self) -> &[String] {
        &self.labels
    }

    pub fn gates(&self) -> &[GateDeclaration] {
        &self.gates
    }

    #[doc(hidden)]
    pub fn declared_gates(&self) -> Vec<DeclaredGate> {
        let waits_for = |position| {
            let references = self.references.iter();
            let targets = references.filter(|it| it.via == Via::Gate(position));
            let blocks = targets.filter(|it| !matches!(it.target, BlockAddress::Local(_)));
            let names = BTreeSet::from_iter(blocks.map(|it| it.target.to_string()));
            names.into_iter().collect()
        };
        (self.gates.iter().zip(&self.alongside).enumerate())
            .map(|(position, (declaration, alongside))| DeclaredGate {
                declaration: declaration.clone(),
                alongside: alongside.clone(),
                waits_for: waits_for(position),
            })
            .collect()
    }

    /// The names of the `provider` blocks that a stage may use, wherever they are written.
    #[doc(hidden)]
    pub fn provider_names(&self) -> impl Iterator<Item = &str> {
        self.body.nested(&provider::SCHEMA).map(Body::name)
    }

    pub fn has_for_each(&self) -> bool {
        self.is_keyed()
    }

    /// A `removed` block's `destroy`.
    pub fn removal_destroys(&self) -> Option<bool> {
        self.removal_destroys
    }

    pub fn source_text(&self) -> &str {
        self.whole.text()
    }

    /// Whether it has `for_each`.
    pub fn is_keyed(&self) -> bool {
        self.body.argument(&FOR_EACH).is_some()
    }
}

impl fmt::Debug for Block {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(&self.address, f)
    }
}

#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Reference {
    pub target: BlockAddress,
    pub reads: Reads,
    pub via: Via,
    /// The argument, or the nested block, that holds it: `inputs`, `depends_on`, `backend`.
    pub argument: String,
    pub span: Span,
    /// Inside `try` or `can`, so what it reads may be missing.
    pub optional: bool,
    pub(crate) purpose: Purpose,
}

impl Reference {
    /// What the argument that holds the reference is for.
    #[doc(hidden)]
    pub fn purpose(&self) -> Purpose {
        self.purpose
    }
}

/// How much of a Terraform stage is read, whatever the instance key.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Reads {
    Whole,
    Output(String),
    Resource(String),
}

/// The part of a Terraform stage that needs a reference.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Via {
    Stage,
    /// An entry of a literal `inputs` object, or the variable that holds a provider's settings.
    Input(String),
    /// The Nth `gate` block, from 0.
    Gate(usize),
}

#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Moved {
    pub from: StageAddress,
    pub to: StageAddress,
    pub span: Span,
}

pub(crate) struct Variable {
    pub span: Span,
    pub constraint: Constraint,
    /// Text from `--var` or an environment variable is an expression, not the string itself.
    pub parses_text: bool,
    pub default: Option<Expr>,
    pub description: Option<String>,
    pub sensitive: bool,
    pub nullable: bool,
    pub validations: Vec<Body>,
    /// What the validations read.
    pub references: Vec<Reference>,
}

impl Variable {
    /// Points into the block, unless the lines around `span` could show a secret default.
    pub fn locate(&self, problem: Diagnostic, span: &Span, label: &str) -> Diagnostic {
        if self.sensitive && self.default.is_some() {
            problem.with_detail(format!("{span}: {label}"))
        } else {
            problem.at(span, label)
        }
    }

    pub fn is_complex(constraint: &Constraint) -> bool {
        !constraint.ty().is_primitive()
    }
}

/// The stage with `passthrough = true`, whose module's variables are the stack's.
pub(crate) struct Passthrough {
    pub stage: BlockAddress,
    /// The module's variables that the stack file does not declare. They may be left without a
    /// value, for Terraform to find one.
    pub only_in_module: BTreeSet<String>,
    pub in_both: BTreeSet<String>,
}
