//! What every HTML page is made from, besides its plan or its summary.

use crate::view::problems::ProblemView;
use crate::view::run::history::History;
use crate::view::text::Detail;

pub(crate) struct Context<'a> {
    pub history: &'a History,
    /// This must render without colours.
    pub problems: ProblemView,
    pub detail: Detail,
}
