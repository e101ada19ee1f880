//! Writes a file that does not exist yet, whole or not at all.

use std::io::{self, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use stack_hcl_parse::syntax::Diagnostic;

/// Fails with `help` if anything has that name, even a broken link.
pub(crate) fn write(file: &Path, text: &str, help: &str) -> Result<(), Diagnostic> {
    let create = || {
        let mut new = tempfile::Builder::new()
            .permissions(PermissionsExt::from_mode(0o666))
            .tempfile_in(file.parent().unwrap_or(file))?;
        new.write_all(text.as_bytes())?;
        new.persist_noclobber(file)?;
        io::Result::Ok(())
    };
    create().map_err(|error| match file.symlink_metadata() {
        Ok(_) => exists(file).with_help(help),
        Err(_) => cannot_write(file, &error),
    })
}

pub(crate) fn exists(file: &Path) -> Diagnostic {
    Diagnostic::error(format!("{} exists, and is left as it is", file.display()))
}

pub(crate) fn cannot_write(file: &Path, error: &io::Error) -> Diagnostic {
    Diagnostic::error(format!("cannot write {}: {error}", file.display()))
}
