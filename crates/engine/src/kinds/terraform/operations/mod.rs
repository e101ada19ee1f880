//! What the driver does. These run the engine, and leave the choice of each round to `rounds`.

pub(super) mod apply;
pub(super) mod basis;
pub(super) mod destroy;
pub(super) mod drift;
mod early;
mod gather;
mod keys;
pub(super) mod migrate;
pub(super) mod pins;
mod planner;
pub(super) mod provider_settings;
pub(super) mod round;
