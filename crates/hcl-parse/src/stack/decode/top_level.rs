//! The blocks that a stack file can hold.

use crate::stack::address::{DataKind, StageKind};
use crate::stack::kinds;
use crate::stack::schema::block::Schema;
use crate::stack::schema::stage::{defaults, moved, removed};
use crate::stack::schema::values::{environment, locals, output, settings, variable};
use crate::stack::schema::{backend, cluster, data, policy, provider, tunnel};

/// In the order in which messages and the manual list them.
pub fn schemas() -> Vec<&'static Schema> {
    let mut all = vec![
        &settings::SCHEMA,
        &variable::SCHEMA,
        &locals::SCHEMA,
        &output::SCHEMA,
        &environment::SCHEMA,
        &backend::SCHEMA,
        &provider::SCHEMA,
        &cluster::SCHEMA,
    ];
    all.extend(StageKind::ALL.map(|kind| kinds::of(kind).schema));
    all.extend([&defaults::SCHEMA, &tunnel::SCHEMA]);
    all.extend(DataKind::ALL.map(data::of));
    all.extend([&policy::SCHEMA, &moved::SCHEMA, &removed::SCHEMA]);
    all
}

pub fn keywords() -> Vec<&'static str> {
    let mut keywords: Vec<_> = schemas().iter().map(|schema| schema.keyword).collect();
    keywords.dedup();
    keywords
}
