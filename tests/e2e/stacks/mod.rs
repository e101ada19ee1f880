//! The stacks in `stacks/examples`.

mod flagship;
mod teams;
mod vault_on_kubernetes;
