//! The stack's outputs, and paths into its stages.

use std::sync::Arc;

use stack_hcl_parse::eval::{self, Scope, Traversal, Value, View};
use stack_hcl_parse::stack::BlockAddress;
use stack_hcl_parse::syntax::{Diagnostic, SourceFile, parse_expression};

use super::Run;
use super::forward::{Forward, Pass};
use super::select::{Role, with_reads};
use super::values::Values;
use super::walk::failure_of;
use crate::event::{Event, Phase};
use crate::failure::Failure;

/// Every output that has a value, by name.
pub(super) fn known(run: &Run, values: &Values) -> Vec<(String, Value)> {
    let (stack, mut outputs) = (run.analysis.context.stack(), Vec::new());
    for node in 0..run.analysis.graph.nodes.len() {
        let Some(value) = values.value(node) else {
            continue;
        };
        match run.block(node).address() {
            BlockAddress::Output(name) => outputs.push((name.clone(), value.clone())),
            stage if stack.passes_through_to(stage) => {
                if let Some(View::Mapping(entries)) =
                    value.get("outputs").as_ref().map(Value::expose)
                {
                    let is_free = |(name, _): &(String, Value)| {
                        stack.block(&BlockAddress::Output(name.clone())).is_none()
                    };
                    outputs.extend(entries.clone().into_iter().filter(is_free));
                }
            }
            _ => {}
        }
    }
    outputs.retain(|(_, value)| value.is_wholly_known() && !value.is_null());
    outputs.sort_by(|(left, _), (right, _)| left.cmp(right));
    outputs
}

impl Run {
    pub(crate) async fn outputs(
        self: &Arc<Self>,
        name: Option<&str>,
    ) -> Result<Vec<(String, Value)>, Failure> {
        self.emit(Event::PhaseStarted { phase: Phase::Read });
        if let Some(path) = name.filter(|name| name.contains('.')) {
            return Ok(vec![(path.to_owned(), self.stage_value(path).await?)]);
        }
        let wanted = |block: &BlockAddress| {
            self.analysis.context.stack().passes_through_to(block)
                || matches!(block, BlockAddress::Output(output) if name.is_none_or(|name| name == output))
        };
        let mut outputs = known(self, &self.read(wanted).await?);
        let Some(name) = name else { return Ok(outputs) };
        let mut names: Vec<String> = outputs.iter().map(|(name, _)| name.clone()).collect();
        names.extend(
            self.analysis
                .context
                .stack()
                .blocks()
                .iter()
                .filter_map(|block| match block.address() {
                    BlockAddress::Output(name) => Some(name.clone()),
                    _ => None,
                }),
        );
        outputs.retain(|(output, _)| output == name);
        match outputs.is_empty() {
            false => Ok(outputs),
            true if names.iter().any(|declared| declared == name) => Err(no_value(name)),
            true => Err(Diagnostic::error(format!("there is no output `{name}`"))
                .suggest(name, names)
                .into()),
        }
    }

    async fn stage_value(self: &Arc<Self>, path: &str) -> Result<Value, Failure> {
        let expression = parse_expression(&SourceFile::new(
            self.shared.root.join("NAME"),
            "NAME",
            path,
        ))?;
        let stages: Vec<String> = eval::references(&expression)
            .iter()
            .filter_map(stage_named)
            .collect();
        let values = self
            .read(|block| {
                matches!(block, BlockAddress::Stage(..)) && stages.contains(&block.to_string())
            })
            .await?;
        let value = eval::evaluate(
            &expression,
            &Stages {
                run: self,
                values: &values,
            },
        )?;
        if value.is_wholly_known() {
            Ok(value)
        } else {
            Err(no_value(path))
        }
    }

    async fn read(
        self: &Arc<Self>,
        wanted: impl Fn(&BlockAddress) -> bool,
    ) -> Result<Values, Failure> {
        let role = |node| {
            if wanted(self.block(node).address()) {
                Role::Read
            } else {
                Role::Skip
            }
        };
        let roles = with_reads(
            self,
            (0..self.analysis.graph.nodes.len()).map(role).collect(),
        );
        let (reached, walked) = Forward::new(self, Pass::Read, roles).walk().await;
        failure_of(self, walked.reports).map_or(Ok(reached.values), Err)
    }
}

fn no_value(name: &str) -> Failure {
    Diagnostic::error(format!("`{name}` has no value"))
        .with_help("run `stack apply` first")
        .into()
}

fn stage_named(traversal: &Traversal) -> Option<String> {
    Some(format!(
        "{}.{}",
        traversal.root,
        traversal.steps.first()?.name()?
    ))
}

struct Stages<'a> {
    run: &'a Run,
    values: &'a Values,
}

impl Scope for Stages<'_> {
    fn resolve(&self, traversal: &Traversal) -> Result<(Value, usize), Diagnostic> {
        let name = stage_named(traversal).unwrap_or_else(|| traversal.root.clone());
        let stages = (0..self.run.analysis.graph.nodes.len())
            .filter(|node| matches!(self.run.block(*node).address(), BlockAddress::Stage(..)))
            .map(|node| (node, self.run.block(node).address().to_string()));
        let found = stages
            .clone()
            .filter(|(_, stage)| *stage == name)
            .filter_map(|(node, _)| self.values.value(node))
            .next_back();
        found.map(|value| (value.clone(), 1)).ok_or_else(|| {
            let error =
                Diagnostic::error(format!("there is no stage `{name}`")).at(&traversal.span, "");
            error.suggest(&name, stages.map(|(_, stage)| stage))
        })
    }

    fn env(&self, _: &str) -> Option<String> {
        None
    }
}
