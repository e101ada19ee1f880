//! The jobs that change nothing: reading a data source, and opening a tunnel.

use std::sync::Arc;
use std::time::Instant;

use stack_hcl_parse::eval::Value;
use stack_hcl_parse::stack::{BlockAddress, DataConfig, DataSource, TunnelConfig};

use super::Run;
use super::first_plan::FRESH_FOR;
use super::walk::{Finding, Job};
use crate::data;
use crate::data::tunnel::Tunnel;
use crate::failure::Failure;
use crate::step::Step;
use crate::system::env_changes::EnvChanges;
use crate::system::sync::locked;

/// A value that the preview read. It is only ever in memory.
pub(super) struct Reading {
    arguments: Value,
    value: Value,
    at: Instant,
}

/// `reuse` allows the preview's reading, as nothing before the source has changed since.
pub(super) fn read(run: &Arc<Run>, address: &BlockAddress, config: DataConfig, reuse: bool) -> Job {
    let step = Step::new(Arc::clone(&run.shared), address.to_string(), None)
        .without_unset(&EnvChanges::of(&config.arguments));
    let (run, address, own_step) = (Arc::clone(run), address.clone(), step.clone());
    let work = async move {
        let earlier = locked(&run.readings).remove(&address);
        let earlier = earlier.filter(|old| {
            reuse && old.arguments == config.arguments && old.at.elapsed() < FRESH_FOR
        });
        let reading = match earlier {
            Some(reading) => reading,
            None => match read_now(&own_step, &config.source).await {
                Ok(value) => Reading {
                    arguments: config.arguments,
                    value,
                    at: Instant::now(),
                },
                Err(failure) => return failure.or_at(&config.span).into(),
            },
        };
        let finding = Finding::of(reading.value.clone());
        locked(&run.readings).insert(address, reading);
        finding
    };
    Job {
        step,
        stage: None,
        listed: false,
        work: Box::pin(work),
    }
}

async fn read_now(step: &Step, source: &DataSource) -> Result<Value, Failure> {
    match source {
        DataSource::TerraformState(config) => data::terraform_state::read(step, config).await,
        DataSource::Vault(config) => data::vault::read(step, config).await,
        DataSource::Kubernetes(config) => data::kubernetes::read(step, config).await,
        DataSource::Command(config) => data::command::read(step, config).await,
    }
}

pub(super) fn open(run: &Run, address: &BlockAddress, config: TunnelConfig) -> Job {
    let step = Step::new(Arc::clone(&run.shared), address.to_string(), None);
    let own_step = step.clone();
    let work = async move {
        match Tunnel::open(own_step, &config).await {
            Ok(tunnel) => {
                let value = tunnel.value();
                Finding {
                    tunnel: Some(tunnel),
                    ..Finding::of(value)
                }
            }
            Err(failure) => failure.or_at(&config.span).into(),
        }
    };
    Job {
        step,
        stage: None,
        listed: false,
        work: Box::pin(work),
    }
}
