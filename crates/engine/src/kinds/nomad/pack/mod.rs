//! Nomad packs: turns a pack and the values of its variables into jobspecs, as `nomad-pack` does.

mod data;
mod files;
mod functions;
mod stage;
mod template;
#[cfg(test)]
mod tests;
mod values;
mod variables;

pub(super) use self::data::UNKNOWN;
pub(super) use self::files::{Pack, is_pack};
pub(super) use self::stage::{StagePack, env_names, env_of};
pub(super) use self::values::variables_of;
pub(super) use self::variables::Variable;
