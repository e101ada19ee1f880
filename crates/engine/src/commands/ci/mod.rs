//! What a CI pipeline has to know of a stack, from source alone.

mod needs;

mod storage;

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;

use sha2::{Digest, Sha256};
use stack_hcl_parse::stack::{Environment, Stack};
use stack_hcl_parse::syntax::{Diagnostic, Diagnostics};

use crate::graph::analysis::Analysis;
use crate::graph::groups::{Group, groups};
use crate::system::git::WorkTree;
use crate::system::host::Host;

#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Pipeline {
    pub stack: String,
    /// The top of the git work tree that the stack is in.
    pub repository: Option<PathBuf>,
    pub default_branch: Option<String>,
    pub environments: Vec<PipelineEnvironment>,
    /// Dependencies first.
    pub jobs: Vec<StageJob>,
    /// Those of `terraform`, `tofu`, `helm` and `nomad` that are run.
    pub tools: BTreeSet<&'static str>,
    /// The other programs that tasks and data sources look for on `PATH`.
    pub programs: BTreeSet<String>,
    /// By the name of the environment variable that gives it.
    pub inputs: BTreeMap<String, PipelineInput>,
    /// The variables that the stack files read with `env()`.
    pub env_reads: BTreeSet<String>,
    /// An error for each stage whose state would be lost with a job's checkout.
    pub local_states: Diagnostics,
    /// An error if the ledger would be.
    pub local_ledger: Option<Diagnostic>,
    pub warnings: Diagnostics,
}

#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct PipelineEnvironment {
    pub name: String,
    /// Whether `-e` has to name it.
    pub is_chosen: bool,
    pub protected: bool,
}

/// A stage with all its instances, or several stages that interleave.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct StageJob {
    /// Never empty. Any of them names the job's part of a saved plan.
    pub stages: Vec<String>,
    /// Positions of earlier jobs.
    pub needs: Vec<usize>,
}

#[derive(Clone, Copy, Debug, Default)]
#[non_exhaustive]
pub struct PipelineInput {
    pub secret: bool,
    /// Some environment has no value for it.
    pub required: bool,
}

impl Pipeline {
    /// Each analysis is of one environment, with the name that chose it.
    pub(crate) fn new(stack: &Stack, analyses: &[(Option<String>, Analysis)], host: &Host) -> Self {
        let work_tree = WorkTree::around(stack.root());
        let mut pipeline = Self {
            stack: stack.name().to_owned(),
            repository: work_tree.as_ref().map(|it| it.top().to_owned()),
            default_branch: work_tree.as_ref().and_then(WorkTree::default_branch),
            jobs: jobs(stack),
            ..Self::default()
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

    /// Changes when a pipeline has to be written again, and not when blocks are only rearranged.
    /// Pipelines keep it, so what it covers must stay the same.
    pub fn digest(&self, fans_out: bool) -> String {
        let names = |job: &StageJob| job.stages.iter().cloned().collect::<BTreeSet<_>>();
        let entry = |job: &StageJob| {
            let needs: BTreeSet<_> = job
                .needs
                .iter()
                .map(|need| names(&self.jobs[*need]))
                .collect();
            (names(job), needs)
        };
        let jobs: BTreeSet<_> = self.jobs.iter().filter(|_| fans_out).map(entry).collect();
        let environments: BTreeSet<_> = (self.environments.iter())
            .map(|one| (&one.name, one.protected))
            .collect();
        let variables: BTreeMap<_, _> = (self.inputs.iter())
            .filter(|(name, _)| name.starts_with("STACK_VAR_"))
            .map(|(name, input)| (name, input.secret))
            .collect();
        let all = serde_json::to_vec(&(jobs, environments, variables)).unwrap_or_default();
        hex::encode(&Sha256::digest(all)[..8])
    }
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

fn jobs(stack: &Stack) -> Vec<StageJob> {
    let job = |group: Group| StageJob {
        stages: group.stages.iter().map(ToString::to_string).collect(),
        needs: group.needs.into_iter().collect(),
    };
    groups(stack.blocks()).into_iter().map(job).collect()
}
