//! Holds a stage's values against its chart, with no tool: what the schema refuses, and what the
//! templates never read.

mod declared;
mod given;
mod lenient;
mod merged;
mod model;
mod outline;
mod schema;
mod unread;
mod written;

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use stack_hcl_parse::stack::{
    self, BlockAddress, Checked, HelmConfig, Source, Stack, StageConfig, StageKind, ToolConfig,
};
use stack_hcl_parse::syntax::{Diagnostic, Diagnostics};

pub(crate) use self::declared::DeclaredValue;
use self::given::{Given, ValuesFile};
use self::model::{Model, Rewritable};
use super::tree::Package;
use crate::failure::Failure;
use crate::kinds::helm::chart::Chart;
use crate::kinds::helm::instance::Helm;

fn local_model(chart: &Path) -> Option<Arc<Model>> {
    let package = Package::local(chart)?;
    Some(Model::of(&package.digest(), || package))
}

/// Every key that a local chart declares, sorted by path. Subcharts are under their aliases.
pub(crate) fn declared_values(chart: &Path, root: &Path) -> Vec<DeclaredValue> {
    local_model(chart).map_or_else(Vec::new, |it| declared::list(&it.tree, root))
}

/// One check of a stack, which reads each chart and each values file once.
#[derive(Default)]
pub(crate) struct ValuesCheck {
    charts: BTreeMap<PathBuf, Option<Arc<Model>>>,
    files: BTreeMap<PathBuf, Option<Arc<ValuesFile>>>,
}

impl ValuesCheck {
    /// The problems of all the stages with a local chart, in one environment.
    pub(crate) fn of(&mut self, stack: &Stack, checked: &Checked) -> Diagnostics {
        let mut found = Diagnostics::new();
        let mut with_instances = BTreeSet::new();
        for stage in &checked.stages {
            let block = stage.address.block();
            let rewritable = || rewritable(stack, checked, &block);
            found.extend(self.stage(stage, stack, Some(&rewritable)));
            with_instances.insert(block);
        }
        // A block that may have no instance cannot be sure to fail.
        let blocks = stack
            .blocks()
            .iter()
            .filter(|it| it.removal_destroys().is_none());
        for block in blocks.filter(|it| !with_instances.contains(it.address())) {
            if let Some(stage) = checked.stage_of(block.address()) {
                found.extend(self.stage(stage, stack, None));
            }
        }
        found
    }

    fn stage(
        &mut self,
        stage: &StageConfig,
        stack: &Stack,
        rewritable: Option<&dyn Fn() -> Rewritable>,
    ) -> Vec<Diagnostic> {
        let ToolConfig::Helm(config) = &stage.tool else {
            return Vec::new();
        };
        let Some(stack::Chart::Source(Source::Local(path))) = config.chart.known() else {
            return Vec::new();
        };
        let model = self
            .charts
            .entry(path.clone())
            .or_insert_with(|| local_model(path));
        let Some(model) = model.clone() else {
            return Vec::new();
        };
        let mut given = self.given(config, stage, stack.root());
        given.stack = Some(stack);
        let refusals = rewritable.map_or_else(Vec::new, |it| model.refusals(&given, it));
        let noted = refusals.into_iter().map(|it| match stage.address.key {
            Some(_) => it.with_detail(format!("In {}.", stage.address)),
            None => it,
        });
        without_echoes(noted.collect(), model.warnings(&given))
    }

    fn given<'a>(
        &mut self,
        config: &'a HelmConfig,
        stage: &'a StageConfig,
        root: &Path,
    ) -> Given<'a> {
        Given::of(config, stage, |path| {
            let read = || ValuesFile::read(path, root).map(Arc::new);
            self.files
                .entry(path.to_owned())
                .or_insert_with(read)
                .clone()
        })
    }
}

/// A key that the schema forbids needs no warning too.
fn without_echoes(mut refusals: Vec<Diagnostic>, mut warnings: Vec<Diagnostic>) -> Vec<Diagnostic> {
    let named = |it: &Diagnostic| it.message().split('`').nth(1).map(String::from);
    let is_dotted = |it: &Diagnostic| it.message().starts_with('`');
    warnings.retain(|warning| {
        is_dotted(warning) || !refusals.iter().any(|it| named(it) == named(warning))
    });
    refusals.append(&mut warnings);
    refusals
}

/// By whether `block` comes after a stage that may write files.
fn rewritable(stack: &Stack, checked: &Checked, block: &BlockAddress) -> Rewritable {
    let (mut before, mut pending) = (BTreeSet::new(), vec![block]);
    while let Some(next) = pending.pop() {
        let references = stack.block(next).into_iter().flat_map(|it| it.references());
        pending.extend(
            references
                .map(|it| &it.target)
                .filter(|it| before.insert(*it)),
        );
    }
    let follows = |kind| {
        before
            .iter()
            .any(|it| matches!(it, BlockAddress::Stage(own, _) if *own == kind))
    };
    let reads_files = checked
        .files_read
        .get(block)
        .is_some_and(|it| !it.is_empty());
    match (follows(StageKind::Task), follows(StageKind::Terraform)) {
        (false, false) => Rewritable::Nothing,
        _ if reads_files => Rewritable::Everything,
        (true, _) => Rewritable::AllFiles,
        (false, true) => Rewritable::ValuesFiles,
    }
}

/// Warns of what `chart` never reads, once in a run. It is no part of the plan.
pub(crate) async fn warn_of_unread(helm: &Helm, chart: &Chart) -> Result<(), Failure> {
    let shared = helm.step.shared();
    let given = ValuesCheck::default().given(&helm.config, &helm.common, &shared.root);
    let is_empty = given.files.is_empty() && given.own.as_object().is_some_and(|it| it.is_empty());
    if chart.is_plain() || is_empty {
        return Ok(());
    }
    let model = Model::of(&chart.digest, || Package::fetched(&chart.files));
    for warning in model.warnings(&given) {
        let places = warning.labels().iter().map(|(span, _)| span.to_string());
        let question = places.chain([warning.message().to_owned()]).collect();
        let show = async {
            helm.step.notice(warning);
            Ok(String::new())
        };
        shared.once(question, show).await?;
    }
    Ok(())
}
