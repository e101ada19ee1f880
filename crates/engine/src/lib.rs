//! Plans and applies a stack. The engine never prints and never reads the terminal: the
//! environment, signals and a [`Frontend`](event::Frontend) are passed in.

mod analysis;
mod data;
mod driver;
mod durations;
mod environment;
pub mod event;
mod failure;
mod fetch;
mod folders;
mod format;
mod graph;
mod host;
mod http;

mod kube;
mod ledger;
mod options;
mod paths;
mod pipeline;
pub mod plan;
mod portable;
mod process;
mod project;
mod ready;
mod rounds;
mod run;
mod saved;
mod schedule;
mod secrets;
mod since;
mod sources;
mod split;
mod starter;
mod status;
mod step;
mod sync;
mod tls;
mod tunnel;
pub mod watch;

pub use failure::Failure;
pub use format::Formatting;
pub use graph::{GraphNode, StageGraph};
pub use host::{Host, Interrupts};
pub use options::{Approval, Options};
pub use pipeline::{Pipeline, PipelineEnvironment, PipelineInput, StageJob};
pub use project::Project;
pub use rounds::{ChainStep, GateReport, StageRounds};
pub use run::{DriftReport, Preview, Workplace};
pub use saved::SavedPlan;
pub use secrets::Secrets;
pub use starter::{LeftOut, Starter, StarterStage};
pub use status::{StackStatus, StageState, StageStatus};
