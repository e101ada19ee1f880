//! The jobs of a pipeline and their order, which are the same on both CI systems.

use std::collections::BTreeSet;

use stack_engine::PipelineEnvironment;

use super::names::Names;
use super::quoting::word;
use super::spec::Spec;

/// How long a job waits for another run, or for a plan that holds a state's lock.
const LOCK_TIMEOUT: &str = "30m";

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Purpose<'a> {
    /// Plans a pull request, and comments on it.
    Review,
    /// Plans the branch, and saves the plan.
    Plan,
    /// Applies the whole saved plan, or the named part of it.
    Apply(Option<&'a str>),
    Drift,
}

pub(super) struct Job<'a> {
    pub id: String,
    /// With `--fan-out`, the stages that the job applies.
    pub stages: &'a [String],
    pub purpose: Purpose<'a>,
    pub environment: &'a PipelineEnvironment,
    /// The id of the job that saves the environment's plan.
    pub plan: String,
    /// The ids of the apply jobs that must finish first.
    pub after: Vec<String>,
    /// Whether the job waits for a person's approval. Only an environment's first apply job can.
    pub needs_approval: bool,
}

impl Job<'_> {
    pub fn is_apply(&self) -> bool {
        matches!(self.purpose, Purpose::Apply(_))
    }

    pub fn is_first_apply(&self) -> bool {
        self.is_apply() && self.after.is_empty()
    }

    /// The jobs with the same name here run one at a time. A plan waits for its environment's apply,
    /// which would make it stale. The later parts of an apply must run side by side.
    pub fn turn(&self, spec: &Spec<'_>) -> Option<String> {
        (self.purpose == Purpose::Plan || self.is_first_apply())
            .then(|| format!("{}-{}", spec.name, self.environment.name))
    }

    /// The hidden text that tells this environment's pull-request comment from the others.
    pub fn marker(&self, spec: &Spec<'_>) -> String {
        format!("<!-- {} {} -->", spec.name, self.environment.name)
    }

    /// The shell command that runs `stack`. `file` is the path of the saved plan or the comment,
    /// and the shell expands the variables in it.
    pub fn command(&self, spec: &Spec<'_>, file: impl AsRef<str>) -> String {
        let file = file.as_ref();
        // A shell cannot export a variable with such a name, so `env` sets it.
        let renamed = (spec.inputs.iter()).filter(|input| input.name != input.variable);
        let mut line: String = renamed
            .map(|input| {
                let assignment = word(&format!("{}=", input.variable));
                format!("${{{0}:+{assignment}\"${0}\"}} ", input.name)
            })
            .collect();
        if !line.is_empty() {
            line.insert_str(0, "env ");
        }
        let (command, arguments) = match self.purpose {
            Purpose::Review => ("plan", format!(" --format markdown > \"{file}\"")),
            Purpose::Plan => ("plan", format!(" --out \"{file}\"")),
            Purpose::Apply(None) => ("apply", format!(" \"{file}\"")),
            Purpose::Apply(Some(part)) => ("apply", format!(" \"{file}\" --part {}", word(part))),
            Purpose::Drift => ("drift", String::new()),
        };
        line += &format!("{} {command}", spec.stack);
        if self.environment.is_chosen {
            line += &format!(" -e {}", word(&self.environment.name));
        }
        format!("{line} --lock-timeout {LOCK_TIMEOUT}{arguments}")
    }

    /// The CI environment that holds its credentials. Only an apply gets those that may write.
    pub fn credentials(&self) -> String {
        match self.purpose {
            Purpose::Apply(_) => self.environment.name.clone(),
            _ => format!("{}-plan", self.environment.name),
        }
    }
}

/// Returns every job, each after the jobs that it needs. Every id starts with `prefix`.
pub(super) fn all<'a>(spec: &Spec<'a>, prefix: &str, names: &mut Names) -> Vec<Job<'a>> {
    let (requirements, mut jobs) = (spec.requirements, Vec::new());
    for environment in &requirements.environments {
        let name = &environment.name;
        let mut id =
            |action: &str, part: &str| names.take(&format!("{prefix} {action} {name} {part}"), "-");
        let plan = id("plan", "");
        let mut add =
            |id: String, purpose: Purpose<'a>, stages: &'a [String], after: Vec<String>| {
                jobs.push(Job {
                    id: id.clone(),
                    stages,
                    purpose,
                    environment,
                    plan: plan.clone(),
                    after,
                    needs_approval: false,
                });
                id
            };
        add(id("review", ""), Purpose::Review, &[], Vec::new());
        add(plan.clone(), Purpose::Plan, &[], Vec::new());
        if spec.args.fan_out {
            let purpose = Purpose::Apply(Some("begin"));
            let begin = add(id("begin", ""), purpose, &[], Vec::new());
            let or_begin = |ids: Vec<String>| match ids.is_empty() {
                true => vec![begin.clone()],
                false => ids,
            };
            let mut ids: Vec<String> = Vec::new();
            for job in &requirements.jobs {
                let part = job.stages.first().map_or("", String::as_str);
                let needs = job.needs.iter().filter_map(|need| ids.get(*need).cloned());
                let (purpose, after) = (Purpose::Apply(Some(part)), or_begin(needs.collect()));
                ids.push(add(id("apply", part), purpose, &job.stages, after));
            }
            let needed: BTreeSet<_> = requirements.jobs.iter().flat_map(|it| &it.needs).collect();
            let last = (ids.into_iter().enumerate()).filter(|(index, _)| !needed.contains(index));
            let after = or_begin(last.map(|(_, id)| id).collect());
            add(id("end", ""), Purpose::Apply(Some("end")), &[], after);
        } else {
            add(id("apply", ""), Purpose::Apply(None), &[], Vec::new());
        }
        add(id("drift", ""), Purpose::Drift, &[], Vec::new());
    }
    for job in &mut jobs {
        job.needs_approval = job.is_first_apply() && spec.needs_approval(&job.environment.name);
    }
    jobs
}
