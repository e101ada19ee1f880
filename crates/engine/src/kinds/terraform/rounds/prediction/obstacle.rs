//! One view of the gates that an apply obeys and of those that are only foreseen.

use stack_hcl_parse::terraform::{Confidence, ModuleTree, NodeId, NodeSet};

use super::forecast::Forecast;
use crate::kinds::terraform::rounds::gates::explanation::Explanation;
use crate::kinds::terraform::rounds::gates::gate::Gate;
use crate::plan::Reason;

#[derive(Clone, Copy)]
pub(super) enum Obstacle<'a> {
    Gate(&'a Gate),
    Forecast(&'a Forecast),
}

impl<'a> Obstacle<'a> {
    pub fn all(gates: &'a [Gate], forecasts: &'a [Forecast]) -> Vec<Self> {
        let gates = gates.iter().map(Self::Gate);
        gates.chain(forecasts.iter().map(Self::Forecast)).collect()
    }

    pub fn subject(self) -> NodeId {
        match self {
            Self::Gate(gate) => gate.subject,
            Self::Forecast(forecast) => forecast.subject,
        }
    }

    /// What it waits for directly.
    pub fn direct(self) -> &'a NodeSet {
        match self {
            Self::Gate(gate) => &gate.direct,
            Self::Forecast(forecast) => &forecast.causes,
        }
    }

    /// It opens once all of these are applied.
    pub fn dependencies(self) -> &'a NodeSet {
        match self {
            Self::Gate(gate) => &gate.dependencies,
            Self::Forecast(forecast) => &forecast.causes,
        }
    }

    pub fn confidence(self) -> Confidence {
        match self {
            Self::Gate(gate) if gate.certain => Confidence::Certain,
            Self::Gate(_) => Confidence::Likely,
            Self::Forecast(forecast) => forecast.confidence,
        }
    }

    /// Whether the rounds allow for it.
    pub fn counts(self) -> bool {
        self.confidence() >= Confidence::Likely
    }

    pub fn alongside_reason(self, tree: &ModuleTree) -> Option<Reason> {
        match self {
            Self::Gate(gate) => gate.alongside_reason(tree),
            Self::Forecast(_) => None,
        }
    }

    pub fn explanation(self, tree: &ModuleTree, pending: &NodeSet) -> Explanation {
        match self {
            Self::Gate(gate) => gate.explanation(tree, pending),
            Self::Forecast(forecast) => forecast.explanation(tree, pending),
        }
    }
}
