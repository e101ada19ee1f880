//! What is known of a release without running anything.

mod starter;

use std::collections::BTreeSet;
use std::path::Path;

use stack_hcl_parse::stack::{Block, Chart, HelmConfig, Source, StageConfig};
use stack_hcl_parse::syntax::Diagnostics;

pub(super) use self::starter::STARTER;
use super::chart::dependencies::local_dependencies;
use crate::graph::Links;
use crate::kinds::inspect::{Inspect, NO_LOGIN, Needs, StateStore};
use crate::sources::{Search, Sources, Use, real};
use crate::system::host::Host;

impl Inspect for HelmConfig {
    fn add_sources(&self, sources: &mut Sources, stage: &StageConfig, _: &mut Search) {
        sources.add_var_files(&self.values_files);
        match self.chart.known() {
            Some(Chart::Source(Source::Local(chart))) => add_chart(sources, chart, Use::Given),
            Some(_) => {}
            // A `removed` block needs no chart.
            None => sources.is_unsure |= stage.arguments.get("chart").is_some(),
        }
    }

    fn secret_inputs(&self, _: &mut Search) -> BTreeSet<String> {
        BTreeSet::new()
    }

    fn links(&self, _: &Block, _: &Path, _: &Host) -> Result<Option<Box<dyn Links>>, Diagnostics> {
        Ok(None)
    }

    fn check(&self, _: &Block, _: &Path, _: &Host) -> Diagnostics {
        Diagnostics::new()
    }

    fn needs(&self, _: &Host) -> Needs<'_> {
        Needs {
            tool: Some("helm"),
            login: NO_LOGIN,
            commands: Vec::new(),
        }
    }

    fn state_store(&self, _: &Path, _: &Host) -> Option<StateStore> {
        None
    }
}

fn add_chart(sources: &mut Sources, chart: &Path, usage: Use) {
    if sources.own_folders.insert(real(chart)) {
        sources.add(chart, usage);
        for dependency in local_dependencies(chart) {
            add_chart(sources, &dependency, Use::Read);
        }
    }
}
