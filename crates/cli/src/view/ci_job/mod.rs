//! The annotations and the summary of the CI job that `stack` runs in.

mod annotations;

use std::io::{self, Write};
use std::path::{Path, PathBuf};

use stack_engine::event::{Outcome, StepReport};
use stack_hcl_parse::syntax::Diagnostic;

use annotations::Annotation;

use super::problems::ProblemView;
use super::screen::Screen;
use super::screen::runner::Runner;

/// GitHub drops a step's whole summary if it is larger than this.
const SUMMARY_BYTES: u64 = 1 << 20;

pub(crate) struct CiJob {
    summary: Option<PathBuf>,
    code_quality: Option<PathBuf>,
    workspace: Option<PathBuf>,
}

impl CiJob {
    /// Call this before obeying `-C`, which changes what a relative path means.
    pub fn from_environment() -> Self {
        let path = |name| std::path::absolute(std::env::var_os(name)?).ok();
        Self {
            summary: path("STACK_SUMMARY").or_else(|| path("GITHUB_STEP_SUMMARY")),
            code_quality: path("STACK_CODE_QUALITY"),
            workspace: path("GITHUB_WORKSPACE").or_else(|| path("CI_PROJECT_DIR")),
        }
    }

    /// Adds Markdown to the job's summary, if it has one.
    pub fn summarise(
        &self,
        screen: &Screen,
        problems: &ProblemView,
        text: impl FnOnce() -> String,
    ) {
        let Some(path) = &self.summary else { return };
        let append = || {
            let text = text() + "\n";
            let mut file = std::fs::File::options()
                .append(true)
                .create(true)
                .open(path)?;
            if file.metadata()?.len() + text.len() as u64 > SUMMARY_BYTES {
                return Err(io::Error::other("it would be larger than 1 MiB"));
            }
            file.write_all(text.as_bytes())
        };
        warn(screen, problems, path, append());
    }

    /// Marks each problem on its line. Each may come with the step that had it.
    pub fn annotate<'a>(
        &self,
        screen: &Screen,
        problems: &ProblemView,
        found: impl IntoIterator<Item = (Option<&'a str>, &'a Diagnostic)>,
    ) {
        let on_github = screen.runner() == Some(Runner::GitHub);
        if !on_github && self.code_quality.is_none() {
            return;
        }
        let repository = annotations::repository(self.workspace.as_deref());
        let mut all: Vec<Annotation> = Vec::new();
        for (step, diagnostic) in found {
            let one = Annotation::new(step, diagnostic, repository.as_deref(), &problems.secrets);
            all.extend(one.filter(|one| !all.iter().any(|earlier| earlier.repeats(one))));
        }
        if on_github {
            screen.err_commands(all.iter().map(Annotation::workflow_command).collect());
        }
        if let Some(path) = &self.code_quality {
            let added = annotations::add_to_code_quality(path, &all);
            warn(screen, problems, path, added);
        }
    }
}

/// Returns the diagnostics of the steps that failed, each with its step's address.
pub(crate) fn failures(steps: &[StepReport]) -> impl Iterator<Item = (Option<&str>, &Diagnostic)> {
    steps.iter().flat_map(|step| {
        let found: &[Diagnostic] = match &step.outcome {
            Outcome::Failed(failure) => &failure.diagnostics,
            _ => &[],
        };
        found.iter().map(|one| (Some(step.step.as_str()), one))
    })
}

/// A failure to write these files is only a warning, because it does not affect the run.
fn warn(screen: &Screen, problems: &ProblemView, path: &Path, written: io::Result<()>) {
    if let Err(error) = written {
        let message = format!("cannot add to {}: {error}", path.display());
        screen.err(&problems.diagnostic(&Diagnostic::warning(message)));
    }
}
