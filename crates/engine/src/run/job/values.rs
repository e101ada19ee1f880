//! What each node has given so far, as the nodes after it see it.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use stack_hcl_parse::eval::Value;
use stack_hcl_parse::stack::{BlockAddress, Instances, Results, StageAddress};
use stack_hcl_parse::syntax::Diagnostic;

use super::removed_first::RemovedFirst;
use crate::failure::Failure;
use crate::graph::{Graph, NodeId};
use crate::plan::PendingStage;
use crate::run::context::removal::declared;

/// What a node learns from those before it, beside their values.
#[derive(Clone, Default)]
pub(crate) struct Upstream {
    /// The nearest stages with changes to apply or, when applying, that have just changed.
    pub pending: BTreeSet<StageAddress>,
    /// A stage that it comes from does not exist.
    pub absent: bool,

    /// The failures that left a value unknown.
    pub tolerated: BTreeMap<BlockAddress, Failure>,
}

impl Upstream {
    /// The pending stages, as a plan names them.
    pub(crate) fn pending_names(&self) -> BTreeSet<String> {
        self.pending.iter().map(ToString::to_string).collect()
    }

    /// Why values are unknown, in the order of the blocks' names.
    pub(crate) fn reasons(&self) -> impl Iterator<Item = Diagnostic> {
        let mut failures = Vec::from_iter(&self.tolerated);
        failures.sort_by_cached_key(|(block, _)| block.to_string());
        (failures.into_iter()).flat_map(|(_, failure)| failure.diagnostics.clone())
    }
}

/// What a node gives to those that read it.
pub(crate) struct NodeValue {
    pub value: Value,
    /// The value with the instances that were dropped and still stand, if there are any.
    pub with_dropped: Option<Value>,
}

impl NodeValue {
    pub(crate) fn plain(value: Value) -> Self {
        Self {
            value,
            with_dropped: None,
        }
    }

    /// `found` has the value of each of `instances`, and then those of the dropped ones.
    pub(crate) fn of_stage(instances: &Instances, found: &[(StageAddress, Value)]) -> Self {
        let by_key = |entries: &[(StageAddress, Value)]| {
            let keyed =
                |(stage, value): &(StageAddress, Value)| Some((stage.key.clone()?, value.clone()));
            Value::object(entries.iter().filter_map(keyed).collect())
        };
        let (live, dropped) = found.split_at(declared(instances).len().min(found.len()));
        let value = match instances {
            Instances::Single(_) => live
                .last()
                .map_or_else(Value::unknown, |(_, value)| value.clone()),
            Instances::Keyed(_) => by_key(live),
            Instances::Disabled => Value::null(),
            Instances::Unknown => Value::unknown(),
        };
        let with_dropped = match (instances, dropped) {
            (Instances::Single(_), _) | (_, []) => None,
            (Instances::Disabled | Instances::Unknown, [(stage, value)]) if stage.key.is_none() => {
                Some(value.clone())
            }
            _ => Some(by_key(found)),
        };
        Self {
            value,
            with_dropped,
        }
    }
}

#[derive(Default)]
pub(crate) struct Values {
    pub removed_first: RemovedFirst,
    /// With what each node hands on to its dependents.
    given: HashMap<NodeId, (NodeValue, Upstream)>,
    has_dropped: bool,
    /// In a preview, the instances of each node that have changes.
    pending: HashMap<NodeId, Vec<PendingStage>>,
}

impl Values {
    pub(crate) fn set(&mut self, node: NodeId, value: NodeValue, upstream: Upstream) {
        self.has_dropped |= value.with_dropped.is_some();
        self.given.insert(node, (value, upstream));
    }

    pub(crate) fn set_pending(&mut self, node: NodeId, stages: Vec<PendingStage>) {
        self.pending.insert(node, stages);
    }

    /// The instances with changes, among all the stages before `node` but its own earlier parts.
    pub(crate) fn pending_before(&self, graph: &Graph, node: NodeId) -> Vec<PendingStage> {
        let before = graph.upstream([node]).into_iter();
        let before = before.filter(|it| graph.address(*it) != graph.address(node));
        let stages = before.filter_map(|it| self.pending.get(&it)).flatten();
        // Of two parts of one stage, the later one counts.
        let by_address: BTreeMap<_, _> = stages.map(|it| (&it.address, it)).collect();
        by_address.into_values().cloned().collect()
    }

    pub(crate) fn value(&self, node: NodeId) -> Option<&Value> {
        self.given.get(&node).map(|(given, _)| &given.value)
    }

    pub(crate) fn has_dropped(&self) -> bool {
        self.has_dropped
    }

    /// All that `nodes` hand on.
    pub(crate) fn upstream(&self, nodes: impl IntoIterator<Item = NodeId>) -> Upstream {
        let mut all = Upstream::default();
        for (_, one) in nodes.into_iter().filter_map(|node| self.given.get(&node)) {
            all.pending.extend(one.pending.iter().cloned());
            all.absent |= one.absent;

            all.tolerated.extend(one.tolerated.clone());
        }
        all
    }

    /// A node only sees what it waited for, so that timing never changes a result.
    pub(crate) fn seen_by<'a>(&'a self, graph: &'a Graph, node: NodeId) -> Visible<'a> {
        self.seen(graph, node, |given| &given.value)
    }

    /// An instance on its way out may read one that is dropped along with it.
    pub(crate) fn seen_when_leaving<'a>(&'a self, graph: &'a Graph, node: NodeId) -> Visible<'a> {
        self.seen(graph, node, |given| {
            given.with_dropped.as_ref().unwrap_or(&given.value)
        })
    }

    fn seen<'a>(
        &'a self,
        graph: &'a Graph,
        node: NodeId,
        pick: fn(&NodeValue) -> &Value,
    ) -> Visible<'a> {
        // Of two parts of one stage, the later one counts.
        let sources = BTreeSet::from_iter(graph[node].sources());
        let entry = |before| Some((graph.address(before), pick(&self.given.get(&before)?.0)));
        Visible(sources.into_iter().filter_map(entry).collect())
    }
}

pub(crate) struct Visible<'a>(HashMap<&'a BlockAddress, &'a Value>);

impl Results for Visible<'_> {
    fn value(&self, block: &BlockAddress) -> Value {
        self.0
            .get(block)
            .map_or_else(Value::unknown, |value| (*value).clone())
    }
}
