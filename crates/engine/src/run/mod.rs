//! One run: joins the graph, the scheduler, the drivers and the ledger.

mod ahead;
mod approval;
mod by_hand;
mod converge;
mod dependents;
mod drift;
mod expand;
mod first_plan;
mod forward;
mod head_start;
mod holder;
mod locking;
mod merge;
pub(crate) mod options;
mod outputs;
mod owner;
mod part;
mod place;
mod record;
mod removal;
mod replace;
mod select;
mod sources;
mod stage;
mod teardown;
mod tunnels;
mod untouched;
mod values;
mod walk;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::atomic::AtomicBool;
use std::sync::{Arc, Mutex, MutexGuard, OnceLock};
use std::time::Instant;

use stack_hcl_parse::eval::Value;
use stack_hcl_parse::stack::{Block, BlockAddress, StageAddress};
use stack_hcl_parse::syntax::Diagnostic;

use self::approval::Approver;
pub(crate) use self::approval::mismatch;
pub use self::by_hand::Workplace;
use self::converge::Removals;
pub use self::drift::DriftReport;
use self::part::Part;
use self::select::Selection;
use self::walk::Walked;
use crate::event::{Event, Frontend, Outcome, Phase, Status, StepReport, Summary};
use crate::failure::Failure;
use crate::ledger::{Ledger, Place};

use crate::commands::status::{self, StackStatus};
use crate::graph::StageGraph;
use crate::graph::analysis::Analysis;
use crate::ledger::Identity;
use crate::ledger::Neighbours;
use crate::ledger::Records;
use crate::plan::{Goal, Plan, StageAction};
use crate::run::options::{Approval, Choice, Options};
use crate::secrets::Secrets;
use crate::step::{RunShared, WorkDir};
use crate::system::host::Host;
use crate::system::sync::locked;

#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Preview {
    /// The stages that could be planned.
    pub plan: Plan,
    /// The steps that failed, and those that were skipped because of them.
    pub failures: Vec<StepReport>,
    pub status: Status,
}

impl Preview {
    /// As it may leave the engine.
    pub(crate) fn masked(mut self, secrets: &Secrets) -> Self {
        self.plan
            .stages
            .iter_mut()
            .for_each(|stage| *stage = stage.masked(secrets));
        self
    }
}

pub(crate) struct Run {
    pub analysis: Analysis,
    pub choice: Choice,
    /// For each node, the nearest stages before it.
    stages_before: Vec<BTreeSet<usize>>,
    /// The instances that the stack file declares, as far as it tells before anything runs.
    known_instances: BTreeSet<StageAddress>,
    selection: Selection,
    /// What `--replace` names, until a round has replaced it.
    replacements: Mutex<BTreeMap<StageAddress, Vec<String>>>,
    removals: Mutex<Removals>,
    options: Options,
    shared: Arc<RunShared>,
    approver: Approver,
    began: Instant,
    began_at: jiff::Timestamp,
    /// When the saved plan that is being applied was made.
    saved_at: OnceLock<jiff::Timestamp>,
    /// Where each stage that has been planned lives, and what was found there.
    claims: Mutex<BTreeMap<StageAddress, (Place, Option<Identity>)>>,
    /// Read once a stage finds something in its place that its record does not vouch for.
    neighbours: tokio::sync::OnceCell<Neighbours>,
    previews: Mutex<BTreeMap<StageAddress, first_plan::Earlier>>,
    head_starts: Mutex<BTreeMap<StageAddress, head_start::HeadStart>>,
    skipped_a_stage: AtomicBool,
    /// The ledger's records, and the same under the names that `moved` blocks give them.
    renamed_records: Mutex<Option<(Arc<Records>, Arc<Records>)>>,
    moves_recorded: AtomicBool,
    readings: Mutex<BTreeMap<BlockAddress, sources::Reading>>,
    /// A stage that interleaves counts its rounds across its parts.
    rounds_applied: Mutex<BTreeMap<StageAddress, usize>>,
    /// Set while the run looks for drift.
    inspections: Mutex<Option<drift::Inspections>>,
}

impl Run {
    pub(crate) async fn open(
        analysis: Analysis,
        choice: Choice,
        options: Options,
        host: Host,
        secrets: Secrets,
        frontend: Arc<dyn Frontend>,
    ) -> Result<Arc<Self>, Failure> {
        let Analysis {
            context,
            checked,
            graph,
            ..
        } = &analysis;
        let stack = Arc::clone(context.stack());
        let environment = context.environment().to_owned();
        let part = Part::of(&options, stack.blocks())?;
        let selection = Selection::new(&choice, graph, stack.blocks())?.for_part(part);
        let replacements = replace::parse(&choice.replace, &stack, checked)?;
        frontend.event(Event::RunOpened {
            stack: stack.name().to_owned(),
            environment: environment.clone(),
            graph: StageGraph::new(
                graph,
                stack.blocks(),
                checked.stages.iter().map(|stage| &stage.address),
            ),
            parallelism: options.parallelism,
        });
        let work = WorkDir::open(stack.root(), &environment)?;
        let ledger = Ledger::open(
            stack.ledger(),
            stack.root(),
            stack.name(),
            &Ledger::name_for(&stack, &environment),
            &host,
        )
        .await?;
        let mut shared = RunShared::new(
            host,
            frontend,
            secrets,
            ledger,
            work,
            stack.name().to_owned(),
            environment,
        );
        shared.reuses_versions = choice.changed;
        let run = Arc::new(Self {
            stages_before: graph.nearest(|block| {
                matches!(stack.blocks()[block].address(), BlockAddress::Stage(..))
            }),
            known_instances: (checked.stages.iter())
                .map(|stage| stage.address.clone())
                .collect(),
            approver: Approver::new(Arc::clone(&shared.frontend), shared.secrets.clone()),
            shared: Arc::new(shared),
            analysis,
            choice,
            selection,
            replacements: Mutex::new(replacements),
            removals: Mutex::default(),
            options,
            began: Instant::now(),
            began_at: jiff::Timestamp::now(),
            saved_at: OnceLock::new(),
            claims: Mutex::default(),
            neighbours: tokio::sync::OnceCell::new(),
            previews: Mutex::default(),
            head_starts: Mutex::default(),
            skipped_a_stage: AtomicBool::default(),
            renamed_records: Mutex::default(),
            moves_recorded: AtomicBool::default(),
            readings: Mutex::default(),
            rounds_applied: Mutex::default(),
            inspections: Mutex::default(),
        });
        // The whole of a saved plan was checked when it was made.
        if run.options.part.is_none() {
            replace::check_selected(&run)?;
        }
        Ok(run)
    }

    pub(crate) async fn preview(self: &Arc<Self>, goal: Goal) -> Result<Preview, Failure> {
        self.emit(Event::PhaseStarted { phase: Phase::Plan });
        let Walked {
            plans: mut stages,
            mut reports,
        } = match goal {
            Goal::Apply => converge::preview(self).await,
            Goal::Destroy => teardown::of_selection(self, true).await?,
        };
        let found_something = stages
            .iter()
            .any(|stage| matches!(stage.action, StageAction::None | StageAction::Update));
        stages.extend(removal::orphans(self));
        let status = self.status(&reports);
        reports.retain(|report| !matches!(report.outcome, Outcome::Done | Outcome::Unchanged));
        let plan = Plan {
            stack: self.analysis.context.stack().name().to_owned(),
            environment: self.analysis.context.environment().to_owned(),
            goal,
            stages,
            notes: self
                .missing_ledger(found_something && goal == Goal::Apply)
                .into_iter()
                .chain(untouched::caveat(self))
                .collect(),
        };
        Ok(Preview {
            plan,
            failures: reports,
            status,
        })
    }

    pub(crate) async fn apply(
        self: &Arc<Self>,
        goal: Goal,
        approval: Approval,
    ) -> Result<Summary, Failure> {
        part::check(&self.options, goal, &approval)?;
        if let Approval::Saved(saved) = &approval {
            self.saved_at.get_or_init(|| saved.made_at);
        }
        let operation = if goal == Goal::Apply {
            "apply"
        } else {
            "destroy"
        };
        let lock = self.lock(operation, goal).await?;
        let summary = async {
            self.shared.wait_for_dead_runs().await?;
            self.approve_and_apply(goal, approval).await
        };
        let summary = summary.await;
        // Unused plan files hold secrets.
        locked(&self.previews).clear();
        if let Err(failure) = lock.release().await {
            failure
                .diagnostics
                .into_iter()
                .for_each(|diagnostic| self.notice(diagnostic));
        }
        summary
    }

    async fn approve_and_apply(
        self: &Arc<Self>,
        goal: Goal,
        approval: Approval,
    ) -> Result<Summary, Failure> {
        record::name_unfinished_stages(self, &self.lock_scope(goal));
        if let Some((status, failures)) = self.refusal(goal, approval).await? {
            return Ok(self.summary(goal, status, failures, Vec::new()));
        }
        removal::warn_of_orphans(self);
        record::apply_moves(self).await?;

        let (reports, outputs) = match goal {
            Goal::Apply => {
                self.emit(Event::PhaseStarted {
                    phase: Phase::Apply,
                });
                let applied = converge::apply(self).await;
                if let Some(caveat) = untouched::caveat(self) {
                    self.notice(Diagnostic::warning(caveat));
                }
                applied
            }
            Goal::Destroy => {
                self.warn_of_missing_ledger(false);
                self.emit(Event::PhaseStarted {
                    phase: Phase::Destroy,
                });
                (
                    teardown::of_selection(self, false).await?.reports,
                    Vec::new(),
                )
            }
        };
        Ok(self.summary(goal, self.status(&reports), reports, outputs))
    }

    pub(crate) fn report_status(&self) -> StackStatus {
        let ledger = &self.shared.ledger;
        StackStatus {
            stack: self.analysis.context.stack().name().to_owned(),
            environment: self.analysis.context.environment().to_owned(),
            ledger: ledger.existed().then(|| ledger.location()),
            stages: status::stages(&self.analysis, Arc::unwrap_or_clone(self.records())),
        }
    }

    /// Whether any stage has `prevent_destroy`, or had it when it was applied.
    fn guards_a_stage(&self) -> bool {
        let Analysis {
            context, checked, ..
        } = &self.analysis;
        let blocks = context.stack().blocks().iter();
        let with_open_keys = blocks.filter_map(|block| checked.stage_of(block.address()));
        checked
            .stages
            .iter()
            .chain(with_open_keys)
            .any(|stage| stage.prevent_destroy)
            || self.analysis.outer_guards.prevent_destroy.is_some()
            || self.records().values().any(|record| record.prevent_destroy)
    }

    /// A stack's first run has no ledger either, so the note needs a sign of an earlier one.
    fn missing_ledger(&self, found_something: bool) -> Option<String> {
        let stack = self.analysis.context.stack();
        let is_gone = |node| {
            self.block(node).removal_destroys().is_some() || removal::is_switched_off(self, node)
        };
        let matters = || {
            found_something
                || !stack.moves().is_empty()
                || (0..self.analysis.graph.nodes.len()).any(is_gone)
        };
        (!self.shared.ledger.existed() && !stack.is_implicit() && matters()).then(|| {
            "there is no ledger for this environment yet, so stages that were removed cannot be noticed".to_owned()
        })
    }

    fn warn_of_missing_ledger(&self, found_something: bool) {
        if let Some(note) = self.missing_ledger(found_something) {
            self.notice(Diagnostic::warning(note));
        }
    }

    fn removals(&self) -> MutexGuard<'_, Removals> {
        locked(&self.removals)
    }

    fn status(&self, reports: &[StepReport]) -> Status {
        let any = |test: fn(&Outcome) -> bool| reports.iter().any(|report| test(&report.outcome));
        if self.shared.host.interrupts.count() > 0 {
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

    fn summary(
        &self,
        goal: Goal,
        status: Status,
        steps: Vec<StepReport>,
        outputs: Vec<(String, Value)>,
    ) -> Summary {
        let status = if self.shared.host.interrupts.count() > 0 {
            Status::Interrupted
        } else {
            status
        };
        let outputs = if status == Status::Succeeded {
            outputs
        } else {
            Vec::new()
        };
        Summary {
            goal,
            status,
            steps,
            outputs,
            elapsed: self.began.elapsed(),
        }
    }

    fn block(&self, node: usize) -> &Block {
        &self.analysis.context.stack().blocks()[self.analysis.graph.nodes[node].block]
    }

    fn emit(&self, event: Event) {
        self.shared.frontend.event(event);
    }

    fn notice(&self, diagnostic: Diagnostic) {
        let diagnostic = diagnostic.map_text(|text| self.shared.secrets.mask(text));
        self.emit(Event::Notice {
            step: None,
            diagnostic,
        });
    }
}
