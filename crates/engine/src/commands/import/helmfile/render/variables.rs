//! The environment variables that templates read, and what Helmfile is given for each.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use super::calls::actions;
use super::markers::{Marker, Markers, Spelling};
use crate::commands::import::helmfile::files::Files;
use crate::commands::import::helmfile::model::Gap;

/// What a variable holds in the render that the import is made from.
#[derive(Clone, PartialEq)]
pub(super) enum Held {
    Nothing,
    Marker,
    /// Its real value, which is no secret since the repository holds it too.
    Value(String),
}

/// What the variables hold in one render.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Filling {
    AsNow(Spelling),
    /// Shows where each one would land.
    Full,
    /// Shows the defaults of those that may be left out.
    Bare,
}

struct Variable {
    held: Held,
    is_optional: bool,
    /// It decides something, so it holds the same in every render.
    is_fixed: bool,
}

struct Read {
    file: PathBuf,
    line: usize,
    /// `None` if the template works it out.
    name: Option<String>,
    is_optional: bool,
    is_followed: bool,
}

pub(super) struct Variables<'a> {
    pub host: &'a BTreeMap<String, String>,
    /// Texts that templates compare values with, and the names of files.
    public: BTreeSet<String>,
    all: BTreeMap<String, Variable>,
    reads: Vec<Read>,
    scanned: BTreeSet<PathBuf>,
}

impl<'a> Variables<'a> {
    pub fn new(host: &'a BTreeMap<String, String>) -> Self {
        Self {
            host,
            public: BTreeSet::from(["true", "false"].map(str::to_owned)),
            all: BTreeMap::new(),
            reads: Vec::new(),
            scanned: BTreeSet::new(),
        }
    }

    /// Takes in the files that are new, and those that are now known to be used.
    pub fn scan(&mut self, files: &Files) {
        for path in files.all.keys() {
            if self.scanned.insert(path.clone()) {
                self.scan_file(path, files);
            }
        }
        for index in 0..self.reads.len() {
            let read = &self.reads[index];
            let is_used = files.used.contains(&read.file);
            let (is_optional, is_fixed) = (read.is_optional, is_used && !read.is_followed);
            let names = match &read.name {
                Some(name) => vec![name.clone()],
                None if is_used => {
                    Vec::from_iter(self.host.keys().filter(|it| !steers(it)).cloned())
                }
                None => Vec::new(),
            };
            let is_named = read.name.is_some();
            for name in names {
                let variable = self.add(&name);
                variable.is_optional |= is_named && is_optional;
                variable.is_fixed |= is_named && is_fixed;
                if is_named && is_used && !is_optional && variable.held == Held::Nothing {
                    variable.held = Held::Marker;
                }
            }
        }
    }

    fn scan_file(&mut self, path: &Path, files: &Files) {
        let names = path.strip_prefix(&files.root).into_iter().flatten();
        let stems = names.filter_map(|it| it.to_str()?.split('.').next());
        self.public.extend(stems.map(str::to_owned));
        let text = files.text(path);
        for action in actions(text) {
            let compared = action.compared_texts();
            self.public.extend(compared.into_iter().map(str::to_owned));
            for call in action.calls(&["env", "requiredEnv", "expandenv"]) {
                let name = call.argument.filter(|_| call.function != "expandenv");
                let is_valid = |name: &str| !name.is_empty() && !name.contains(['=', '\0']);
                if name.is_some_and(|it| it == "PWD" || !is_valid(it)) {
                    continue;
                }
                let is_optional = call.function != "requiredEnv";
                self.reads.push(Read {
                    file: path.to_owned(),
                    line: text[..call.range.start].matches('\n').count() + 1,
                    name: name.map(str::to_owned),
                    is_optional,
                    is_followed: action.only_prints() && (name.is_some() || !is_optional),
                });
            }
        }
    }

    fn add(&mut self, name: &str) -> &mut Variable {
        let held = match self.host.get(name).filter(|it| !it.is_empty()) {
            None => Held::Nothing,
            Some(value) if self.is_public(value) => Held::Value(value.clone()),
            Some(_) => Held::Marker,
        };
        self.all.entry(name.to_owned()).or_insert(Variable {
            held,
            is_optional: false,
            is_fixed: false,
        })
    }

    pub fn is_public(&self, value: &str) -> bool {
        self.public.contains(value)
    }

    pub fn held(&self, name: &str) -> &Held {
        self.all.get(name).map_or(&Held::Nothing, |it| &it.held)
    }

    /// Whether the bare render leaves it out.
    pub fn has_default(&self, name: &str) -> bool {
        (self.all.get(name)).is_some_and(|it| it.is_optional && !it.is_fixed)
    }

    /// Gives a marker to a variable that Helmfile missed. False if it has one.
    pub fn require(&mut self, name: &str) -> bool {
        let variable = self.add(name);
        let is_new = variable.held == Held::Nothing;
        if is_new {
            variable.held = Held::Marker;
        }
        is_new
    }

    /// Gives its real value to a variable whose marker was refused, if that is a small number.
    pub fn reveal_number(&mut self, name: &str) -> bool {
        let number = self.host.get(name).filter(|it| it.parse::<u16>().is_ok());
        let variable = self.add(name);
        let number = number.filter(|_| variable.held == Held::Marker);
        number.is_some_and(|number| {
            variable.held = Held::Value(number.clone());
            true
        })
    }

    /// Keeps these variables as they are in every render, or all if none of them is free to vary.
    pub fn fix(&mut self, names: &[String]) {
        let varies = |it: &Variable| !it.is_fixed && (it.is_optional || it.held != Held::Marker);
        let is_named = |name: &String| self.all.get(name).is_some_and(varies);
        let fixes_all = !names.iter().any(is_named);
        for (name, variable) in &mut self.all {
            variable.is_fixed |= varies(variable) && (fixes_all || names.contains(name));
        }
    }

    pub fn values(&self, filling: Filling, markers: &mut Markers) -> BTreeMap<String, String> {
        let mut values = BTreeMap::new();
        for (name, variable) in &self.all {
            let varies = !variable.is_fixed;
            let held = match filling {
                Filling::Full if varies && variable.is_optional => &Held::Marker,
                Filling::Full if varies && variable.held != Held::Nothing => &Held::Marker,
                Filling::Bare if varies && variable.is_optional => &Held::Nothing,
                _ => &variable.held,
            };
            let value = match held {
                Held::Nothing => continue,
                Held::Value(value) => value.clone(),
                Held::Marker => {
                    let word = markers.word(Marker::Variable(name.clone()));
                    markers.replaced(&word, |id| markers.spell(id, filling.spelling()))
                }
            };
            values.insert(name.clone(), value);
        }
        values
    }

    /// The reads that do not become plain look-ups, once for each variable and file.
    pub fn gaps(&self, files: &Files) -> Vec<Gap> {
        let mut seen = BTreeSet::new();
        let gap = |read: &Read| {
            let variable = read.name.as_ref().and_then(|it| self.all.get(it));
            let is_frozen = variable.is_some_and(|it| it.is_fixed && it.held != Held::Marker);
            let is_listed = files.used.contains(&read.file) && (is_frozen || !read.is_followed);
            if !is_listed || !seen.insert((read.file.clone(), read.name.clone())) {
                return None;
            }
            let message = match (&read.name, variable.map(|it| &it.held)) {
                (Some(name), Some(Held::Value(value))) => format!(
                    "{name} cannot be followed through the templates; this is imported as it is \
                     with {name}={value}"
                ),
                (Some(name), Some(Held::Nothing)) => format!(
                    "{name} cannot be followed through the templates; this is imported as it is \
                     with {name} not set"
                ),
                (Some(name), _) => format!(
                    "the template tests or changes {name}, which cannot be followed; check the \
                     values that depend on it"
                ),
                (None, _) => "the template works out which variable to read; only those that are \
                              set now became look-ups"
                    .to_owned(),
            };
            Some(Gap::new(files.at(&read.file, read.line), message))
        };
        self.reads.iter().filter_map(gap).collect()
    }
}

impl Filling {
    pub fn spelling(self) -> Spelling {
        match self {
            Self::AsNow(spelling) => spelling,
            Self::Full | Self::Bare => Spelling::Letters,
        }
    }
}

/// Whether a marker in it would change how Helmfile itself runs.
fn steers(name: &str) -> bool {
    ["HELM", "LD_", "DYLD_"]
        .iter()
        .any(|it| name.starts_with(it))
        || ["PATH", "PWD", "HOME", "TMPDIR", "GOMEMLIMIT"].contains(&name)
}
