//! Failures lose nothing, secrets stay hidden, and values arrive unchanged.

mod chaos;
mod clear_errors;
mod crashes;
mod error_reports;
mod expressions;
mod interrupts;
mod losses;
mod lost_streams;
mod ordinary_files;
mod outages;
mod secret_ways;
mod secrets;
mod text;
