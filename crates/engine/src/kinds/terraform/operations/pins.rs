//! What an approval of a module's plan is tied to: its values, its state, its providers and its fetched modules.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::Value as Json;
use sha2::{Digest, Sha256};
use stack_hcl_parse::terraform::NodeSet;

use crate::failure::{Failure, FailureKind};
use crate::kinds::terraform::Request;
use crate::kinds::terraform::cli::init::{self, providers};
use crate::kinds::terraform::cli::workdir::Site;
use crate::kinds::terraform::formats::plan_file::{PlanFile, Verb};
use crate::kinds::terraform::project::variables::secret_inputs;
use crate::kinds::terraform::report::changes;
use crate::kinds::terraform::secrets::sensitivity::{self, Taint};
use crate::plan::{PlannedValue, StagePlan, StateVersion};
use crate::sources;
use crate::system::git;

pub(crate) fn add_values(site: &Site, file: &PlanFile, unexamined: &NodeSet, plan: &mut StagePlan) {
    let (taint, terms) = (Taint::for_display(site), &mut plan.terms);
    for change in file
        .resources
        .iter()
        .filter(|it| it.alters() && !it.is_data())
    {
        let (before, after) = changes::sides(site, change, &taint);
        terms
            .values
            .insert(change.address.to_string(), PlannedValue::new(before, after));
        if change.reason.as_deref() == Some("replace_because_tainted") {
            terms.tainted.insert(change.address.to_string());
        }
    }
    for (name, sides) in &file.outputs {
        let is_examined = site
            .tree
            .output(name)
            .is_none_or(|node| !unexamined.contains(&node));
        if is_examined && matches!(sides.verb(), Verb::Create | Verb::Update) {
            let after = sides.after().sensitive_if(taint.reaches_output(name));
            // A targeted plan evaluates only some of what an output reads.
            terms.values.insert(
                sensitivity::output_label(name),
                PlannedValue::new(None, after).partial(),
            );
        }
    }
    // A provider's schema, or `sensitive()`, may mark what the variable's block does not.
    let marked = (file.resources.iter().map(|it| &it.sides)).chain(file.outputs.values());
    let marked: BTreeSet<String> = marked
        .flat_map(|sides| sides.after().expose_secrets())
        .collect();
    for (name, value) in site
        .inputs
        .values
        .iter()
        .filter(|(_, it)| !it.has_sensitive())
    {
        let mut texts = value.clone().sensitive().expose_secrets().into_iter();
        if texts.any(|text| marked.contains(&text) && site.step.secrets().appears_in(&text)) {
            terms.secret_inputs.insert(name.clone());
        }
    }
}

pub(crate) async fn pin_versions(
    request: &Request,
    site: &mut Site,
    plan: &mut StagePlan,
) -> Result<(), Failure> {
    plan.terms.secret_inputs.extend(secret_inputs(&site.tree));
    if !site.is_initialised && plan.action.is_pending() {
        // What it takes to fetch them may be among what is not known yet.
        match init::without_backend(request, site).await {
            Err(failure) if failure.kind == FailureKind::Interrupted => return Err(failure),
            Err(_) => {
                plan.notes.push("its providers and modules cannot be installed yet, so a saved plan does not pin their versions".to_owned());
                return Ok(());
            }
            Ok(()) => {}
        }
    }
    let providers = providers::locked_versions(site);
    let providers =
        providers.map(|(address, version)| (format!("version of the provider {address}"), version));
    plan.terms
        .pins
        .extend(providers.chain(fetched_modules(site)));

    if site.last_state().is_none()
        && (site.is_initialised || site.location.file.is_some() && site.can_run())
    {
        site.read_state(request).await?;
    }
    plan.terms.state = site.last_state().map(|state| {
        let taint = Taint::new(site).with_earlier();
        let objects = state.managed().map(|object| {
            let attributes = taint.mark(
                site.tree.resource(&object.address),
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
fn fetched_modules(site: &Site) -> BTreeMap<String, String> {
    let store = site.data_dir.join("modules");
    let manifest = std::fs::read(store.join("modules.json")).unwrap_or_default();
    let manifest: Json = serde_json::from_slice(&manifest).unwrap_or_default();
    let (files, store) = (site.tree.files(), sources::real(&store));
    let mut pins = BTreeMap::new();
    for (_, module) in site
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
