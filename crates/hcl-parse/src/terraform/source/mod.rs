//! Reads a module's files, in either syntax, into blocks and the references that they make.

pub(super) mod added;
pub(super) mod body;
pub(super) mod folder;
pub(super) mod json;
pub(super) mod json_body;
pub(super) mod manifest;
pub(super) mod name;
pub(super) mod requirements;
pub(super) mod uses;
