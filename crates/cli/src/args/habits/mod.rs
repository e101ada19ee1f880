//! The commands and flags of Terraform, Terragrunt, Helm and Helmfile, with what to type instead.
//! The answers to mistakes and the tables in docs/migrating.md are both made from these.
//!
//! An answer has these words filled in where they are known: `STAGE`, `COMMAND` for what was typed,
//! and `VALUE` for the command's first argument or the flag's value.

mod commands;
mod flags;
#[cfg(test)]
mod reference;

pub(crate) use commands::{COMMANDS, CommandHabit, Tool};
pub(crate) use flags::of_flag;
