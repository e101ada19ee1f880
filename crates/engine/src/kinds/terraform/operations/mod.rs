//! What the driver does. These run the engine, and leave the choice of each round to `rounds`.

pub(crate) mod apply;
pub(crate) mod basis;
pub(crate) mod destroy;
pub(crate) mod drift;
pub(crate) mod early;
pub(crate) mod keys;
pub(crate) mod migrate;
pub(crate) mod pins;
pub(crate) mod planner;
pub(crate) mod refresh;
pub(crate) mod settings;
