//! What a data source or a tunnel means.

use std::path::PathBuf;
use std::time::Duration;

use super::cluster::ClusterConfig;
use super::setting::{CommandSetting, Entries, EnvSetting, Setting};
use crate::eval::Value;
use crate::syntax::Span;
use crate::terraform::Engine;

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum TunnelTarget {
    Pod(String),
    Service(String),
}

#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct TunnelConfig {
    pub name: String,
    pub span: Span,
    pub cluster: Option<Setting<ClusterConfig>>,
    pub namespace: Setting<String>,
    pub target: Setting<TunnelTarget>,
    pub remote_port: Setting<u16>,
    pub local_port: Option<Setting<u16>>,
    pub timeout: Duration,
    /// As [`StageConfig::arguments`].
    pub arguments: Value,
}

#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct DataConfig {
    pub span: Span,
    pub source: DataSource,
    /// As [`StageConfig::arguments`]. The source is only read once these are wholly known.
    pub arguments: Value,
}

#[derive(Clone, Debug)]
pub enum DataSource {
    TerraformState(StateData),
    Vault(VaultData),
    Kubernetes(KubernetesData),
    Command(CommandData),
}

#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct StateData {
    pub backend: Setting<String>,
    pub config: Entries,
    pub workspace: Option<Setting<String>>,
    pub engine: Option<Engine>,
    pub env: EnvSetting,
    /// Where relative paths in `config` start from.
    pub dir: PathBuf,
}

#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct VaultData {
    pub path: Setting<String>,
    pub address: Option<Setting<String>>,
    pub token: Option<Setting<String>>,
    pub namespace: Option<Setting<String>>,
}

#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct KubernetesData {
    pub cluster: Option<Setting<ClusterConfig>>,
    pub api_version: Setting<String>,
    pub kind: Setting<String>,
    pub namespace: Option<Setting<String>>,
    pub name: Setting<String>,
}

#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct CommandData {
    pub command: CommandSetting,
    pub env: EnvSetting,
    pub dir: Setting<PathBuf>,
    pub sensitive: bool,
}
