//! Answers a command line that follows another tool's habits, with a line that can be typed as it is.

mod answer;
mod lines;
mod mistakes;
mod stages;

pub(crate) use lines::to_apply;
pub(crate) use mistakes::{for_a_mistake, no_folder, no_saved_plan};
