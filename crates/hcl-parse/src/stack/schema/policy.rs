//! The `policy` block.

use super::block::{Schema, named};
use super::common;
use super::rule::{Fallback, Needed, Shape, arguments, flag, rule};

arguments! {
    COMMAND = common::COMMAND.described(
        "The command to run, in the folder of the file that holds the block. It reads what the \
         stage would send on stdin, and refuses it by exiting with any code but 0.")
        .required().needed(Needed::AtLoad);
    STAGES = rule("stages", Shape::Texts,
        "The stages to check, as addresses or globs such as `\"terraform.*\"`.")
        .needed(Needed::AtLoad).otherwise("All but tasks");
    ADVISORY = flag("advisory", false, "Report a refusal as a warning, and go on.")
        .needed(Needed::AtLoad);
    TIMEOUT = common::TIMEOUT.described("How long the command may take for one plan.")
        .needed(Needed::AtLoad).default(Fallback::Text("5m"));
}

pub static SCHEMA: Schema = Schema {
    arguments: ARGUMENTS,
    ..named(
        "policy",
        "A command that checks each plan with changes: in the preview, and again before the plan \
         is applied. See [Policies](../guides/policies.md).",
    )
};
