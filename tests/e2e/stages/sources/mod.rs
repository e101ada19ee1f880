//! Modules that have to be fetched, and the file that pins them.

mod git;
mod git_logins;
mod lock;
mod registry;
mod since;
mod upstream;
