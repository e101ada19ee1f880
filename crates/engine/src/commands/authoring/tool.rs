//! The tools whose files `stack import` reads.

use std::path::Path;

use serde::Serialize;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum ImportedTool {
    Terragrunt,
    Helmfile,
}

impl ImportedTool {
    /// As `stack import` takes it.
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Terragrunt => "terragrunt",
            Self::Helmfile => "helmfile",
        }
    }

    /// The tool that this file or folder belongs to, by its name.
    pub(crate) fn owning(path: &Path) -> Option<Self> {
        match path.file_name()?.to_str()? {
            "terragrunt.hcl" => Some(Self::Terragrunt),
            "helmfile.yaml" | "helmfile.yaml.gotmpl" | "helmfile.d" => Some(Self::Helmfile),
            _ => None,
        }
    }
}
