//! The description of a pipeline, from which the CLI writes its file.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;

use sha2::{Digest, Sha256};
use stack_hcl_parse::syntax::{Diagnostic, Diagnostics};

use super::versions::ToolVersions;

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
    /// The jobs without the order that remote states give.
    pub(crate) declared_jobs: Vec<StageJob>,
    /// Those of `terraform`, `tofu`, `helm`, `kustomize` and `nomad` that are run.
    pub tools: BTreeSet<&'static str>,
    #[doc(hidden)]
    pub versions: ToolVersions,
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
    /// Changes when a pipeline has to be written again, and not when blocks are only rearranged.
    /// Pipelines keep it, so what it covers must stay the same.
    pub fn digest(&self, fans_out: bool) -> String {
        self.digest_of(&self.jobs, fans_out)
    }

    /// The digest of a pipeline whose jobs have only the order that the stack file declares. Earlier
    /// releases wrote those, and they keep running.
    #[doc(hidden)]
    pub fn declared_digest(&self, fans_out: bool) -> String {
        self.digest_of(&self.declared_jobs, fans_out)
    }

    fn digest_of(&self, jobs: &[StageJob], fans_out: bool) -> String {
        let names = |job: &StageJob| job.stages.iter().cloned().collect::<BTreeSet<_>>();
        let entry = |job: &StageJob| {
            let needs = job.needs.iter().filter_map(|need| jobs.get(*need));
            (names(job), needs.map(names).collect::<BTreeSet<_>>())
        };
        let jobs: BTreeSet<_> = jobs.iter().filter(|_| fans_out).map(entry).collect();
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
