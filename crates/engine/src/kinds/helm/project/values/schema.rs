//! Holds values against the schemas of a chart and its subcharts.

use std::collections::{BTreeMap, HashSet};
use std::hash::BuildHasher;
use std::sync::Mutex;

use jsonschema::error::ValidationErrorKind as Kind;
use jsonschema::{Draft, ValidationError, Validator};
use serde_json::Value as Json;

use super::lenient;
use super::merged::{by_chart, without_nulls};
use super::outline::Step;
use crate::kinds::helm::project::tree::Tree;
use crate::system::json::text;
use crate::system::sync::locked;

pub(super) struct Schemas {
    /// By the path of each chart's values.
    validators: BTreeMap<Vec<String>, Validator>,
    /// The hashes of values that have passed. From one keystroke to the next, most stay the same.
    passed: Mutex<HashSet<u64>>,
}

pub(super) struct Refusal {
    pub path: Vec<Step>,
    pub chart: String,
    pub flaw: Flaw,
}

pub(super) enum Flaw {
    Missing,
    Forbidden,
    /// Why, in words that hold nothing of the value.
    Invalid(String),
}

impl Schemas {
    /// A schema that does not compile is left to Helm.
    pub(super) fn of(tree: &Tree) -> Self {
        let compiled = tree.all().into_iter().filter_map(|(path, chart)| {
            let schema = lenient::rewrite(chart.schema.as_ref()?);
            let options = jsonschema::options().with_draft(Draft::Draft7);
            Some((owned(&path), options.build(&schema).ok()?))
        });
        Self {
            validators: compiled.collect(),
            passed: Mutex::default(),
        }
    }

    pub(super) fn is_empty(&self) -> bool {
        self.validators.is_empty()
    }

    /// At most one for each path.
    pub(super) fn refusals(&self, tree: &Tree, given: &Json) -> Vec<Refusal> {
        let hash = locked(&self.passed).hasher().hash_one(given);
        if locked(&self.passed).contains(&hash) {
            return Vec::new();
        }
        let mut all = BTreeMap::new();
        for (scope, chart, values) in by_chart(tree, given) {
            let scope = owned(&scope);
            let Some(validator) = self.validators.get(&scope) else {
                continue;
            };
            let flaws = |values: &Json| {
                BTreeMap::from_iter(validator.iter_errors(values).map(|it| flaw(&it, values)))
            };
            let dropped = without_nulls(&values);
            let mut found = flaws(&dropped);
            if !found.is_empty() && dropped != values {
                let with_nulls = flaws(&values);
                found.retain(|path, _| with_nulls.contains_key(path));
            }
            for (path, flaw) in found {
                let path = Vec::from_iter(scope.iter().cloned().map(Step::Key).chain(path));
                let chart = chart.name.clone();
                all.entry(path.clone())
                    .or_insert(Refusal { path, chart, flaw });
            }
        }
        locked(&self.passed).extend(all.is_empty().then_some(hash));
        all.into_values().collect()
    }
}

fn owned(path: &[&str]) -> Vec<String> {
    path.iter().map(|it| (*it).to_owned()).collect()
}

fn flaw(error: &ValidationError, values: &Json) -> (Vec<Step>, Flaw) {
    let (mut path, mut value) = (Vec::new(), values);
    for part in error.instance_path().as_str().split('/').skip(1) {
        let key = part.replace("~1", "/").replace("~0", "~");
        let index = key.parse::<usize>().ok().filter(|_| value.is_array());
        value = index.map_or_else(|| &value[&key], |index| &value[index]);
        path.push(index.map_or(Step::Key(key), Step::Item));
    }
    let why = match error.kind() {
        Kind::Required { property } => {
            path.push(Step::Key(text(property).to_owned()));
            return (path, Flaw::Missing);
        }
        Kind::FalseSchema => return (path, Flaw::Forbidden),
        Kind::AnyOf { .. } => "it has none of the forms that are allowed".to_owned(),
        Kind::OneOfMultipleValid { .. } => {
            "it has several forms, and only one is allowed".to_owned()
        }
        Kind::Not { .. } => "it has a form that is ruled out".to_owned(),
        Kind::PropertyNames { .. } => "one of its keys is not allowed".to_owned(),
        Kind::Enum { options } => format!("it must be one of {options}"),
        Kind::Constant { expected_value } => format!("it must be {expected_value}"),
        _ => error.masked_with("it").to_string(),
    };
    (path, Flaw::Invalid(why))
}
