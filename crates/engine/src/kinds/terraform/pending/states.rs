//! Gives each `terraform_remote_state` the outputs that its state is about to have.

use std::collections::{BTreeMap, BTreeSet};

use stack_hcl_parse::eval::{Value, View};
use stack_hcl_parse::stack::StageKind;
use stack_hcl_parse::terraform::{
    Edge, ModuleValues, NextOutputs, NodeId, Rewrite, STATE_ARGUMENTS, StateRead,
};

use crate::kinds::terraform::instance::module::Module;
use crate::kinds::terraform::instance::pending_reads::{PendingReads, output_read};
use crate::kinds::terraform::instance::request::Request;
use crate::kinds::terraform::project::remote_states::{readers, state_kept};
use crate::kinds::terraform::rounds::facts::{PendingRead, Source};
use crate::kinds::terraform::state::identity::{self, Likeness};
use crate::plan::StateName;
use crate::sources::Search;

/// A state whose outputs are about to change.
struct Changing {
    stage: String,
    name: StateName,
    outputs: NextOutputs,
}

pub(super) fn add(
    request: &Request,
    module: &Module,
    values: &ModuleValues<'_>,
    reads: &mut PendingReads,
    rewrite: &mut Rewrite,
) {
    let tree = &module.tree;
    // A block is one node for each call of its module.
    let mut blocks: BTreeMap<_, Vec<NodeId>> = BTreeMap::new();
    for node in readers(tree) {
        let span = &tree.node(node).span;
        let calls = blocks.entry((span.file().path(), span.range().start));
        calls.or_default().push(node);
    }
    if blocks.is_empty() {
        return;
    }
    let changing = changing(request);
    for nodes in blocks.into_values() {
        let mut waits_for = BTreeSet::new();
        let instances: Vec<StateRead> = (nodes.iter())
            .flat_map(|node| values.arguments(*node, STATE_ARGUMENTS))
            .map(|arguments| {
                let name = identity::read_by(&arguments, &module.dir);
                (arguments, next_outputs(&name, &changing, &mut waits_for))
            })
            .collect();
        let Some(&first) = nodes.first().filter(|_| !waits_for.is_empty()) else {
            continue;
        };
        let next = || instances.iter().filter_map(|(_, next)| next.as_ref());
        let secrets: BTreeSet<String> = next().flat_map(|it| secrets(&it.values)).collect();
        // Instances that differ tell themselves apart in the engine, and one that fails to is unknown.
        let is_sure = instances.iter().all(|it| it.1 == instances[0].1);
        let known = next().next().filter(|_| is_sure).map(|it| &it.values);
        for node in nodes {
            let reads_an_unknown = |reader: &NodeId| {
                let mut edges = tree.node(*reader).edges.iter();
                edges.any(|edge| edge.to == node && known.is_none_or(|all| lacks(all, edge)))
            };
            let dependents = tree.dependents(node).iter().copied();
            reads.foreseen.push(PendingRead {
                node,
                source: Source::State,
                unknown_in: dependents.filter(reads_an_unknown).collect(),
                waits_for: waits_for.iter().cloned().collect(),
            });
            if !secrets.is_empty() {
                reads.secret_outputs.insert(node, secrets.clone());
            }
        }
        rewrite.next_states(first, instances);
    }
}

fn changing(request: &Request) -> Vec<Changing> {
    let analysis = &request.situation.analysis;
    let mut search = Search::new(&analysis.context);
    let mut all = Vec::new();
    for stage in request.situation.pending.iter() {
        let (name, outputs) = match &stage.effects.state {
            Some(state) => (state.name.clone(), state.outputs.clone()),
            None if stage.address.kind == StageKind::Terraform => {
                let mut known = analysis.checked.stages.iter();
                let config = (known.find(|it| it.address == stage.address))
                    .or_else(|| analysis.checked.stage_of(&stage.address.block()));
                let name = config.map(|config| state_kept(config, &mut search).0);
                (name.unwrap_or_default(), Some(NextOutputs::unknown()))
            }
            None => continue,
        };
        all.extend(outputs.map(|outputs| Changing {
            stage: stage.address.to_string(),
            name,
            outputs,
        }));
    }
    all
}

/// `None` if the state stays as it is. One that only may be a changing one has unknown outputs.
fn next_outputs(
    name: &StateName,
    changing: &[Changing],
    waits_for: &mut BTreeSet<String>,
) -> Option<NextOutputs> {
    let likeness = |state: &Changing| identity::compare(name, &state.name);
    let best = (changing.iter().map(likeness).max()).filter(|it| *it > Likeness::Other)?;
    let states = Vec::from_iter(changing.iter().filter(|it| likeness(it) == best));
    waits_for.extend(states.iter().map(|it| it.stage.clone()));
    Some(match (best, states.as_slice()) {
        (Likeness::Same, [state]) => state.outputs.clone(),
        _ => NextOutputs::unknown(),
    })
}

/// Whether the reference gets no value from `outputs`. For a provider, an empty one is no better.
fn lacks(outputs: &Value, edge: &Edge) -> bool {
    let value = output_read(edge).map_or(Some(outputs.clone()), |name| outputs.get(&name));
    value.is_none_or(|it| {
        !it.is_wholly_known() || matches!(it.expose(), View::Null | View::String(""))
    })
}

fn secrets(outputs: &Value) -> Vec<String> {
    let View::Mapping(entries) = outputs.expose() else {
        return Vec::new();
    };
    let secret = entries.iter().filter(|(_, value)| value.has_sensitive());
    secret.map(|(name, _)| name.clone()).collect()
}
