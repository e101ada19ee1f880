//! What to watch, and how.

use std::path::PathBuf;
use std::time::Duration;

use stack_hcl_parse::stack::Assignments;
use stack_hcl_parse::syntax::Diagnostic;

use super::policy::Approve;
use crate::commands::project::Project;
use crate::failure::Failure;
use crate::run::Options;
use crate::system::host::Host;

#[derive(Clone)]
#[non_exhaustive]
pub struct Watch {
    /// Where the stack is looked for or, with `git`, where its repository is kept.
    pub dir: PathBuf,
    pub file: Option<PathBuf>,
    pub assignments: Assignments,
    pub host: Host,
    pub options: Options,
    pub approve: Approve,
    pub interval: Option<Duration>,
    /// The repository to follow.
    pub git: Option<String>,
    pub reference: Option<String>,
}

impl Watch {
    pub fn new(dir: PathBuf, file: Option<PathBuf>, assignments: Assignments, host: Host) -> Self {
        Self {
            dir,
            file,
            assignments,
            host,
            options: Options::default(),
            approve: Approve::Never,
            interval: None,
            git: None,
            reference: None,
        }
    }

    pub(super) fn load(&self) -> Result<Project, Failure> {
        let (assignments, host) = (self.assignments.clone(), self.host.clone());
        let project = Project::load(&self.dir, self.file.as_deref(), assignments, host)?;
        // The search for a stack file goes upwards, out of the repository.
        if self.git.is_some() && !project.root().starts_with(&self.dir) {
            return Err(Diagnostic::error("this commit has no stack.hcl at its top")
                .with_help("name the stack file with `-f PATH`, from the top of the repository")
                .into());
        }
        if self.git.is_some() && project.root() == self.dir && project.uses_its_folders_name() {
            return Err(Diagnostic::error(
                "the stack uses `stack.name`, which here is not what it is in a clone",
            )
            .with_help("set `name` in the `stack` block")
            .into());
        }
        Ok(project)
    }

    pub(super) fn is_stopped(&self) -> bool {
        self.host.interrupts.count() > 0
    }
}
