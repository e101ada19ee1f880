//! What the checks need to know of a local Terraform module.

use std::path::Path;

use super::paths;
use crate::terraform::{Engine, is_configuration_file};

pub(crate) fn any_is_terraform_file(names: &[String]) -> bool {
    names.iter().any(|name| is_configuration_file(name))
}

pub(crate) fn has_terraform_files(dir: &Path) -> bool {
    any_is_terraform_file(&paths::names_in(dir))
}

/// Where no engine is named, `.tofu` files count unless the lock file was made by Terraform.
pub(crate) fn likely_engine(dir: &Path) -> Engine {
    let lock = std::fs::read_to_string(dir.join(crate::terraform::LOCK_FILE)).unwrap_or_default();
    if lock.contains("\"terraform init\"") {
        Engine::Terraform
    } else {
        Engine::Tofu
    }
}

/// Whether Terraform reads a var file of this name without being told to.
pub fn is_automatic_var_file(name: &str) -> bool {
    let name = name.strip_suffix(".json").unwrap_or(name);
    name == "terraform.tfvars" || name.ends_with(".auto.tfvars")
}
