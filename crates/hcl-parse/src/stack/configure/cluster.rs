//! A `cluster` block becomes a value, which a `cluster` argument then turns into a config.

use super::arguments::Arguments;
use super::reader::Reader;
use super::{literal, shape};
use crate::eval::Value;
use crate::stack::address::BlockAddress;
use crate::stack::config::{ClusterAccess, ClusterConfig, ClusterLogin, Setting};
use crate::stack::schema::cluster;
use crate::stack::schema::rule::Rule;

/// Every cluster has the same attributes, so that a conditional can choose between two.
pub fn cluster_value(name: &str, arguments: &Arguments<'_>) -> Value {
    let plain = |rule: &Rule| {
        let value = arguments.get(rule).cloned();
        (rule.name, value.unwrap_or_else(Value::null))
    };
    let normalised = |rule: &Rule, parse: fn(&str) -> Result<String, String>| {
        let value = arguments
            .parsed(rule, parse)
            .map(|it| shape::text_value(&it));
        (rule.name, value.unwrap_or_else(Value::null))
    };
    shape::object([
        (cluster::NAME, Value::string(name)),
        plain(&cluster::KUBECONFIG),
        plain(&cluster::KUBECONFIG_RAW),
        plain(&cluster::CONTEXT),
        normalised(&cluster::HOST, literal::server_url),
        normalised(&cluster::CA_CERTIFICATE, literal::pem),
        // A token that was read from a file ends in a newline, which no header can hold.
        normalised(&cluster::TOKEN, |token| Ok(token.trim().to_owned())),
        plain(&cluster::EXEC),
        normalised(&cluster::CLIENT_CERTIFICATE, literal::pem),
        normalised(&cluster::CLIENT_KEY, literal::pem),
    ])
}

fn cluster_config(reader: &Reader<'_>, value: &Value) -> Option<ClusterConfig> {
    let text = |rule: &Rule| shape::as_text(&value.get(rule.name)?);
    let name = shape::as_text(&value.get(cluster::NAME)?)?;
    let stack = reader.context().stack();
    let block = stack.block(&BlockAddress::Cluster(name.clone()))?;
    let attributes = cluster::SCHEMA.attribute_names();
    let is_whole = attributes.iter().all(|name| value.get(name).is_some());
    let dir = block.span().file().dir();
    let context = text(&cluster::CONTEXT);
    let access = if let Some(host) = text(&cluster::HOST) {
        let exec = value.get(cluster::EXEC.name).filter(|exec| !exec.is_null());
        let login = match (text(&cluster::TOKEN), exec) {
            (Some(token), _) => ClusterLogin::Token(token),
            (None, Some(exec)) => ClusterLogin::Exec {
                command: shape::as_texts(&exec),
                dir: dir.to_path_buf(),
            },
            (None, None) => ClusterLogin::Certificate {
                certificate: text(&cluster::CLIENT_CERTIFICATE)?,
                key: text(&cluster::CLIENT_KEY)?,
            },
        };
        ClusterAccess::Direct {
            host,
            ca_certificate: text(&cluster::CA_CERTIFICATE),
            login,
        }
    } else if let Some(text) = text(&cluster::KUBECONFIG_RAW) {
        ClusterAccess::RawKubeconfig { text, context }
    } else {
        ClusterAccess::Kubeconfig {
            path: text(&cluster::KUBECONFIG).map(|path| reader.path(dir, &path)),
            context,
        }
    };
    is_whole.then_some(ClusterConfig { name, access })
}

impl Arguments<'_> {
    pub fn cluster(&self, rule: &Rule) -> Option<Setting<ClusterConfig>> {
        self.setting(rule, |value| {
            cluster_config(self.reader, value)
                .ok_or_else(|| "it must be a complete cluster block, such as cluster.main".into())
        })
    }
}
