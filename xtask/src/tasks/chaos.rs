//! `cargo xtask chaos`: the test `chaos::many_moments`, with a hundred seeds.

use anyhow::Result;

use super::test::{self, Options};

pub(crate) fn run(mut options: Options) -> Result<bool> {
    options.filters.push("chaos::many_moments".to_owned());
    options.seeds.get_or_insert_with(|| "0..100".to_owned());
    test::run(&options)
}
