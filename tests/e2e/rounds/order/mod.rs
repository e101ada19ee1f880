//! What goes before what: when a gate closes, which errors a round may cure, and the way back down.

mod deletes;
mod destroy;
mod failed_plans;
mod gates;
mod open_gates;
