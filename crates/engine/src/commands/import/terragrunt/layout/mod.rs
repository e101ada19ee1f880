//! Lays the stages out as one stack file, in which what they share stands once.

mod declarations;
mod names;
mod sharing;
mod text;

pub(super) use text::stack_file;
