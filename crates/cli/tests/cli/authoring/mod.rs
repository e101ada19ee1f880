//! The commands that write files for the user.

mod formatting;
mod import_terragrunt;
mod init;
