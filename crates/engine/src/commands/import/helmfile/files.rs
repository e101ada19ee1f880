//! The files that Helmfile may read, and which of them it seems to use.

use std::collections::{BTreeMap, BTreeSet};
use std::io::Read;
use std::path::{Path, PathBuf};
use std::sync::{Arc, LazyLock};

use regex::Regex;
use stack_hcl_parse::syntax::{Diagnostic, SourceFile};
use walkdir::WalkDir;

use crate::system::paths::{normalize, relative};

const ENTRIES: [&str; 3] = ["helmfile.yaml", "helmfile.yaml.gotmpl", "helmfile.d"];
const SKIPPED: [&str; 4] = [".git", ".stack", ".terraform", "node_modules"];
/// What stands around a path in a helmfile or a template.
pub(super) const AROUND_PATHS: [char; 8] = [' ', '"', '\'', '`', '\n', ',', '[', ']'];

static FILE_NAME: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"(?-u)[\w@.*/-]*\.(?:ya?ml|gotmpl|tpl|tmpl)[\w.*]*"));
static WAY_UP: LazyLock<Regex> = LazyLock::new(|| pattern(r"(?-u)((?:\.\./)+)([\w.-]*)([{*]?)"));

#[expect(clippy::expect_used, reason = "the patterns are constants")]
pub(super) fn pattern(text: &str) -> Regex {
    Regex::new(text).expect("a valid pattern")
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) struct Location {
    pub file: String,
    pub line: usize,
}

pub(super) struct Files {
    /// The folder that Helmfile runs in, and that of the stack file.
    pub root: PathBuf,
    pub base: PathBuf,
    /// The helmfile, or a folder of them.
    pub entry: PathBuf,
    /// With its text, if a file is text.
    pub all: BTreeMap<PathBuf, Option<Arc<SourceFile>>>,
    pub used: BTreeSet<PathBuf>,
    /// Helmfile could render these, but they cannot be read as text, and so cannot be disarmed.
    pub unreadable: BTreeSet<PathBuf>,
    trees: Vec<PathBuf>,
}

impl Files {
    pub fn find(root: &Path, base: &Path, from: Option<&Path>) -> Result<Self, Diagnostic> {
        let mut files = Self {
            root: root.to_owned(),
            base: base.to_owned(),
            entry: PathBuf::new(),
            all: BTreeMap::new(),
            used: BTreeSet::new(),
            unreadable: BTreeSet::new(),
            trees: Vec::new(),
        };
        files.add(root);
        let names = from.map_or(ENTRIES.map(Path::new).to_vec(), |it| vec![it]);
        let mut entries = names.iter().map(|name| normalize(&root.join(name)));
        let entry = (entries.find(|it| it.exists())).ok_or_else(|| files.no_entry(from))?;
        let dir = match entry.is_dir() {
            true => &entry,
            false => entry.parent().unwrap_or(root),
        };
        files.add(dir);
        let helmfiles = match entry.is_dir() {
            true => files.matching(&entry.join("*.y*ml*")),
            false => vec![entry.clone()],
        };
        helmfiles.iter().for_each(|it| files.reach(it, dir));
        Ok(Self { entry, ..files })
    }

    fn no_entry(&self, from: Option<&Path>) -> Diagnostic {
        let error = Diagnostic::error(match from {
            Some(from) => format!("{} does not exist", from.display()),
            None => format!("this folder has no {}", ENTRIES.join(", no ")),
        });
        let helmfiles = self.all.keys().filter(|it| is_helmfile(self.text(it)));
        match helmfiles.min_by_key(|it| it.components().count()) {
            Some(path) => error.with_help(format!(
                "name the helmfile with `--from`, such as `--from {}`",
                relative(path, &self.root)
            )),
            None => error.with_help("run this where you run Helmfile"),
        }
    }

    /// Reads a file, or all those below a folder.
    fn add(&mut self, tree: &Path) {
        if !tree.exists() || self.trees.iter().any(|it| tree.starts_with(it)) {
            return;
        }
        self.trees.push(tree.to_owned());
        let walk = (WalkDir::new(tree).follow_links(true).into_iter())
            .filter_entry(|it| it.depth() == 0 || !SKIPPED.iter().any(|s| it.file_name() == *s));
        for file in walk.flatten().filter(|it| it.file_type().is_file()) {
            let path = file.path();
            let read = || SourceFile::read(path, "").ok();
            let source = self.all.entry(path.to_owned()).or_insert_with(read);
            if source.is_none() && (is_rendered(path) || lossy_text(path).contains("{{")) {
                self.unreadable.insert(path.to_owned());
            }
        }
    }

    /// Refuses a helmfile or a template that is not text. A glob may name one, so it need not seem
    /// to be used.
    pub fn check(&self) -> Result<(), Diagnostic> {
        let counts = |it: &&PathBuf| self.used.contains(*it) || is_rendered(it);
        for path in self.unreadable.iter().filter(counts) {
            SourceFile::read(path, relative(path, &self.base))?;
        }
        Ok(())
    }

    /// Notes that a helmfile in `from` uses this file, and so the files that this one names.
    pub fn reach(&mut self, path: &Path, from: &Path) {
        self.add(path);
        if self.unreadable.contains(path) {
            self.used.insert(path.to_owned());
        }
        let Some(Some(source)) = self.all.get(path).cloned() else {
            return;
        };
        let leads_on = is_helmfile(source.text()) || is_template(path);
        if !self.used.insert(path.to_owned()) || !leads_on {
            return;
        }
        let own = path.parent().unwrap_or(from);
        let lines = source.text().lines();
        let lines = lines.filter(|it| it.contains('.') && !it.trim_start().starts_with('#'));
        // The paths in a base start from the helmfile that names the base.
        for (line, dir) in lines.flat_map(|line| [(line, own), (line, from)]) {
            for up in WAY_UP.captures_iter(line) {
                match (&up[2], &up[3]) {
                    ("" | "..", "") => {}
                    (name, "") => self.add(&normalize(&dir.join(&up[1]).join(name))),
                    _ => self.add(&normalize(&dir.join(&up[1]))),
                }
            }
            for name in FILE_NAME.find_iter(line) {
                let named = normalize(&dir.join(name.as_str()));
                for file in self.matching(&named) {
                    self.reach(&file, dir);
                }
            }
        }
        for line in source.text().lines() {
            let is_read = |it: &&str| line.contains("readFile") || it.ends_with(".json");
            for file in line.split(AROUND_PATHS).filter(is_read).map(Path::new) {
                if file.is_absolute() && normalize(file) == file && file.is_file() {
                    self.reach(file, from);
                    // Also if it is not text.
                    self.used.insert(file.to_owned());
                }
            }
        }
        for helper in self.matching(&own.join("_*.tpl")) {
            self.used.insert(helper);
        }
    }

    /// The files that a path names, which may be a glob.
    pub fn matching(&self, path: &Path) -> Vec<PathBuf> {
        let text = path.to_string_lossy();
        if path.is_file() || !text.contains(['*', '?', '[']) {
            return Vec::from_iter(path.is_file().then(|| path.to_owned()));
        }
        let start = text.split(['*', '?', '[']).next().unwrap_or_default();
        let mut near = (self
            .all
            .keys()
            .filter(|it| it.to_string_lossy().starts_with(start)))
        .peekable();
        let glob = || {
            globset::GlobBuilder::new(&text)
                .literal_separator(true)
                .build()
                .ok()
        };
        match near
            .peek()
            .and_then(|_| glob())
            .map(|it| it.compile_matcher())
        {
            Some(glob) => near.filter(|it| glob.is_match(it)).cloned().collect(),
            None => Vec::new(),
        }
    }

    pub fn text(&self, path: &Path) -> &str {
        let source = self.all.get(path).and_then(Option::as_ref);
        source.map_or("", |it| it.text())
    }

    /// The environments that are written out. Helmfile cannot list them without rendering one.
    pub fn environments(&self) -> Vec<String> {
        let mut names = Vec::new();
        let texts = self.used.iter().map(|it| self.text(it));
        for text in texts.filter(|it| is_helmfile(it)) {
            let (mut is_inside, mut depth) = (false, None);
            for line in text.lines() {
                let content = line.trim_start();
                let indent = line.len() - content.len();
                let is_action = content.starts_with('{') && !content.contains("}}:");
                if content.is_empty() || content.starts_with('#') || is_action {
                    continue;
                }
                if indent == 0 {
                    (is_inside, depth) = (content.starts_with("environments:"), None);
                } else if is_inside && *depth.get_or_insert(indent) == indent {
                    let name = content.split(':').next().unwrap_or_default();
                    let name = name.trim().trim_matches(['"', '\'']).to_owned();
                    if !names.contains(&name) && !name.contains(['{', '<', ' ']) {
                        names.push(name);
                    }
                }
            }
        }
        names
    }

    pub fn at(&self, file: &Path, line: usize) -> Location {
        let file = relative(file, &self.base);
        Location { file, line }
    }

    /// Where `key` is written for a release: below its name, or else in a template or a base.
    pub fn locate(&self, file: &Path, release: &str, key: &str) -> Location {
        let line_of = |file: &Path, from: usize, key: &str, value: Option<&str>| {
            let mut lines = (1..).zip(self.text(file).lines()).skip(from);
            let found = lines.find(|(_, line)| {
                let mut entries = line.split(['{', ',']).filter_map(|it| it.split_once(':'));
                entries.any(|(name, rest)| {
                    let rest = rest.split('#').next().unwrap_or_default();
                    name.trim_matches([' ', '-', '"']) == key
                        && value.is_none_or(|it| rest.trim_matches([' ', '"', '\'', '}']) == it)
                })
            });
            found.map(|(number, _)| number)
        };
        let releases = line_of(file, 0, "releases", None).unwrap_or_default();
        let named = line_of(file, releases, "name", Some(release));
        let here = (named.and_then(|line| line_of(file, line - 1, key, None)))
            .or_else(|| line_of(file, 0, key, None));
        let elsewhere = || {
            let mut bases = self.used.iter().filter(|it| {
                let text = self.text(it);
                is_helmfile(text) && !text.contains("releases:")
            });
            bases.find_map(|it| Some(self.at(it, line_of(it, 0, key, None)?)))
        };
        (here.map(|line| self.at(file, line)).or_else(elsewhere))
            .unwrap_or_else(|| self.at(file, named.unwrap_or(1)))
    }
}

/// For a file that cannot be read as text.
fn is_rendered(path: &Path) -> bool {
    is_template(path) || is_helmfile(&lossy_text(path))
}

/// The first MiB of a file in any encoding; nothing if it is binary.
fn lossy_text(path: &Path) -> String {
    let mut bytes = Vec::new();
    let read = fs_err::File::open(path).and_then(|it| it.take(1 << 20).read_to_end(&mut bytes));
    match read.is_ok() && !bytes.contains(&0) {
        true => String::from_utf8_lossy(&bytes).into_owned(),
        false => String::new(),
    }
}

pub(super) fn is_template(path: &Path) -> bool {
    path.extension().is_some_and(|it| it == "gotmpl")
}

/// By its keys, as the text may be a template that is no YAML yet.
pub(super) fn is_helmfile(text: &str) -> bool {
    let lines = text
        .lines()
        .filter(|it| it.starts_with(char::is_alphabetic));
    let keys = Vec::from_iter(lines.filter_map(|it| Some(it.split_once(':')?.0)));
    let is_own = |key: &&str| ["releases", "helmfiles", "bases", "helmDefaults"].contains(key);
    let is_shared = |key: &&str| {
        let others = ["environments", "repositories", "templates", "values"];
        others.contains(key) || ["hooks", "commonLabels", "missingFileHandler"].contains(key)
    };
    keys.iter().any(is_own) || !keys.is_empty() && keys.iter().all(is_shared)
}
