//! The values that a stage gives its chart, and where each is written.

use std::collections::BTreeSet;
use std::ops::Range;
use std::path::Path;
use std::sync::{Arc, OnceLock};

use hcl::edit::Span as _;
use hcl::edit::expr::{Expression, ObjectKey};
use serde_json::{Value as Json, json};
use stack_hcl_parse::eval::{Value, View};
use stack_hcl_parse::stack::{HelmConfig, StageConfig};
use stack_hcl_parse::syntax::{SourceFile, Span, relative_name};

use super::merged::{OPEN, over, unknown};
use super::outline::{Outline, Step};
use crate::kinds::helm::kubernetes::yaml;
use crate::kinds::helm::render::secret_keys;
use crate::kinds::helm::render::values::to_json;
use crate::system::json::merge;

/// Helm rounds what is larger.
const LARGEST_EXACT: f64 = (1u64 << 53) as f64;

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

/// Makes unknown what Helm may read otherwise.
fn doubt(values: &mut Json) {
    match values {
        Json::Number(it) if it.as_f64().is_none_or(|it| it.abs() >= LARGEST_EXACT) => {
            *values = unknown()
        }
        Json::Array(items) => items.iter_mut().for_each(doubt),
        Json::Object(entries) => {
            let count = entries.len();
            // Unless they are quoted, these keys become `true` and `false`.
            let switches = ["y", "n", "yes", "no", "on", "off"];
            entries.retain(|key, _| !switches.iter().any(|it| key.eq_ignore_ascii_case(it)));
            entries.values_mut().for_each(doubt);
            if entries.len() < count {
                entries.insert(OPEN.to_owned(), unknown());
            }
        }
        _ => {}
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
        let values = &self.config.values;
        let entry = match path.first() {
            Some(Step::Key(key)) => values.span_of(key),
            _ => &values.span,
        };
        // An entry is `key = value`, which parses only in braces.
        let within = |span: &Span, open: &str, close: &str| {
            let expression =
                hcl::edit::parser::parse_expr(&format!("{open}{}\n{close}", span.text())).ok()?;
            let (_, range) = find(&expression, path)?;
            let start = (span.range().start + range.start).checked_sub(open.len())?;
            Some(Span::new(span.file(), start..start + range.len()))
        };
        let found = within(entry, "{", "}").or_else(|| within(entry, "(", ")"));
        found.unwrap_or_else(|| entry.clone())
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

/// The last key in `expression` that has most of `path`, with the number of steps that it has.
fn find(expression: &Expression, path: &[Step]) -> Option<(usize, Range<usize>)> {
    let (step, rest) = path.split_first()?;
    let deeper = |inner: &Expression, here: Option<Range<usize>>| match find(inner, rest) {
        Some((steps, range)) => Some((steps + 1, range)),
        None => Some((1, here?)),
    };
    let parts = match (expression, step) {
        (Expression::Object(object), Step::Key(name)) => {
            let is_named = |key: &ObjectKey| match key {
                ObjectKey::Ident(key) => key.as_str() == name,
                ObjectKey::Expression(key) => key.as_str() == Some(name),
            };
            let (key, value) = object.iter().find(|(key, _)| is_named(key))?;
            return deeper(value.expr(), key.span());
        }
        (Expression::Array(items), Step::Item(index)) => {
            return items.get(*index).and_then(|it| deeper(it, it.span()));
        }
        (Expression::Array(layers), _) => layers.iter().collect(),
        (Expression::FuncCall(call), _) => call.args.iter().collect(),
        (Expression::Conditional(it), _) => vec![&it.false_expr, &it.true_expr],
        (Expression::Parenthesis(it), _) => vec![it.inner()],
        _ => Vec::new(),
    };
    (parts.into_iter().filter_map(|it| find(it, path))).max_by_key(|(steps, _)| *steps)
}
