//! Which large whole numbers Helm gets as integers.
//!
//! Helm reads every number in a values file as a float, and prints 1000000 as `1e+06`. Only `--set`
//! makes an integer, which in turn breaks a chart that expects a float. So the chart is asked.

use std::collections::{BTreeMap, BTreeSet};

use base64::prelude::{BASE64_STANDARD, Engine as _};
use serde_json::Value as Json;
use stack_hcl_parse::eval::Value;

use super::history::History;
use super::render::Renderer;
use super::values;
use super::yaml::{self, text};
use crate::failure::Failure;

/// On the release: `all` if each large number of its files starts as an integer, else `needed`.
pub(super) const LABEL: &str = "stack-integers";

const PRINTED_WITH_EXPONENT: u64 = 1_000_000;
const LARGEST_EXACT_FLOAT: u64 = 1 << 53;

/// By their paths, as `--set` spells them.
pub(super) type Integers = BTreeMap<String, i64>;

/// A release that `stack` deployed before it had that label got integers only, and goes on so.
pub(super) fn label_for(history: Option<&History>) -> &'static str {
    let deployed = history.map(History::baseline);
    match deployed.map(|it| (it.label(super::apply::DIGEST_LABEL), it.label(LABEL))) {
        Some((Some(_), None | Some("all"))) => "all",
        _ => "needed",
    }
}

/// The paths of the large numbers that are to stay floats.
pub(super) async fn floats(
    renderer: &Renderer<'_>,
    values: &Value,
) -> Result<BTreeSet<String>, Failure> {
    let all = among(&renderer.files.merged_with(values));
    if all.is_empty() {
        return Ok(BTreeSet::new());
    }
    let own = among(&values::to_json(values, false));
    let is_left_to_helm = |(path, number): &(&String, &i64)| {
        label_for(renderer.history) == "needed"
            && !own.contains_key(*path)
            && number.unsigned_abs() <= LARGEST_EXACT_FLOAT
    };
    let usual: BTreeSet<String> = all
        .iter()
        .filter(is_left_to_helm)
        .map(|(path, _)| path.clone())
        .collect();
    let mut choices = vec![
        usual.clone(),
        BTreeSet::new(),
        all.keys().cloned().collect(),
    ];
    let mut seen = BTreeSet::new();
    choices.retain(|choice| seen.insert(choice.clone()));

    for mut floats in choices {
        let Some(mut printed) = printed_with(renderer, values, &floats).await? else {
            continue;
        };
        for (path, number) in &all {
            let exponents = |text: &str| text.matches(&with_exponent(*number)).count();
            if !floats.contains(path) || exponents(&printed) == 0 {
                continue;
            }
            // The exponent may be that of another value, with the same number.
            let mut fewer = floats.clone();
            fewer.remove(path);
            let again = printed_with(renderer, values, &fewer).await?;
            if let Some(again) = again.filter(|again| exponents(again) < exponents(&printed)) {
                (floats, printed) = (fewer, again);
            }
        }
        // Go prints `%!f(int64=5)` for an integer where the format wants a float.
        let misfits = all
            .iter()
            .filter(|(_, number)| printed.contains(&format!("(int64={number})")));
        floats.extend(misfits.map(|(path, _)| path.clone()));
        return Ok(floats);
    }
    Ok(usual)
}

/// What the templates print, in lower case, without comments and with the contents of Secrets decoded.
/// `None` if they fail.
async fn printed_with(
    renderer: &Renderer<'_>,
    values: &Value,
    floats: &BTreeSet<String>,
) -> Result<Option<String>, Failure> {
    renderer.files.leave_as_floats(floats.clone());
    let Some(rendered) = renderer
        .try_template_text(values, &renderer.lookup_flags())
        .await?
    else {
        return Ok(None);
    };
    let lines = rendered
        .lines()
        .filter(|line| !line.trim_start().starts_with('#'));
    let mut printed = lines.collect::<Vec<_>>().join("\n");
    for object in yaml::documents(&rendered).unwrap_or_default() {
        let data = object["data"].as_object().into_iter().flatten();
        for decoded in data.filter_map(|(_, item)| BASE64_STANDARD.decode(text(item)).ok()) {
            printed.push_str(&String::from_utf8_lossy(&decoded));
        }
    }
    Ok(Some(printed.to_lowercase()))
}

/// As Go prints it once it is a float.
fn with_exponent(number: i64) -> String {
    let text = format!("{:e}", number as f64);
    let (digits, exponent) = text.split_once('e').unwrap_or_default();
    format!("{digits}e+{exponent:0>2}")
}

pub(super) fn is_large(number: i64) -> bool {
    number.unsigned_abs() >= PRINTED_WITH_EXPONENT
}

pub(super) fn among(values: &Json) -> Integers {
    let mut found = Integers::new();
    collect(values, "", &mut found);
    found
}

fn collect(json: &Json, path: &str, found: &mut Integers) {
    match json {
        Json::Number(number) => found.extend(
            number
                .as_i64()
                .filter(|it| is_large(*it))
                .map(|it| (path.to_owned(), it)),
        ),
        Json::Array(items) => {
            for (index, item) in items.iter().enumerate() {
                collect(item, &format!("{path}[{index}]"), found);
            }
        }
        Json::Object(entries) => {
            for (key, item) in entries
                .iter()
                .filter(|(key, _)| !key.is_empty() && !key.contains('\0'))
            {
                let mut inner = if path.is_empty() {
                    String::new()
                } else {
                    format!("{path}.")
                };
                for c in key.chars() {
                    inner.extend(matches!(c, '\\' | '.' | ',' | '=' | '[').then_some('\\'));
                    inner.push(c);
                }
                collect(item, &inner, found);
            }
        }
        _ => {}
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn large_integers_are_named_as_set_wants_them() {
        let values = json!({"a.b": {"c,d=[e]": [1, -2_000_000]}, "small": 999_999, "real": 2.5e6});
        assert_eq!(
            among(&values),
            [(r"a\.b.c\,d\=\[e][1]".to_owned(), -2_000_000)].into()
        );
    }

    #[test]
    fn exponents_are_spelt_as_go_spells_them() {
        assert_eq!(
            [1_000_000, -10_485_760, 123_456_789_012].map(with_exponent),
            ["1e+06", "-1.048576e+07", "1.23456789012e+11"]
        );
    }
}
