//! Finds a module's gates from its source.

mod declared;
pub(super) mod explanation;
pub(super) mod find;
pub(super) mod gate;
pub(super) mod implicit;
pub(super) mod links;
pub(super) mod providers;
pub(super) mod route;
