//! The real run loop on the fake kind: chosen cases, and a simulation of random histories.

mod cases;
mod harness;
mod history;
mod invariants;
mod model;
mod simulation;
