//! Whole stacks: those in `stacks/examples`, and those that move in from other tools.

mod eks;
mod flagship;
mod from_helmfile;
mod from_terragrunt;
mod library_modules;
mod teams;
mod vault_on_kubernetes;
