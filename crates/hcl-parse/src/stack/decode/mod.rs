//! Reads a stack's files into the model, and reports all that is wrong without evaluating it.

mod attributes;
mod constants;
mod decoder;
mod defaults;
mod implicit;
mod load;
mod moves;
mod policy;
pub mod references;
mod settings;
mod stages;
pub mod top_level;
mod traversal;
