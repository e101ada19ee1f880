//! What each block takes: its labels, its arguments and nested blocks, and what others can read.
//!
//! Each argument is a constant. A block's table lists it, the code that configures the block reads
//! it through the same constant, and the manual's reference page is generated from it. The schema
//! of a stage is with its kind, in `kinds`.

pub mod backend;
pub mod block;
pub mod cluster;
pub mod common;
pub mod data;
pub mod habits;
pub mod policy;
pub mod provider;
pub mod purpose;
pub mod rule;
pub mod stage;
pub mod tunnel;
pub mod values;
