//! A pack as one stage uses it.

use std::collections::BTreeMap;
use std::path::Path;

use stack_hcl_parse::eval::{Value, View};
use stack_hcl_parse::stack::{NomadConfig, StageConfig};
use stack_hcl_parse::syntax::{Diagnostics, Span};

use super::files::Pack;
use super::template::{Expansion, Setup, expand};
use super::values::{ENV_PREFIX, Values, assign, variables_of};
use crate::system::host::Host;

/// Environment variables, which may be sensitive or unknown.
pub(crate) type Env = BTreeMap<String, Value>;

pub(crate) struct StagePack {
    pub pack: Pack,
    values: Values,
    pub setup: Setup,
}

pub(crate) fn env_of(host: &Host) -> Env {
    let variable = |name: &str| {
        let is_secret = host.secret_variables().any(|(secret, _)| secret == name);
        let value = Value::string(host.var(name)?).sensitive_if(is_secret);
        Some((name.to_owned(), value))
    };
    (host.env.keys().filter_map(|name| variable(name.to_str()?))).collect()
}

/// The environment variables that would set the variables of `pack`.
pub(crate) fn env_names(pack: &Pack) -> impl Iterator<Item = String> {
    (variables_of(pack).into_keys()).map(|name| format!("{ENV_PREFIX}{name}"))
}

impl StagePack {
    /// `span` is that of the stage's `pack`, and `env` is what the stage inherits.
    pub(crate) fn new(
        pack: Pack,
        (stage, config): (&StageConfig, &NomadConfig),
        span: &Span,
        root: &Path,
        mut env: Env,
    ) -> Result<Self, Diagnostics> {
        let own = stage.arguments.get("env").unwrap_or_else(Value::null);
        if let View::Mapping(entries) = own.expose() {
            env.extend((entries.keys()).filter_map(|it| Some((it.clone(), own.get(it)?))));
            env.retain(|_, value| !value.is_null());
        }
        let look_up = |name: &str| match own.is_known() {
            true => env.get(name).cloned(),
            false => Some(Value::unknown()),
        };
        let values = assign(&pack, config, root, &look_up)?;
        let setup = Setup {
            pack: pack.dir.clone(),
            dir: span.file().dir().to_owned(),
            env: own.is_known().then_some(env),
            seed: uuid::Uuid::new_v4().as_u128(),
            ..Setup::default()
        };
        Ok(Self {
            pack,
            values,
            setup,
        })
    }

    /// Each of the two flags is that of [`Setup`].
    pub(crate) fn expand(
        &self,
        skips_unknown_branches: bool,
        disguises_secrets: bool,
    ) -> Result<Expansion, Diagnostics> {
        let setup = Setup {
            skips_unknown_branches,
            disguises_secrets,
            ..self.setup.clone()
        };
        expand(&self.pack, &self.values, &setup)
    }
}
