//! A loaded stack, and all that can be done with it.

mod check;
mod outer_stacks;

use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;
use stack_hcl_parse::eval::Value;
use stack_hcl_parse::stack::{Assignments, Stack, StageAddress};
use stack_hcl_parse::syntax::{Diagnostic, Diagnostics};

use super::ci::{self, Pipeline};
use super::since;
use super::status::StackStatus;
use super::{
    drift::{self, DriftReport},
    exec::{self, Workplace},
    output, status, unlock,
};
use crate::event::{Event, Frontend, Status, Summary};
use crate::failure::Failure;
use crate::graph::StageGraph;
use crate::graph::analysis::Analysis;
use crate::graph::analysis::OuterGuards;
use crate::kinds::handle::Drivers;
use crate::kinds::terraform::rounds::{self, StageRounds};
use crate::kinds::{self, terraform};
use crate::plan::Goal;
use crate::run::{self, Approval, Options, Preview, Run, Selection, Setup, mismatch};
use crate::saved::Choice;
use crate::saved::SavedPlan;
use crate::secrets::Secrets;
use crate::system::host::Host;

pub struct Project {
    stack: Arc<Stack>,
    /// What loading found. It is reported together with what checking finds.
    problems: Diagnostics,
    assignments: Assignments,
    host: Host,
    secrets: Secrets,
    outer_guards: OuterGuards,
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
        let (stack, mut problems) = Stack::load(dir, file);
        let Some(stack) = stack else {
            return Err(problems);
        };
        let is_a_module = stack
            .blocks()
            .iter()
            .any(|block| stack.passes_through_to(block.address()));
        if is_a_module {
            problems.extend(outer_stacks::doubt_of_default(
                stack.root(),
                &assignments,
                &host,
            ));
        }
        let outer_guards = match is_a_module {
            true => outer_stacks::guards(stack.root(), &assignments, &host, &mut problems),
            false => OuterGuards::default(),
        };
        let secrets = Secrets::default();
        host.secret_variables()
            .for_each(|(_, value)| secrets.add(value));
        Ok(Self {
            stack: Arc::new(stack),
            problems,
            assignments,
            host,
            secrets,
            outer_guards,
            drivers: kinds::drivers(),
        })
    }

    /// The secrets seen so far, for masking source text.
    pub fn secrets(&self) -> &Secrets {
        &self.secrets
    }

    pub fn root(&self) -> &Path {
        self.stack.root()
    }

    pub(crate) fn uses_its_folders_name(&self) -> bool {
        let mut files = self.stack.files().iter();
        self.root().ends_with(self.stack.name())
            && files.any(|file| file.text().contains("stack.name"))
    }

    /// Every problem that can be found without credentials, in every environment unless one is chosen.
    pub fn validate(&self) -> Diagnostics {
        let (analyses, mut diagnostics) = self.analyse_all(&self.assignments);
        for analysis in &analyses {
            for (block, config) in self.terraform_stages(&analysis.checked) {
                if self.stack.is_implicit()
                    && let Some(tree) = self.module_of(config)
                {
                    diagnostics.extend(tree.warnings().iter().cloned());
                }
                diagnostics.extend(self.check_gates(block, config));
            }
        }
        self.tidy(diagnostics)
    }

    pub fn graph(&self) -> Result<StageGraph, Diagnostics> {
        let Analysis { checked, graph, .. } = self.analyse_any(&self.assignments)?;
        Ok(StageGraph::new(&graph, &checked.stages))
    }

    /// The predicted rounds of each Terraform stage whose module is a local folder.
    pub fn rounds(&self) -> Result<Vec<StageRounds>, Diagnostics> {
        let Analysis { checked, .. } = self.analyse_any(&self.assignments)?;
        let mut diagnostics = Diagnostics::new();
        let mut stages = Vec::new();
        for (block, config) in self.terraform_stages(&checked) {
            if let Some((tree, engine)) = self.module_and_engine(config) {
                let address = StageAddress {
                    key: None,
                    ..config.address.clone()
                };
                stages.extend(diagnostics.keep(rounds::explain(
                    address,
                    &tree,
                    engine,
                    block.gates(),
                )));
            }
        }
        diagnostics.or(stages)
    }

    /// What a CI pipeline needs for these environments; with none, for the chosen one or else all.
    pub fn pipeline(&self, environments: &[String]) -> Result<Pipeline, Diagnostics> {
        let names = match (environments, &self.assignments.environment) {
            ([], None) => ci::environments(&self.stack)?,
            ([], chosen) => vec![chosen.clone()],
            (names, _) => names.iter().cloned().map(Some).collect(),
        };
        let mut analyses: Vec<(Option<String>, Analysis)> = Vec::new();
        for environment in names {
            if analyses.iter().all(|(name, _)| *name != environment) {
                let mut assignments = self.assignments.clone();
                assignments.environment.clone_from(&environment);
                // The pipeline must be the same whoever writes it.
                assignments.process_env.clear();
                analyses.push((environment, self.analyse_any(&assignments)?));
            }
        }
        Ok(Pipeline::new(&self.stack, &analyses, &self.host))
    }

    /// Previews everything, and changes no infrastructure.
    pub async fn plan(
        &self,
        goal: Goal,
        options: &Options,
        frontend: Arc<dyn Frontend>,
    ) -> Result<Preview, Failure> {
        let work = async {
            options
                .out
                .iter()
                .try_for_each(|out| SavedPlan::check_destination(out))?;
            let run = self.begin(options, frontend).await?;
            let preview = run::preview(&run, goal).await?;
            if let Some(out) = options
                .out
                .as_ref()
                .filter(|_| preview.status == Status::Succeeded)
            {
                SavedPlan::new(
                    &run.analysis,
                    &preview.plan,
                    run.choice.clone(),
                    &self.secrets,
                )
                .write(out)?;
            }
            Ok(preview.masked(&self.secrets))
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
        self.masked(async { drift::find(&self.begin(options, frontend).await?).await })
            .await
    }

    /// As a run would find it, without its warnings.
    pub(crate) fn analysis(&self) -> Result<Analysis, Failure> {
        Ok(self.check(&self.assignments)?.0)
    }

    /// What the ledger says of each stage. No tool is run, and variables without a value do not matter.
    pub async fn status(&self, frontend: Arc<dyn Frontend>) -> Result<StackStatus, Failure> {
        let work = async {
            let is_ambiguous =
                self.assignments.environment.is_none() && !self.stack.environments().is_empty();
            let analysis = if is_ambiguous {
                self.prepare(&self.assignments, &*frontend)?
            } else {
                self.analyse_any(&self.assignments)?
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
        self.masked(async { unlock::unlock(&self.begin(options, frontend).await?).await })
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
            let run = self.begin(&Options::default(), frontend).await?;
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
        self.masked(async { output::read(&self.begin(options, frontend).await?, name).await })
            .await
    }

    async fn masked<T>(
        &self,
        work: impl Future<Output = Result<T, Failure>>,
    ) -> Result<T, Failure> {
        work.await.map_err(|failure| failure.masked(&self.secrets))
    }

    async fn begin(
        &self,
        options: &Options,
        frontend: Arc<dyn Frontend>,
    ) -> Result<Arc<Run>, Failure> {
        let analysis = self.prepare(&self.assignments, &*frontend)?;
        let choice = self.choice(options, &analysis)?;
        self.open(analysis, choice, None, options, frontend).await
    }

    /// The inner error has a line for each thing that is no longer as it was when the plan was saved.
    async fn begin_saved(
        &self,
        saved: &SavedPlan,
        options: &Options,
        frontend: &Arc<dyn Frontend>,
    ) -> Result<Result<Arc<Run>, Vec<String>>, Failure> {
        if let Some(difference) = saved.other_environment(self.assignments.environment.as_deref()) {
            return Ok(Err(vec![difference]));
        }
        let mut assignments = self.assignments.clone();
        let _variables = saved.complete(&mut assignments)?;
        let analysis = self.prepare(&assignments, &**frontend)?;
        let differences = saved.differences(&analysis, &self.choice(options, &analysis)?);
        if !differences.is_empty() {
            return Ok(Err(differences));
        }
        self.open(
            analysis,
            saved.choice.clone(),
            Some(saved.made_at),
            options,
            Arc::clone(frontend),
        )
        .await
        .map(Ok)
    }

    fn choice(&self, options: &Options, analysis: &Analysis) -> Result<Choice, Diagnostic> {
        let within = options
            .since
            .as_ref()
            .map(|reference| since::blocks(analysis, reference, &self.assignments.var_files));
        Ok(options.choice(within.transpose()?))
    }

    async fn open(
        &self,
        analysis: Analysis,
        choice: Choice,
        saved_at: Option<Timestamp>,
        options: &Options,
        frontend: Arc<dyn Frontend>,
    ) -> Result<Arc<Run>, Failure> {
        let selection = Selection::new(&choice, options, &analysis)?;
        let setup = Setup {
            replacements: terraform::parse_replacements(
                &choice.replace,
                &self.stack,
                &analysis.checked,
            )?,
            analysis,
            options: options.clone(),
            choice,
            selection,
            saved_at,
            drivers: Arc::clone(&self.drivers),
        };
        Run::open(setup, self.host.clone(), self.secrets.clone(), frontend).await
    }
}
