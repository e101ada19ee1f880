//! The functions of Sprig and nomad-pack that need only their arguments.

mod call;
mod collections;
mod json;
mod numbers;
mod text;

pub(super) use self::call::{Args, Function, Outcome, checked};

/// Each with its name. Sprig also has many as `mustNAME`, which differ only in how they fail.
pub(super) fn all() -> impl Iterator<Item = (String, &'static Function)> {
    let tables = [
        collections::FUNCTIONS,
        json::FUNCTIONS,
        numbers::FUNCTIONS,
        text::FUNCTIONS,
    ];
    tables.into_iter().flatten().flat_map(|function| {
        let (initial, rest) = function.0.split_at(1);
        let strict = format!("must{}{rest}", initial.to_uppercase());
        [(function.0.to_owned(), function), (strict, function)]
    })
}
