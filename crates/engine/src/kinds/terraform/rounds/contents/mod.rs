//! What goes into a targeted round.

mod deletes;
mod round;

pub(super) use deletes::deletes_first;
pub(super) use round::Contents;
