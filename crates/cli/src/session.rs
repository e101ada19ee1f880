//! What all commands share: the output streams, loading the stack and running the engine.

use std::io::IsTerminal;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use stack_engine::plan::Goal;
use stack_engine::{Failure, Host, Interrupts, Project, Secrets};
use stack_hcl_parse::stack::{Assignments, Stack, missing_variables};
use stack_hcl_parse::syntax::{Diagnostic, Diagnostics};

use crate::args::SharedArgs;
use crate::signals::Signals;
use crate::view::ci_job::CiJob;
use crate::view::json;
use crate::view::problems::ProblemView;
use crate::view::progress::{ProgressMode, Reporter, ReporterConfig, prompt};
use crate::view::screen::Screen;
use crate::view::text::{Detail, Page};

/// Expressions are evaluated on the runtime's threads, and may nest deeply.
pub(crate) const THREAD_STACK: usize = 16 << 20;

pub(crate) struct Session {
    pub screen: Arc<Screen>,
    pub problems: ProblemView,
    /// Set for a command whose JSON is a stream of events, which has to end in a summary.
    pub stream_goal: Option<Goal>,
    /// Set for a plan, an apply or a destroy, whose failure goes into a CI job's summary.
    pub run_name: Option<&'static str>,
    /// The file that `--report` names. It is set once the file is known to be writable.
    pub report_file: Option<PathBuf>,
    job: CiJob,
    shared: SharedArgs,
    interrupts: Interrupts,
    pub signals: Signals,
}

impl Session {
    pub fn new(shared: SharedArgs) -> Self {
        let screen = Arc::new(Screen::new(shared.no_color));
        let shell_dir = std::env::current_dir().unwrap_or_default();
        let problems = ProblemView {
            secrets: Secrets::default(),
            shell_dir,
            appearance: screen.err_appearance(),
        };
        Self {
            screen,
            problems,
            stream_goal: None,
            run_name: None,
            report_file: None,
            job: CiJob::from_environment(),
            shared,
            interrupts: Interrupts::default(),
            signals: Signals::default(),
        }
    }

    pub fn json(&self) -> bool {
        self.shared.json
    }

    /// Prints a command's result: `fields` with `--json`, and otherwise `page`.
    pub fn print(&self, fields: serde_json::Value, page: &Page) {
        if self.json() {
            self.screen.document(&json::document([fields]));
        } else {
            self.screen.out(page);
        }
    }

    pub fn detail(&self) -> Detail {
        if self.shared.verbose {
            Detail::Full
        } else {
            Detail::Brief
        }
    }

    pub fn secrets(&self) -> &Secrets {
        &self.problems.secrets
    }

    pub fn shared(&self) -> &SharedArgs {
        &self.shared
    }

    /// In a CI job, marks each problem on its line. Each may come with the step that had it.
    pub fn annotate<'a>(&self, found: impl IntoIterator<Item = (Option<&'a str>, &'a Diagnostic)>) {
        self.job.annotate(&self.screen, &self.problems, found);
    }

    /// In a CI job, adds Markdown to the summary.
    pub fn summarise(&self, text: impl FnOnce(&ProblemView) -> String) {
        let text = || text(&self.problems.plain());
        self.job.summarise(&self.screen, &self.problems, text);
    }

    /// Changes to the folder that `-C` names. A second call has no further effect.
    pub fn enter(&self) -> Result<(), Diagnostic> {
        let Some(dir) = &self.shared.chdir else {
            return Ok(());
        };
        std::env::set_current_dir(self.problems.shell_dir.join(dir))
            .map_err(|error| no_folder(dir, &error))
    }

    /// Obeys `-C`, then returns `dir` or the current folder, with symbolic links resolved.
    pub fn folder(&self, dir: Option<&Path>) -> Result<PathBuf, Diagnostic> {
        self.enter()?;
        let dir = dir.unwrap_or(Path::new("."));
        dir.read_dir()
            .and_then(|_| dir.canonicalize())
            .map_err(|error| no_folder(dir, &error))
    }

    /// Loads the stack in `dir`, or else in the current folder.
    pub fn load(&mut self, dir: Option<&Path>) -> Result<Project, Diagnostics> {
        let (dir, file, assignments, host) = self.project_inputs(dir)?;
        let project = Project::load(&dir, file.as_deref(), assignments, host)?;
        self.problems.secrets = project.secrets().clone();
        Ok(project)
    }

    /// On a terminal, asks for each variable that has no value, as Terraform does. An answer counts
    /// as a `--var`. Whatever goes wrong here is left for the run to report.
    pub fn ask_for_variables(&mut self) {
        let is_off = std::env::var("TF_INPUT").is_ok_and(|it| it == "0" || it == "false");
        if is_off || self.json() || !prompt::has_terminal() || !std::io::stderr().is_terminal() {
            return;
        }
        let Ok((dir, file, assignments, _)) = self.project_inputs(None) else {
            return;
        };
        // A file may be a pipe, which can be read only once.
        let mut files = assignments.var_files.iter().chain(&file);
        if !files.all(|file| file.is_file() || file.is_dir()) {
            return;
        }
        // In a module of another stack, the warning about that has to be read first.
        let (stack, problems) = Stack::load(&dir, file.as_deref());
        let Some(stack) = stack.filter(|it| match it.is_implicit() {
            true => problems.is_empty(),
            false => !problems.has_errors(),
        }) else {
            return;
        };
        for variable in missing_variables(&Arc::new(stack), &assignments) {
            let Some(text) = prompt::variable(&self.screen, &variable) else {
                return;
            };
            self.shared.var.push(format!("{}={text}", variable.name));
        }
    }

    /// Returns what a stack is loaded from: its folder, its file, its variables and the host.
    pub fn project_inputs(
        &self,
        dir: Option<&Path>,
    ) -> Result<(PathBuf, Option<PathBuf>, Assignments, Host), Diagnostics> {
        let dir = self.folder(dir)?;
        let text_only = |(name, value): (std::ffi::OsString, std::ffi::OsString)| {
            Some((name.into_string().ok()?, value.into_string().ok()?))
        };
        let assignments = Assignments {
            environment: self.shared.env.clone().filter(|name| !name.is_empty()),
            process_env: std::env::vars_os().filter_map(text_only).collect(),
            var_files: self.shared.var_file.clone(),
            vars: self.shared.var.clone(),
        };
        let host = Host::new(std::env::vars_os().collect(), self.interrupts.clone());
        Ok((dir, self.shared.file.clone(), assignments, host))
    }

    /// Runs `work` on an async runtime, shows its progress and passes signals on to it.
    pub fn run_engine<T>(
        &self,
        mode: ProgressMode,
        may_ask: bool,
        work: impl AsyncFnOnce(Arc<Reporter>) -> Result<T, Failure>,
    ) -> Result<(T, Arc<Reporter>), Failure> {
        let runtime = tokio::runtime::Builder::new_multi_thread()
            .enable_all()
            .thread_stack_size(THREAD_STACK)
            .build()?;
        let reporter = Reporter::start(ReporterConfig {
            screen: Arc::clone(&self.screen),
            problems: self.problems.clone(),
            interrupts: self.interrupts.clone(),
            mode,
            detail: self.detail(),
            may_ask,
        });
        let listening = self.signals.listen(
            self.interrupts.clone(),
            Arc::clone(&reporter),
            Arc::clone(&self.screen),
        );
        let result = listening
            .map_err(Failure::from)
            .and_then(|()| runtime.block_on(work(Arc::clone(&reporter))));
        // Only abandoned work, such as a DNS look-up that timed out, can still be running.
        runtime.shutdown_timeout(Duration::from_secs(2));
        reporter.hide_board();
        self.signals.wait_for_notices();
        Ok((result?, reporter))
    }

    /// Runs `work` with no progress log and no questions.
    pub fn run_quietly<T>(
        &self,
        work: impl AsyncFnOnce(Arc<Reporter>) -> Result<T, Failure>,
    ) -> Result<T, Failure> {
        Ok(self.run_engine(ProgressMode::Quiet, false, work)?.0)
    }
}

fn no_folder(dir: &Path, error: &std::io::Error) -> Diagnostic {
    Diagnostic::error(format!("cannot use the folder {}: {error}", dir.display()))
}
