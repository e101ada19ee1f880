//! Which workspace a stage instance's state is in.

use std::path::Path;

use stack_hcl_parse::syntax::Diagnostic;

use super::env_vars::{self, EnvOverrides};
use super::names::{DEFAULT_WORKSPACE, instance_name};
use crate::kinds::terraform::instance::request::Request;
use crate::ledger::Place;

/// `None` leaves the choice to the engine. `is_named_by_backend` if the stack's backend keeps
/// environments and instances apart.
pub(crate) fn choose(
    request: &Request,
    overrides: &EnvOverrides,
    data_dir: &Path,
    is_named_by_backend: bool,
) -> Result<Option<String>, Diagnostic> {
    let written = request.config.workspace.as_ref().and_then(|it| it.known());
    let automatic = instance_name(request).filter(|_| !is_named_by_backend);
    let (own, recorded) = (
        written.or(automatic.as_ref()),
        request.situation.recorded.as_ref(),
    );
    match (own, &overrides.workspace) {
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

#[test]
fn a_place_tells_its_workspace() {
    for (key, value, workspace) in [
        ("workspace", "dev", "dev"),
        (
            "state",
            "net/terraform.tfstate.d/dev/terraform.tfstate",
            "dev",
        ),
        ("state", "net/dev/terraform.tfstate", "default"),
    ] {
        let mut place = Place::new();
        place.insert(key.to_owned(), value.to_owned());
        assert_eq!(of_place(&place), workspace);
    }
}
