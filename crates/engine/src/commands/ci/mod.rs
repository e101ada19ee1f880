//! `stack ci`: what a pipeline has to know of a stack, from source alone.

mod constraint;
mod needs;
mod pin;
mod pipeline;
mod storage;
mod versions;

use crate::graph::StateReads;
use stack_hcl_parse::stack::{Environment, Stack};
use stack_hcl_parse::syntax::Diagnostic;

pub use self::pipeline::{Pipeline, PipelineEnvironment, PipelineInput, StageJob};
pub use self::versions::ToolVersions;
use crate::graph::analysis::Analysis;
use crate::graph::groups::{Group, groups};
use crate::system::git::WorkTree;
use crate::system::host::Host;

/// Each analysis is of one environment, with the name that chose it.
pub(super) fn pipeline(
    stack: &Stack,
    analyses: &[(Option<String>, Analysis)],
    host: &Host,
) -> Pipeline {
    let work_tree = WorkTree::around(stack.root());
    let mut pipeline = Pipeline {
        stack: stack.name().to_owned(),
        repository: work_tree.as_ref().map(|it| it.top().to_owned()),
        default_branch: work_tree.as_ref().and_then(WorkTree::default_branch),
        // The same jobs serve every environment, so they have the order of each.
        jobs: jobs(
            stack,
            &(analyses.iter().flat_map(|(_, it)| it.graph.state_reads())).collect(),
        ),
        declared_jobs: jobs(stack, &StateReads::new()),
        ..Pipeline::default()
    };
    for (chosen, analysis) in analyses {
        pipeline.environments.push(PipelineEnvironment {
            name: analysis.context.environment().to_owned(),
            is_chosen: chosen.is_some(),
            protected: analysis.context.is_protected(),
        });
        needs::add(&mut pipeline, analysis, host);
    }
    let analyses = analyses.iter().map(|(_, analysis)| analysis);
    storage::add(&mut pipeline, stack, analyses, host);
    pipeline
}

/// The environments that a pipeline serves when none is named.
pub(crate) fn environments(stack: &Stack) -> Result<Vec<Option<String>>, Diagnostic> {
    let declared = stack.environments();
    let names = declared.iter().filter(|one| !one.is_glob());
    let names: Vec<_> = names.map(|one| Some(one.pattern().to_owned())).collect();
    match declared.first().map(Environment::span) {
        None => Ok(vec![None]),
        Some(span) if names.is_empty() => Err(Diagnostic::error(
            "every environment is a pattern, and a pipeline needs names",
        )
        .at(span, "")
        .with_help("name them with `--environments A,B`")),
        Some(_) => Ok(names),
    }
}

fn jobs(stack: &Stack, state_reads: &StateReads) -> Vec<StageJob> {
    let job = |group: Group| StageJob {
        stages: group.stages.iter().map(ToString::to_string).collect(),
        needs: group.needs.into_iter().collect(),
    };
    groups(stack.blocks(), state_reads)
        .into_iter()
        .map(job)
        .collect()
}
