//! What is known of a release without running anything.

mod reads;
mod starter;
mod tree;
pub(super) mod values;

use std::path::Path;

use stack_hcl_parse::stack::{Chart, HelmConfig, Source, StageConfig};
use stack_hcl_parse::syntax::Diagnostics;

pub(super) use self::starter::STARTER;
use super::chart::dependencies::local_dependencies;
use super::chart::kustomize::local_references;
use crate::kinds::inspect::{Inspect, Module, NO_LOGIN, Needs};
use crate::sources::{Search, Sources, Use, real};
use crate::system::host::Host;

impl Inspect for HelmConfig {
    fn add_sources(&self, sources: &mut Sources, stage: &StageConfig, _: &mut Search) {
        sources.add_var_files(&self.values_files);
        match self.chart.known() {
            Some(Chart::Source(Source::Local(chart))) => add_chart(sources, chart, Use::Given),
            Some(_) => {}
            // A `removed` block needs no chart, and nor do `manifests`.
            None => sources.is_unsure |= stage.arguments.get("chart").is_some(),
        }
    }

    fn check_contents(&self, _: &StageConfig, _: &Path, _: &Host) -> Diagnostics {
        Diagnostics::new()
    }

    fn needs(&self, _: &Host) -> Needs<'_> {
        Needs {
            tool: Some("helm"),
            login: NO_LOGIN,
            commands: Vec::new(),
        }
    }

    fn second_tool(&self) -> Option<&'static str> {
        let Chart::Source(Source::Local(folder)) = self.chart.known()? else {
            return None;
        };
        super::chart::kustomize::file_in(folder).map(|_| "kustomize")
    }

    fn module(&self) -> Option<&dyn Module> {
        None
    }
}

fn add_chart(sources: &mut Sources, chart: &Path, usage: Use) {
    if sources.own_folders.insert(real(chart)) {
        sources.add(chart, usage);
        for dependency in [local_dependencies(chart), local_references(chart)].concat() {
            add_chart(sources, &dependency, Use::Read);
        }
    }
}
