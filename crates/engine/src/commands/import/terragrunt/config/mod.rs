//! Reads Terragrunt's files into terms, as Terragrunt would evaluate them for one unit.

mod block;
mod blocks;
mod decisions;
mod expression;
mod functions;
mod loops;
mod merge;
mod names;
mod reader;

pub(super) use block::Block;
pub(super) use blocks::{GeneratedFile, short_name, stands_alone};
pub(super) use names::unit_folder;
pub(super) use reader::{Guard, Reader, UNIT_FILE};
