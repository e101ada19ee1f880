//! What a stack file and its variables may say, and what is refused.

mod chart_values;
mod habits;
mod labels;
mod limits;
mod ordinary_files;
mod packs;
mod syntax_errors;
mod validate;
mod variables;
mod wiring;
