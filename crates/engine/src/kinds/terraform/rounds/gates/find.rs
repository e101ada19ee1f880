//! Collects the declared gates, and those that the source shows.

use stack_hcl_parse::stack::DeclaredGate;
use stack_hcl_parse::syntax::Diagnostics;
use stack_hcl_parse::terraform::{Confidence, Foresight, ModuleTree, NodeId, NodeSet, RootValues};

use super::declared;
use super::gate::{Evidence, Gate, Link};
use super::implicit::{self, Writers};
use super::links::{Links, nearest_applied};
use super::providers::{may_have_own_server, provider_nodes};

/// The declared gates, and one for each other provider configuration that has users and
/// dependencies. `of_undeclared` are the providers that have users only in the state.
///
/// A declared gate on a provider also waits for the dependencies that are found without it.
pub(crate) fn gates(
    tree: &ModuleTree,
    declared: &[DeclaredGate],
    of_undeclared: &NodeSet,
) -> Result<Vec<Gate>, Diagnostics> {
    let mut links = Links::of(tree, &[]);
    let mut gates = declared::gates(tree, declared, &mut links)?;
    let writers = Writers::of(tree);
    let mut foresight = Foresight::new(tree, RootValues::Defaults);
    let mut with_any_values = Foresight::new(tree, RootValues::Any);
    for provider in provider_nodes(tree) {
        let users = users(tree, provider);
        let is_declared = gates.iter().any(|gate| gate.is_declared_on(provider));
        if users.is_empty() && !of_undeclared.contains(&provider) && !is_declared {
            continue;
        }
        let by_waiting = may_have_own_server(tree, provider).then(|| {
            // What can have no instance says nothing of where the server is.
            let mut users = users.clone();
            users.retain(|user| with_any_values.exists(*user).is_some());
            implicit::by_waiting(tree, provider, &users)
        });
        let by_file = implicit::by_file(tree, provider, &writers);
        let written: NodeSet = by_file.iter().flat_map(|it| &it.direct).copied().collect();
        let signs = [by_reference(tree, provider), by_file, by_waiting.flatten()];
        let accepted = signs
            .into_iter()
            .flatten()
            .filter_map(|sign| accept(&mut links, provider, sign));
        let accepted = Vec::from_iter(accepted);
        let Some((first, others)) = accepted.split_first() else {
            continue;
        };
        if is_declared {
            for gate in gates
                .iter_mut()
                .filter(|gate| gate.is_declared_on(provider))
            {
                accepted.iter().for_each(|sign| gate.add(sign.clone()));
                gate.awaited.extend(&written);
            }
            continue;
        }
        let mut gate = Gate::new(provider, first.clone(), tree.node(provider).span.clone());
        others.iter().for_each(|sign| gate.add(sign.clone()));
        let mut exists = |id: &NodeId| foresight.exists(*id);
        gate.certain &= users
            .iter()
            .any(|user| exists(user) == Some(Confidence::Certain))
            && gate
                .direct
                .iter()
                .any(|dependency| exists(dependency).is_some());
        gates.push(Gate {
            awaited: written,
            ..gate
        });
    }
    for gate in &mut gates {
        gate.users = links.behind([gate.subject]);
        gate.dependencies = links.before(gate.direct.iter().copied());
        gate.dependencies
            .retain(|id| tree.node(*id).is_applied() && !gate.users.contains(id));
    }
    Ok(gates)
}

fn users(tree: &ModuleTree, provider: NodeId) -> Vec<NodeId> {
    let uses = |user: &NodeId| tree.node(*user).providers().any(|used| used == provider);
    tree.dependents(provider)
        .iter()
        .copied()
        .filter(uses)
        .collect()
}

fn by_reference(tree: &ModuleTree, provider: NodeId) -> Option<Evidence> {
    let direct = nearest_applied(tree, [provider]);
    (!direct.is_empty()).then(|| Evidence {
        link: Link::Reference,
        direct: direct.into_iter().collect(),
        starts: Vec::new(),
        certain: true,
    })
}

/// Adds the sign's links, but for those to a dependency that is itself behind the provider.
fn accept(links: &mut Links, provider: NodeId, mut sign: Evidence) -> Option<Evidence> {
    links.refute_guesses(provider, &links.before(sign.direct.iter().copied()));
    let behind = links.behind([provider]);
    sign.direct
        .retain(|dependency| !behind.contains(dependency));
    links.add(provider, &sign.direct);
    (!sign.direct.is_empty()).then_some(sign)
}
