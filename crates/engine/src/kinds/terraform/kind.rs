//! What the rest of this crate knows of `terraform` stages.

use stack_hcl_parse::eval::Value;
use stack_hcl_parse::stack::{StageConfig, TerraformConfig};

use super::driver::Terraform;
use super::operations::{drift, migrate};
use super::project;
use super::report::value;
use super::state::env_vars;
use crate::kinds::driver::Memos;
use crate::kinds::handle::{self, Handle};
use crate::kinds::kind::{BeforeDestroy, Kind, Traits};
use crate::kinds::place::PlaceKeys;
use crate::kinds::situation::Situation;
use crate::ledger::Place;
use crate::plan::Coverage;
use crate::step::Step;
use crate::system::host::Host;

pub(crate) static TRAITS: Traits = Traits {
    keeps_a_state: true,
    has_outputs: true,
    can_speculate: true,
    may_write_files: false,
    needs_inputs_to_destroy: true,
    can_be_skipped: true,
    can_be_left_pending: false,
    is_checked_by_default: true,
    can_be_rendered: false,
    coverage: Coverage {
        defers_by_address: true,
        deletion_covers_any_change: false,
    },
    place_keys: PlaceKeys {
        server: &[
            "cluster",
            "address",
            "conn_str",
            "config_context",
            "endpoint",
            "endpoints.s3",
            "host",
        ],
        server_url_has_a_path: true,
        global: &["bucket", "storage_account_name", "organization"],
        region: Some("region"),
        file: Some("state"),
        lists: &[],
        may_delete: |_| None,
    },
    takes_stack_settings: true,
    input_env_prefix: Some(project::variables::ENV_PREFIX),
    starter: Some(&project::STARTER),
};

impl Kind for TerraformConfig {
    fn driver(&self, step: Step, stage: &StageConfig, situation: Situation) -> Handle {
        handle::boxed(step.clone(), Terraform::new(step, stage, self, situation))
    }

    fn before_destroy(&self) -> BeforeDestroy {
        BeforeDestroy::Never
    }

    fn is_found_by_its_contents(&self, host: &Host) -> bool {
        env_vars::backend_may_read_inputs(self, host)
    }

    fn memos_of_value(&self, stage: &Value) -> Memos {
        value::null_outputs_memo(stage)
            .into_iter()
            .chain(drift::built_memo(stage))
            .collect()
    }

    fn abandoned_places(&self, step: &Step) -> Vec<Place> {
        migrate::abandoned_places(step)
    }
}
