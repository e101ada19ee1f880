//! The variables, locals, outputs and calls of a module tree. They are a small part of it, so the
//! checks can keep them for every module of a stack.

use std::collections::HashMap;

use crate::eval::{Constraint, Type};
use crate::syntax::{Expr, Span};
use crate::terraform::graph::root::is_set;
use crate::terraform::graph::tree::ModuleTree;
use crate::terraform::node::{ModuleId, NodeId};
use crate::terraform::source::body::Body;
use crate::terraform::source::name::Name;

pub(crate) struct Outline {
    /// By [`ModuleId`]. `None` where a file is unread, since that may override anything.
    parts: Vec<Option<Part>>,
    /// If not, and no variable is given null, its outputs have the same types for each `Typing`.
    pub may_make_nulls: bool,
}

#[derive(Default)]
pub(super) struct Part {
    pub variables: HashMap<String, Variable>,
    pub locals: HashMap<String, Expr>,
    pub outputs: HashMap<String, Output>,
    pub children: HashMap<String, ModuleId>,
    pub validations: Vec<Validation>,
    pub call: Option<Call>,
}

pub(super) struct Variable {
    ty: Option<Expr>,
    pub default: Option<Expr>,
    pub is_nullable: bool,
    pub is_secret: bool,
}

pub(super) struct Output {
    pub ty: Option<Expr>,
    pub value: Option<Expr>,
}

pub(super) struct Validation {
    pub variable: String,
    pub condition: Expr,
    pub message: Option<Expr>,
    pub span: Span,
    /// The variables that the condition reads. `None` if it reads anything else.
    pub reads: Option<Vec<String>>,
}

pub(super) struct Call {
    pub caller: ModuleId,
    pub arguments: HashMap<String, Expr>,
    /// What holds its instances, with `count` or `for_each`.
    pub collection: Option<fn(Type) -> Type>,
}

impl Outline {
    pub fn of(tree: &ModuleTree) -> Self {
        let parts = tree.modules().map(|(id, _)| Part::of(tree, id));
        let mut files = tree.contents.iter().flat_map(|it| &it.folder.files);
        let has_nulls = |text: &str| text.contains("null") || text.contains("optional");
        Self {
            parts: parts.collect(),
            may_make_nulls: tree.modules.len() > 1 || files.any(|it| has_nulls(it.text())),
        }
    }

    pub(super) fn part(&self, module: ModuleId) -> Option<&Part> {
        self.parts.get(module.0)?.as_ref()
    }

    pub(super) fn parts(&self) -> impl Iterator<Item = (ModuleId, &Part)> {
        let all = (0..).map(ModuleId).zip(&self.parts);
        all.filter_map(|(id, part)| Some((id, part.as_ref()?)))
    }

    /// The root's variables that have a type, and that are null unless they are given a value
    /// (`true`) or can be given null (`false`).
    pub fn nullable_variables(&self) -> impl Iterator<Item = (&String, bool)> {
        let variables = self.part(ModuleId::ROOT).into_iter();
        let variables = variables.flat_map(|root| &root.variables);
        (variables.filter(|(_, it)| it.is_nullable && it.has_type()))
            .map(|(name, it)| (name, it.is_null_by_default()))
    }
}

impl Part {
    fn of(tree: &ModuleTree, module: ModuleId) -> Option<Self> {
        let contents = Some(tree.contents(module)).filter(|it| it.opaque.is_none())?;
        let about = tree.module(module);
        let call = about.parent.zip(about.call);
        let mut part = Self {
            call: call.map(|(caller, block)| Call::of(tree, caller, block)),
            ..Self::default()
        };
        for (id, declaration) in contents.declarations() {
            let body = &declaration.body;
            match &declaration.name {
                Name::Variable(name) => part.add_variable(name, body),
                Name::Local(name) => {
                    (part.locals).extend(argument(body, "value").map(|it| (name.clone(), it)));
                }
                Name::Output(name) => {
                    let (ty, value) = (argument(body, "type"), argument(body, "value"));
                    part.outputs.insert(name.clone(), Output { ty, value });
                }
                Name::Module(name) => {
                    (part.children).extend(tree.called(id).map(|it| (name.clone(), it)));
                }
                _ => {}
            }
        }
        Some(part)
    }

    fn add_variable(&mut self, name: &str, body: &Body) {
        let variable = Variable {
            ty: argument(body, "type"),
            default: argument(body, "default"),
            is_nullable: body.attribute("nullable").is_none() || is_set(body, "nullable"),
            is_secret: is_set(body, "sensitive") || is_set(body, "ephemeral"),
        };
        self.variables.insert(name.to_owned(), variable);
        let validations = body.blocks_of("validation").filter_map(|block| {
            let condition = block.body.attribute("condition")?;
            let reads = condition.references.iter().map(|it| {
                let name = it.name(0).filter(|_| it.root == "var");
                name.map(str::to_owned)
            });
            Some(Validation {
                variable: name.to_owned(),
                condition: condition.expr.clone(),
                message: argument(&block.body, "error_message"),
                span: condition.value_span.clone(),
                reads: reads.collect(),
            })
        });
        self.validations.extend(validations);
    }
}

impl Call {
    fn of(tree: &ModuleTree, caller: ModuleId, block: NodeId) -> Self {
        let all = tree.all_attributes(block).into_iter();
        let arguments: HashMap<_, _> = all.map(|it| (it.name.clone(), it.expr.clone())).collect();
        // `enabled` is OpenTofu's, in `lifecycle`, and makes the module null.
        let has_switch = (tree.declaration(block))
            .is_some_and(|it| it.body.blocks_of("lifecycle").next().is_some());
        let collection: Option<fn(Type) -> Type> = match () {
            () if arguments.contains_key("count") => Some(Type::list),
            () if arguments.contains_key("for_each") => Some(Type::map),
            () if has_switch => Some(|_| Type::Any),
            () => None,
        };
        Self {
            caller,
            arguments,
            collection,
        }
    }
}

impl Variable {
    pub fn has_type(&self) -> bool {
        let is_any = |ty: &Expr| {
            ty.node()
                .as_variable()
                .is_some_and(|it| it.as_str() == "any")
        };
        self.ty.as_ref().is_some_and(|ty| !is_any(ty))
    }

    pub fn is_null_by_default(&self) -> bool {
        self.default.as_ref().is_some_and(|it| it.node().is_null())
    }
    /// `None` if the type is written in a way that we cannot read.
    pub fn constraint(&self) -> Option<Constraint> {
        match &self.ty {
            Some(ty) => Constraint::parse(ty).ok(),
            None => Some(Constraint::any()),
        }
    }
}

fn argument(body: &Body, name: &str) -> Option<Expr> {
    Some(body.attribute(name)?.expr.clone())
}
