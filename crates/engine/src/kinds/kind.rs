//! What the rest of the engine may ask of a kind of stage.
//!
//! Nothing here has a default, so a new kind does not compile until it has answered each question.

use stack_hcl_parse::eval::Value;
use stack_hcl_parse::stack::StageConfig;

use super::driver::Memos;
use super::handle::Handle;
use super::inspect::Inspect;
use super::place::PlaceKeys;
use super::situation::Situation;
use super::starter::StarterRules;
use crate::ledger::Place;
use crate::plan::Coverage;
use crate::step::Step;
use crate::system::host::Host;

/// Implemented by each kind's own arguments. `stage` is the instance that they belong to.
pub(crate) trait Kind: Inspect {
    fn driver(&self, step: Step, stage: &StageConfig, situation: Situation) -> Handle;

    fn before_destroy(&self) -> BeforeDestroy;

    /// Whether the stage's place can only be found with all of its arguments, its contents too.
    fn is_found_by_its_contents(&self, host: &Host) -> bool;

    /// What the ledger keeps of `value`, which the stage has after a successful apply.
    fn memos_of_value(&self, value: &Value) -> Memos;

    /// The places that the stage was moved out of, and that still hold a stale copy.
    fn abandoned_places(&self, step: &Step) -> Vec<Place>;
}

/// Whether a stage is brought up to date before the stages that depend on it are destroyed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum BeforeDestroy {
    Never,
    /// Only in a destroy. In an apply it could not tell its own edits from a reason to run.
    InADestroy,
    /// Also when an apply removes such a stage.
    InAnyRemoval,
}

/// What holds for every stage of a kind.
pub(crate) struct Traits {
    /// It keeps a state: a list of what it built, which only it can own and which can be moved.
    pub keeps_a_state: bool,
    /// Its value has outputs, which may be made of its inputs and so of secrets.
    pub has_outputs: bool,
    /// It may be planned before its turn, on guessed inputs.
    pub can_speculate: bool,
    /// It may write files that later stages read, so those are not prepared before it has run.
    pub may_write_files: bool,
    /// To destroy it, the run has to read the stages that its inputs come from.
    pub needs_inputs_to_destroy: bool,
    /// `--changed` may skip it if its arguments and files are as they were.
    pub can_be_skipped: bool,
    /// A killed tool can leave it pending, which `stack unlock` mends.
    pub can_be_left_pending: bool,
    /// A policy with no `stages` covers it.
    pub is_checked_by_default: bool,
    /// `stack render` shows what it sends, so its document has a masked form.
    pub can_be_rendered: bool,
    pub coverage: Coverage,
    pub place_keys: PlaceKeys,
    /// It takes settings from the `stack` block and the top-level `backend`, so `--since` counts edits to those.
    pub takes_stack_settings: bool,
    /// An environment variable with this prefix gives a value to one of its inputs.
    pub input_env_prefix: Option<&'static str>,
    /// `None` if `stack init` writes no such block.
    pub starter: Option<&'static StarterRules>,
}
