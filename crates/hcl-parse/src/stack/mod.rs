//! The stack file: schema, decoding and checks.
//!
//! [`Stack::load`] reads the files into blocks and references. A [`Context`] adds an environment
//! and the variables, and evaluates a block into its config once the blocks before it have values.

mod address;
mod check;
mod config;
mod configure;
mod decode;
mod disk;
#[doc(hidden)]
pub mod editor;
mod evaluate;
mod kinds;
mod model;
mod schema;
mod variables;

pub use address::{AddressError, BlockAddress, DataKind, StageAddress, StageKind};
pub use check::Checked;
#[doc(hidden)]
pub use check::Validator;
#[doc(hidden)]
pub use check::missing::{MissingVariable, missing_variables};
pub use config::{
    BackendConfig, Chart, ClusterAccess, ClusterConfig, ClusterLogin, CommandData, CommandSetting,
    DataConfig, DataSource, Entries, EnvSetting, GateConfig, GateDeclaration, GitSource,
    HelmConfig, Jobspec, KubernetesData, NomadConfig, Probe, Ready, Retry, Setting, Source,
    StageConfig, StateData, TaskConfig, TerraformConfig, ToolConfig, TunnelConfig, TunnelTarget,
    VaultData,
};
#[doc(hidden)]
pub use config::{Crds, DeclaredGate, FieldStep, IgnoredFields};
#[doc(hidden)]
pub use configure::duration::{DurationError, parse_duration};
pub use disk::module_folder::is_automatic_var_file;
pub use disk::paths::STACK_FILE;
pub use model::context::{Assignments, Context, Results};
pub use model::environment::Environment;
pub use model::instance::{Instance, Instances};
#[doc(hidden)]
pub use model::policy::Policy;
pub use model::problems::{across_environments, softened};
pub use model::stack::{Block, Moved, Reads, Reference, Stack, Via};
#[doc(hidden)]
pub use schema::purpose::Purpose;
#[doc(hidden)]
pub use variables::file::parse as parse_var_file;
pub use variables::file::{Entry as VarFileEntry, read as read_var_file};
pub use variables::given::variable_env_names;

#[cfg(test)]
mod tests;
