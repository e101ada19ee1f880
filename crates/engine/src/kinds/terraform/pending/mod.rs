//! A module may read for itself what an earlier stage is about to change: a state, a file or a data
//! source. A preview plans it with that change where it can, and otherwise says what is in doubt.

mod effects;
mod files;
mod find;
mod show;
mod states;
mod written;

pub(crate) use effects::add_effects;
pub(crate) use files::awaited_var_file;
pub(crate) use find::reads;
pub(crate) use show::show;
