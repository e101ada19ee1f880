//! Finds the keys of a stage's values that have no effect on its chart.

use std::collections::BTreeSet;

use serde_json::Value as Json;
use stack_hcl_parse::syntax::Diagnostic;

use super::declared::{Declared, GLOBAL};
use super::given::{Given, ValuesFile};
use super::merged::{OPEN, has_unknown, is_unknown};
use super::outline::{Step, shown};
use crate::kinds::helm::project::reads::{Reads, Usage, add_templates};
use crate::kinds::helm::project::tree::Tree;

/// `reads` is called only if some key is not among those that the chart declares.
pub(super) fn warnings<'a>(
    tree: &Tree,
    given: &Given,
    reads: impl FnOnce() -> Option<&'a Reads>,
) -> Vec<Diagnostic> {
    let files = given
        .files
        .iter()
        .flatten()
        .map(|it| (&it.values, Some(&**it)));
    let layers = Vec::from_iter(files.chain([(&given.own, None)]));
    if layers
        .iter()
        .all(|(values, _)| is_declared(values, &Declared::of(tree)))
    {
        return Vec::new();
    }
    let reads = reads();
    let runs_values = reads.is_some_and(Reads::runs_values);
    let is_known =
        given.files.iter().all(Option::is_some) && !layers.iter().any(|it| has_unknown(it.0));
    let search = |usage: Option<&Usage>| {
        let anything = Usage {
            is_whole: true,
            ..Usage::default()
        };
        let top = Spot {
            declared: Declared::of(tree),
            usages: vec![usage.unwrap_or(&anything)],
        };
        let mut found = Vec::new();
        for &(values, file) in &layers {
            let mut search = Search {
                chart: &tree.name,
                given,
                file,
                may_be_read_later: runs_values && !is_known,
                path: Vec::new(),
                found: &mut found,
            };
            search.value(values, &top);
        }
        found
    };
    let found = search(reads.map(|it| &it.usage));
    let mut templates = BTreeSet::new();
    layers
        .iter()
        .for_each(|(values, _)| add_templates(values, &mut templates));
    match reads.filter(|_| runs_values && !found.is_empty() && !templates.is_empty()) {
        Some(reads) => search(reads.with(templates).as_ref()),
        None => found,
    }
}

fn entries(value: &Json) -> impl Iterator<Item = (&str, &Json)> {
    let entries = value
        .as_object()
        .filter(|_| !is_unknown(value))
        .into_iter()
        .flatten();
    entries
        .map(|(key, it)| (key.as_str(), it))
        .filter(|(key, _)| *key != OPEN)
}

fn is_declared(value: &Json, declared: &Declared) -> bool {
    match value {
        Json::Array(items) => items
            .iter()
            .all(|it| is_declared(it, &declared.below(None))),
        Json::Object(_) => {
            let names = declared.names();
            entries(value)
                .all(|(key, it)| names.contains(key) && is_declared(it, &declared.below(Some(key))))
        }
        _ => true,
    }
}

/// What the chart declares and reads at one path.
#[derive(Clone)]
struct Spot<'a> {
    declared: Declared<'a>,
    usages: Vec<&'a Usage>,
}

impl<'a> Spot<'a> {
    fn below(&self, key: Option<&str>) -> Self {
        let step = |usages: Vec<&'a Usage>, key: Option<&str>| {
            Vec::from_iter(usages.into_iter().flat_map(|it| it.below(key)))
        };
        // Helm copies the globals into every subchart.
        let scopes = match self.declared.chart.filter(|_| key == Some(GLOBAL)) {
            Some(chart) => chart.all().into_iter().map(|(path, _)| path).collect(),
            None => vec![Vec::new()],
        };
        let usages = scopes.into_iter().flat_map(|path| {
            step(
                path.into_iter().map(Some).fold(self.usages.clone(), step),
                key,
            )
        });
        Self {
            declared: self.declared.below(key),
            usages: usages.collect(),
        }
    }

    /// The keys that are declared or read by name.
    fn names(&self) -> BTreeSet<&'a str> {
        let read = self.usages.iter().flat_map(|&it| it.keys.keys());
        read.map(|it| &**it).chain(self.declared.names()).collect()
    }

    /// Whether `key`, taken as a path for `--set`, leads to something that the chart knows.
    fn has_path(&self, key: &str) -> bool {
        // In a map that is read as a whole, only the chart's own values show what is meant.
        let is_free = !self.below(Some(key)).usages.is_empty();
        let mut spot = self.clone();
        for (depth, part) in key.split('.').enumerate() {
            let name = part.split('[').next().unwrap_or(part);
            if !spot.names().contains(name) {
                return depth > 0 && !is_free;
            }
            spot = spot.below(Some(name));
            spot = part.matches('[').fold(spot, |spot, _| spot.below(None));
        }
        true
    }
}

struct Search<'a> {
    chart: &'a str,
    given: &'a Given<'a>,
    file: Option<&'a ValuesFile>,
    /// A value that is not known yet may be a template that reads others.
    may_be_read_later: bool,
    path: Vec<Step>,
    found: &'a mut Vec<Diagnostic>,
}

impl Search<'_> {
    fn value(&mut self, value: &Json, spot: &Spot) {
        for (index, item) in value.as_array().into_iter().flatten().enumerate() {
            self.path.push(Step::Item(index));
            self.value(item, &spot.below(None));
            self.path.pop();
        }
        if !value.is_object() {
            return;
        }
        let names = spot.names();
        // Any key makes a map true, so a key may be there only for that.
        let is_filled =
            spot.declared.has_entries() || entries(value).any(|it| names.contains(it.0));
        let is_switch = !is_filled && spot.usages.iter().any(|it| it.is_tested);
        let is_looked_into =
            spot.declared.chart.is_some() || spot.usages.iter().any(|it| !it.keys.is_empty());
        for (key, inner) in entries(value) {
            self.path.push(Step::Key(key.to_owned()));
            let below = spot.below(Some(key));
            if names.contains(key) {
                self.value(inner, &below);
            } else if key.contains(['.', '[']) && spot.has_path(key) {
                self.report(self.dotted(key));
            } else if !below.usages.is_empty() {
                self.value(inner, &below);
            } else {
                self.unread(key, &names, is_looked_into && !is_switch);
            }
            self.path.pop();
        }
    }

    /// Unless the key `is_idle` for sure, only a likely misspelling is reported.
    fn unread(&mut self, key: &str, names: &BTreeSet<&str>, mut is_idle: bool) {
        if let Some(outline) = self.file.map(ValuesFile::outline) {
            if outline.anchors.iter().any(|it| it.starts_with(&self.path)) {
                return;
            }
            // What an anchor shares may be read in another of its places.
            let is_shared = outline.anchors.iter().any(|it| self.path.starts_with(it));
            is_idle &= !is_shared && outline.keys.contains_key(&self.path);
        } else {
            is_idle &= !self.given.is_default(&self.path);
        }
        let message = format!(
            "the chart {} never reads `{}`",
            self.chart,
            shown(&self.path)
        );
        let warning =
            Diagnostic::warning(message).suggest(key, names.iter().filter(|it| !it.is_empty()));
        if warning.help().is_some() {
            self.report(warning);
        } else if is_idle && !self.may_be_read_later {
            self.report(
                warning.with_help(
                    "remove it, or look up its name and place in the chart's values.yaml",
                ),
            );
        }
    }

    fn dotted(&self, key: &str) -> Diagnostic {
        let is_yaml = self.file.is_some();
        let nested = key.rsplit('.').fold(String::new(), |inner, part| {
            let inner = if inner.is_empty() {
                "…".to_owned()
            } else {
                format!("{{ {inner} }}")
            };
            let (name, inner) = match part.split_once('[') {
                Some((name, _)) => (name, format!("[{inner}]")),
                None => (part, inner),
            };
            format!("{name}{} {inner}", if is_yaml { ":" } else { " =" })
        });
        let message = format!(
            "`{}` is one key, not a path into the values of the chart {}",
            shown(&self.path),
            self.chart
        );
        Diagnostic::warning(message).with_help(format!("write {nested}"))
    }

    fn report(&mut self, warning: Diagnostic) {
        if self.file.is_some() || self.given.public_steps(&self.path) == self.path.len() {
            self.found
                .push(warning.at(&self.given.span_in(self.file, &self.path), ""));
        }
    }
}
