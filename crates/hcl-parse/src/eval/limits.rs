//! Limits that are far above real use. They make a runaway expression fail quickly.

pub(super) const MIB: usize = 1024 * 1024;

/// What one element counts for in a value's size, beside the bytes of its text.
pub(super) const ELEMENT_BYTES: usize = 64;
/// The size of one value. A part that occurs twice counts twice, as it would when written out.
pub(super) const VALUE_BYTES: usize = 128 * MIB;
pub(super) const VALUE_DEPTH: usize = 200;
pub(super) const ELEMENTS: usize = 1_000_000;
/// The size of one string, which also limits a file that a function reads.
pub(super) const TEXT_BYTES: usize = 32 * MIB;
/// The work of one expression: a step is one node evaluated, or `STEP_BYTES` of values handled.
pub(super) const STEPS: usize = 5_000_000;
pub(super) const STEP_BYTES: usize = 128;
/// The limits on work and on size for all the expressions of a stack, in one environment.
pub(super) const ALL_STEPS: usize = 50_000_000;
pub(super) const ALL_VALUE_BYTES: usize = 256 * MIB;
pub(super) const EXPRESSION_DEPTH: usize = 256;
pub(super) const TEMPLATE_DEPTH: usize = 16;
/// The largest decimal exponent that a number may have, whether positive or negative.
pub(super) const DECIMAL_EXPONENT: i64 = 1000;
/// Errors reported for one expression.
pub(super) const ERRORS: usize = 20;

/// What is wrong with a JSON or YAML document that is past `VALUE_DEPTH`.
pub(super) fn too_deep() -> String {
    format!("nested too deeply: the limit is {VALUE_DEPTH} levels")
}
