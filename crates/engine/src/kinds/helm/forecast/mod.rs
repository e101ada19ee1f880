//! The cluster as the earlier stages of a preview will leave it.

mod cluster;
mod discovery;
mod earlier;
pub(super) mod footprint;

pub(super) use self::cluster::{FutureCluster, Lookup};
pub(super) use self::earlier::{Forecast, Stages};
