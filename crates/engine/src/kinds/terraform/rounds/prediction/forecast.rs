//! Gates that only a plan can prove, foreseen from source: unknown `count`, `for_each` and import
//! ids, objects whose CRD is missing, and data sources that are read too early.

use stack_hcl_parse::terraform::{
    Confidence, Foresight, Mode, ModuleTree, NodeId, NodeKind, NodeSet, Role, RootValues, Unknown,
};

use super::definitions::custom_resources;
use crate::kinds::terraform::rounds::gates::explanation::{Explanation, Form, Step, listed};
use crate::kinds::terraform::rounds::gates::gate::Chain;
use crate::kinds::terraform::rounds::gates::implicit::Writers;
use crate::kinds::terraform::rounds::gates::links::{Links, is_unread_module, reach};
use crate::kinds::terraform::rounds::gates::providers::only_computes;
use crate::kinds::terraform::rounds::gates::route::{self, Route};

pub(crate) struct Forecast {
    pub form: Form,
    pub subject: NodeId,
    pub causes: NodeSet,
    pub confidence: Confidence,
    /// The argument that is unknown.
    argument: Option<Role>,
    /// A data source that the argument reads, if only `depends_on` keeps it from being known.
    held_back: Option<NodeId>,
    /// The causes that write a file that the subject reads.
    written: Chain,
}

impl Forecast {
    fn new(form: Form, subject: NodeId, causes: NodeSet, confidence: Confidence) -> Self {
        Self {
            form,
            subject,
            causes,
            confidence,
            argument: None,
            held_back: None,
            written: Chain::new(),
        }
    }

    /// Why the subject waits. It names a cause that is `pending`, if any is.
    pub fn explanation(&self, tree: &ModuleTree, pending: &NodeSet) -> Explanation {
        let ends = route::still_pending(&self.causes, pending);
        let mut steps = Vec::from_iter(self.route(tree, &ends).into_iter().map(Step::from));
        if let Some(file) = self.written.iter().find(|(id, _)| ends.contains(id)) {
            steps = vec![Step::to(file)];
        } else if let ([], Some(cause)) = (&steps[..], ends.first()) {
            steps.push(Step::to(&(*cause, tree.node(self.subject).span.clone())));
        }
        let mut explanation = Explanation::new(tree, self.form, self.subject, steps);
        if self.form == Form::Crd {
            // Charts and commands are not read, so any of them may be the one.
            let names = Vec::from_iter(ends.iter().map(|id| tree.label(*id)));
            explanation.cause = listed(&names, "or");
        }
        explanation
    }

    fn route<'a>(&self, tree: &'a ModuleTree, ends: &NodeSet) -> Route<'a> {
        let to = |ends: &NodeSet| route::by_value(tree, self.subject, self.argument.as_ref(), ends);
        if self.form == Form::Crd {
            return route::by_depends_on(tree, self.subject, ends);
        }
        let halves = (self.held_back)
            .map(|data| [to(&[data].into()), route::by_depends_on(tree, data, ends)]);
        match halves.filter(|halves| halves.iter().all(|half| !half.is_empty())) {
            Some(halves) => halves.concat(),
            None => to(ends),
        }
    }
}

/// The gates that a first apply would meet, besides those in `links`.
pub(super) fn forecasts(tree: &ModuleTree, links: &Links, values: RootValues) -> Vec<Forecast> {
    let mut forecaster = Forecaster {
        tree,
        foresight: Foresight::new(tree, values),
        writers: Writers::of(tree),
    };
    let mut found = Vec::from_iter(tree.nodes().filter_map(|(id, _)| forecaster.forecast(id)));
    let custom = custom_resources(tree, links, &mut forecaster.foresight).into_iter();
    found.extend(
        custom.map(|it| Forecast::new(Form::Crd, it.manifest, it.installers, it.confidence)),
    );
    found.sort_by_key(|it| it.subject);
    let if_present = |mut it: Forecast| {
        it.confidence = it.confidence.min(forecaster.foresight.exists(it.subject)?);
        Some(it)
    };
    found.into_iter().filter_map(if_present).collect()
}

struct Forecaster<'a> {
    tree: &'a ModuleTree,
    foresight: Foresight<'a>,
    writers: Writers,
}

impl Forecaster<'_> {
    fn forecast(&mut self, id: NodeId) -> Option<Forecast> {
        let node = self.tree.node(id);
        match node.kind {
            NodeKind::Import { .. } => self.import(id),
            NodeKind::Resource {
                mode: Mode::Data, ..
            } => self.expansion(id).or_else(|| self.early_read(id)),
            NodeKind::Call | NodeKind::Resource { .. } => self.expansion(id),
            _ => None,
        }
    }

    fn expansion(&mut self, id: NodeId) -> Option<Forecast> {
        // An unknown argument needs a reference, and most blocks have none there.
        let mut edges = self.tree.node(id).edges.iter();
        let (name, form, role) = edges.find_map(|edge| match edge.role {
            Role::Count => Some(("count", Form::Count, Role::Count)),
            Role::ForEach => Some(("for_each", Form::ForEach, Role::ForEach)),
            _ => None,
        })?;
        let unknown = self.foresight.unknown_argument(id, name)?;
        Some(self.waiting(form, id, role, &unknown))
    }

    fn import(&mut self, id: NodeId) -> Option<Forecast> {
        if let Some(unknown) = self.foresight.unknown_argument(id, "for_each") {
            return Some(self.waiting(Form::Import, id, Role::ForEach, &unknown));
        }
        let mut names = ["id", "identity"].into_iter();
        let unknown = names.find_map(|name| self.foresight.unknown_within(id, name))?;
        Some(self.waiting(Form::Import, id, Role::ImportId, &unknown))
    }

    /// Terraform defers a data source that refers to a resource directly, but not one that gets
    /// the same known value through a local, an output or a file's name.
    fn early_read(&mut self, id: NodeId) -> Option<Forecast> {
        let tree = self.tree;
        if tree.node(id).resource_type().is_some_and(only_computes) {
            return None;
        }
        let sources = reach([id], |from| {
            let is_passed =
                from == id || !(tree.node(from).mode().is_some() || tree.called(from).is_some());
            let edges = tree.node(from).edges.iter().filter(move |_| is_passed);
            edges
                .filter(|edge| matches!(edge.role, Role::Value | Role::Argument(_)))
                .map(|edge| edge.to)
        });
        let mut causes: NodeSet = sources
            .into_iter()
            .filter(|it| tree.node(*it).mode() == Some(Mode::Managed))
            .collect();
        let written = self.writers.for_reader(tree, id);
        causes.extend(written.iter().map(|(writer, _)| *writer));
        causes.retain(|cause| self.foresight.exists(*cause).is_some());
        if causes.is_empty() || self.foresight.is_deferred(id) {
            return None;
        }
        // The same type on both sides is a look-up of the very thing that is being made.
        let is_read =
            |cause: &NodeId| tree.node(*cause).resource_type() == tree.node(id).resource_type();
        let confidence = if written.iter().any(|(writer, _)| causes.contains(writer)) {
            Confidence::Certain
        } else if causes.iter().any(is_read) {
            Confidence::Likely
        } else {
            Confidence::Possible
        };
        Some(Forecast {
            written,
            ..Forecast::new(Form::Data, id, causes, confidence)
        })
    }

    fn waiting(&self, form: Form, subject: NodeId, role: Role, unknown: &Unknown) -> Forecast {
        // Whether an output is known is a guess, as long as its module cannot be read.
        let is_unread = |id: &NodeId| is_unread_module(self.tree, *id);
        let confidence = match unknown.held_back {
            None if unknown.causes.iter().all(is_unread) => Confidence::Possible,
            _ => unknown.confidence,
        };
        Forecast {
            argument: Some(role),
            held_back: unknown.held_back,
            ..Forecast::new(form, subject, (*unknown.causes).clone(), confidence)
        }
    }
}
