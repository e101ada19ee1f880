//! The versions that a saved plan is tied to: of its state, its providers and its fetched modules.

use std::collections::BTreeMap;

use serde_json::Value as Json;
use sha2::{Digest, Sha256};

use crate::failure::{Failure, FailureKind};
use crate::kinds::terraform::cli::init::{self, providers};
use crate::kinds::terraform::cli::stored_state;
use crate::kinds::terraform::cli::workdir::Workdir;
use crate::kinds::terraform::instance::module::Module;
use crate::kinds::terraform::instance::request::Request;
use crate::kinds::terraform::project::variables;
use crate::kinds::terraform::secrets::sensitivity::Sensitivity;
use crate::plan::{StagePlan, StateVersion};
use crate::sources;
use crate::system::git;

pub(crate) async fn pin_versions(
    request: &Request,
    workdir: &mut Workdir,
    plan: &mut StagePlan,
) -> Result<(), Failure> {
    plan.facts
        .secret_inputs
        .extend(variables::secret_inputs(&workdir.module.tree));
    if !workdir.is_initialised && plan.action.is_pending() {
        // What it takes to fetch them may be among what is not known yet.
        match init::without_backend(request, workdir).await {
            Err(failure) if failure.kind == FailureKind::Interrupted => return Err(failure),
            Err(_) => {
                plan.notes.push("its providers and modules cannot be installed yet, so a saved plan does not pin their versions".to_owned());
                return Ok(());
            }
            Ok(()) => {}
        }
    }
    let providers = providers::locked_versions(&workdir.module);
    let providers =
        providers.map(|(address, version)| (format!("version of the provider {address}"), version));
    plan.facts
        .pins
        .extend(providers.chain(fetched_modules(&workdir.module)));

    if workdir.last_state().is_none()
        && (workdir.is_initialised || workdir.storage.file.is_some() && workdir.can_run())
    {
        stored_state::read(request, workdir).await?;
    }
    plan.facts.state = workdir.last_state().map(|state| {
        let sensitivity = Sensitivity::new(&workdir.module).with_earlier();
        let objects = state.managed().map(|object| {
            let attributes = sensitivity.mark(
                workdir.module.tree.resource(&object.address),
                state.attributes(object),
            );
            (object.address.to_string(), attributes)
        });
        StateVersion {
            lineage: (!state.is_empty()).then(|| state.lineage().to_owned()),
            serial: state.serial(),
            objects: objects.collect(),
        }
    });
    Ok(())
}

/// The version, commit and code of each module that `init` has fetched. Its other files do not
/// count, as some modules build in their own folder.
fn fetched_modules(module: &Module) -> BTreeMap<String, String> {
    let store = module.data_dir.join("modules");
    let manifest = std::fs::read(store.join("modules.json")).unwrap_or_default();
    let manifest: Json = serde_json::from_slice(&manifest).unwrap_or_default();
    let (files, store) = (module.tree.files(), sources::real(&store));
    let mut pins = BTreeMap::new();
    for (_, module) in module
        .tree
        .modules()
        .filter(|(_, module)| module.dir.starts_with(&store))
    {
        let key = module.path.join(".");
        let mut records = manifest["Modules"].as_array().into_iter().flatten();
        let version = records
            .find(|it| it["Key"] == key)
            .and_then(|it| it["Version"].as_str());
        let is_clone = store.join(&key).join(".git").exists();
        let commit = is_clone.then(|| git::head_commit(&module.dir)).flatten();
        let mut code = Sha256::new();
        for file in files
            .iter()
            .filter(|file| file.parent() == Some(&module.dir))
        {
            code.update(Sha256::digest(
                std::fs::read_to_string(file)
                    .unwrap_or_default()
                    .replace("\r\n", "\n"),
            ));
        }
        let code = hex::encode(code.finalize().split_at(8).0);
        let source = version
            .map(str::to_owned)
            .or(commit)
            .map(|it| format!("{it} with "));
        pins.insert(
            format!("fetched module.{}", module.path.join(".module.")),
            format!("{}code {code}", source.unwrap_or_default()),
        );
    }
    pins
}
