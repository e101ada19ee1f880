//! The stacks in `stacks/examples`.

mod eks;
mod flagship;
mod library_modules;
mod teams;
mod vault_on_kubernetes;
