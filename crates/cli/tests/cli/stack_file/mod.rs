//! What a stack file and its variables may say, and what is refused.

mod labels;
mod limits;
mod ordinary_files;
mod packs;
mod validate;
mod variables;
