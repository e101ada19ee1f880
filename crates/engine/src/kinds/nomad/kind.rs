//! What the rest of the engine knows of `nomad` stages.

use std::sync::Mutex;

use stack_hcl_parse::eval::Value;
use stack_hcl_parse::stack::{NomadConfig, StageConfig};

use super::instance::Nomad;
use super::jobspec::ENV_PREFIX;
use super::{place, project};
use crate::kinds::driver::Memos;
use crate::kinds::handle::{self, Handle};
use crate::kinds::kind::{BeforeDestroy, Kind, Traits};

use crate::kinds::situation::Situation;
use crate::ledger::Place;
use crate::plan::Coverage;
use crate::step::Step;
use crate::system::host::Host;

pub(crate) static TRAITS: Traits = Traits {
    keeps_a_state: false,
    has_outputs: false,
    can_speculate: false,
    may_write_files: false,
    needs_inputs_to_destroy: true,
    can_be_skipped: true,
    can_be_left_pending: false,
    is_checked_by_default: true,
    can_be_rendered: true,
    coverage: Coverage {
        defers_by_address: false,
        deletion_covers_any_change: false,
    },
    place_keys: place::KEYS,
    takes_stack_settings: false,
    input_env_prefix: Some(ENV_PREFIX),
    starter: Some(&project::STARTER),
};

impl Kind for NomadConfig {
    fn driver(&self, step: Step, stage: &StageConfig, situation: Situation) -> Handle {
        let nomad = Nomad {
            step: step.clone(),
            config: self.clone(),
            situation,
            common: stage.clone(),
            seen: Mutex::default(),
        };
        handle::boxed(step, nomad)
    }

    fn before_destroy(&self) -> BeforeDestroy {
        BeforeDestroy::Never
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
