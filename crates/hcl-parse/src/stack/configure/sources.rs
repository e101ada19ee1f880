//! The blocks that change nothing: `tunnel` and `data`.

use super::arguments::integer;
use super::reader::Reader;
use super::{literal, shape};
use crate::eval::Value;
use crate::stack::address::{DataKind, is_name};
use crate::stack::config::{
    CommandData, DataConfig, DataSource, KubernetesData, StateData, TunnelConfig, VaultData,
};
use crate::stack::model::stack::Block;
use crate::stack::schema::data::{command, kubernetes, state, vault};
use crate::stack::schema::tunnel;

pub fn tunnel_config(reader: &Reader<'_>, block: &Block) -> TunnelConfig {
    let arguments = reader.arguments(&block.body);
    let port = |rule| arguments.setting(rule, |value| integer(value, &(1..=65535)));
    TunnelConfig {
        name: block.address.name().to_owned(),
        span: block.span().clone(),
        cluster: arguments.cluster(&tunnel::CLUSTER),
        namespace: arguments.or_unknown(arguments.parsed(&tunnel::NAMESPACE, literal::namespace)),
        target: arguments.or_unknown(arguments.parsed(&tunnel::TARGET, literal::tunnel_target)),
        remote_port: arguments.or_unknown(port(&tunnel::REMOTE_PORT)),
        local_port: port(&tunnel::LOCAL_PORT),
        timeout: arguments.timeout(&tunnel::TIMEOUT).unwrap_or_default(),
        arguments: arguments.to_value(),
    }
}

pub fn data_config(reader: &Reader<'_>, kind: DataKind, block: &Block) -> DataConfig {
    let arguments = reader.arguments(&block.body);
    let required = |rule| arguments.or_unknown(arguments.text(rule));
    let source = match kind {
        DataKind::TerraformState => DataSource::TerraformState(StateData {
            backend: arguments.or_unknown(arguments.parsed(&state::BACKEND, backend_type)),
            config: arguments.entries(&state::CONFIG),
            workspace: arguments.parsed(&state::WORKSPACE, literal::workspace),
            engine: arguments.engine(&state::ENGINE),
            env: arguments.env(&state::ENV),
            dir: arguments.dir().to_path_buf(),
        }),
        DataKind::Vault => DataSource::Vault(VaultData {
            path: required(&vault::PATH),
            address: arguments.text(&vault::ADDRESS),
            token: arguments.text(&vault::TOKEN),
            namespace: arguments.text(&vault::NAMESPACE),
        }),
        DataKind::Kubernetes => DataSource::Kubernetes(KubernetesData {
            cluster: arguments.cluster(&kubernetes::CLUSTER),
            api_version: required(&kubernetes::API_VERSION),
            kind: required(&kubernetes::KIND),
            namespace: arguments.parsed(&kubernetes::NAMESPACE, literal::namespace),
            name: required(&kubernetes::NAME),
        }),
        DataKind::Command => DataSource::Command(CommandData {
            command: arguments.or_unknown(arguments.command(&command::COMMAND)),
            env: arguments.env(&command::ENV),
            dir: arguments.working_dir(&command::DIR),
            sensitive: arguments.flag(&command::SENSITIVE),
        }),
    };
    DataConfig {
        span: block.span().clone(),
        source,
        arguments: arguments.to_value(),
    }
}

fn backend_type(text: &str) -> Result<String, String> {
    if !is_name(text) {
        return Err(
            "it must be a backend's type, such as \"s3\"; its arguments go in `config`".into(),
        );
    }
    Ok(text.to_owned())
}

impl DataConfig {
    /// The source's value before it is read: unknown, but marked where it is sure to be sensitive.
    #[doc(hidden)]
    pub fn unread_value(&self) -> Value {
        let flag = self.arguments.get(command::SENSITIVE.name);
        match &self.source {
            DataSource::Vault(_) => shape::object([("data", Value::unknown().sensitive())]),
            DataSource::Command(command)
                if command.sensitive && flag.is_none_or(|it| it.is_known()) =>
            {
                shape::object([
                    ("stdout", shape::unknown_text().sensitive()),
                    ("json", Value::unknown().sensitive()),
                ])
            }
            DataSource::Command(_) | DataSource::Kubernetes(_) | DataSource::TerraformState(_) => {
                Value::unknown()
            }
        }
    }
}
