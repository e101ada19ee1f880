//! Modules that have to be fetched, and the file that pins them.

mod git;
mod git_logins;
mod registry;
mod since;
mod upstream;
