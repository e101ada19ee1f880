//! Expressions that are worked out as far as they can be without running or looking up anything.

mod model;
mod operations;
mod print;
mod today;
mod walk;

pub(super) use model::{Aside, Kind, Problem, Term};
pub(super) use today::Today;
