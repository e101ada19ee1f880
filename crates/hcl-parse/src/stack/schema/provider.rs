//! The `provider` block, whose arguments are the provider's to define.

use super::block::{Schema, named};
use super::rule::{Needed, arguments, text};

arguments! {
    ALIAS = text("alias",
        "Makes this another configuration of the provider, which the module names as `NAME.ALIAS`.")
        .needed(Needed::AtLoad);
}

pub static SCHEMA: Schema = Schema {
    arguments: ARGUMENTS,
    open: true,
    repeats: true,
    ..named(
        "provider",
        "[Configures a provider](library-modules.md) for a Terraform module that does not do that \
         itself. It takes that provider's arguments and blocks, and they may be expressions. At \
         the top level, the block serves every stage whose module uses the provider. Inside a \
         `terraform` block, it wins over the stack's block of the same name and `alias`. \
         Arguments that hold a credential, such as `token`, are always sensitive.",
    )
};
