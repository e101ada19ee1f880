//! The stacks in `stacks/examples`.

mod eks;
mod flagship;
mod teams;
mod vault_on_kubernetes;
