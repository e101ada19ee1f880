//! A stage's `provider` and `generate` blocks, evaluated.

use std::path::PathBuf;

use crate::eval::Value;
use crate::syntax::Span;
use crate::terraform::source::folder::{LOCK_FILE, is_configuration_file};

const VARIABLE_PREFIX: &str = "stack_provider_";
const ALIAS_SEPARATOR: &str = "--";

#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Additions {
    pub files: Vec<GeneratedFile>,
    /// Those that the module does not use are left out when it is read.
    pub providers: Vec<GivenProvider>,
}

impl Additions {
    /// Whether a generated file has a say in what `init` installs.
    pub fn changes_the_code(&self) -> bool {
        let mut files = self.files.iter();
        files.any(|file| file.is_code() || file.name.as_os_str() == LOCK_FILE)
    }
}

#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct GeneratedFile {
    /// From the module's folder, which it never leaves.
    pub name: PathBuf,
    /// A string, or unknown.
    pub contents: Value,
    pub span: Span,
}

impl GeneratedFile {
    /// Whether an engine may load it as a part of a module.
    pub fn is_code(&self) -> bool {
        let name = self.name.file_name().unwrap_or_default();
        is_configuration_file(&name.to_string_lossy())
    }
}

/// The module gets a `provider` block of the same form, whose values all come from one variable.
/// They are then inputs like any other, and may be unknown or sensitive.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct GivenProvider {
    pub name: String,
    pub alias: Option<String>,
    /// The variable's value: the arguments by name, and a list for each kind of nested block.
    pub settings: Value,
    pub span: Span,
    /// It is written in the stage's own block.
    pub(crate) is_own: bool,
    /// The stage does not wait for what the block reads, so the module cannot have it.
    pub(crate) is_withheld: bool,
    /// The lines inside the module's block, each with the part of the stack file that it stands for.
    pub(crate) lines: Vec<(String, Span)>,
}

impl GivenProvider {
    pub fn variable(&self) -> String {
        Self::variable_for(&self.name, self.alias.as_deref())
    }

    pub(crate) fn variable_for(name: &str, alias: Option<&str>) -> String {
        let alias = alias.map(|alias| format!("{ALIAS_SEPARATOR}{alias}"));
        format!("{VARIABLE_PREFIX}{name}{}", alias.unwrap_or_default())
    }

    /// `provider.aws.shared`, if that is whose settings the variable holds.
    pub fn label_of_variable(variable: &str) -> Option<String> {
        let name = variable.strip_prefix(VARIABLE_PREFIX)?;
        Some(format!(
            "provider.{}",
            name.replacen(ALIAS_SEPARATOR, ".", 1)
        ))
    }

    pub fn label(&self) -> String {
        Self::label_of_variable(&self.variable()).unwrap_or_default()
    }
}
