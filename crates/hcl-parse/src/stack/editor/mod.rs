//! What a stack says about a position in one of its files, as plain data for an editor.
//!
//! Positions come from an [`Outline`], which any text has, so all this works while a file is half
//! typed. Meanings come from the schema, and from the last check of the stack.

mod completion;
mod field;
mod grammar;
mod hover;
mod members;
mod navigation;
mod outline;
mod problems;
mod rename;
mod secrets;
mod view;

pub use field::{Code, Field, Interface, Role};
pub use hover::Hover;
pub use navigation::Symbol;
pub use outline::Outline;
pub use rename::{Edit, Renaming};

pub use view::{Evaluation, View};
