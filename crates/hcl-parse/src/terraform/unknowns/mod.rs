//! Tells from source alone which values Terraform will not know while it plans the first apply.
//!
//! A reference to a resource is not enough to say: the keys of `{ a = x.id }`, the length of
//! `x[*].id` and an argument that `x` was given are all known. So expressions are evaluated, to
//! a [`Shape`](shape::Shape) instead of a value.

pub(super) mod analysis;
mod blocks;
mod expression;
mod functions;
pub(super) mod shape;
