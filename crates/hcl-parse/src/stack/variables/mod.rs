//! The values of a stack's variables: where they come from, and which one wins.

pub mod file;
pub mod given;
mod missing;
pub mod resolve;
