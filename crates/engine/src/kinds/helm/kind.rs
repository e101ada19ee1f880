//! What the rest of the engine knows of `helm` stages.

use std::sync::{Mutex, OnceLock};

use stack_hcl_parse::eval::Value;
use stack_hcl_parse::stack::{HelmConfig, StageConfig};

use super::chart::plain;
use super::instance::Helm;
use super::project;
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
    may_write_files: false,
    needs_inputs_to_destroy: false,
    can_be_skipped: true,
    can_be_left_pending: true,
    is_checked_by_default: true,
    can_be_rendered: true,
    coverage: Coverage {
        defers_by_address: false,
        deletion_covers_any_change: false,
    },
    place_keys: PlaceKeys {
        server: &["cluster"],
        server_url_has_a_path: false,
        global: &[],
        region: None,
        file: None,
        lists: &[],
        may_delete: |_| None,
    },
    takes_stack_settings: false,
    input_env_prefix: None,
    starter: Some(&project::STARTER),
};

impl Kind for HelmConfig {
    fn driver(&self, step: Step, stage: &StageConfig, situation: Situation) -> Handle {
        let mut config = self.clone();
        if let Some(manifests) = &self.manifests {
            config.values.value = plain::values(manifests);
        }
        let helm = Helm {
            step: step.clone(),
            config,
            situation,
            common: stage.clone(),
            in_sync: OnceLock::new(),
            occupant: Mutex::default(),
        };
        handle::boxed(step, helm)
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
