//! Data sources that a plan read before it changed what they look at. The module is then planned once more.

use stack_hcl_parse::eval::Value;
use stack_hcl_parse::terraform::{Mode, NodeSet};

use crate::kinds::terraform::cli::workdir::Site;
use crate::kinds::terraform::formats::plan_file::{PlanFile, Verb};
use crate::kinds::terraform::formats::state::State;
use crate::kinds::terraform::operations::planner::Survey;

pub(crate) fn reads_the_same(
    site: &Site,
    survey: &Survey,
    stale: &NodeSet,
    before: &State,
) -> bool {
    let readings = |state: &State| -> Vec<Value> {
        let objects = state.objects().iter();
        let read_early = objects.filter(|object| {
            site.tree
                .resource(&object.address)
                .is_some_and(|node| stale.contains(&node))
        });
        read_early.map(|object| state.attributes(object)).collect()
    };
    survey.attempt.unchanged
        || survey
            .attempt
            .refreshed_state()
            .is_some_and(|now| readings(&now) == readings(before))
}

/// The data sources that were read while planning, although the plan changes something that they depend on.
pub(crate) fn read_too_early(site: &Site, plan: &PlanFile, state: &State) -> NodeSet {
    let tree = &site.tree;
    let behind = tree.downstream(
        plan.resources
            .iter()
            .filter(|change| change.alters())
            .filter_map(|change| change.node),
    );
    let mut early: NodeSet = state
        .objects()
        .iter()
        .filter_map(|object| tree.resource(&object.address))
        .collect();
    early.retain(|id| {
        let node = tree.node(*id);
        // A policy document is only its arguments.
        let looks_outside = node
            .resource_type()
            .is_some_and(|name| !name.ends_with("_policy_document"));
        let was_deferred = plan
            .resources
            .iter()
            .any(|change| change.node == Some(*id) && change.verb == Verb::Read);
        node.mode() == Some(Mode::Data) && behind.contains(id) && looks_outside && !was_deferred
    });
    early
}
