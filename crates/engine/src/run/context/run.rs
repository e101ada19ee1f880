//! What is settled when a run opens. What its walks find out is passed from one to the next.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::Instant;

use jiff::Timestamp;
use stack_hcl_parse::stack::{STACK_FILE, StageAddress};
use stack_hcl_parse::syntax::{Diagnostic, Diagnostics};

use super::claims::Claims;
use super::options::Options;
use super::pattern;
use super::records::MovedRecords;
use super::selection::Selection;
use crate::event::{Event, Frontend, Outcome, Status, StepReport};
use crate::failure::Failure;
use crate::graph::analysis::Analysis;
use crate::graph::{Graph, NodeId, NodeMap, NodeSet, StageGraph};
use crate::kinds::handle::Drivers;
use crate::ledger::{Ledger, Records};
use crate::saved::Choice;
use crate::secrets::Secrets;
use crate::step::{RunShared, Step, WorkDir};
use crate::system::context::pins::{PinFile, Pins};
use crate::system::host::Host;
use crate::system::shell::shell_word;

/// What a run is asked to do.
pub(crate) struct Setup {
    pub analysis: Analysis,
    pub options: Options,
    pub choice: Choice,
    pub selection: Selection,
    /// The resources that `--replace` names, by stage.
    pub replacements: BTreeMap<StageAddress, Vec<String>>,
    /// When the saved plan that is to be applied was made.
    pub saved_at: Option<Timestamp>,
    /// The only stages that `--changed` may skip. With `None`, it may skip any.
    pub skippable: Option<BTreeSet<StageAddress>>,
    pub drivers: Drivers,
}

/// Jobs share it, so only `records` and `claims` ever change.
pub(crate) struct Run {
    pub analysis: Arc<Analysis>,
    pub options: Options,
    pub choice: Choice,
    pub selection: Selection,
    pub replacements: BTreeMap<StageAddress, Vec<String>>,
    pub saved_at: Option<Timestamp>,
    pub skippable: Option<BTreeSet<StageAddress>>,
    pub drivers: Drivers,
    pub shared: Arc<RunShared>,
    pub records: MovedRecords,
    pub claims: Claims,
    pub began: Instant,
    pub began_at: Timestamp,
    /// For each node, the nearest stages before it.
    stages_before: NodeMap<NodeSet>,
}

impl Run {
    pub(crate) async fn open(
        setup: Setup,
        host: Host,
        secrets: Secrets,
        frontend: Arc<dyn Frontend>,
    ) -> Result<Arc<Self>, Failure> {
        let analysis = Arc::new(setup.analysis);
        let (stack, graph) = (analysis.stack(), &analysis.graph);
        let (name, environment) = (stack.name(), analysis.context.environment());
        frontend.event(Event::RunOpened {
            stack: name.to_owned(),
            environment: environment.to_owned(),
            graph: StageGraph::new(graph, &analysis.checked.stages),
            parallelism: setup.options.parallelism,
        });
        let work = WorkDir::open(stack.root(), environment)?;
        let ledger = Ledger::of(stack, environment, &host).await?;
        let records = MovedRecords::new(ledger.clone(), stack.moves().to_vec());
        let mut shared = RunShared::new(host, frontend, secrets, ledger, work, name, environment);
        shared.reuses_versions = setup.choice.changed;
        shared.memory.set_limiting(setup.options.fit_memory);
        shared.pins = Arc::new(Pins::to_obey(&PinFile::path(stack))?);
        let run = Self {
            stages_before: graph.nearest(|node| graph.declares_a_stage(node)),
            analysis,
            options: setup.options,
            choice: setup.choice,
            selection: setup.selection,
            replacements: setup.replacements,
            saved_at: setup.saved_at,
            skippable: setup.skippable,
            drivers: setup.drivers,
            shared: Arc::new(shared),
            records,
            claims: Claims::default(),
            began: Instant::now(),
            began_at: Timestamp::now(),
        };
        // The whole of a saved plan was checked when it was made.
        if run.options.part.is_none() {
            run.check_replacements_are_selected()?;
        }
        // What a saved plan forgets may have gone in an earlier attempt.
        if run.saved_at.is_none() {
            (run.selection).check_forgotten(&run.records.all(), &run.analysis)?;
        }
        run.warn_of_earlier_ledger().await;
        run.warn_of_new_environment().await;
        Ok(Arc::new(run))
    }

    /// A first `ledger` argument or `environment` block leads a run away from what was recorded.
    async fn warn_of_earlier_ledger(&self) {
        let (stack, ledger) = (self.analysis.stack(), &self.shared.ledger);
        if let Some(warning) = ledger.takeover() {
            self.notice(warning);
        } else if !ledger.existed()
            && !stack.takes_environment("default")
            && let Ok(default) = Ledger::of(stack, "default", &self.shared.host).await
            && !default.records().is_empty()
        {
            let message = "stages were applied in the environment `default`, which the stack file does not declare";
            self.notice(Diagnostic::warning(message).with_help(
                "to reach them, add `environment \"default\" {}` and pass `-e default`",
            ));
        }
    }

    /// A stack that declares no environment takes any name, so a mistyped one would build a second
    /// copy of everything.
    async fn warn_of_new_environment(&self) {
        let (stack, shared) = (self.analysis.stack(), &self.shared);
        let (ledger, name) = (&shared.ledger, shared.environment.as_str());
        let is_known = ledger.existed() || ledger.takeover().is_some();
        if is_known || name == "default" || !stack.environments().is_empty() {
            return;
        }
        // Only the hint is lost if the other ledgers cannot be read.
        let others = ledger.neighbours((stack, name), None, &shared.host).await;
        let others = others.unwrap_or_default().readable;
        let own = others.iter().filter(|it| it.is_of(stack, &it.environment));
        let names = Vec::from_iter(own.map(|it| it.environment.as_str()));
        let message = format!("the environment `{name}` is new: no apply in it is recorded");
        let help = "each environment is a copy of the stack, with states of its own; \
                    once the stack file has `environment` blocks, other names are refused";
        let warning = Diagnostic::warning(message).with_detail(match names.as_slice() {
            [] => String::new(),
            names => format!("The stack has been applied in {}.", names.join(", ")),
        });
        self.notice(warning.with_help(help).suggest(name, names));
    }

    pub(crate) fn graph(&self) -> &Graph {
        &self.analysis.graph
    }

    /// The records of the stage at `node`.
    pub(crate) fn records_at(&self, node: NodeId) -> Records {
        let stage = self.graph().stage(node);
        stage
            .map(|stage| self.records.of_block(&stage))
            .unwrap_or_default()
    }

    /// The nearest stages before `node`, as plans and records list them.
    pub(crate) fn depends_on(&self, node: NodeId) -> Vec<StageAddress> {
        let before = self.stages_before[node].iter();
        let mut stages = Vec::from_iter(before.filter_map(|node| self.graph().stage(*node)));
        stages.sort();
        stages.dedup();
        stages
    }

    /// A step that has no record in the ledger.
    pub(crate) fn step(&self, name: &impl ToString) -> Step {
        Step::new(Arc::clone(&self.shared), name.to_string(), None)
    }

    pub(crate) fn emit(&self, event: Event) {
        self.shared.frontend.event(event);
    }

    pub(crate) fn notice(&self, diagnostic: Diagnostic) {
        let diagnostic = diagnostic.map_text(|text| self.shared.secrets.mask(text));
        self.emit(Event::Notice {
            step: None,
            diagnostic,
        });
    }

    /// What must be said of a run with `--refresh=false`.
    pub(crate) fn refresh_caveat(&self) -> Option<String> {
        let mut stages = self
            .selection
            .nodes()
            .into_iter()
            .filter_map(|it| self.graph().stage(it));
        let matters = stages.any(|it| crate::kinds::traits(it.kind).keeps_a_state);
        (self.choice.skip_refresh && matters).then(|| {
            "with --refresh=false, states are not refreshed before they are planned, so changes made outside are not seen".to_owned()
        })
    }

    pub(crate) fn is_interrupted(&self) -> bool {
        self.shared.host.interrupts.count() > 0
    }

    pub(crate) fn status(&self, reports: &[StepReport]) -> Status {
        let any = |test: fn(&Outcome) -> bool| reports.iter().any(|report| test(&report.outcome));
        if self.is_interrupted() {
            Status::Interrupted
        } else if any(|outcome| matches!(outcome, Outcome::Failed(_))) {
            Status::Failed
        } else if any(|outcome| matches!(outcome, Outcome::Unapproved)) {
            Status::Unapproved
        } else if any(|outcome| !matches!(outcome, Outcome::Done | Outcome::Unchanged)) {
            Status::Failed
        } else {
            Status::Succeeded
        }
    }

    /// The name of the stack file, if there is one.
    pub(crate) fn stack_file(&self) -> Option<&str> {
        let file = self.analysis.stack().files().first()?;
        file.path().file_name()?.to_str()
    }

    /// The command that drops `stage` from this run's ledger, and touches nothing else.
    pub(crate) fn forget_command(&self, stage: &StageAddress) -> String {
        self.forget_command_in(self.stack_file(), &self.shared.environment, stage)
    }

    pub(crate) fn forget_command_in(
        &self,
        stack_file: Option<&str>,
        environment: &str,
        stage: &StageAddress,
    ) -> String {
        let file = stack_file.filter(|file| *file != STACK_FILE);
        let file = file.map(|file| format!(" -f {}", shell_word(file)));
        let must_be_named =
            environment != "default" || self.analysis.context.env("STACK_ENV").is_some();
        let environment = must_be_named.then(|| format!(" -e {environment}"));
        let (file, environment) = (file.unwrap_or_default(), environment.unwrap_or_default());
        let stage = shell_word(&pattern::matching_only(stage));
        format!("stack destroy{file}{environment} --only {stage} --forget {stage}")
    }

    fn check_replacements_are_selected(&self) -> Result<(), Diagnostics> {
        let nodes = self.graph().last_parts();
        let is_selected = |stage: &StageAddress| {
            (nodes.get(&stage.block()))
                .is_some_and(|node| self.selection.has_instance(*node, stage))
        };
        let refusal = |stage| {
            Diagnostic::error(format!(
                "`--replace` names a resource of {stage}, which is not selected"
            ))
            .with_help("select that stage too, or leave the flag out")
        };
        let left_out = self.replacements.keys().filter(|stage| !is_selected(stage));
        left_out.map(refusal).collect::<Diagnostics>().or(())
    }
}
