//! The axes of the test matrix, and the variables that carry a run's settings to the tests.

use std::str::FromStr;

use anyhow::{Error, Result, bail};

use crate::tools::Group;

/// The `stack` binary under test.
pub const BINARY_VARIABLE: &str = "STACK_E2E_BIN";
/// An [`Engine`], by name.
pub const ENGINE_VARIABLE: &str = "STACK_E2E_ENGINE";
/// A [`Helm`], by name.
pub const HELM_VARIABLE: &str = "STACK_E2E_HELM";
/// Set when a test must fail, and not be skipped, if a program that it needs is missing.
pub const STRICT_VARIABLE: &str = "STACK_E2E_STRICT";
/// Set when the tests' folders are to be left for inspection.
pub const KEEP_VARIABLE: &str = "STACK_E2E_KEEP";
/// The seeds of the generated tests, as `FROM..TO`.
pub const SEEDS_VARIABLE: &str = "STACK_E2E_SEEDS";
/// The file, in the enclosure's folder, where tests record that they were skipped.
pub const SKIP_LIST: &str = "skipped";

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Engine {
    #[default]
    Terraform,
    Tofu,
    /// The last release under the Mozilla licence, where many teams have stayed.
    OldTerraform,
}

impl Engine {
    pub const ALL: [Self; 3] = [Self::Terraform, Self::Tofu, Self::OldTerraform];

    pub fn name(self) -> &'static str {
        match self {
            Self::Terraform => "terraform",
            Self::Tofu => "tofu",
            Self::OldTerraform => "terraform-1.5",
        }
    }

    pub fn program(self) -> &'static str {
        match self {
            Self::Terraform | Self::OldTerraform => "terraform",
            Self::Tofu => "tofu",
        }
    }

    pub fn group(self) -> Group {
        match self {
            Self::Terraform => Group::Core,
            Self::Tofu => Group::Test,
            Self::OldTerraform => Group::Older,
        }
    }
}

impl FromStr for Engine {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self> {
        match Self::ALL.into_iter().find(|engine| engine.name() == name) {
            Some(engine) => Ok(engine),
            None => bail!("unknown engine {name:?}: use terraform, tofu or terraform-1.5"),
        }
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Helm {
    #[default]
    V4,
    V3,
}

impl Helm {
    pub fn name(self) -> &'static str {
        match self {
            Self::V4 => "4",
            Self::V3 => "3",
        }
    }

    pub fn group(self) -> Group {
        match self {
            Self::V4 => Group::Core,
            Self::V3 => Group::Older,
        }
    }
}

impl FromStr for Helm {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self> {
        match name {
            "4" => Ok(Self::V4),
            "3" => Ok(Self::V3),
            _ => bail!("unknown Helm version {name:?}: use 4 or 3"),
        }
    }
}
