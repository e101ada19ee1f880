//! Renders a chart with stand-ins for the values that are unknown.

use regex::Regex;
use stack_hcl_parse::eval::{Type, Value};

use crate::failure::Failure;
use crate::kinds::helm::chart::Chart;
use crate::kinds::helm::kubernetes::{Manifest, map_leaves};
use crate::kinds::helm::render::{Renderer, integers, with_other_secrets};

/// The template functions whose result depends on what a value is.
const COMPARISONS: &str = "eq ne lt le gt ge has hasKey hasPrefix hasSuffix contains regexMatch \
    regexFind semverCompare deepEqual get dig splitList split fromYaml fromJson urlParse lookup";

pub(super) struct Renderings {
    pub first: Manifest,
    /// With other stand-ins and then, if the chart allows it, with empty ones.
    pub others: Vec<Manifest>,
    pub secret: Option<Manifest>,
}

#[derive(Clone, Copy)]
enum StandIn {
    /// Digits, which a template can convert to a number.
    First,
    Second,
    Empty,
}

impl Renderings {
    pub(super) async fn make(
        renderer: &Renderer<'_>,
        values: &Value,
    ) -> Result<Option<Self>, Failure> {
        let flags = [vec!["--skip-schema-validation"], renderer.lookup_flags()].concat();
        // An unknown of no known type is tried as text, then as a map.
        for guess in [Type::String, Type::map(Type::String)] {
            let with = |which| {
                map_leaves(values, false, &|leaf, _| match leaf.ty() {
                    _ if leaf.is_known() => leaf.clone(),
                    Type::Any => stand_in(&guess, which),
                    ty => stand_in(&ty, which),
                })
            };
            integers::choose(renderer, &with(StandIn::First)).await?;
            let Some(first) = renderer.try_template(&with(StandIn::First), &flags).await? else {
                continue;
            };
            let mut others = Vec::new();
            if !values.is_wholly_known() || renderer.chart.may_vary() {
                let values = with(StandIn::Second);
                let Some(second) = renderer.try_template(&values, &flags).await? else {
                    continue;
                };
                others.push(second);
            }
            if !values.is_wholly_known() {
                others.extend(renderer.try_template(&with(StandIn::Empty), &flags).await?);
            }
            let secret = match values.has_sensitive() {
                true => {
                    let others = with_other_secrets(&with(StandIn::First));
                    let rendered = renderer.try_template(&others, &flags).await?;
                    Some(rendered.unwrap_or_default())
                }
                false => None,
            };
            return Ok(Some(Self {
                first,
                others,
                secret,
            }));
        }
        Ok(None)
    }
}

fn stand_in(ty: &Type, which: StandIn) -> Value {
    let (text, number, count) = match which {
        StandIn::First => ("48271", 48271, 1),
        StandIn::Second => ("stack-unknown", 3, 2),
        StandIn::Empty => ("", 0, 0),
    };
    match ty {
        Type::Any | Type::String => Value::string(text),
        Type::Number => Value::int(number),
        Type::Bool => Value::bool(count > 0),
        Type::List(item) | Type::Set(item) => Value::tuple(vec![stand_in(item, which); count]),
        Type::Map(item) => {
            let entry = |n| (format!("key-{text}-{n}"), stand_in(item, which));
            Value::object((0..count).map(entry).collect())
        }
        Type::Tuple(items) => {
            Value::tuple(items.iter().map(|item| stand_in(item, which)).collect())
        }
        Type::Object(fields) => {
            let entry = |(key, item): (&String, _)| (key.clone(), stand_in(item, which));
            Value::object(fields.iter().map(entry).collect())
        }
    }
}

/// Whether the chart compares an unknown value with something. Every stand-in would then take the
/// same branch, and the real value perhaps another.
pub(super) fn branches_on_unknown(chart: &Chart, values: &Value) -> bool {
    let is_name = |c: char| c.is_alphanumeric() || c == '_' || c == '-';
    let last_name = |path: &String| {
        let mut names = path.rsplit(|c| !is_name(c));
        names
            .find(|name| name.parse::<usize>().is_err() && !name.is_empty())
            .map(regex::escape)
    };
    let unknown = values.unknown_paths();
    let names = unknown.iter().filter_map(last_name);
    let mut names: Vec<_> = names.map(|name| format!(r#"[."]{name}\b"#)).collect();
    if names.is_empty() {
        return false;
    }
    let actions = chart.actions();
    let reading = |names: &[String]| {
        let reads = Regex::new(&names.join("|")).ok();
        actions
            .iter()
            .filter(move |action| reads.as_ref().is_none_or(|reads| reads.is_match(action)))
    };
    // A value is also read through the variables that it is assigned to.
    let targets = reading(&names).filter_map(|action| Some(action.split_once('=')?.0));
    let variables = targets
        .flat_map(|target| target.split(|c| !is_name(c) && c != '$'))
        .filter(|word| word.len() > 1 && word.starts_with('$'));
    let patterns: Vec<_> = variables
        .map(|it| format!(r"{}\b", regex::escape(it)))
        .collect();
    names.extend(patterns);
    let compares = |word: &str| {
        COMPARISONS.split(' ').any(|it| it == word) || word == "not" && unknown.len() > 1
    };
    reading(&names).any(|action| {
        action
            .split(|c: char| c.is_whitespace() || "(|".contains(c))
            .any(compares)
    })
}
