//! The values that a stage gives its chart, and where each is written.

use std::collections::BTreeSet;
use std::path::Path;
use std::sync::{Arc, OnceLock};

use serde_json::{Value as Json, json};
use stack_hcl_parse::eval::{Value, View};
use stack_hcl_parse::stack::{HelmConfig, Stack, StageConfig};
use stack_hcl_parse::syntax::{SourceFile, Span, relative_name};

use super::merged::{LARGEST_EXACT, doubt, over, unknown};
use super::outline::{Outline, Step};
use super::written;
use crate::kinds::helm::kubernetes::yaml;
use crate::kinds::helm::render::secret_keys;
use crate::kinds::helm::render::values::to_json;
use crate::system::json::merge;

pub(super) struct ValuesFile {
    pub values: Json,
    source: Arc<SourceFile>,
    /// With the file as messages show it.
    outline: OnceLock<(Outline, Arc<SourceFile>)>,
}

impl ValuesFile {
    /// `None` if it is not there yet, or if only Helm can read it.
    pub(super) fn read(path: &Path, root: &Path) -> Option<Self> {
        let source = SourceFile::read(path, relative_name(path, root)).ok()?;
        source.check_size().ok()?;
        let (mut values, documents) = (json!({}), yaml::documents(source.text()).ok()?);
        documents.iter().for_each(|it| merge(&mut values, it));
        values.is_object().then_some(())?;
        doubt(&mut values);
        // Helm 3 reads only the first document.
        if documents.len() > 1 {
            values = over(&documents[0], &unknown());
            doubt(&mut values);
            documents[1..].iter().for_each(|it| forget(&mut values, it));
        }
        Some(Self {
            values,
            source,
            outline: OnceLock::new(),
        })
    }

    fn outlined(&self) -> &(Outline, Arc<SourceFile>) {
        self.outline.get_or_init(|| {
            let (source, outline) = (&self.source, Outline::of(self.source.text()));
            let shown = SourceFile::new(
                source.path(),
                source.name(),
                outline.only_keys(source.text()),
            );
            (outline, shown)
        })
    }

    pub(super) fn outline(&self) -> &Outline {
        &self.outlined().0
    }

    /// The key at `path`, or else the nearest one above it.
    fn span(&self, path: &[Step]) -> Option<Span> {
        let (outline, shown) = self.outlined();
        let range = (1..=path.len())
            .rev()
            .find_map(|end| outline.keys.get(&path[..end]))?;
        Some(Span::new(shown, range.clone()))
    }
}

/// Makes unknown each entry that `later` has too.
fn forget(values: &mut Json, later: &Json) {
    for key in later.as_object().into_iter().flat_map(|it| it.keys()) {
        values
            .get_mut(key)
            .into_iter()
            .for_each(|it| *it = unknown());
    }
}

fn json_of(value: &Value, inside_secret: bool) -> Json {
    let secret = inside_secret || value.is_sensitive();
    match value.expose() {
        View::Unknown => unknown(),
        View::Sequence(items) => items.iter().map(|it| json_of(it, secret)).collect(),
        View::Mapping(entries) => (entries
            .iter()
            .map(|(key, it)| (key.clone(), json_of(it, secret))))
        .collect(),
        View::Number(_) => {
            // A run passes some large numbers as text.
            let passed = to_json(value, secret);
            let is_exact = passed.as_f64().is_some_and(|it| it.abs() < LARGEST_EXACT);
            if is_exact { passed } else { unknown() }
        }
        _ => to_json(value, secret),
    }
}

pub(super) struct Given<'a> {
    config: &'a HelmConfig,
    stage: &'a StageConfig,
    /// For finding a key in a local.
    pub stack: Option<&'a Stack>,
    /// `None` for one that cannot be read now.
    pub files: Vec<Option<Arc<ValuesFile>>>,
    /// The stage's `values`.
    pub own: Json,
}

impl<'a> Given<'a> {
    pub(super) fn of(
        config: &'a HelmConfig,
        stage: &'a StageConfig,
        read: impl FnMut(&Path) -> Option<Arc<ValuesFile>>,
    ) -> Self {
        let paths = config
            .values_files
            .known()
            .filter(|_| !config.values_files.is_sensitive());
        Self {
            config,
            stage,
            stack: None,
            files: paths.map_or(vec![None], |it| {
                it.iter().map(|it| it.as_path()).map(read).collect()
            }),
            own: json_of(&config.values.value, false),
        }
    }

    /// Without `trusts_files`, the files may hold anything.
    pub(super) fn merged(&self, trusts_files: bool) -> Json {
        let mut all = json!({});
        for file in &self.files {
            all = match file.as_ref().filter(|_| trusts_files) {
                Some(file) => over(&file.values, &all),
                None => unknown(),
            };
        }
        if !self.files.is_empty() {
            all = over(&json_of(&self.config.cleared_values, false), &all);
        }
        over(&self.own, &all)
    }

    /// Whether only a `defaults` block gives it, to this chart and to others.
    pub(super) fn is_default(&self, path: &[Step]) -> bool {
        matches!(path.first(), Some(Step::Key(key)) if self.config.values.is_default(key))
    }

    /// How many of the first steps of `path` may be shown. The keys in a sensitive map may be secrets.
    pub(super) fn public_steps(&self, path: &[Step]) -> usize {
        let mut value = Some(self.config.values.value.clone());
        let layers = self.stage.arguments.get("values");
        let tokens = BTreeSet::from_iter(layers.iter().flat_map(|it| secret_keys(it, false)));
        let is_secret = |(depth, step): (usize, &Step)| {
            let Some(parent) = value.take() else {
                return false;
            };
            value = match (step, parent.expose()) {
                (Step::Key(key), _) if tokens.contains(key.as_str()) => return true,
                (Step::Key(key), _) => parent.get(key),
                (Step::Item(index), View::Sequence(items)) => items.get(*index).cloned(),
                _ => None,
            };
            depth > 0 && value.is_some() && parent.is_sensitive()
        };
        path.iter()
            .enumerate()
            .position(is_secret)
            .unwrap_or(path.len())
    }

    /// In the last layer that has most of `path`.
    pub(super) fn span(&self, path: &[Step]) -> Span {
        let files = self
            .files
            .iter()
            .flatten()
            .map(|it| (&it.values, Some(&**it)));
        let layers = files.chain([(&self.own, None)]);
        let best = layers.max_by_key(|(values, _)| steps_in(values, path));
        self.span_in(best.and_then(|(_, file)| file), path)
    }

    /// In `file`, or else in the stage's `values`.
    pub(super) fn span_in(&self, file: Option<&ValuesFile>, path: &[Step]) -> Span {
        if let Some(file) = file {
            return (file.span(path)).unwrap_or_else(|| self.config.values_files.span().clone());
        }
        written::span(&self.config.values, path, self.stack)
    }
}

fn steps_in(values: &Json, path: &[Step]) -> usize {
    let inner = path.iter().scan(values, |value, step| {
        *value = match step {
            Step::Key(key) => value.get(key)?,
            Step::Item(index) => value.get(index)?,
        };
        Some(())
    });
    inner.count()
}
