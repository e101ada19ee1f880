//! A loaded stack, and all that can be done with it.

use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use stack_hcl_parse::eval::Value;
use stack_hcl_parse::stack::{Assignments, Stack};
use stack_hcl_parse::syntax::Diagnostics;

use super::authoring::lock::{self, LockReport};
use super::check::{LoadedStack, Required};
use super::ci::{self, Pipeline};
use super::drift::{self, DriftReport};
use super::exec::{self, Workplace};
use super::import::{self, Import, Verification};
use super::render::{self, RenderedStage};
use super::status::{self, StackStatus};
use super::{output, since, unlock};
use crate::event::{Event, Frontend, Status, Summary};
use crate::failure::Failure;
use crate::graph::StageGraph;
use crate::graph::analysis::Analysis;
use crate::kinds::handle::Drivers;
use crate::kinds::terraform::project::predict_rounds;
use crate::kinds::terraform::rounds::StageRounds;
use crate::kinds::{self, terraform};
use crate::plan::Goal;
use crate::run::{self, Approval, Options, Preview, Run, Selection, Setup, mismatch};
use crate::saved::{Choice, SavedPlan};
use crate::secrets::Secrets;
use crate::system::host::Host;

pub struct Project {
    loaded: LoadedStack,
    pub(crate) drivers: Drivers,
}

impl Project {
    /// Fails only if there is no stack to speak of; other problems come from the other methods.
    pub fn load(
        dir: &Path,
        file: Option<&Path>,
        assignments: Assignments,
        host: Host,
    ) -> Result<Self, Diagnostics> {
        let (stack, problems) = Stack::load(dir, file);
        let Some(stack) = stack else {
            return Err(problems);
        };
        Ok(Self {
            loaded: LoadedStack::new(stack, problems, assignments, host),
            drivers: kinds::drivers(),
        })
    }

    /// The secrets seen so far, for masking source text.
    pub fn secrets(&self) -> &Secrets {
        &self.loaded.secrets
    }

    pub fn root(&self) -> &Path {
        self.loaded.stack.root()
    }

    pub(crate) fn uses_its_folders_name(&self) -> bool {
        let mut files = self.loaded.stack.files().iter();
        self.root().ends_with(self.loaded.stack.name())
            && files.any(|file| file.text().contains("stack.name"))
    }

    /// Every problem that can be found without credentials, in every environment unless one is chosen.
    pub fn validate(&self) -> Diagnostics {
        self.loaded.validate()
    }

    pub fn graph(&self) -> Result<StageGraph, Diagnostics> {
        let Analysis { checked, graph, .. } = self.loaded.analyse_any(&self.loaded.assignments)?;
        Ok(StageGraph::new(&graph, &checked.stages))
    }

    /// The predicted rounds of each Terraform stage whose module is a local folder.
    pub fn rounds(&self) -> Result<Vec<StageRounds>, Diagnostics> {
        let Analysis { checked, .. } = self.loaded.analyse_any(&self.loaded.assignments)?;
        let mut diagnostics = Diagnostics::new();
        let stages = (self.loaded.stages(&checked))
            .filter_map(|(block, stage)| {
                predict_rounds(
                    &self.loaded.stack,
                    block,
                    stage,
                    self.root(),
                    &self.loaded.host,
                )
            })
            .filter_map(|rounds| diagnostics.keep(rounds))
            .collect();
        diagnostics.or(stages)
    }

    /// What a CI pipeline needs for these environments; with none, for the chosen one or else all.
    pub fn pipeline(&self, environments: &[String]) -> Result<Pipeline, Diagnostics> {
        let names = match (environments, &self.loaded.assignments.environment) {
            ([], None) => ci::environments(&self.loaded.stack)?,
            ([], chosen) => vec![chosen.clone()],
            (names, _) => names.iter().cloned().map(Some).collect(),
        };
        let mut analyses: Vec<(Option<String>, Analysis)> = Vec::new();
        for environment in names {
            if analyses.iter().all(|(name, _)| *name != environment) {
                let mut assignments = self.loaded.assignments.clone();
                assignments.environment.clone_from(&environment);
                // The pipeline must be the same whoever writes it.
                assignments.process_env.clear();
                analyses.push((environment, self.loaded.analyse_any(&assignments)?));
            }
        }
        let (stack, host) = (&self.loaded.stack, &self.loaded.host);
        Ok(ci::pipeline(stack, &analyses, host))
    }

    /// Previews everything, and changes no infrastructure.
    pub async fn plan(
        &self,
        goal: Goal,
        options: &Options,
        frontend: Arc<dyn Frontend>,
    ) -> Result<Preview, Failure> {
        let work = async {
            if let Some(out) = &options.out {
                SavedPlan::check_destination(out)?;
            }
            let run = self.begin(options, frontend).await?;
            let preview = run::preview(&run, goal).await?;
            if let (Some(out), Status::Succeeded) = (&options.out, &preview.status) {
                let choice = run.choice.clone();
                SavedPlan::new(&run.analysis, &preview.plan, choice, self.secrets()).write(out)?;
            }
            Ok(preview.masked(&self.loaded.secrets))
        };
        self.masked(work).await
    }

    pub async fn apply(
        &self,
        goal: Goal,
        approval: Approval,
        options: &Options,
        frontend: Arc<dyn Frontend>,
    ) -> Result<Summary, Failure> {
        let work = async {
            let run = match &approval {
                Approval::Saved(saved) => self.begin_saved(saved, options, &frontend).await?,
                _ => Ok(self.begin(options, Arc::clone(&frontend)).await?),
            };
            match run {
                Ok(run) => run::apply(&run, goal, approval).await,
                Err(differences) => {
                    frontend.event(Event::Notice {
                        step: None,
                        diagnostic: mismatch(&differences),
                    });
                    Ok(Summary {
                        goal,
                        status: Status::Unapproved,
                        steps: Vec::new(),
                        outputs: Vec::new(),
                        elapsed: Duration::ZERO,
                    })
                }
            }
        };
        self.masked(work).await
    }

    /// What was changed outside, and what is still to be applied. It changes nothing.
    pub async fn drift(
        &self,
        options: &Options,
        frontend: Arc<dyn Frontend>,
    ) -> Result<DriftReport, Failure> {
        let mut options = options.clone();
        options.skip_refresh = false;
        let options = &options;
        self.masked(async { drift::find(&self.begin(options, frontend).await?).await })
            .await
    }

    /// What the selected charts and jobs would send. It plans them, and changes nothing.
    pub async fn render(
        &self,
        options: &Options,
        frontend: Arc<dyn Frontend>,
    ) -> Result<Vec<RenderedStage>, Failure> {
        let work = async {
            // A mistake in the stack file may be why it seems to have no such stage.
            let options = render::options(&self.loaded.stack, options)
                .map_err(|error| self.analysis().err().unwrap_or(error.into()))?;
            render::stages(&self.begin(&options, frontend).await?).await
        };
        self.masked(work).await
    }

    /// Plans, and says of each stage of `import` whether it has taken over what the old tool made.
    pub async fn verify_import(
        &self,
        import: &Import,
        options: &Options,
        frontend: Arc<dyn Frontend>,
    ) -> Result<Verification, Failure> {
        let work = async {
            let mut options = options.clone();
            options.reads_states = true;
            let preview = run::preview(&self.begin(&options, frontend).await?, Goal::Apply).await?;
            Ok(import::verify(import, preview, &self.loaded.secrets))
        };
        self.masked(work).await
    }

    /// As a run would find it, without its warnings.
    pub(crate) fn analysis(&self) -> Result<Analysis, Failure> {
        Ok(self
            .loaded
            .check(&self.loaded.assignments, Required::All)?
            .0)
    }

    /// What the ledger says of each stage. No tool is run, and variables without a value do not matter.
    pub async fn status(&self, frontend: Arc<dyn Frontend>) -> Result<StackStatus, Failure> {
        let work = async {
            let is_ambiguous = self.loaded.assignments.environment.is_none()
                && !self.loaded.stack.environments().is_empty();
            let analysis = if is_ambiguous {
                self.loaded.check_and_warn(
                    &self.loaded.assignments,
                    Required::AsRead,
                    &*frontend,
                )?
            } else {
                self.loaded.analyse_any(&self.loaded.assignments)?
            };
            let options = Options::default();
            let run = self
                .open(analysis, Choice::default(), None, &options, frontend)
                .await?;
            Ok(status::of(&run))
        };
        self.masked(work).await
    }

    /// Clears a dead run's lock and the Helm releases that it left pending, and gives a line for each.
    pub async fn unlock(
        &self,
        options: &Options,
        frontend: Arc<dyn Frontend>,
    ) -> Result<Vec<String>, Failure> {
        self.masked(async {
            unlock::unlock(&self.begin_with(Required::AsRead, options, frontend).await?).await
        })
        .await
    }

    /// Pins the sources of the stages in `options.only`, or of all, in `stack.lock`. With
    /// `upgrade`, it takes the newest that each allows, also in the modules' own lock files.
    pub async fn lock(
        &self,
        options: &Options,
        upgrade: bool,
        frontend: Arc<dyn Frontend>,
    ) -> Result<LockReport, Failure> {
        self.masked(lock::lock(&self.loaded, options, upgrade, frontend))
            .await
    }

    /// Lets `work` run something as `stage`'s own tool would be run.
    pub async fn exec<T>(
        &self,
        stage: &str,
        frontend: Arc<dyn Frontend>,
        work: impl AsyncFnOnce(Workplace) -> T,
    ) -> Result<T, Failure> {
        self.masked(async {
            let run = self
                .begin_with(Required::AsRead, &Options::default(), frontend)
                .await?;
            exec::exec(&run, stage, work).await
        })
        .await
    }

    /// The stack's outputs as they stand, or the one `name`, which may also be a path into a stage.
    pub async fn outputs(
        &self,
        name: Option<&str>,
        options: &Options,
        frontend: Arc<dyn Frontend>,
    ) -> Result<Vec<(String, Value)>, Failure> {
        let work = async {
            let run = self.begin_with(Required::AsRead, options, frontend).await?;
            output::read(&run, name).await
        };
        self.masked(work).await
    }

    async fn masked<T>(
        &self,
        work: impl Future<Output = Result<T, Failure>>,
    ) -> Result<T, Failure> {
        work.await
            .map_err(|failure| failure.masked(&self.loaded.secrets))
    }

    async fn begin(
        &self,
        options: &Options,
        frontend: Arc<dyn Frontend>,
    ) -> Result<Arc<Run>, Failure> {
        self.begin_with(Required::All, options, frontend).await
    }

    async fn begin_with(
        &self,
        required: Required,
        options: &Options,
        frontend: Arc<dyn Frontend>,
    ) -> Result<Arc<Run>, Failure> {
        let analysis =
            self.loaded
                .check_and_warn(&self.loaded.assignments, required, &*frontend)?;
        let choice = self.choice(options, &analysis)?;
        self.open(analysis, choice, None, options, frontend).await
    }

    /// The inner error has a line for each thing that is not as it was when the plan was saved.
    async fn begin_saved(
        &self,
        saved: &SavedPlan,
        options: &Options,
        frontend: &Arc<dyn Frontend>,
    ) -> Result<Result<Arc<Run>, Vec<String>>, Failure> {
        if let Some(difference) =
            saved.other_environment(self.loaded.assignments.environment.as_deref())
        {
            return Ok(Err(vec![difference]));
        }
        let mut assignments = self.loaded.assignments.clone();
        let _variables = saved.complete(&mut assignments)?;
        let analysis = self
            .loaded
            .check_and_warn(&assignments, Required::All, &**frontend)?;
        let differences = saved.differences(&analysis, &self.choice(options, &analysis)?);
        if !differences.is_empty() {
            return Ok(Err(differences));
        }
        let mut choice = saved.choice.clone();
        choice.changed |= options.changed;
        let run = self.open(analysis, choice, Some(saved), options, Arc::clone(frontend));
        run.await.map(Ok)
    }

    fn choice(&self, options: &Options, analysis: &Analysis) -> Result<Choice, Diagnostics> {
        let within = options.since.as_ref().map(|reference| {
            since::blocks(analysis, reference, &self.loaded.assignments.var_files)
        });
        let labelled = run::labelled(analysis.stack(), options)?;
        Ok(options.choice(within.transpose()?.into_iter().chain(labelled)))
    }

    async fn open(
        &self,
        analysis: Analysis,
        choice: Choice,
        saved: Option<&SavedPlan>,
        options: &Options,
        frontend: Arc<dyn Frontend>,
    ) -> Result<Arc<Run>, Failure> {
        let selection = Selection::new(&choice, options, &analysis)?;
        let loaded = &self.loaded;
        let replacements =
            terraform::parse_replacements(&choice.replace, &loaded.stack, &analysis.checked)?;
        let setup = Setup {
            replacements,
            analysis,
            options: options.clone(),
            choice,
            selection,
            saved_at: saved.map(|it| it.made_at),
            skippable: saved.and_then(SavedPlan::skippable),
            drivers: Arc::clone(&self.drivers),
        };
        Run::open(setup, loaded.host.clone(), loaded.secrets.clone(), frontend).await
    }
}
