//! The stack file: schema, decoding and checks.
//!
//! [`Stack::load`] reads the files into blocks and references. A [`Context`] adds an environment
//! and the variables, and evaluates a block into its config once the blocks before it have values.

mod address;
mod body;
mod check;
mod config;
mod configure;
mod context;
mod decode;
mod duration;
mod environment;
mod implicit;
mod load;
mod model;
mod module_folder;
mod order;
mod passthrough;
mod paths;
mod schema;
mod variables;

pub use address::{AddressError, BlockAddress, DataKind, StageAddress, StageKind};
pub use check::{Checked, across_environments};
pub use config::{
    BackendConfig, Chart, ClusterAccess, ClusterConfig, ClusterLogin, CommandData, CommandSetting,
    DataConfig, DataSource, Entries, EnvSetting, GateConfig, GateDeclaration, GitSource,
    HelmConfig, Jobspec, KubernetesData, NomadConfig, Probe, Ready, Retry, Setting, Source,
    StageConfig, StateData, TaskConfig, TerraformConfig, ToolConfig, TunnelConfig, TunnelTarget,
    VaultData,
};
pub use configure::{Instance, Instances};
pub use context::{Assignments, Context, Results};
#[doc(hidden)]
pub use duration::{DurationError, parse_duration};
pub use environment::Environment;
pub use load::STACK_FILE;
pub use model::{Block, Moved, Reads, Reference, Stack, Via};
pub use module_folder::is_automatic_var_file;
#[doc(hidden)]
pub use schema::Purpose;
pub use variables::file::{Entry as VarFileEntry, read as read_var_file};
pub use variables::variable_env_names;
