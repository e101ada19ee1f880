//! What the rest of the engine knows of `task` stages.

use stack_hcl_parse::eval::Value;
use stack_hcl_parse::stack::{StageConfig, TaskConfig};

use super::instance::Task;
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
    keeps_a_state: false,
    has_outputs: false,
    can_speculate: false,
    may_write_files: true,
    needs_inputs_to_destroy: true,
    can_be_skipped: false,
    can_be_left_pending: false,
    is_checked_by_default: false,
    can_be_rendered: false,
    coverage: Coverage {
        defers_by_address: false,
        deletion_covers_any_change: true,
    },
    place_keys: PlaceKeys {
        server: &[],
        server_url_has_a_path: false,
        global: &[],
        region: None,
        file: None,
        lists: &[],
        may_delete: |_| None,
    },
    takes_stack_settings: false,
    input_env_prefix: None,
    starter: None,
};

impl Kind for TaskConfig {
    fn driver(&self, step: Step, stage: &StageConfig, situation: Situation) -> Handle {
        let task = Task {
            step: step.clone(),
            config: self.clone(),
            situation,
            address: stage.address.clone(),
            env: stage.env.clone(),
        };
        handle::boxed(step, task)
    }

    fn before_destroy(&self) -> BeforeDestroy {
        match (self.before_destroy, &self.unless) {
            (false, _) => BeforeDestroy::Never,
            (true, None) => BeforeDestroy::InADestroy,
            (true, Some(_)) => BeforeDestroy::InAnyRemoval,
        }
    }

    fn is_found_by_its_contents(&self, _: &Host) -> bool {
        false
    }

    fn memos_of_value(&self, _: &Value) -> Memos {
        Vec::new()
    }

    fn abandoned_places(&self, _: &Step) -> Vec<Place> {
        Vec::new()
    }
}
