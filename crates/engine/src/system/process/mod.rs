//! Starts tools and waits for them.
//!
//! Each tool has its own process group, so a Ctrl-C reaches it only once, passed on by `stack`.
//! A tool that may change something writes to files and not to pipes, so it finishes by itself if
//! `stack` is killed.

mod capture;
mod child;
mod command;
mod lock;
mod output;
#[cfg(test)]
mod tests;

pub(crate) use command::Command;
pub(crate) use lock::FileLock;
pub(crate) use output::Output;
