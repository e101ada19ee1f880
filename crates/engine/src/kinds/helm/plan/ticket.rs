//! What a plan hands to the apply, and the plan that every planner starts from.

use stack_hcl_parse::eval::Value;
use stack_hcl_parse::stack::ClusterAccess;

use crate::kinds::driver::Planned;
use crate::kinds::helm::chart::Chart;
use crate::kinds::helm::instance::Helm;
use crate::kinds::helm::kubernetes::{FieldsByObject, Manifest, Object};
use crate::kinds::helm::release::{Connection, History};
use crate::kinds::helm::render::ValuesFiles;
use crate::plan::{Change, StageAction, StagePlan, Warning};

pub(crate) struct Ticket {
    pub connection: Connection,
    /// The release as the plan saw it.
    pub history: Option<History>,
    pub changes: Vec<Change>,
    /// Objects that are to go, and that Helm may overlook.
    pub stale: Vec<Object>,
    /// `None` to uninstall.
    pub upgrade: Option<Upgrade>,
}

pub(crate) struct Upgrade {
    pub chart: Chart,
    pub files: ValuesFiles,
    pub manifest: Manifest,
    /// The CRDs to apply before Helm starts.
    pub definitions: Vec<Object>,
    /// The changed objects of their kinds, which the server can judge only then.
    pub unchecked: Vec<Object>,
    /// What the server has said in the dry runs.
    pub objections: Vec<Warning>,
    pub as_new: bool,
    pub secret_fields: FieldsByObject,
    pub has_secret_names: bool,
}

/// A plan with nothing in it yet.
pub(crate) fn blank_plan(
    helm: &Helm,
    action: StageAction,
    connection: Option<&Connection>,
    chart: Option<&Chart>,
) -> Planned<Ticket> {
    let mut plan = StagePlan::new(helm.common.address.clone(), action);
    let tool = connection.map_or("helm".to_owned(), |it| format!("helm {}", it.cli.version));
    let release = connection.map(|it| {
        let (release, namespace) = (&it.release, &it.namespace);
        format!("release {release} in {namespace} on {}", it.cluster())
    });
    let parts = [Some(tool), chart.map(Chart::description), release];
    plan.target = Some(parts.into_iter().flatten().collect::<Vec<_>>().join(", "));
    plan.resolved
        .extend(chart.into_iter().flat_map(Chart::resolved));
    plan.notes = connection.map(Connection::notes).unwrap_or_default();
    let cluster = helm.config.cluster.as_ref().and_then(|it| it.known());
    let context = cluster.and_then(|it| match &it.access {
        ClusterAccess::Kubeconfig { context, .. } => context.as_ref(),
        _ => None,
    });
    let names = [
        ("release", helm.config.release.known()),
        ("namespace", helm.config.namespace.known()),
        ("context", context),
    ];
    let known = |(key, name): (&str, Option<&String>)| Some((key.to_owned(), name?.clone()));
    plan.facts.release = names.into_iter().filter_map(known).collect();

    Planned {
        plan,
        value: helm.value(Value::unknown()),
        place: connection.map(|it| it.place(&helm.situation.tunnels)),
        ticket: None,
        sends: Default::default(),
    }
}
