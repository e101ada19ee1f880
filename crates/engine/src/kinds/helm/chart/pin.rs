//! A `helm` stage's part of `stack lock`.

use stack_hcl_parse::stack::{self, HelmConfig, StageConfig};

use super::Chart;
use super::range::Range;
use crate::failure::Failure;
use crate::kinds::helm::cli::Cli;
use crate::step::Step;
use crate::system::env_changes::EnvChanges;
use crate::system::git;

/// `false` if an argument that chooses the chart is unknown.
pub(crate) async fn pin(
    step: &Step,
    stage: &StageConfig,
    config: &HelmConfig,
) -> Result<bool, Failure> {
    let version = config.version.as_ref().and_then(|version| version.known());
    match config.chart.known() {
        None => Ok(stage.arguments.get("chart").is_none()),
        Some(stack::Chart::Source(source)) => {
            git::checkout(step, source, config.chart.span()).await?;
            Ok(true)
        }
        Some(chart) if Range::of(chart, version).is_none() => Ok(true),
        Some(_) => {
            let cli = Cli::find(step, &EnvChanges::of(&stage.arguments).set).await?;
            Ok(Chart::fetch(&cli, config).await?.is_some())
        }
    }
}
