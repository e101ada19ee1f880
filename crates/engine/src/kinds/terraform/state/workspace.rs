//! Which workspace a stage instance's state is in.

use std::path::Path;

use stack_hcl_parse::syntax::Diagnostic;

use super::env_vars::{self, Steering};
use super::storage::{DEFAULT_WORKSPACE, Location, instance_name};
use crate::failure::Failure;
use crate::kinds::terraform::Request;
use crate::kinds::terraform::cli::init;
use crate::kinds::terraform::cli::workdir::Site;
use crate::ledger::Place;
use crate::system::shell::shell_word;

/// `None` leaves the choice to the engine. `is_named_by_backend` if the stack's backend keeps
/// environments and instances apart.
pub(crate) fn choose(
    request: &Request,
    steering: &Steering,
    data_dir: &Path,
    is_named_by_backend: bool,
) -> Result<Option<String>, Diagnostic> {
    let written = request.config.workspace.as_ref().and_then(|it| it.known());
    let automatic = instance_name(request).filter(|_| !is_named_by_backend);
    let (own, recorded) = (
        written.or(automatic.as_ref()),
        request.situation.recorded.as_ref(),
    );
    match (own, &steering.workspace) {
        // Such a stage has been applied with the variable ignored.
        (Some(own), Some(_)) if recorded.is_some_and(|place| of_place(place) == *own) => {
            return Ok(Some(own.clone()));
        }
        (Some(own), Some(named)) if own != named => {
            return Err(Diagnostic::error(format!(
                "{} in `env` names the workspace `{named}`, but the stage's own is `{own}`",
                env_vars::WORKSPACE
            ))
            .at(request.common.env.span(), "")
            .with_help("leave that variable out, and say which you mean with `workspace`"));
        }
        (_, Some(named)) => return Ok(Some(named.clone())),
        _ if written.is_some() || is_named_by_backend => return Ok(written.cloned()),
        _ => {}
    }
    let selected = env_vars::selected_workspace(data_dir);
    match (automatic, selected) {
        (Some(own), _) if request.passthrough => Ok(Some(recorded.map_or(own, of_place))),
        (None, selected) if request.passthrough => {
            let inherited = request.step.host().var(env_vars::WORKSPACE);
            Ok(inherited.map(str::to_owned).or(selected))
        }
        (None, Some(selected)) => {
            Err(Diagnostic::error(format!("the module's folder has the workspace `{selected}` selected"))
                .at(request.config.source.span(), "this module")
                .with_help(format!("say which one this stage uses: `workspace = \"{selected}\"` or `workspace = \"default\"`")))
        }
        (own, _) => Ok(own),
    }
}

/// A local state's path has its workspace, as in `terraform.tfstate.d/dev/terraform.tfstate`.
fn of_place(place: &Place) -> String {
    let in_path = || {
        let folder = Path::new(place.get("state")?).parent()?;
        let is_workspace = folder.parent()?.ends_with("terraform.tfstate.d");
        is_workspace.then_some(folder.file_name()?.to_str()?)
    };
    let named = place.get("workspace").map(String::as_str);
    named
        .or_else(in_path)
        .unwrap_or(DEFAULT_WORKSPACE)
        .to_owned()
}

/// In a folder with resources that no environment has recorded, `-e NAME` may mean those. It would
/// build them all again in a new workspace, so it stops unless that workspace exists.
pub(crate) async fn check_is_meant(request: &Request, site: &mut Site) -> Result<(), Failure> {
    let shared = request.step.shared();
    let (name, usual) = (
        &shared.environment,
        env_vars::usual_workspace(&site.dir, request.step.host()),
    );
    let is_new_here = request.passthrough
        && request.situation.recorded.is_none()
        && request.config.workspace.is_none()
        && site.location.workspace.as_ref() == Some(name)
        && *name != usual;
    if !is_new_here || !site.can_run() || exists(request, site, name).await? {
        return Ok(());
    }
    let other = site
        .location
        .in_workspace(request, &site.dir, Some(usual.clone()))
        .await?;
    let neighbours = shared.ledger.neighbours(None).await?.readable;
    let mut records = neighbours.iter().flat_map(|it| it.records.values());
    if records.any(|record| record.place.as_ref() == Some(&other.place)) {
        return Ok(());
    }
    let own: Location = std::mem::replace(&mut site.location, other);
    let state = site.read_state(request).await;
    site.forget_state();
    site.location = own;
    if state?.managed().next().is_none() {
        return Ok(());
    }
    Err(Diagnostic::error(format!("`-e {name}` means the workspace `{name}`, which does not exist, and the workspace `{usual}` has resources"))
        .with_help(format!("leave `-e` out to act on those; for a second set of them, first run `{} workspace new {}`", site.engine.program(), shell_word(name)))
        .into())
}

async fn exists(request: &Request, site: &mut Site, name: &str) -> Result<bool, Failure> {
    if let Some(file) = &site.location.file {
        return Ok(file.parent().is_some_and(Path::is_dir));
    }
    init::ensure(request, site).await?;
    let _overlay = site.overlay("").await?;
    // To open a workspace would be to create it.
    let command = site.command().env(env_vars::WORKSPACE, DEFAULT_WORKSPACE);
    let output = command
        .args(["workspace", "list"])
        .args(site.early_variables())
        .run()
        .await?;
    if !output.success() {
        let problem = Diagnostic::error(format!(
            "`-e {name}` needs a workspace of that name, and the backend lists none"
        ));
        return Err(output
            .failure_from(problem.with_help("leave `-e` out to act on the module's own state")));
    }
    let listed = String::from_utf8_lossy(&output.stdout);
    Ok(listed.split_whitespace().any(|listed| listed == name))
}
