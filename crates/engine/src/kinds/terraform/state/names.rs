//! The names of an instance's workspace, and of its local files.

use std::path::{Path, PathBuf};

use stack_hcl_parse::stack::StageAddress;

use crate::kinds::terraform::instance::request::Request;

pub(crate) const DEFAULT_WORKSPACE: &str = "default";

/// Beside the stack file, for the states that cannot be in their module's folder.
pub(crate) const STATES: &str = "stack.tfstate.d";

/// Where plain Terraform keeps a workspace's state, from the module's folder.
pub(crate) fn local_file(workspace: Option<&str>) -> PathBuf {
    match workspace.filter(|name| *name != DEFAULT_WORKSPACE) {
        Some(name) => Path::new("terraform.tfstate.d")
            .join(name)
            .join("terraform.tfstate"),
        None => PathBuf::from("terraform.tfstate"),
    }
}

/// This instance's workspace name. A stage without `for_each` has none in the default environment.
pub(crate) fn instance_name(request: &Request) -> Option<String> {
    workspace_of(&request.step.shared().environment, &request.common.address)
}

pub(crate) fn workspace_of(environment: &str, address: &StageAddress) -> Option<String> {
    match address.key {
        // Terraform allows no `%` in a workspace's name, and no id has a `.`.
        Some(_) => Some(format!("{environment}-{}", address.id().replace('%', "."))),
        None => Some(environment.to_owned()).filter(|environment| environment != DEFAULT_WORKSPACE),
    }
}

pub(crate) fn instance_folder(request: &Request, base: &Path) -> PathBuf {
    folder_of(
        base,
        &request.step.shared().environment,
        &request.common.address,
    )
}

pub(super) fn folder_of(base: &Path, environment: &str, address: &StageAddress) -> PathBuf {
    base.join(environment).join(address.id())
}

#[test]
fn only_the_default_environment_uses_the_usual_state_file() {
    let address = "terraform.net".parse().unwrap();
    let file = |environment| local_file(workspace_of(environment, &address).as_deref());
    assert_eq!(file("default"), Path::new("terraform.tfstate"));
    assert_eq!(
        file("dev"),
        Path::new("terraform.tfstate.d/dev/terraform.tfstate")
    );
}
