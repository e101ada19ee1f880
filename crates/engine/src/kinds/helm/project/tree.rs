//! A chart and its subcharts, as far as they bear on values.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use serde_json::{Value as Json, json};
use sha2::{Digest, Sha256};

use crate::kinds::helm::chart::dependencies::are_missing;
use crate::kinds::helm::chart::files::Files;
use crate::kinds::helm::kubernetes::yaml;
use crate::system::json::{items, merge, text};
use crate::system::paths::normalize;

/// Ends a cycle of `file://` dependencies.
const DEEPEST: usize = 6;
pub(super) const VALUES: &str = "values.yaml";
const SCHEMA: &str = "values.schema.json";

/// The unparsed files of one chart, and those of its subcharts.
#[derive(Default)]
pub(super) struct Package {
    folder: Option<PathBuf>,
    files: BTreeMap<String, Arc<[u8]>>,
    subcharts: Vec<Package>,
}

pub(super) struct Tree {
    pub name: String,
    /// `None` in an archive.
    pub folder: Option<PathBuf>,
    pub files: BTreeMap<String, Arc<[u8]>>,
    /// `None` if only Helm can read them.
    pub defaults: Option<Json>,
    pub schema: Option<Json>,
    pub dependencies: Vec<Dependency>,
}

pub(super) struct Dependency {
    /// Its alias, or else its name.
    pub key: String,
    pub conditions: Vec<Vec<String>>,
    pub tags: Vec<String>,
    /// From a path in the subchart's values to one in the parent's.
    pub imports: Vec<(Vec<String>, Vec<String>)>,
    /// `None` if it has yet to be fetched.
    pub chart: Option<Arc<Tree>>,
}

impl Package {
    /// With the subcharts that a run would build it with, where those are on this machine.
    pub(super) fn local(chart: &Path) -> Option<Self> {
        Self::read(chart, 0)
    }

    fn read(chart: &Path, depth: usize) -> Option<Self> {
        if depth > DEEPEST || (chart.is_dir() && !chart.join("Chart.yaml").is_file()) {
            return None;
        }
        let files = Files::read(chart).ok()?;
        let mut package = Self::of(files.iter().collect(), Some(chart), depth);
        let declared = package.declared();
        if declared.is_empty() || !chart.is_dir() || !are_missing(chart) {
            return Some(package);
        }
        // Building replaces each subchart that has a repository.
        let built = declared
            .iter()
            .filter(|it| !text(&it["repository"]).is_empty());
        for wanted in built {
            (package.subcharts).retain(|it| it.document("Chart.yaml")["name"] != wanted["name"]);
            let path = text(&wanted["repository"]).strip_prefix("file://");
            let subchart = path.and_then(|it| Self::read(&normalize(&chart.join(it)), depth + 1));
            package.subcharts.extend(subchart);
        }
        Some(package)
    }

    pub(super) fn fetched(files: &Files) -> Self {
        Self::of(files.iter().collect(), None, 0)
    }

    fn of(files: Vec<(&Path, &[u8])>, folder: Option<&Path>, depth: usize) -> Self {
        let mut package = Self {
            folder: folder.filter(|it| it.is_dir()).map(Path::to_owned),
            ..Self::default()
        };
        let mut below = BTreeMap::<_, Vec<_>>::new();
        for (path, content) in files {
            let Ok(inside) = path.strip_prefix("charts") else {
                let content = content
                    .strip_prefix("\u{feff}".as_bytes())
                    .unwrap_or(content);
                (package.files).insert(path.to_string_lossy().into_owned(), content.into());
                continue;
            };
            let mut parts = inside.iter();
            if let Some(name) = parts.next().filter(|_| depth < DEEPEST) {
                below
                    .entry(name)
                    .or_default()
                    .push((parts.as_path(), content));
            }
        }
        below.retain(|name, _| !name.to_string_lossy().starts_with(['_', '.']));
        for (name, files) in below {
            let folder = folder.map(|it| it.join("charts").join(name));
            let subchart = Self::of(files, folder.as_deref(), depth + 1);
            if subchart.files.contains_key("Chart.yaml") {
                package.subcharts.push(subchart);
            }
        }
        package
    }

    pub(super) fn digest(&self) -> String {
        let mut digest = Sha256::new();
        digest.update(format!("{:?}", self.folder));
        for (name, content) in &self.files {
            digest.update(format!("{name}\0{}\0", content.len()));
            digest.update(content);
        }
        (self.subcharts.iter()).for_each(|it| digest.update(it.digest()));
        hex::encode(digest.finalize())
    }

    fn document(&self, name: &str) -> Json {
        (self.files.get(name)).map_or(Json::Null, |it| yaml::document(it))
    }

    fn declared(&self) -> Vec<Json> {
        let documents = ["Chart.yaml", "requirements.yaml"].map(|name| self.document(name));
        let all = documents.iter().flat_map(|it| items(&it["dependencies"]));
        all.cloned().collect()
    }

    fn defaults(&self) -> Option<Json> {
        let content = self.files.get(VALUES).map_or(&[][..], |it| &**it);
        let documents = yaml::documents(str::from_utf8(content).ok()?).ok()?;
        // Helm 3 reads only the first document.
        let mut all = json!({});
        documents.iter().for_each(|it| merge(&mut all, it));
        (all.is_object() && documents.len() < 2).then_some(all)
    }

    pub(super) fn parse(mut self) -> Tree {
        let subcharts = std::mem::take(&mut self.subcharts).into_iter();
        let subcharts = Vec::from_iter(subcharts.map(|it| Arc::new(it.parse())));
        let mut declared = self.declared();
        for subchart in &subcharts {
            if !declared.iter().any(|it| it["name"] == subchart.name) {
                declared.push(json!({ "name": subchart.name }));
            }
        }
        let schema = self.files.get(SCHEMA);
        Tree {
            name: text(&self.document("Chart.yaml")["name"]).to_owned(),
            defaults: self.defaults(),
            schema: schema.and_then(|it| serde_json::from_slice(it).ok()),
            dependencies: (declared.iter().map(|it| Dependency::of(it, &subcharts))).collect(),
            folder: self.folder,
            files: self.files,
        }
    }
}

impl Dependency {
    fn of(declared: &Json, subcharts: &[Arc<Tree>]) -> Self {
        let path = |path: &str| {
            let parts = path.trim().split('.').filter(|it| !it.is_empty());
            Vec::from_iter(parts.map(String::from))
        };
        let import = |it: &Json| match it.as_str() {
            Some(name) => (path(&format!("exports.{name}")), Vec::new()),
            None => (path(text(&it["child"])), path(text(&it["parent"]))),
        };
        let name = text(&declared["name"]);
        let mut named = subcharts.iter().filter(|it| it.name == name);
        let alias = declared["alias"].as_str().filter(|it| !it.is_empty());
        let conditions = text(&declared["condition"]).split(',').map(path);
        Self {
            key: alias.unwrap_or(name).to_owned(),
            conditions: conditions.filter(|it| !it.is_empty()).collect(),
            tags: items(&declared["tags"]).map(|it| text(it).into()).collect(),
            imports: items(&declared["import-values"]).map(import).collect(),
            // Of two versions, it takes Helm to say which is meant.
            chart: named.next().filter(|_| named.next().is_none()).cloned(),
        }
    }
}

impl Tree {
    /// The subcharts that are at hand, each with its key.
    pub(super) fn subcharts(&self) -> impl Iterator<Item = (&str, &Tree)> {
        (self.dependencies.iter()).filter_map(|it| Some((it.key.as_str(), it.chart.as_deref()?)))
    }

    /// This chart and all below it, each with the path of its values.
    pub(super) fn all(&self) -> Vec<(Vec<&str>, &Tree)> {
        let mut all = vec![(Vec::new(), self)];
        for (key, subchart) in self.subcharts() {
            let below = subchart.all().into_iter();
            all.extend(below.map(|(path, it)| ([vec![key], path].concat(), it)));
        }
        all
    }
}
