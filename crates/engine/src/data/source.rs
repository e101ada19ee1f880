//! Any data source behind one call.

use stack_hcl_parse::eval::Value;
use stack_hcl_parse::stack::{DataKind, DataSource};

use super::{command, kubernetes, terraform_state, vault};
use crate::failure::Failure;
use crate::step::Step;

pub(crate) async fn read(step: &Step, source: &DataSource) -> Result<Value, Failure> {
    match source {
        DataSource::TerraformState(config) => terraform_state::read(step, config).await,
        DataSource::Vault(config) => vault::read(step, config).await,
        DataSource::Kubernetes(config) => kubernetes::read(step, config).await,
        DataSource::Command(config) => command::read(step, config).await,
    }
}

/// Whether the stack file alone says which parts of the value are sensitive.
pub(crate) fn declares_its_sensitivity(kind: DataKind) -> bool {
    matches!(kind, DataKind::Vault | DataKind::Command)
}
