//! Values and their types: how they are built, converted, compared and written out.

mod convert;
pub(crate) mod equality;
pub(crate) mod merge;
pub(crate) mod number;
pub(crate) mod quote;
mod render;
pub(crate) mod sets;
mod types;
pub(crate) mod unify;
mod value;

pub use number::Number;
pub use types::Type;
pub use value::{Value, View};
