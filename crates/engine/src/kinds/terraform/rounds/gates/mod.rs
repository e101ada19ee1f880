//! Finds a module's gates from its source.

pub(crate) mod declared;
pub(crate) mod gate;
pub(crate) mod implicit;
pub(crate) mod links;
pub(crate) mod providers;
