//! Writes a stack's CI pipeline for GitHub Actions or GitLab CI, from `templates/pipeline`.
//!
//! Users commit the written file, so a change to a template makes theirs differ.

mod github;
mod gitlab;
mod jobs;
mod names;
pub(crate) mod quoting;
mod scripts;
mod spec;
mod tools;

use stack_engine::Pipeline;
use stack_hcl_parse::syntax::{Diagnostic, Diagnostics};

pub(crate) use self::spec::Spec;
pub(crate) use self::tools::installed;
use crate::args::{CiArgs, CiSystem};
use crate::view::text::words;

const NAMES_LISTED: usize = 12;

const WRITE_AGAIN: &str =
    "run the command at the top of the pipeline's file again with `--force`, and commit the result";

pub(crate) fn outdated() -> Diagnostic {
    Diagnostic::error(
        "this pipeline no longer matches the stack's environments, variables or stages",
    )
    .with_help(WRITE_AGAIN)
}

/// Fails if the repository's pins have changed since the pipeline chose its versions.
pub(crate) fn check_versions(requirements: &Pipeline, args: &CiArgs) -> Result<(), Diagnostics> {
    let tools = installed(args).into_iter();
    let errors = tools.flat_map(|(tool, all)| requirements.versions.objections(tool, &all));
    Diagnostics::from_iter(errors.map(|error| error.with_help(WRITE_AGAIN))).or(())
}

pub(crate) fn unordered() -> Diagnostic {
    Diagnostic::warning("a job of this pipeline does not wait for a stage whose state it reads")
        .with_help(WRITE_AGAIN)
}

pub(crate) fn text(spec: &Spec<'_>) -> String {
    match spec.args.system {
        CiSystem::Github => github::workflow(spec),
        CiSystem::Gitlab => gitlab::pipeline(spec),
    }
}

/// What has to be set up in the CI system before the pipeline can run.
pub(crate) fn to_do(spec: &Spec<'_>) -> Vec<String> {
    let mut lines = Vec::new();
    if spec.args.stack_url.is_none() {
        lines.push("Set the variable STACK_ARCHIVE_URL to a .tar.gz that holds `stack`, unless the runners have it.".to_owned());
    }
    lines.extend(match spec.args.system {
        CiSystem::Github => github::to_do(spec),
        CiSystem::Gitlab => gitlab::to_do(spec),
    });
    for (lead, required) in [
        ("Set, in each environment", true),
        ("Set, if they are needed", false),
    ] {
        let names: Vec<String> = (spec.inputs.iter())
            .filter(|input| input.required == required)
            .map(|input| match input.secret {
                true => format!("{} (secret)", input.name),
                false => input.name.clone(),
            })
            .collect();
        if !names.is_empty() {
            lines.push(format!("{lead}: {}.", words::listed(&names, usize::MAX)));
        }
    }
    let is_passed = |name: &&String| spec.inputs.iter().any(|input| input.name == **name);
    let mut unpassed = Vec::from_iter(&spec.requirements.env_reads);
    unpassed.retain(|name| !is_passed(name));
    if !unpassed.is_empty() {
        let names = words::listed(&unpassed, NAMES_LISTED);
        lines.push(format!(
            "The stack reads {names} with env(): pass on what the runner lacks with --secret."
        ));
    }
    let tools: Vec<_> = spec
        .tools
        .iter()
        .flat_map(|(tool, all)| all.iter().map(move |version| format!("{tool} {version}")))
        .collect();
    if !tools.is_empty() {
        lines.push(format!(
            "The jobs install {}: for another version, pin it in a version file or give --tool, and write this again.",
            words::listed(&tools, usize::MAX)
        ));
    }
    let programs: Vec<_> = spec.requirements.programs.iter().collect();
    if !programs.is_empty() {
        let names = words::listed(&programs, NAMES_LISTED);
        lines.push(format!(
            "The stack also runs {names}: install what the runner lacks in a --setup script."
        ));
    }
    lines
}
