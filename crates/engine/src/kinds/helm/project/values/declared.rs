//! The values that a chart declares, in its `values.yaml` or its schema.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use serde_json::Value as Json;
use stack_hcl_parse::syntax::{SourceFile, Span, relative_name};

use super::outline::{Outline, Step};
use crate::kinds::helm::project::tree::{Tree, VALUES};
use crate::system::json::items;

pub(super) const GLOBAL: &str = "global";
/// A schema may refer to itself.
const DEEPEST_LISTED: usize = 8;
const MOST_LISTED: usize = 50_000;

/// One key of a chart's values, at any depth.
pub(crate) struct DeclaredValue {
    pub path: Vec<String>,
    pub default: Option<Json>,
    /// The comment above the key, or else what the schema says.
    pub description: Option<String>,
    /// By the schema.
    pub ty: Option<String>,
    /// The key in `values.yaml`, unless that is in an archive.
    pub span: Option<Span>,
}

/// All that is declared for one path.
#[derive(Clone, Default)]
pub(super) struct Declared<'a> {
    /// A parent chart's comes first.
    defaults: Vec<&'a Json>,
    /// Each with the whole schema that it is a part of.
    schemas: Vec<(&'a Json, &'a Json)>,
    /// The chart whose values start here.
    pub chart: Option<&'a Tree>,
}

impl<'a> Declared<'a> {
    pub(super) fn of(chart: &'a Tree) -> Self {
        let mut declared = Self::default();
        declared.enter(chart);
        declared
    }

    fn enter(&mut self, chart: &'a Tree) {
        self.chart = Some(chart);
        self.defaults.extend(&chart.defaults);
        (chart.schema.iter()).for_each(|schema| self.add_schema(schema, schema));
    }

    fn add_schema(&mut self, whole: &'a Json, part: &'a Json) {
        if !part.is_object() || self.schemas.iter().any(|it| std::ptr::eq(it.1, part)) {
            return;
        }
        self.schemas.push((whole, part));
        let target = part["$ref"]
            .as_str()
            .and_then(|it| whole.pointer(it.strip_prefix('#')?));
        let choices = ["allOf", "anyOf", "oneOf"]
            .into_iter()
            .flat_map(|it| items(&part[it]));
        for other in choices.chain([&part["then"], &part["else"]]).chain(target) {
            self.add_schema(whole, other);
        }
    }

    /// For the entry `key`, or for the items of a list.
    pub(super) fn below(&self, key: Option<&str>) -> Self {
        let mut below = Self::default();
        for default in &self.defaults {
            match key {
                Some(key) => below.defaults.extend(default.get(key)),
                None => below.defaults.extend(items(default)),
            }
        }
        for &(whole, part) in &self.schemas {
            let named = key.and_then(|key| part["properties"].get(key));
            let patterns = part["patternProperties"]
                .as_object()
                .into_iter()
                .flat_map(|it| it.values());
            match (key, named) {
                (None, _) => below.add_schema(whole, &part["items"]),
                (_, Some(named)) => below.add_schema(whole, named),
                _ => (patterns.chain([&part["additionalProperties"]]))
                    .for_each(|it| below.add_schema(whole, it)),
            }
        }
        for (name, subchart) in self.chart.iter().flat_map(|it| it.subcharts()) {
            if key == Some(name) {
                below.enter(subchart);
            } else if key == Some(GLOBAL) {
                let global = Self::of(subchart).below(key);
                below.defaults.extend(global.defaults);
                below.schemas.extend(global.schemas);
            }
        }
        below
    }

    /// The keys that are declared by name.
    pub(super) fn names(&self) -> BTreeSet<&'a str> {
        let properties = self.schemas.iter().map(|&(_, it)| &it["properties"]);
        let maps = self.defaults.iter().copied().chain(properties);
        let keys = maps.filter_map(Json::as_object).flat_map(|it| it.keys());
        let mut names = BTreeSet::from_iter(keys.map(String::as_str));
        let required = self
            .schemas
            .iter()
            .flat_map(|&(_, it)| items(&it["required"]));
        names.extend(required.filter_map(Json::as_str));
        for (key, subchart) in self.chart.into_iter().flat_map(Tree::subcharts) {
            names.insert(key);
            names.extend(Self::of(subchart).names().get(GLOBAL));
        }
        names
    }

    /// Whether the chart's own value is a map that is not empty.
    pub(super) fn has_entries(&self) -> bool {
        let mut maps = self.defaults.iter().filter_map(|it| it.as_object());
        maps.any(|it| it.values().any(|it| !it.is_null()))
    }

    fn keyword(&self, name: &str) -> Option<&'a Json> {
        self.schemas.iter().find_map(|&(_, it)| it.get(name))
    }
}

/// Sorted by path. Messages name files from `root`.
pub(super) fn list(tree: &Tree, root: &Path) -> Vec<DeclaredValue> {
    let mut written = BTreeMap::<Vec<Step>, (Option<Span>, Option<String>)>::new();
    for (scope, chart) in tree.all() {
        let path = chart.folder.as_ref().map(|it| it.join(VALUES));
        let file = path.and_then(|it| SourceFile::read(&it, relative_name(&it, root)).ok());
        let packed = chart
            .files
            .get(VALUES)
            .map(|it| String::from_utf8_lossy(it));
        let text = file
            .as_ref()
            .map(|it| it.text())
            .or(packed.as_deref())
            .unwrap_or_default();
        for (path, range) in Outline::of(text).keys {
            let scope = scope
                .iter()
                .filter(|_| path.first() != Some(&Step::Key(GLOBAL.into())));
            let whole = scope
                .map(|it| Step::Key((*it).into()))
                .chain(path.iter().cloned());
            let (span, comment) = written.entry(whole.collect()).or_default();
            *comment = comment.take().or_else(|| comment_above(text, range.start));
            *span = span
                .take()
                .or_else(|| Some(Span::new(file.as_ref()?, range)));
        }
    }
    let mut found = Vec::new();
    let mut pending = std::collections::VecDeque::from([(Vec::new(), Declared::of(tree))]);
    while let Some((parent, declared)) = pending.pop_front().filter(|_| found.len() < MOST_LISTED) {
        for name in declared.names() {
            let (path, below) = (
                [&parent[..], &[name.to_owned()]].concat(),
                declared.below(Some(name)),
            );
            let steps = Vec::from_iter(path.iter().cloned().map(Step::Key));
            let (span, comment) = written.remove(&steps).unwrap_or_default();
            let described = || Some(below.keyword("description")?.as_str()?.to_owned());
            let ty = below.keyword("type").map(|ty| {
                Vec::from_iter(items(ty).chain([ty]).filter_map(Json::as_str)).join(" or ")
            });
            found.push(DeclaredValue {
                path: path.clone(),
                default: below.defaults.first().map(|it| (*it).clone()),
                description: comment.or_else(described),
                ty,
                span,
            });
            if path.len() < DEEPEST_LISTED || !below.defaults.is_empty() {
                pending.push_back((path, below));
            }
        }
    }
    found.sort_by(|a, b| a.path.cmp(&b.path));
    found
}

fn comment_above(text: &str, key: usize) -> Option<String> {
    let (above, indent) = text.get(..key)?.rsplit_once('\n')?;
    let lines = above.rsplit('\n').take_while(|_| indent.trim().is_empty());
    let comments = lines.map_while(|line| line.trim_start().strip_prefix('#'));
    let words = comments.map(|it| it.trim_start_matches('#').trim().trim_start_matches("-- "));
    let mut words = Vec::from_iter(words.filter(|it| !it.is_empty()));
    words.reverse();
    (!words.is_empty()).then(|| words.join("\n"))
}

#[test]
fn keys_are_listed_with_their_comments_and_subcharts_under_their_aliases() {
    let dir = tempfile::tempdir().unwrap();
    for (name, text) in [
        (
            "Chart.yaml",
            "{name: app, dependencies: [{name: db, alias: store}]}",
        ),
        ("values.yaml", "image:\n  # -- The tag.\n  tag: v1\n"),
        (
            "values.schema.json",
            r#"{"properties": {"port": {"type": "integer", "description": "To serve."}}}"#,
        ),
        ("charts/db/Chart.yaml", "name: db"),
        ("charts/db/values.yaml", "size: 1"),
    ] {
        std::fs::create_dir_all(dir.path().join("charts/db")).unwrap();
        std::fs::write(dir.path().join(name), text).unwrap();
    }
    let tree = crate::kinds::helm::project::tree::Package::local(dir.path())
        .unwrap()
        .parse();
    let line = |it: DeclaredValue| {
        let (default, span) = (
            it.default.map(|it| it.to_string()),
            it.span.map(|it| it.to_string()),
        );
        let parts = [
            Some(it.path.join(".")),
            default,
            it.ty,
            it.description,
            span,
        ];
        Vec::from_iter(parts.into_iter().flatten()).join(" ")
    };
    assert_eq!(
        Vec::from_iter(list(&tree, dir.path()).into_iter().map(line)),
        [
            r#"image {"tag":"v1"} values.yaml:1"#,
            r#"image.tag "v1" The tag. values.yaml:3"#,
            "port integer To serve.",
            r#"store {"size":1}"#,
            "store.size 1 charts/db/values.yaml:1",
        ]
    );
}
