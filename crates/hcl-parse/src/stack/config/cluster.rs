//! How a block reaches its Kubernetes cluster.

use std::fmt;
use std::path::PathBuf;

#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct ClusterConfig {
    /// The `cluster` block's name.
    pub name: String,
    pub access: ClusterAccess,
}

#[derive(Clone, PartialEq)]
pub enum ClusterAccess {
    /// With no `path`, the usual kubeconfig files count.
    Kubeconfig {
        path: Option<PathBuf>,
        context: Option<String>,
    },
    RawKubeconfig {
        text: String,
        context: Option<String>,
    },
    /// `ca_certificate` is PEM.
    Direct {
        host: String,
        ca_certificate: Option<String>,
        login: ClusterLogin,
    },
}

// Any part of it may be a secret.
impl fmt::Debug for ClusterAccess {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("ClusterAccess")
    }
}

#[derive(Clone, PartialEq)]
pub enum ClusterLogin {
    Token(String),
    Exec {
        command: Vec<String>,
        dir: PathBuf,
    },
    /// Both are PEM.
    Certificate {
        certificate: String,
        key: String,
    },
}
