//! What decides a module's plan beside the stage's arguments and the module's files.

use crate::failure::Failure;
use crate::kinds::driver::Basis;
use crate::kinds::terraform::cli::init::pinned;
use crate::kinds::terraform::cli::workdir::Workdir;
use crate::kinds::terraform::instance::request::Request;

/// Inherited variables that lead common providers to another account or server.
const SELECTORS: [&str; 13] = [
    "ARM_SUBSCRIPTION_ID",
    "AWS_DEFAULT_REGION",
    "AWS_PROFILE",
    "AWS_REGION",
    "CONSUL_HTTP_ADDR",
    "GOOGLE_PROJECT",
    "GOOGLE_REGION",
    "KUBE_CONFIG_PATH",
    "KUBE_CTX",
    "NOMAD_ADDR",
    "PGHOST",
    "VAULT_ADDR",
    "VAULT_NAMESPACE",
];

pub(crate) async fn of(request: &Request, workdir: &Workdir) -> Result<Basis, Failure> {
    let module = &workdir.module;
    let version = workdir.ask_version().await?;
    let mut basis = Basis::default();
    basis.facts.extend([
        format!("{} {}", module.engine.program(), version.text),
        module.revision.iter().map(|it| it.entry().1).collect(),
        workdir.storage.describe(),
    ]);
    basis.facts.extend(pinned::summary(request, module));
    (basis.derived_files).extend(pinned::is_a_copy(request, module).then(|| module.lock_file()));
    for name in SELECTORS {
        basis.add_variable(&module.step, name);
    }
    for variable in module.tree.root_variables() {
        let is_inherited = basis.add_variable(&module.step, &format!("TF_VAR_{}", variable.name));
        basis.may_hold_a_secret |= is_inherited || variable.sensitive || variable.ephemeral;
    }

    Ok(basis)
}
