//! The function library, one family to a file. `try`, `can` and `convert` are part of the evaluator.

mod conversion;
mod date;
mod encoding;
mod file;
mod format;
mod hash;
pub(super) mod json_reader;
mod list;
mod map;
mod network;
mod numeric;
mod pattern;
mod set;
mod signature;
mod string;
mod yaml_writer;

use std::collections::BTreeMap;
use std::sync::LazyLock;

pub(super) use signature::{Call, Fault, Function, Sees};

const FAMILIES: &[&[Function]] = &[
    conversion::FUNCTIONS,
    date::FUNCTIONS,
    encoding::FUNCTIONS,
    file::FUNCTIONS,
    format::FUNCTIONS,
    hash::FUNCTIONS,
    list::FUNCTIONS,
    map::FUNCTIONS,
    network::FUNCTIONS,
    numeric::FUNCTIONS,
    pattern::FUNCTIONS,
    set::FUNCTIONS,
    string::FUNCTIONS,
];

static BY_NAME: LazyLock<BTreeMap<&str, &Function>> = LazyLock::new(|| {
    let functions = FAMILIES.iter().copied().flatten();
    functions
        .map(|function| (function.name, function))
        .collect()
});

pub(super) fn find(name: &str) -> Option<&'static Function> {
    BY_NAME.get(name).copied()
}

pub(super) fn names() -> impl Iterator<Item = &'static str> {
    BY_NAME.keys().copied().chain(["can", "convert", "try"])
}

/// For a function that Terraform has and we do not: why, and what to do.
pub(super) fn withheld(name: &str) -> Option<(&'static str, &'static str)> {
    const CHANGES: &str = "its result differs on every run, so the stack would never settle";
    const IN_A_MODULE: &str = "call it in a Terraform module, and read the result from an output";
    Some(match name {
        "timestamp" | "plantimestamp" => (
            CHANGES,
            "pass the time in as a variable, or keep it in a `time_static` resource",
        ),
        "uuid" => (
            CHANGES,
            "use uuidv5(), or keep one in a `random_uuid` resource",
        ),
        "bcrypt" => (
            CHANGES,
            "keep the hash in a Terraform module: `random_password` has `bcrypt_hash`",
        ),
        "rsadecrypt" => ("stack does no decryption of its own", IN_A_MODULE),
        "ephemeralasnull" => ("a stack has no ephemeral values", "use the value as it is"),
        "list" => ("Terraform dropped it in 0.15", "write tolist([a, b])"),
        "map" => ("Terraform dropped it in 0.15", "write tomap({ a = b })"),
        _ => return None,
    })
}
