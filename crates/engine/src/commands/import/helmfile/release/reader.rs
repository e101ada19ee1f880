//! What the parts of one release are read with.

use std::collections::BTreeMap;
use std::path::Path;

use serde_json::Value as Json;

use crate::commands::import::helmfile::files::{Files, Location};
use crate::commands::import::helmfile::lookups::{Lookup, Lookups, Unknown};
use crate::commands::import::helmfile::model::Gap;
use crate::commands::import::helmfile::render::{Rendered, is_text};
use crate::commands::import::writer;
use crate::system::json::text;

pub(super) struct Reader<'a> {
    pub release: &'a Rendered,
    pub environment: &'a str,
    pub files: &'a Files,
    pub host: &'a BTreeMap<String, String>,
    pub lookups: &'a mut Lookups,
    pub arguments: BTreeMap<&'static str, Json>,
    pub gaps: Vec<Gap>,
}

impl Reader<'_> {
    pub fn name(&self) -> &str {
        text(&self.release.spec["name"])
    }

    pub fn at(&self, key: &str) -> Location {
        self.files.locate(&self.release.file, self.name(), key)
    }

    pub fn gap(&mut self, key: &str, message: impl Into<String>) {
        self.gaps.push(Gap::new(self.at(key), message));
    }

    pub fn set(&mut self, argument: &'static str, value: impl Into<Json>) {
        self.arguments.insert(argument, value.into());
    }

    pub fn path(&self, path: &Path) -> String {
        writer::path(path, &self.files.base)
    }

    /// A hole for a value that the user has to give.
    pub fn unknown(&mut self, at: Location, name: String, why: String, is_secret: bool) -> String {
        self.lookups.hole(Lookup::Unknown(Unknown {
            identity: format!("{name} {why}"),
            name,
            why,
            at,
            is_secret,
        }))
    }

    pub fn variable(&mut self, name: &str) -> String {
        self.lookups.hole(Lookup::Variable {
            name: name.to_owned(),
            default: None,
            is_text: self.host.get(name).is_some_and(|it| is_text(it)),
        })
    }
}
