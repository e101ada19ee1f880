//! The command line itself.

mod command_line;
