//! Answers "which local files is this stage made of?" for saved plans, `--since`, `--changed` and
//! `watch`. Each kind says which files its own arguments stand for, with the parts exported here.

mod commands;
mod files;
mod inventory;
pub(crate) mod mentions;
mod paths;
mod search;
#[cfg(test)]
mod tests;
mod variables;

pub(crate) use self::commands::{add_command, texts_in};
pub(crate) use self::files::{Sources, Use};
pub(crate) use self::inventory::Inventory;
pub(crate) use self::paths::{has_extension, is_working_file, likely_below, real};
pub(crate) use self::search::{Search, by_block, of_stack};
pub(crate) use self::variables::Variables;
