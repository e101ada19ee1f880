//! What a block means once its expressions are evaluated. Paths are absolute.

mod cluster;
mod data;
mod setting;

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::time::Duration;

pub use self::cluster::{ClusterAccess, ClusterConfig, ClusterLogin};
pub use self::data::{
    CommandData, DataConfig, DataSource, KubernetesData, StateData, TunnelConfig, TunnelTarget,
    VaultData,
};
pub use self::setting::{CommandSetting, Entries, EnvSetting, Setting};
use super::address::StageAddress;
use crate::eval::Value;
use crate::syntax::Span;
use crate::terraform::{Additions, Engine, ModuleBackend, names_a_state};

#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct StageConfig {
    pub address: StageAddress,
    /// The block's header.
    pub span: Span,
    pub env: EnvSetting,
    pub timeout: Option<Duration>,
    pub prevent_destroy: bool,
    pub retry: Option<Retry>,
    pub ready: Vec<Ready>,
    pub tool: ToolConfig,
    /// Every evaluated argument by name, nested blocks too: for comparing and for finding secrets.
    pub arguments: Value,
}

#[derive(Clone, Debug)]
pub enum ToolConfig {
    Terraform(Box<TerraformConfig>),
    Helm(Box<HelmConfig>),
    Nomad(Box<NomadConfig>),
    Task(Box<TaskConfig>),
}

#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Retry {
    /// Tries in all, the first one included.
    pub attempts: u32,
    pub delay: Duration,
    /// Empty means every failure.
    pub on: Vec<regex::Regex>,
}

#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Ready {
    pub probe: Probe,
    /// PEM text, for an HTTP probe.
    pub ca_certificate: Option<Setting<String>>,
    pub timeout: Duration,
    pub span: Span,
}

#[derive(Clone, Debug)]
pub enum Probe {
    /// An empty `status` means any 2xx.
    Http {
        url: Setting<String>,
        status: Vec<u16>,
    },
    Tcp(Setting<String>),
    Command {
        command: CommandSetting,
        dir: PathBuf,
    },
}

/// Where a module or chart comes from.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Source {
    Local(PathBuf),
    /// Something to fetch: a git repository, or a module of a registry.
    Git(GitSource),
}

pub(super) const REGISTRY_SCHEME: &str = "tfr://";

/// `git::URL//dir?ref=R`. For a registry's module, `url` is `tfr://[HOST]/NAMESPACE/NAME/SYSTEM`
/// and `reference` is the version constraint.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct GitSource {
    /// It may hold a credential: a password, or a private key after `?sshkey=`.
    pub url: String,
    /// Relative, and never leaves the repository.
    pub subdir: PathBuf,
    pub reference: Option<String>,
}

impl GitSource {
    /// The host, which is empty for the engine's own registry, and `NAMESPACE/NAME/SYSTEM`.
    #[doc(hidden)]
    pub fn registry_address(&self) -> Option<(&str, &str)> {
        self.url.strip_prefix(REGISTRY_SCHEME)?.split_once('/')
    }
}

#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct TerraformConfig {
    pub source: Setting<Source>,
    pub inputs: Entries,
    /// The inputs follow the rules of `TF_VAR_` variables.
    pub has_loose_inputs: bool,
    pub var_files: Setting<Vec<PathBuf>>,
    pub workspace: Option<Setting<String>>,
    /// The stage's own, else the stack's.
    pub engine: Option<Engine>,
    pub cluster: Option<Setting<ClusterConfig>>,
    /// The stage's own, else the stack's.
    pub backend: Option<BackendConfig>,
    pub gates: Vec<GateConfig>,
    /// Its `generate` blocks, and the `provider` blocks that it may get.
    #[doc(hidden)]
    pub additions: Additions,
}

#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct BackendConfig {
    pub kind: String,
    pub arguments: Entries,
    pub in_stage: bool,
    pub span: Span,
}

impl BackendConfig {
    /// Whether this backend is used in place of the module's `own`. A stage's backend always is.
    /// The stack's is used only if the module has none, or a partial one of the same type.
    pub fn wins_over(&self, own: Option<&ModuleBackend>) -> bool {
        self.in_stage || own.is_none_or(|own| own.kind == self.kind && own.is_partial())
    }

    /// Whether it says which state is meant, with no help from the module's backend.
    #[doc(hidden)]
    pub fn is_complete(&self) -> bool {
        names_a_state(&self.kind, &self.arguments.value)
    }

    /// The arguments that it takes from the module's `own`, as with `-backend-config`. Two backends
    /// that are each complete are two places, and are not merged.
    #[doc(hidden)]
    pub fn taken_from(&self, own: Option<&ModuleBackend>) -> BTreeMap<String, Value> {
        let own = own.filter(|own| own.kind == self.kind && !own.is_computed);
        let own = own.filter(|own| own.is_partial() || !self.is_complete());
        let mut taken = own.map(ModuleBackend::arguments).unwrap_or_default();
        taken.retain(|name, _| self.arguments.value.get(name).is_none());
        taken
    }
}

/// What a `gate` block says without being evaluated.
#[derive(Clone, Debug)]
pub struct GateDeclaration {
    /// The label: `provider.vault`, `module.x`, `TYPE.NAME` and so on.
    pub subject: String,
    pub span: Span,
    /// Addresses inside the module.
    pub after: Vec<(String, Span)>,
}

/// A [`GateDeclaration`], and the constant arguments for which that has no field.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct DeclaredGate {
    pub declaration: GateDeclaration,
    /// Addresses inside the module.
    pub alongside: Vec<(String, Span)>,
    /// The stages, tunnels and data sources that the block refers to.
    pub waits_for: Vec<String>,
}

impl From<GateDeclaration> for DeclaredGate {
    fn from(declaration: GateDeclaration) -> Self {
        Self {
            declaration,
            alongside: Vec::new(),
            waits_for: Vec::new(),
        }
    }
}

#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct GateConfig {
    pub declaration: GateDeclaration,
    pub(crate) alongside: Vec<(String, Span)>,
    pub env: EnvSetting,
    pub ready: Vec<Ready>,
}

impl GateConfig {
    #[doc(hidden)]
    pub fn as_declared(&self) -> DeclaredGate {
        DeclaredGate {
            declaration: self.declaration.clone(),
            alongside: self.alongside.clone(),
            waits_for: Vec::new(),
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Chart {
    /// A folder or an archive.
    Source(Source),
    /// With an empty `name`, `url` is that of the chart's archive.
    Repository {
        url: String,
        name: String,
    },
    Oci(String),
}

#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct HelmConfig {
    /// Unknown if the stage has `manifests` instead.
    pub chart: Setting<Chart>,
    /// A list of objects and YAML texts, any part of which may be unknown.
    #[doc(hidden)]
    pub manifests: Option<Value>,
    pub version: Option<Setting<String>>,
    pub username: Option<Setting<String>>,
    pub password: Option<Setting<String>>,
    /// Reach an OCI registry without TLS.
    pub plain_http: bool,
    pub release: Setting<String>,
    pub namespace: Setting<String>,
    pub cluster: Option<Setting<ClusterConfig>>,
    pub values_files: Setting<Vec<PathBuf>>,
    /// If the stage gives a list, all of it merged.
    pub values: Entries,
    /// A null wherever that list first drops what `values_files` have, and then sets a map.
    #[doc(hidden)]
    pub cleared_values: Value,
    pub wait: bool,
    pub rollback_on_failure: bool,
    pub take_ownership: bool,
    pub wait_for_jobs: bool,
    pub force_replace: bool,
    pub create_namespace: bool,
    pub precheck: bool,
    #[doc(hidden)]
    pub crds: Crds,
    #[doc(hidden)]
    pub ignore_changes: Vec<IgnoredFields>,
    /// `namespace` is written in the block, and is not the default.
    #[doc(hidden)]
    pub names_its_namespace: bool,
}

/// What a release does with a chart's `crds/`.
#[doc(hidden)]
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Crds {
    Create,
    Upgrade,
    Skip,
}

/// One entry of `ignore_changes`. With no namespace or name, it is for any.
#[doc(hidden)]
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct IgnoredFields {
    /// The entry's key, as it is written.
    pub address: String,
    pub kind: String,
    pub namespace: Option<String>,
    pub name: Option<String>,
    pub paths: Vec<Vec<FieldStep>>,
}

#[doc(hidden)]
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum FieldStep {
    Key(String),
    /// `None` is every item.
    Item(Option<usize>),
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Jobspec {
    File(PathBuf),
    /// `dir` is where the text's `file()` calls start from.
    Text {
        text: String,
        dir: PathBuf,
    },
}

#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct NomadConfig {
    /// Unknown if the stage has a `pack` instead.
    pub jobspec: Setting<Jobspec>,
    pub pack: Option<Setting<Source>>,
    pub inputs: Entries,
    pub var_files: Setting<Vec<PathBuf>>,
    pub address: Option<Setting<String>>,
    pub token: Option<Setting<String>>,
    pub namespace: Option<Setting<String>>,
    pub region: Option<Setting<String>>,
    pub preserve_counts: bool,
    pub promote: bool,
    pub run_once: bool,
    pub wait: bool,
}

#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct TaskConfig {
    pub command: CommandSetting,
    pub dir: Setting<PathBuf>,
    pub cluster: Option<Setting<ClusterConfig>>,
    pub destroy: Option<CommandSetting>,
    pub before_destroy: bool,
    pub unless: Option<CommandSetting>,
    pub run_on: Vec<i32>,
    /// Null when left out.
    pub triggers: Value,
}
