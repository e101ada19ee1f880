//! `stack lock`: fetches each stage's sources in each environment, and writes down what they were.
//! It reads no ledger, state or cluster.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;
use std::sync::Arc;

use futures::StreamExt;
use serde::Serialize;
use stack_hcl_parse::stack::{Stack, StageConfig};
use stack_hcl_parse::syntax::{Diagnostic, Diagnostics};

use crate::commands::check::LoadedStack;
use crate::event::Frontend;
use crate::failure::{Failure, FailureKind};
use crate::graph::analysis::Analysis;
use crate::kinds;
use crate::kinds::situation::Situation;
use crate::ledger::Ledger;
use crate::run::{Options, Selection};
use crate::saved::Choice;
use crate::step::{RunShared, Step, WorkDir};
use crate::system::context::pins::{PinFile, Pins};

/// What `stack lock` did.
#[derive(Debug)]
#[non_exhaustive]
pub struct LockReport {
    pub file: PathBuf,
    pub is_written: bool,
    /// With those in the modules' own lock files.
    pub changes: Vec<PinChange>,
}

#[derive(Debug, Serialize)]
#[non_exhaustive]
pub struct PinChange {
    pub stage: String,
    /// A repository, a module or a chart.
    pub source: String,
    /// A ref, a range of versions, or a provider.
    pub wanted: String,
    pub before: Option<String>,
    pub after: Option<String>,
}

/// A stage that has to be pinned.
struct Wanted<'a> {
    config: &'a StageConfig,
    /// It stands for a block that has no instance now, so its source need not exist.
    is_example: bool,
}

pub(in crate::commands) async fn lock(
    loaded: &LoadedStack,
    options: &Options,
    upgrade: bool,
    frontend: Arc<dyn Frontend>,
) -> Result<LockReport, Failure> {
    let (stack, path) = (&loaded.stack, PinFile::path(&loaded.stack));
    let analyses = loaded.analyse_each(&loaded.assignments)?;
    let existing = PinFile::read(&path)?;
    let mut file = renamed(existing.clone().unwrap_or_default(), stack);
    let pins = Arc::new(Pins::to_record(file.clone(), upgrade));
    let choice = Choice {
        only: options.only.clone(),
        ..Choice::default()
    };
    let (mut whole, mut incomplete) = (BTreeSet::new(), BTreeSet::new());
    let mut has_found_a_stage = choice.only.is_empty();
    for analysis in analyses.into_iter().map(Arc::new) {
        let selection = Selection::new(&choice, options, &analysis)?;
        let wanted = selected(&analysis, &selection, &mut whole);
        has_found_a_stage |= !wanted.is_empty();
        let shared = share(loaded, &analysis, &pins, &frontend).await?;
        shared.memory.set_limiting(options.fit_memory);
        incomplete.extend(pin_all(&shared, &analysis, wanted, options.parallelism).await?);
    }
    if !has_found_a_stage {
        let message = format!("`--only {}` matches no stage", choice.only.join(" "));
        return Err(Diagnostic::error(message).into());
    }

    // What was not looked at may still be used: by another environment, instance or stage.
    let has_all_environments =
        loaded.assignments.environment.is_none() || stack.environments().is_empty();
    let is_everything = has_all_environments && choice.only.is_empty();
    let mut recording = pins.take_recording();
    recording.pins.incomplete.clone_from(&incomplete);
    file.update(recording.pins, |block| {
        let is_whole = is_everything || (has_all_environments && whole.contains(block));
        is_whole && !incomplete.contains(block)
    });
    let mut changes = differences(&existing.clone().unwrap_or_default(), &file);
    changes.extend(differences(&recording.own_before, &recording.own_after));
    let is_written = match &existing {
        Some(existing) => *existing != file,
        None => is_everything || !file.stages.is_empty(),
    };
    if is_written {
        fs_err::write(&path, file.text())?;
    }
    Ok(LockReport {
        file: path,
        is_written,
        changes,
    })
}

/// A stage keeps its pins through a `moved` block.
fn renamed(mut file: PinFile, stack: &Stack) -> PinFile {
    for moved in stack.moves() {
        let [from, to] = [&moved.from, &moved.to].map(|it| it.block().to_string());
        if let Some(pins) = file.stages.get(&from).cloned() {
            file.stages.entry(to).or_insert(pins);
        }
    }
    file
}

/// Adds to `whole` each block that is selected with all its instances.
fn selected<'a>(
    analysis: &'a Analysis,
    selection: &Selection,
    whole: &mut BTreeSet<String>,
) -> Vec<Wanted<'a>> {
    let (mut wanted, checked) = (Vec::new(), &analysis.checked);
    for (block, node) in analysis.graph.last_parts() {
        let example = checked.stage_of(analysis.graph.address(node));
        let Some(example) = example.filter(|_| selection.has_block(node)) else {
            continue;
        };
        if !selection.names_keys(node) {
            whole.insert(block.to_string());
        }
        let instances = checked.stages.iter();
        let mut configs = Vec::from_iter(instances.filter(|it| it.address.block() == block));
        let is_example = configs.is_empty();
        configs.retain(|it| selection.has_instance(node, &it.address));
        configs.extend(is_example.then_some(example));
        wanted.extend(
            configs
                .into_iter()
                .map(|config| Wanted { config, is_example }),
        );
    }
    wanted
}

async fn share(
    loaded: &LoadedStack,
    analysis: &Analysis,
    pins: &Arc<Pins>,
    frontend: &Arc<dyn Frontend>,
) -> Result<Arc<RunShared>, Failure> {
    let (stack, host) = (&loaded.stack, loaded.host.clone());
    // A glob is no name for a folder or a workspace.
    let is_plain = |c: char| c.is_ascii_alphanumeric() || "-_.".contains(c);
    let environment = analysis
        .context
        .environment()
        .replace(|c| !is_plain(c), "x");
    let work = WorkDir::open(stack.root(), &environment)?;
    let ledger = Ledger::open(None, stack.root(), stack.name(), &environment, &host).await?;
    let (frontend, secrets) = (Arc::clone(frontend), loaded.secrets.clone());
    let mut shared = RunShared::new(
        host,
        frontend,
        secrets,
        ledger,
        work,
        stack.name(),
        environment,
    );
    shared.pins = Arc::clone(pins);
    Ok(Arc::new(shared))
}

/// Returns the blocks that could not be pinned in full.
async fn pin_all(
    shared: &Arc<RunShared>,
    analysis: &Arc<Analysis>,
    wanted: Vec<Wanted<'_>>,
    parallelism: usize,
) -> Result<Vec<String>, Failure> {
    let pin = async |Wanted { config, is_example }: Wanted<'_>| {
        let step = Step::new(Arc::clone(shared), config.address.to_string(), None);
        let situation = Situation::outside_a_run(Arc::clone(analysis));
        let mut driver = kinds::of(config).driver(step.clone(), config, situation);
        let why = match driver.pin().await {
            Ok(true) => return Ok(None),
            Ok(false) => "An argument that it takes to fetch its source is not known before a run."
                .to_owned(),
            Err(failure) if is_example && failure.kind != FailureKind::Interrupted => {
                failure.text()
            }
            Err(failure) => return Err(failure.or_at(&config.span)),
        };
        let (block, environment) = (config.address.block(), analysis.context.environment());
        let message = format!("{block} is not fully pinned in the environment `{environment}`");
        step.notice(Diagnostic::warning(message).with_detail(why.trim()));
        Ok(Some(block.to_string()))
    };
    let jobs = futures::stream::iter(wanted).map(pin);
    let results: Vec<_> = jobs.buffer_unordered(parallelism.max(1)).collect().await;
    if shared.host.interrupts.count() > 0 {
        return Err(Failure::interrupted());
    }
    let (mut incomplete, mut problems) = (Vec::new(), Diagnostics::new());
    for result in results {
        match result {
            Ok(block) => incomplete.extend(block),
            Err(failure) => problems.extend(failure.diagnostics),
        }
    }
    Ok(problems.or(incomplete)?)
}

fn differences(before: &PinFile, after: &PinFile) -> Vec<PinChange> {
    let mut all = BTreeMap::<_, (Option<&str>, Option<&str>)>::new();
    for (file, is_after) in [(before, false), (after, true)] {
        for pin in file.entries() {
            let key = (pin.block, pin.topic, pin.subject, pin.wanted);
            let sides = all.entry(key).or_default();
            *(if is_after { &mut sides.1 } else { &mut sides.0 }) = Some(pin.answer);
        }
    }
    all.retain(|_, (before, after)| before != after);
    (all.into_iter())
        .map(|((stage, _, source, wanted), (before, after))| PinChange {
            stage: stage.to_owned(),
            source: source.to_owned(),
            wanted: wanted.to_owned(),
            before: before.map(str::to_owned),
            after: after.map(str::to_owned),
        })
        .collect()
}
