//! The pipeline as a GitHub Actions workflow.

use askama::Template;

use super::jobs::{self, Job, Purpose};
use super::names::Names;
use super::spec::Spec;
use super::{quoting, scripts};

/// GitHub starts waiting jobs in any order, and lets an old run be run again.
const CHECK_NEWEST: &str = include_str!("../../templates/pipeline/check_newest.sh");
/// A concurrency group cannot span the jobs of one apply.
const WAIT_FOR_PARTS: &str = include_str!("../../templates/pipeline/wait_for_parts.sh");

#[derive(Template)]
#[template(path = "pipeline/github.yml", syntax = "pipeline")]
struct Workflow<'a> {
    spec: &'a Spec<'a>,
    branch: &'a str,
    /// Each job, with the id of a separate job that waits for its approval, if it has one.
    jobs: Vec<(Job<'a>, Option<String>)>,
}

#[derive(Template)]
#[template(path = "pipeline/github_run.sh", syntax = "pipeline")]
struct RunScript<'a> {
    spec: &'a Spec<'a>,
    job: &'a Job<'a>,
}

pub(super) fn workflow(spec: &Spec<'_>) -> String {
    let mut names = Names::default();
    let jobs = jobs::all(spec, "", &mut names).into_iter().map(|job| {
        // GitHub asks for a review of each job in an environment that has reviewers. With several
        // apply jobs, a job in an environment of its own asks once for all of them.
        let approval_job = (job.needs_approval && spec.args.fan_out)
            .then(|| names.take(&format!("approve {}", job.environment.name), "-"));
        (job, approval_job)
    });
    let (branch, jobs) = (spec.branch.as_deref().unwrap_or_default(), jobs.collect());
    Workflow { spec, branch, jobs }.to_string()
}

impl Workflow<'_> {
    fn approvals(&self) -> impl Iterator<Item = &Job<'_>> {
        (self.jobs.iter().map(|(job, _)| job)).filter(|job| job.needs_approval)
    }

    fn is_first_approval(&self, job: &Job<'_>) -> bool {
        self.approvals()
            .next()
            .is_some_and(|first| first.id == job.id)
    }

    /// Whether the job is the first of its purpose, and so holds the script that they share.
    fn is_first_of(&self, job: &Job<'_>) -> bool {
        let mut jobs = self.jobs.iter().map(|(job, _)| job);
        jobs.find(|other| other.purpose == job.purpose)
            .is_some_and(|first| first.id == job.id)
    }

    fn run_script(&self, job: &Job<'_>) -> String {
        let spec = self.spec;
        RunScript { spec, job }.to_string()
    }
}

pub(super) fn to_do(spec: &Spec<'_>) -> Vec<String> {
    let branch = spec.branch.as_deref().unwrap_or_default();
    let line = |name: &str| {
        let reviewers = match (spec.needs_approval(name), spec.args.fan_out) {
            (false, _) => String::new(),
            (true, false) => ", with required reviewers".to_owned(),
            (true, true) => format!("; and {name}-approval, with required reviewers"),
        };
        format!(
            "Create the environments {name}-plan, with credentials that only read; \
             {name}, with those that write, limited to the branch {branch}{reviewers}."
        )
    };
    let environments = spec.requirements.environments.iter();
    environments.map(|one| line(&one.name)).collect()
}
