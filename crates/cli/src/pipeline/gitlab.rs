//! The pipeline as a GitLab CI file. It sets nothing global, so another file can include it.

use askama::Template;

use super::jobs::{self, Job, Purpose};
use super::names::Names;
use super::spec::Spec;
use super::{quoting, scripts};

/// GitLab lets a job need 50 others, and one of those is the plan job.
const MOST_NEEDS: usize = 49;
/// In minutes: the most that GitLab's own runners allow. Its default would end an hour's apply.
const TIMEOUT: u32 = 180;
/// The folder for artifacts, which GitLab requires to be inside the checkout.
const ARTIFACTS: &str = ".stack-ci";

#[derive(Template)]
#[template(path = "pipeline/gitlab.yml", syntax = "pipeline")]
struct File<'a> {
    spec: &'a Spec<'a>,
    jobs: Vec<(Job<'a>, Vec<WaitJob>)>,
}

/// A job that only waits for others, on behalf of a job that would exceed [`MOST_NEEDS`].
struct WaitJob {
    id: String,
    needs: Vec<String>,
}

#[derive(Template)]
#[template(path = "pipeline/gitlab_run.sh", syntax = "pipeline")]
struct RunScript<'a> {
    spec: &'a Spec<'a>,
    job: &'a Job<'a>,
    file: String,
}

pub(super) fn pipeline(spec: &Spec<'_>) -> String {
    let (mut names, mut jobs) = (Names::default(), Vec::new());
    for mut job in jobs::all(spec, &spec.name, &mut names) {
        let mut wait_jobs = Vec::new();
        while job.after.len() > MOST_NEEDS {
            let wait_for = |needs: &[String]| {
                let id = names.take(&format!("{} wait", job.id), "-");
                wait_jobs.push(WaitJob {
                    id: id.clone(),
                    needs: needs.to_vec(),
                });
                id
            };
            job.after = job.after.chunks(MOST_NEEDS).map(wait_for).collect();
        }
        jobs.push((job, wait_jobs));
    }
    File { spec, jobs }.to_string()
}

impl File<'_> {
    fn timeout(&self) -> u32 {
        self.spec.args.job_timeout.unwrap_or(TIMEOUT)
    }
    fn run_script(&self, job: &Job<'_>) -> String {
        let (spec, file) = (self.spec, artifact(job));
        RunScript { spec, job, file }.to_string()
    }
}

/// The file that the job writes or reads: a review's comment, or else the saved plan.
fn artifact(job: &Job<'_>) -> String {
    match job.purpose {
        Purpose::Review => format!("{ARTIFACTS}/{}.md", job.id),
        _ => format!("{ARTIFACTS}/{}.plan", job.plan),
    }
}

pub(super) fn to_do(spec: &Spec<'_>) -> Vec<String> {
    let environments = spec.requirements.environments.iter().map(|one| {
        format!(
            "Scope the variables with credentials that only read to the environment {0}-plan. \
             Scope those that write to {0}, and protect them.",
            one.name
        )
    });
    let mut lines: Vec<String> = environments.collect();
    lines.push("For comments on merge requests, set STACK_GITLAB_TOKEN to a project access token with the Reporter role and the api scope.".to_owned());
    lines.push("Under Settings > CI/CD > General pipelines, keep \"Prevent outdated deployment jobs\" on, and turn \"Allow job retries for rollback deployments\" off.".to_owned());
    lines.push("For drift, add a schedule under Build > Pipeline schedules.".to_owned());
    if spec
        .destination()
        .is_some_and(|path| !path.ends_with(".gitlab-ci.yml"))
    {
        lines.push(
            "Name this file under `include:` in .gitlab-ci.yml, whose `stages` must have `deploy`."
                .to_owned(),
        );
    }
    lines
}
