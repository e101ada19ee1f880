//! Says why something waits, in one sentence for all that wait in the same way.

use stack_hcl_parse::syntax::Span;
use stack_hcl_parse::terraform::{Edge, ModuleId, ModuleTree, NodeId, NodeKind, Role};

use crate::plan::{GateKind, Reason};

/// How a subject waits.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Form {
    Reference,
    File,
    /// All users of a provider wait through `depends_on`.
    Users,
    /// The same, but the users are modules that could not be read.
    GuessedUsers,
    Cluster,
    Declared,
    Count,
    ForEach,
    Import,
    Crd,
    Data,
}

#[derive(Clone, Debug)]
pub(crate) struct Explanation {
    pub form: Form,
    pub subject: NodeId,
    /// The way from the subject to one dependency.
    pub steps: Vec<Step>,
    /// What the sentence names as the cause. It may be empty.
    pub cause: String,
    /// The other blocks of the stack that the subject's `gate` block waits for.
    pub outside: Vec<String>,
    /// The reference that makes it wait.
    pub span: Span,
    detour: Option<Detour>,
}

#[derive(Clone, Debug)]
pub(crate) struct Step {
    pub node: NodeId,
    /// The reference that leads to the node.
    pub span: Span,
    pub is_depends_on: bool,
}

/// The subject reads nothing of the cause, but a value that a `depends_on` holds back.
#[derive(Clone, Debug, PartialEq)]
struct Detour {
    value: NodeId,
    /// The value itself, or the call of a module around it.
    holder: NodeId,
}

impl Step {
    /// A step that is no edge of the graph.
    pub(crate) fn to((node, span): &(NodeId, Span)) -> Self {
        Self {
            node: *node,
            span: span.clone(),
            is_depends_on: false,
        }
    }
}

impl From<&Edge> for Step {
    fn from(edge: &Edge) -> Self {
        Self {
            node: edge.to,
            span: edge.span.clone(),
            is_depends_on: edge.role == Role::DependsOn,
        }
    }
}

impl Explanation {
    pub(crate) fn new(tree: &ModuleTree, form: Form, subject: NodeId, steps: Vec<Step>) -> Self {
        let reads_value = matches!(
            form,
            Form::Reference | Form::Count | Form::ForEach | Form::Import
        );
        let wait = steps.iter().position(|step| step.is_depends_on);
        let detour = wait.filter(|_| reads_value).and_then(|wait| {
            let mut before = steps[..wait].iter().rev().map(|step| step.node);
            let holder = before.clone().next()?;
            let value = before.find(|id| tree.node(*id).kind != NodeKind::Call)?;
            Some(Detour { value, holder })
        });
        let wait = wait.map(|at| &steps[at]);
        let cause = wait.filter(|_| detour.is_some()).or(steps.last());
        let span = wait.or(steps.first()).map(|step| &step.span);
        Self {
            form,
            subject,
            cause: cause.map(|step| tree.label(step.node)).unwrap_or_default(),
            outside: Vec::new(),
            span: span.unwrap_or(&tree.node(subject).span).clone(),
            detour,
            steps,
        }
    }

    pub(crate) fn reason(&self, tree: &ModuleTree) -> Reason {
        self.reason_with(tree, &[])
    }

    /// The reason for this and `others`, which are all [like](Self::is_like) it.
    pub(crate) fn reason_with(&self, tree: &ModuleTree, others: &[&Self]) -> Reason {
        let kind = match self.form {
            _ if tree.node(self.subject).provider_type().is_some() => GateKind::Provider,
            Form::Count => GateKind::Count,
            Form::ForEach => GateKind::ForEach,
            Form::Import => GateKind::Import,
            Form::Crd => GateKind::Crd,
            Form::Data => GateKind::Data,
            _ => GateKind::Declared,
        };
        Reason {
            kind,
            message: self.sentence(tree, others),
            location: Some((&self.span).into()),
        }
    }

    /// Whether one sentence can say both.
    pub(crate) fn is_like(&self, other: &Self) -> bool {
        (self.form, &self.cause, &self.outside) == (other.form, &other.cause, &other.outside)
            && self.detour.is_some() == other.detour.is_some()
    }

    fn sentence(&self, tree: &ModuleTree, others: &[&Self]) -> String {
        let subjects = [self.subject].into_iter();
        let subjects = Vec::from_iter(subjects.chain(others.iter().map(|it| it.subject)));
        let who = subjects_phrase(tree, &subjects);
        let number = |one, many| if others.is_empty() { one } else { many };
        let cause = match &self.detour {
            None => self.cause.clone(),
            Some(detour) if others.iter().all(|it| it.detour == self.detour) => {
                detour.phrase(tree, &self.cause)
            }
            Some(_) => format!("values that wait for {} through `depends_on`", self.cause),
        };
        let sentence = match self.form {
            Form::Reference => format!("{who} {} configured from {cause}", number("is", "are")),
            Form::File => format!(
                "{who} {} a file that {cause} writes",
                number("reads", "read")
            ),
            Form::Users => format!("all that uses {who} waits for {cause} through `depends_on`"),
            Form::GuessedUsers => {
                format!("a module that may use {who} waits for {cause} through `depends_on`")
            }
            Form::Cluster => format!("all that uses {who} refers to the cluster {cause}"),
            Form::Declared => {
                let inside = [cause].into_iter().filter(|it| !it.is_empty());
                let awaited = Vec::from_iter(inside.chain(self.outside.iter().cloned()));
                let has = number(
                    "has a `gate` block that waits",
                    "have `gate` blocks that wait",
                );
                return match awaited.is_empty() {
                    true => format!(
                        "{who} {}",
                        number("waits for its `gate` block", "wait for their `gate` blocks")
                    ),
                    false => format!("{who} {has} for {}", listed(&awaited, "and")),
                };
            }
            Form::Count if others.is_empty() => format!("the count of {who} depends on {cause}"),
            Form::Count => format!("the counts of {who} depend on {cause}"),
            Form::ForEach => format!("the for_each keys of {who} depend on {cause}"),
            Form::Import if others.is_empty() => format!("the import of {who} depends on {cause}"),
            Form::Import => format!("the imports of {who} depend on {cause}"),
            Form::Crd if cause.is_empty() => {
                let needs = number("is likely to need a CRD", "are likely to need CRDs");
                format!("{who} {needs} first, which nothing in the module is seen to install")
            }
            Form::Crd => {
                let needs = number("needs a CRD", "need CRDs");
                format!("{who} {needs} that {cause} may install")
            }
            Form::Data => format!("{who} would be read before {cause} exists"),
        };
        if self.outside.is_empty() {
            return sentence;
        }
        let waits = number("its `gate` block waits", "their `gate` blocks wait");
        format!(
            "{sentence}, and {waits} for {}",
            listed(&self.outside, "and")
        )
    }
}

impl Detour {
    fn phrase(&self, tree: &ModuleTree, cause: &str) -> String {
        let through = match self.holder == self.value {
            true => "`depends_on`".to_owned(),
            false => format!("the `depends_on` of {}", tree.label(self.holder)),
        };
        let value = tree.label(self.value);
        format!("{value}, which waits for {cause} through {through}")
    }
}

/// Such as `provider vault`, `providers helm and kubernetes` or `module.m`.
pub(crate) fn subjects_phrase(tree: &ModuleTree, subjects: &[NodeId]) -> String {
    let names = Vec::from_iter(subjects.iter().map(|id| subject_name(tree, *id)));
    let is_provider = |id: &NodeId| tree.node(*id).provider_type().is_some();
    match subjects {
        [one] if is_provider(one) && tree.node(*one).module == ModuleId::ROOT => {
            format!("provider {}", listed(&names, "and"))
        }
        [_, _, ..] if subjects.iter().all(is_provider) => {
            format!("providers {}", listed(&names, "and"))
        }
        _ => listed(&names, "and"),
    }
}

/// A node's label, but a provider of the root goes by its bare name: `vault.boot`.
pub(crate) fn subject_name(tree: &ModuleTree, id: NodeId) -> String {
    let node = tree.node(id);
    match &node.kind {
        NodeKind::Provider { name, alias, .. } if node.module == ModuleId::ROOT => alias
            .as_ref()
            .map_or(name.clone(), |alias| format!("{name}.{alias}")),
        NodeKind::Import { to: Some(resource) } => tree.label(*resource),
        _ => tree.label(id),
    }
}

/// Such as `a, b and c`, or `a, b and 7 others`.
pub(crate) fn listed(names: &[String], conjunction: &str) -> String {
    match names {
        [] => String::new(),
        [only] => only.clone(),
        [a, b] => format!("{a} {conjunction} {b}"),
        [a, b, c] => format!("{a}, {b} {conjunction} {c}"),
        [a, b, rest @ ..] => format!("{a}, {b} {conjunction} {} others", rest.len()),
    }
}
