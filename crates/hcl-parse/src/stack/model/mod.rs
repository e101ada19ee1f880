//! A stack's blocks and references as they are written, and the environment that they run in.

pub mod body;
pub mod context;
mod damage;
pub mod dynamic;
pub mod environment;
pub mod instance;
pub mod order;
pub mod policy;
pub mod problems;
pub mod stack;
