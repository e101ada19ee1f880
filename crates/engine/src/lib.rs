//! Plans and applies a stack. The engine never prints and never reads the terminal: the
//! environment, signals and a [`Frontend`](event::Frontend) are passed in.

mod commands;
mod data;
pub mod event;
mod failure;
mod graph;
mod kinds;
mod system;

mod ledger;
pub mod plan;
mod run;
mod saved;
mod secrets;
mod sources;
mod step;

#[doc(hidden)]
pub use commands::authoring::editor::{EditorSettings, Workspace, in_real_folder};
pub use commands::authoring::fmt::Formatting;
pub use commands::authoring::init::{LeftOut, Starter, StarterStage};
pub use commands::authoring::lock::{LockReport, PinChange};
pub use commands::authoring::tool::ImportedTool;
#[doc(hidden)]
pub use commands::ci::ToolVersions;
pub use commands::ci::{Pipeline, PipelineEnvironment, PipelineInput, StageJob};
pub use commands::drift::DriftReport;
pub use commands::exec::Workplace;
pub use commands::import::{
    Import, ImportOptions, ImportedFile, ImportedStage, LeftOver, Verdict, Verification,
};
pub use commands::project::Project;
pub use commands::render::RenderedStage;
pub use commands::status::{StackStatus, StageState, StageStatus};
pub use commands::watch;
pub use failure::Failure;
pub use graph::{GraphNode, StageGraph};
#[doc(hidden)]
pub use kinds::terraform::choose_engine;
pub use kinds::terraform::rounds::{CauseReport, ChainStep, GateReport, SharedReason, StageRounds};
pub use run::{Approval, Options, Preview};
pub use saved::SavedPlan;
pub use secrets::Secrets;
pub use system::host::{Host, Interrupts};
#[doc(hidden)]
pub use system::shell::shell_word;
