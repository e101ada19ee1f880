//! Gathers the facts that `rounds` decides by.

use stack_hcl_parse::stack::GateConfig;
use std::cell::LazyCell;
use std::collections::BTreeSet;

use crate::kinds::terraform::secrets::sensitivity::Sensitivity;
use stack_hcl_parse::syntax::Diagnostics;
use stack_hcl_parse::terraform::{ModuleTree, Role};

use crate::kinds::terraform::formats::problem::Problem;
use crate::kinds::terraform::formats::state::State;
use crate::kinds::terraform::instance::inputs::Inputs;
use crate::kinds::terraform::instance::module::Module;
use crate::kinds::terraform::instance::request::Request;
use crate::kinds::terraform::rounds::errors::PlanError;
use crate::kinds::terraform::rounds::facts::{self, Scope, UnknownInput};
use crate::kinds::terraform::rounds::{self, Gate};

pub(crate) fn gates(
    request: &Request,
    tree: &ModuleTree,
    state: &State,
) -> Result<Vec<Gate>, Diagnostics> {
    let declared = request.config.gates.iter();
    let declared: Vec<_> = declared.map(GateConfig::as_declared).collect();
    rounds::gates(
        tree,
        &declared,
        &facts::providers_of_undeclared(tree, state),
    )
}

pub(crate) fn scope(request: &Request, inputs: &Inputs) -> Scope {
    let (situation, config) = (&request.situation, &request.config);
    let list = |blocks: &BTreeSet<String>| Vec::from_iter(blocks.iter().cloned());
    let span_of = |name: &str| {
        let mut providers = config.additions.providers.iter();
        let provider = providers.find(|it| it.variable() == name);
        provider.map_or(config.inputs.span_of(name), |it| &it.span)
    };
    let unknown_inputs = inputs.unknown().map(|(name, value)| UnknownInput {
        name: name.clone(),
        value: value.clone(),
        location: Some(span_of(name).into()),
        waits_for: (situation.input_waits.get(name))
            .map_or_else(|| situation.waits_for.clone(), list),
    });
    let without_env =
        (config.gates.iter().enumerate()).filter(|(_, gate)| gate.env.known().is_none());
    Scope {
        preview: situation.preview,
        early: situation.early.clone(),
        destroy_only: situation.destroy_only.clone(),
        waits_for: situation.waits_for.clone(),
        unknown_inputs: unknown_inputs.collect(),
        pending_reads: Vec::new(),
        guessed_inputs: request.guessed_inputs.clone(),
        gate_waits: (situation.gate_waits.iter())
            .map(|(index, blocks)| (*index, list(blocks)))
            .collect(),
        gates_without_env: without_env.map(|(index, _)| index).collect(),
    }
}

pub(crate) fn errors(module: &Module, problems: &[Problem]) -> Vec<PlanError> {
    let (tree, sensitivity) = (&module.tree, LazyCell::new(|| Sensitivity::new(module)));
    let locate = |problem: &Problem| {
        let nodes = module.nodes_of(problem);
        let edges = nodes.iter().flat_map(|id| &tree.node(*id).edges);
        let values = edges.filter(|edge| edge.role != Role::Provider);
        let sources = tree.upstream(values.map(|edge| edge.to));
        PlanError {
            may_hold_secret: nodes.iter().any(|id| sensitivity.touches(*id))
                || sources.iter().any(|id| tree.is_secret_variable(*id)),
            problem: problem.clone(),
            span: module.span_of(problem),
            nodes,
        }
    };
    problems.iter().map(locate).collect()
}
