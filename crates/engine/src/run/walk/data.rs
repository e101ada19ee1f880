//! The jobs that change nothing: reading a data source, and opening a tunnel.

use std::time::Instant;

use stack_hcl_parse::stack::{BlockAddress, DataConfig, TunnelConfig};

use crate::data::source;
use crate::data::tunnel::Tunnel;
use crate::run::context::run::Run;
use crate::run::job::carryover::Reading;
use crate::run::job::result::{Job, JobResult};
use crate::system::env_changes::EnvChanges;

/// `earlier` is a reading since which nothing before the source has changed.
pub(super) fn read(
    run: &Run,
    address: BlockAddress,
    config: DataConfig,
    earlier: Option<Reading>,
) -> Job {
    let step = run
        .step(&address)
        .without_unset(&EnvChanges::of(&config.arguments));
    Job::reading(step.clone(), None, async move {
        let reading =
            match earlier.filter(|old| old.arguments == config.arguments && old.is_fresh()) {
                Some(reading) => reading,
                None => match source::read(&step, &config.source).await {
                    Ok(value) => Reading {
                        arguments: config.arguments,
                        value,
                        at: Instant::now(),
                    },
                    Err(failure) => return failure.or_at(&config.span).into(),
                },
            };
        let mut result = JobResult::of(reading.value.clone());
        result.carryover.readings.insert(address, reading);
        result
    })
}

pub(super) fn open(run: &Run, address: &BlockAddress, config: TunnelConfig) -> Job {
    let step = run.step(address);
    Job::reading(step.clone(), None, async move {
        match Tunnel::open(step, &config).await {
            Ok(tunnel) => {
                let result = JobResult::of(tunnel.value());
                JobResult {
                    tunnel: Some(tunnel),
                    ..result
                }
            }
            Err(failure) => failure.or_at(&config.span).into(),
        }
    })
}
