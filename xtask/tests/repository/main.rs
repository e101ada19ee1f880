//! Rules for the repository as a whole. The tests only read its files.
#![allow(clippy::expect_used, clippy::panic, clippy::unwrap_used)]

mod architecture;
mod guarantees;
mod modules;
