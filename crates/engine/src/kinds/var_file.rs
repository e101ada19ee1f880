//! Hands a tool a var file in a form that it reads, however the file was saved.

use std::path::Path;

use stack_hcl_parse::eval::{Constraint, Value};
use stack_hcl_parse::stack::read_var_file;
use stack_hcl_parse::syntax::{Diagnostics, SourceFile};
use tempfile::TempPath;

use crate::failure::Failure;
use crate::step::Step;

/// In any case of letters.
pub(super) fn has_extension(path: &Path, wanted: &[&str]) -> bool {
    let is_one = |own: &std::ffi::OsStr| wanted.iter().any(|it| own.eq_ignore_ascii_case(it));
    path.extension().is_some_and(is_one)
}

/// Whether a tool would read the file just as it reads a [`plain_copy`].
pub(super) fn is_plain(file: &SourceFile) -> bool {
    !has_extension(file.path(), &["yaml", "yml"])
        && (file.text().ends_with('\n') || !file.text().contains("<<"))
        && !file.text().trim().is_empty()
        && std::fs::read(file.path()).is_ok_and(|bytes| bytes == file.text().as_bytes())
}

/// A private file of JSON or HCL, in UTF-8 and with LF. `None` if `file` is blank.
pub(super) fn plain_copy<'a>(
    step: &Step,
    file: &SourceFile,
    type_of: impl Fn(&str) -> Option<&'a Constraint>,
) -> Result<Option<TempPath>, Failure> {
    let (suffix, text) = if file.text().trim().is_empty() {
        return Ok(None);
    } else if has_extension(file.path(), &["yaml", "yml"]) {
        let entries = read_var_file(file.path())?;
        let misread = entries
            .iter()
            .filter_map(|it| it.misread_as(type_of(&it.name)?));
        misread.collect::<Diagnostics>().or(())?;
        let values = Value::object(entries.into_iter().map(|it| (it.name, it.value)).collect());
        (".json", values.expose_json_text().unwrap_or_default())
    } else if has_extension(file.path(), &["json"]) {
        (".json", file.text().to_owned())
    } else {
        (".hcl", format!("{}\n", file.text()))
    };
    Ok(Some(step.private_file(suffix, text.as_bytes())?))
}
