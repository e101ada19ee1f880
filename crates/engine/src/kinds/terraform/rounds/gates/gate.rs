//! Gates: a provider, module or resource that must not be planned until others are applied.

use stack_hcl_parse::syntax::Span;
use stack_hcl_parse::terraform::{ModuleTree, NodeId, NodeKind, NodeSet};

use super::explanation::{Explanation, Form, Step, listed, subjects_phrase};
use super::providers::may_start_server;
use super::route;
use crate::plan::{GateKind, Reason};

#[derive(Clone, Debug)]
pub(crate) struct Gate {
    /// A provider; for a declared gate also a module's `Call` or a resource.
    pub subject: NodeId,
    /// The managed and opaque nodes that it waits for, however indirectly.
    pub dependencies: NodeSet,
    /// The dependencies with no other managed resource between, and the implicit and declared ones.
    pub direct: NodeSet,
    /// The dependencies of which every change closes it: those that its `gate` block lists, and
    /// those that write a file that it reads.
    pub awaited: NodeSet,
    /// The resources that finish only beside its users, and so count among them.
    pub alongside: NodeSet,
    /// The other blocks of the stack that its `gate` block waits for.
    pub outside: Vec<String>,
    /// What makes it a gate. Its `gate` block comes first.
    pub signs: Vec<Evidence>,
    /// The position of its `gate` block.
    pub declared: Option<usize>,
    /// All that must not be planned while it is closed.
    pub users: NodeSet,
    /// Its `gate` block, or else its subject.
    pub span: Span,
    /// Whether the source leaves no doubt. This is for reports: every gate has to be obeyed.
    pub certain: bool,
}

/// Nodes, each with the span that leads to it.
pub(crate) type Chain = Vec<(NodeId, Span)>;

/// How a gate was found.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Link {
    Reference,
    File,
    DependsOn,
    /// All users of a Kubernetes provider refer to a cluster that the provider does not.
    Cluster,
    Declared,
}

/// One sign that a subject has to wait.
#[derive(Clone, Debug)]
pub(crate) struct Evidence {
    pub link: Link,
    pub direct: NodeSet,
    /// The steps from the subject that no reference makes: to the writers of files, to what `after`
    /// lists, or to a user.
    pub starts: Chain,
    pub certain: bool,
}

impl Gate {
    pub(crate) fn new(subject: NodeId, evidence: Evidence, span: Span) -> Self {
        Self {
            subject,
            dependencies: NodeSet::new(),
            direct: evidence.direct.clone(),
            awaited: NodeSet::new(),
            alongside: NodeSet::new(),
            outside: Vec::new(),
            declared: None,
            users: NodeSet::new(),
            span,
            certain: evidence.certain,
            signs: vec![evidence],
        }
    }

    pub(super) fn add(&mut self, sign: Evidence) {
        self.direct.extend(&sign.direct);
        self.certain |= sign.certain;
        self.signs.push(sign);
    }

    pub(super) fn is_declared_on(&self, subject: NodeId) -> bool {
        self.declared.is_some() && self.subject == subject
    }

    /// Why its users wait. It names a dependency that is `pending`, if any is.
    pub(crate) fn explanation(&self, tree: &ModuleTree, pending: &NodeSet) -> Explanation {
        let ends = route::still_pending(&self.direct, pending);
        let sign = self.signs.iter().find(|it| !it.direct.is_disjoint(&ends));
        let (form, steps) = sign.map_or((Form::Declared, Vec::new()), |sign| {
            sign.steps(tree, self.subject, &(&sign.direct & &ends), pending)
        });
        let mut explanation = Explanation::new(tree, form, self.subject, steps);
        explanation.outside.clone_from(&self.outside);
        if form == Form::Declared {
            explanation.span = self.span.clone();
        }
        explanation
    }

    /// Why the resources in `alongside` wait, if there are any.
    pub(crate) fn alongside_reason(&self, tree: &ModuleTree) -> Option<Reason> {
        let names = Vec::from_iter(self.alongside.iter().map(|id| tree.label(*id)));
        (!names.is_empty()).then(|| Reason {
            kind: GateKind::Declared,
            message: format!(
                "the `gate` block on {} applies {} alongside its users",
                subjects_phrase(tree, &[self.subject]),
                listed(&names, "and")
            ),
            location: Some((&self.span).into()),
        })
    }
}

impl Evidence {
    /// The way from `subject` to one of `ends`, which are among its `direct`.
    fn steps(
        &self,
        tree: &ModuleTree,
        subject: NodeId,
        ends: &NodeSet,
        pending: &NodeSet,
    ) -> (Form, Vec<Step>) {
        let leads_there = |(id, _): &&(NodeId, Span)| !tree.upstream([*id]).is_disjoint(ends);
        let start = (self.starts.iter().find(|(id, _)| ends.contains(id)))
            .or_else(|| self.starts.iter().find(leads_there));
        let from = start.map_or(subject, |(id, _)| *id);
        let (form, route) = match self.link {
            Link::Reference => (Form::Reference, route::by_value(tree, from, None, ends)),
            Link::Cluster => (Form::Cluster, route::by_value(tree, from, None, ends)),
            Link::File => (Form::File, Vec::new()),
            Link::Declared => (Form::Declared, Vec::new()),
            Link::DependsOn => {
                // What the users name may be a mere pause after the server.
                let mut servers = route::still_pending(&tree.upstream(ends.clone()), pending);
                servers.retain(|id| tree.node(*id).is_applied() && may_start_server(tree, *id));
                let ends = if servers.is_empty() { ends } else { &servers };
                let form = match tree.node(from).kind {
                    NodeKind::Opaque => Form::GuessedUsers,
                    _ => Form::Users,
                };
                (form, route::by_depends_on(tree, from, ends))
            }
        };
        let steps = start.map(Step::to).into_iter();
        (
            form,
            steps.chain(route.into_iter().map(Step::from)).collect(),
        )
    }
}

/// Why what is behind `gate` has to wait.
pub(crate) fn reason(tree: &ModuleTree, gate: &Gate) -> Reason {
    gate.explanation(tree, &gate.dependencies).reason(tree)
}
