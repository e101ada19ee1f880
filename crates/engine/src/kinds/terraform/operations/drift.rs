//! Finds drift, also in what a plan deferred or what has left the state.

use std::collections::BTreeSet;

use serde_json::Value as Json;
use sha2::{Digest, Sha256};
use stack_hcl_parse::eval::{Value, View};
use stack_hcl_parse::terraform::{InstanceAddress, Mode, ModuleTree, NodeId, NodeSet};

use crate::failure::Failure;
use crate::kinds::terraform::cli::plan::{Folder, PlanCommand};
use crate::kinds::terraform::cli::workdir::Workdir;
use crate::kinds::terraform::cli::{init, stored_state};
use crate::kinds::terraform::instance::inputs::Placeholders;
use crate::kinds::terraform::instance::request::Request;
use crate::kinds::terraform::report::outside;
use crate::kinds::terraform::secrets::sensitivity::Sensitivity;
use crate::ledger::Record;
use crate::plan::{ChangeAction, Drift, DriftCheck, DriftKind, StagePlan};

/// A short digest of each address that the last apply left. A destroy by hand leaves no other trace.
const BUILT: &str = "built";

pub(crate) fn built_memo(stage: &Value) -> Option<(&'static str, Option<Json>)> {
    let resources = stage.get("resources")?;
    let View::Mapping(resources) = resources.expose() else {
        return None;
    };
    let has_instances = |address: &String| {
        let first = format!("{address}[");
        let next = resources.range(first.clone()..).next();
        next.is_some_and(|(next, _)| next.starts_with(&first))
    };
    let instances = resources.keys().filter(|address| !has_instances(address));
    let digests: Vec<String> = instances.map(|address| digest(address)).collect();
    Some((BUILT, Some(digests.join(" ").into())))
}

fn digest(address: &str) -> String {
    let bytes: Vec<u8> = Sha256::digest(address).into_iter().take(5).collect();
    hex::encode(bytes)
}

pub(crate) async fn find(
    request: &Request,
    workdir: Option<&mut Workdir>,
    plan: &StagePlan,
    applied: Option<&Record>,
) -> Result<DriftCheck, Failure> {
    let Some(workdir) = workdir.filter(|workdir| workdir.can_run()) else {
        let why = "an argument that says how to run it is not known";
        return Ok(applied
            .map(|_| DriftCheck::unchecked(why))
            .unwrap_or_default());
    };
    let tree = &workdir.module.tree;
    let has_block = |it: &Drift| {
        it.address
            .parse()
            .is_ok_and(|it| tree.resource(&it).is_some())
    };
    let (drift, doubtful) = (plan.refresh_drift.iter().cloned()).partition::<Vec<_>, _>(has_block);
    let mut findings = DriftCheck::of(drift);
    findings.unchecked.extend(doubtful.iter().map(|one| {
        let paths = Vec::from_iter(one.fields.iter().map(|field| field.path.as_str())).join(", ");
        format!("{}: {paths} changed, and with its block gone nothing tells an argument from a computed attribute", one.address)
    }));
    let finished = applied.filter(|record| !record.failed && !record.in_flight);
    let built = finished.and_then(|record| record.memo.get(BUILT)?.as_str());
    let built: BTreeSet<&str> = built.unwrap_or_default().split(' ').collect();
    let lost = plan.changes.iter().filter(|change| {
        change.action == ChangeAction::Create
            && built.contains(digest(&change.address).as_str())
            && !plan
                .refresh_drift
                .iter()
                .any(|one| one.address == change.address)
    });
    findings.drift.extend(lost.map(|change| {
        Drift::new(&change.address, DriftKind::Deleted).with_note("it is no longer in the state")
    }));
    if !plan.deferred.is_empty() {
        check_deferred(request, workdir, plan, &mut findings).await?;
    }
    Ok(findings)
}

/// The plan did not look at what it deferred. A refresh alone has no pending change to wait for.
async fn check_deferred(
    request: &Request,
    workdir: &mut Workdir,
    plan: &StagePlan,
    findings: &mut DriftCheck,
) -> Result<(), Failure> {
    if workdir.can_run() {
        init::ensure(request, workdir).await?;
    }
    let state = stored_state::read(request, workdir).await?;
    let (workdir, tree) = (&*workdir, &workdir.module.tree);
    let stored = state.managed_blocks(tree);
    let node_of = |address: &str| tree.resource(&address.parse().ok()?);
    let deferred: NodeSet = (plan.deferred.iter())
        .filter_map(|deferred| node_of(&deferred.address))
        .filter(|node| stored.contains(node))
        .collect();
    let deleted: NodeSet = (findings.drift.iter())
        .filter(|drift| drift.kind == DriftKind::Deleted)
        .filter_map(|drift| node_of(&drift.address))
        .collect();
    // A block that is neither stored nor among these has no instances, as with `count = 0`.
    let pending: NodeSet = (plan.changes.iter().map(|change| &change.address))
        .chain(plan.deferred.iter().map(|deferred| &deferred.address))
        .filter_map(|address| node_of(address))
        .collect();
    let is_missing =
        |id: &NodeId| deleted.contains(id) || (pending.contains(id) && !stored.contains(id));
    let gate_envs = || request.config.gates.iter().map(|gate| gate.env.known());
    // A provider that lacks a value falls back to its default server.
    let can_be_reached = |node: &NodeId| {
        let providers = tree.upstream([*node]).into_iter();
        let providers = providers.filter(|id| tree.node(*id).provider_type().is_some());
        workdir.module.inputs.unknown().next().is_none()
            && gate_envs().all(|env| env.is_some())
            && !resources_read_by(tree, providers).iter().any(is_missing)
    };
    let (reachable, unreachable): (NodeSet, NodeSet) =
        deferred.into_iter().partition(can_be_reached);
    let mut give_up = |nodes: &NodeSet, why: &str| {
        let lines = nodes
            .iter()
            .map(|node| format!("{}: {why}", tree.label(*node)));
        findings.unchecked.extend(lines);
    };
    give_up(&unreachable, "it needs a value that does not exist now");
    let targets: Vec<InstanceAddress> = (reachable.iter())
        .filter_map(|node| tree.address(*node))
        .collect();
    if targets.is_empty() {
        return Ok(());
    }

    workdir
        .module
        .step
        .status("refreshing what the plan deferred");
    let env = request.env_of_all_gates();
    let command = PlanCommand {
        folder: Folder::Real(&Placeholders::default()),
        targets: &targets,
        flags: vec!["-refresh-only".to_owned()],
        env: &env,
    };
    let outcome = command.run(request, workdir).await?;
    if let Some(error) = outcome.errors.first() {
        give_up(
            &reachable,
            &format!("its refresh failed: {}", error.summary),
        );
        return Ok(());
    }
    let sensitivity = Sensitivity::new(&workdir.module);
    let described = outcome.plan.drift.iter().filter_map(|seen| {
        let node = seen.node.filter(|node| reachable.contains(node))?;
        let set = outside::Arguments::of(&workdir.module, node);
        outside::describe(&workdir.module, seen, &sensitivity, |it| set.covers(it))
    });
    findings.drift.extend(described);
    Ok(())
}

/// A refresh takes a resource's values from the state, so what lies before it does not matter.
fn resources_read_by(tree: &ModuleTree, readers: impl Iterator<Item = NodeId>) -> NodeSet {
    let is_resource = |id: &NodeId| tree.node(*id).mode() == Some(Mode::Managed);
    let (mut seen, mut open) = (NodeSet::new(), Vec::from_iter(readers));
    while let Some(id) = open.pop() {
        if seen.insert(id) && !is_resource(&id) {
            open.extend(tree.node(id).edges.iter().map(|edge| edge.to));
        }
    }
    seen.into_iter().filter(is_resource).collect()
}
