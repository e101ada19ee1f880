//! What a refresh found changed, as far as an apply would care.

use std::collections::{BTreeMap, BTreeSet};

use hcl::edit::structure::Block;
use serde_json::Value as Json;
use sha2::{Digest, Sha256};
use stack_hcl_parse::eval::{Value, View};
use stack_hcl_parse::syntax::{Span, parse_body};
use stack_hcl_parse::terraform::{InstanceAddress, Mode, NodeId, NodeSet};

use crate::failure::Failure;
use crate::kinds::terraform::Request;
use crate::kinds::terraform::cli::plan::{Ground, Question};
use crate::kinds::terraform::cli::workdir::Site;
use crate::kinds::terraform::formats::plan_file::{PlanFile, ResourceChange, Verb};
use crate::kinds::terraform::instance::inputs::StandIns;
use crate::kinds::terraform::report::changes;
use crate::kinds::terraform::secrets::sensitivity::Taint;
use crate::ledger::Record;
use crate::plan::{ChangeAction, Drift, DriftKind, FieldChange, FieldValue, Findings, StagePlan};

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

/// The drift that `plan` would put right.
pub(crate) fn in_plan(site: &Site, plan: &PlanFile) -> Vec<Drift> {
    if plan.drift.is_empty() {
        return Vec::new();
    }
    let taint = Taint::new(site);
    let planned: BTreeMap<_, _> = (plan.resources.iter())
        .filter(|change| change.alters())
        .map(|change| (&change.address, change))
        .collect();
    let repaired = |seen: &ResourceChange| {
        let repair = changes::describe(site, planned.get(&seen.address)?, &taint);
        let set = arguments(site, seen.node?);
        describe(site, seen, &taint, |drifted| {
            let mut touched =
                (repair.fields.iter()).filter(|field| overlap(&field.path, &drifted.path));
            // A computed attribute is unknown or missing after many a change that is not about it.
            touched.any(|field| match field.after {
                Some(FieldValue::Known(_) | FieldValue::Sensitive) => true,
                None if repair.action == ChangeAction::Update || field.forces_replacement => true,
                _ => set.contains(attribute(&drifted.path)),
            })
        })
    };
    plan.drift.iter().filter_map(repaired).collect()
}

pub(crate) async fn find(
    request: &Request,
    site: Option<&mut Site>,
    plan: &StagePlan,
    applied: Option<&Record>,
) -> Result<Findings, Failure> {
    let Some(site) = site.filter(|site| site.can_run()) else {
        let why = "an argument that says how to run it is not known";
        return Ok(applied
            .map(|_| Findings::unchecked(why))
            .unwrap_or_default());
    };
    let mut findings = Findings::of(plan.outside.clone());
    let finished = applied.filter(|record| !record.failed && !record.in_flight);
    let built = finished.and_then(|record| record.memo.get(BUILT)?.as_str());
    let built: BTreeSet<&str> = built.unwrap_or_default().split(' ').collect();
    let lost = plan.changes.iter().filter(|change| {
        change.action == ChangeAction::Create
            && built.contains(digest(&change.address).as_str())
            && !plan.outside.iter().any(|one| one.address == change.address)
    });
    findings.drift.extend(lost.map(|change| {
        Drift::new(&change.address, DriftKind::Deleted).noting("it is no longer in the state")
    }));
    if !plan.deferred.is_empty() {
        check_deferred(request, site, plan, &mut findings).await?;
    }
    Ok(findings)
}

/// The plan did not look at what it deferred. A refresh alone has no pending change to wait for.
async fn check_deferred(
    request: &Request,
    site: &mut Site,
    plan: &StagePlan,
    findings: &mut Findings,
) -> Result<(), Failure> {
    let state = site.read_state(request).await?;
    let (site, tree) = (&*site, &site.tree);
    let stored: NodeSet = (state.managed())
        .filter_map(|object| tree.resource(&object.address))
        .collect();
    let node_of = |address: &str| tree.resource(&address.parse().ok()?);
    let deferred: NodeSet = (plan.deferred.iter())
        .filter_map(|deferred| node_of(&deferred.address))
        .filter(|node| stored.contains(node))
        .collect();
    let deleted: NodeSet = (findings.drift.iter())
        .filter(|drift| drift.kind == DriftKind::Deleted)
        .filter_map(|drift| node_of(&drift.address))
        .collect();
    let gate_envs = || request.config.gates.iter().map(|gate| gate.env.known());
    // A provider that lacks a value falls back to its default server.
    let can_be_reached = |node: &NodeId| {
        let providers = tree.upstream([*node]).into_iter();
        let providers = providers.filter(|id| tree.node(*id).provider_type().is_some());
        let is_missing = |id: &NodeId| {
            tree.node(*id).mode() == Some(Mode::Managed)
                && (!stored.contains(id) || deleted.contains(id))
        };
        site.inputs.unknown().next().is_none()
            && gate_envs().all(|env| env.is_some())
            && !tree.upstream(providers).iter().any(is_missing)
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

    site.step.status("refreshing what the plan deferred");
    let env = request.env_of_all_gates();
    let question = Question {
        ground: Ground::Real(&StandIns::default()),
        targets: &targets,
        flags: vec!["-refresh-only".to_owned()],
        env: &env,
    };
    let attempt = question.ask(request, site).await?;
    if let Some(error) = attempt.errors.first() {
        give_up(
            &reachable,
            &format!("its refresh failed: {}", error.summary),
        );
        return Ok(());
    }
    let taint = Taint::new(site);
    let described = attempt.plan.drift.iter().filter_map(|seen| {
        let set = arguments(site, seen.node.filter(|node| reachable.contains(node))?);
        describe(site, seen, &taint, |field| {
            set.contains(attribute(&field.path))
        })
    });
    findings.drift.extend(described);
    Ok(())
}

fn describe(
    site: &Site,
    seen: &ResourceChange,
    taint: &Taint<'_>,
    counts: impl Fn(&FieldChange) -> bool,
) -> Option<Drift> {
    let address = seen.address.to_string();
    if seen.verb == Verb::Delete {
        return Some(Drift::new(address, DriftKind::Deleted));
    }
    let mut fields = changes::describe(site, seen, taint).fields;
    fields.retain(|field| !is_normalisation(field) && counts(field));
    (!fields.is_empty()).then(|| Drift {
        fields,
        ..Drift::new(address, DriftKind::Changed)
    })
}

/// Many providers read back what was never set as empty, zero or false.
fn is_normalisation(field: &FieldChange) -> bool {
    let is_blank = |json: &Json| {
        json == ""
            || json == false
            || json == 0
            || json.as_array().is_some_and(Vec::is_empty)
            || json.as_object().is_some_and(serde_json::Map::is_empty)
    };
    match (&field.before, &field.after) {
        (None, Some(FieldValue::Known(json))) | (Some(FieldValue::Known(json)), None) => {
            is_blank(json)
        }
        _ => false,
    }
}

fn attribute(path: &str) -> &str {
    path.split(['.', '[']).next().unwrap_or(path)
}

/// Whether one path holds the other. Indices do not count, as an edit shifts them.
fn overlap(one: &str, other: &str) -> bool {
    fn steps(path: &str) -> impl Iterator<Item = &str> {
        (path.split(['.', '[', ']'])).filter(|step| !step.bytes().all(|byte| byte.is_ascii_digit()))
    }
    steps(one).zip(steps(other)).all(|(a, b)| a == b)
}

/// The arguments and nested blocks that a resource's block sets and does not ignore.
fn arguments(site: &Site, resource: NodeId) -> BTreeSet<String> {
    let header = &site.tree.node(resource).span;
    let Ok(body) = parse_body(header.file()) else {
        return BTreeSet::new();
    };
    let is_own = |block: &&Block| {
        let range = Span::of(header.file(), *block).range();
        range.contains(&header.range().start)
    };
    let Some(Block { body, .. }) = body.blocks().find(is_own) else {
        return BTreeSet::new();
    };
    let ignored = (body.get_blocks("lifecycle"))
        .find_map(|lifecycle| lifecycle.body.get_attribute("ignore_changes"))
        .map(|ignored| ignored.value.to_string())
        .unwrap_or_default();
    let is_ignored = |name: &str| {
        let mut words = ignored.split(|c: char| !c.is_alphanumeric() && c != '_');
        ignored.trim() == "all" || words.any(|word| word == name)
    };
    let blocks = body.blocks().map(|block| match block.labels.first() {
        Some(label) if block.has_ident("dynamic") => label.as_str(),
        _ => block.ident.as_str(),
    });
    (body.attributes().map(|argument| argument.key.as_str()))
        .chain(blocks)
        .filter(|name| !is_ignored(name))
        .map(str::to_owned)
        .collect()
}
