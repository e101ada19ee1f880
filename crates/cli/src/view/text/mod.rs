//! What the views are built from: styled lines, escaping, and the words that they share.

mod detail;
pub(crate) mod escape;
pub(crate) mod kinds;
mod page;
pub(crate) mod words;

pub(crate) use detail::Detail;
pub(crate) use page::{Appearance, Line, Page, Tone};
