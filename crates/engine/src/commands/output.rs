//! `stack output`: the stack's outputs as they stand, and paths into its stages.

use std::sync::Arc;

use stack_hcl_parse::eval::{self, Scope, Traversal, Value};
use stack_hcl_parse::stack::BlockAddress;
use stack_hcl_parse::syntax::{Diagnostic, SourceFile, parse_expression};

use crate::event::{Event, Phase};
use crate::failure::Failure;
use crate::graph::Graph;
use crate::run::{self, Run, Values};

pub(super) async fn read(
    run: &Arc<Run>,
    name: Option<&str>,
) -> Result<Vec<(String, Value)>, Failure> {
    run.emit(Event::PhaseStarted { phase: Phase::Read });
    if let Some(path) = name.filter(|name| name.contains('.')) {
        return Ok(vec![(path.to_owned(), stage_value(run, path).await?)]);
    }
    let stack = run.analysis.stack();
    let wanted = |node| match run.graph().address(node) {
        BlockAddress::Output(output) => name.is_none_or(|name| name == output),
        block => stack.passes_through_to(block),
    };
    let mut outputs = run::outputs(run, &run::read(run, wanted).await?);
    let Some(name) = name else { return Ok(outputs) };
    let mut names: Vec<String> = outputs.iter().map(|(name, _)| name.clone()).collect();
    for block in stack.blocks() {
        if let BlockAddress::Output(name) = block.address() {
            names.push(name.clone());
        }
    }
    outputs.retain(|(output, _)| output == name);
    match outputs.is_empty() {
        false => Ok(outputs),
        true if names.iter().any(|declared| declared == name) => Err(no_value(name)),
        true => {
            let of_a_stage = format!(
                "`stack output` lists the stack's own; for that of a stage, run `stack output terraform.NAME.outputs.{name}`"
            );
            let help = whole_address_advice(run.graph(), name).unwrap_or(of_a_stage);
            let error = Diagnostic::error(format!("there is no output `{name}`")).with_help(help);
            Err(error.suggest(name, names).into())
        }
    }
}

/// For a stage that is named without its kind, as in `network.id` or `module.network`.
fn whole_address_advice(graph: &Graph, typed: &str) -> Option<String> {
    let stage = (graph.ids())
        .filter(|node| graph.declares_a_stage(*node))
        .map(|node| graph.address(node).to_string())
        .find(|stage| (typed.split('.')).any(|word| stage.ends_with(&format!(".{word}"))))?;
    Some(format!(
        "a stage is named with its kind: `stack output {stage}` prints all its values"
    ))
}

async fn stage_value(run: &Arc<Run>, path: &str) -> Result<Value, Failure> {
    let graph = run.graph();
    let file = SourceFile::new(run.shared.root.join("NAME"), "NAME", path);
    let expression = parse_expression(&file)?;
    let stages: Vec<String> = eval::references(&expression)
        .iter()
        .filter_map(stage_named)
        .collect();
    let wanted =
        |node| graph.declares_a_stage(node) && stages.contains(&graph.address(node).to_string());
    let values = &run::read(run, wanted).await?;
    let value = eval::evaluate(&expression, &Stages { graph, values })?;
    Some(value)
        .filter(Value::is_wholly_known)
        .ok_or_else(|| no_value(path))
}

fn no_value(name: &str) -> Failure {
    let error = Diagnostic::error(format!("`{name}` has no value"));
    error.with_help("run `stack apply` first").into()
}

fn stage_named(traversal: &Traversal) -> Option<String> {
    let name = traversal.steps.first()?.name()?;
    Some(format!("{}.{name}", traversal.root))
}

struct Stages<'a> {
    graph: &'a Graph,
    values: &'a Values,
}

impl Scope for Stages<'_> {
    fn resolve(&self, traversal: &Traversal) -> Result<(Value, usize), Diagnostic> {
        let name = stage_named(traversal).unwrap_or_else(|| traversal.root.clone());
        let stages = (self.graph.ids())
            .filter(|node| self.graph.declares_a_stage(*node))
            .map(|node| (node, self.graph.address(node).to_string()));
        let named = stages.clone().filter(|(_, stage)| *stage == name);
        let found = named
            .filter_map(|(node, _)| self.values.value(node))
            .next_back();
        found.map(|value| (value.clone(), 1)).ok_or_else(|| {
            let error =
                Diagnostic::error(format!("there is no stage `{name}`")).at(&traversal.span, "");
            match whole_address_advice(self.graph, &name) {
                Some(advice) => error.with_help(advice),
                None => error.suggest(&name, stages.map(|(_, stage)| stage)),
            }
        })
    }

    fn env(&self, _: &str) -> Option<String> {
        None
    }
}
