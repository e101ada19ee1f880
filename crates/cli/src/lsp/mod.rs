//! The language server's side of the protocol. What it says of a stack comes from the libraries.
//!
//! One thread reads the editor's messages, and answers those that must not wait. Another checks the
//! stacks, and answers those that need the latest check.

mod checker;
mod client;
mod documents;
mod markdown;
mod requests;
mod server;

pub(crate) use server::serve;
