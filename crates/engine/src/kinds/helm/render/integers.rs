//! Which large whole numbers Helm gets as integers.
//!
//! Helm reads every number in a values file as a float, and prints 1000000 as `1e+06`. Only `--set`
//! makes an integer, which in turn breaks a chart that expects a float. So the chart is rendered
//! each way, to see which numbers need it.

use std::collections::BTreeSet;

use base64::prelude::{BASE64_STANDARD, Engine as _};
use stack_hcl_parse::eval::Value;

use super::renderer::Renderer;
use super::values;
use crate::failure::Failure;
use crate::kinds::helm::kubernetes::yaml;
use crate::kinds::helm::release::integers_label;
use crate::system::json::text;

const LARGEST_EXACT_FLOAT: u64 = 1 << 53;

/// Settles which large numbers every later rendering gets as integers.
pub(crate) async fn choose(renderer: &Renderer<'_>, values: &Value) -> Result<(), Failure> {
    let floats = floats(renderer, values).await?;
    renderer.files.leave_as_floats(floats);
    Ok(())
}

/// The paths of the large numbers that are to stay floats.
async fn floats(renderer: &Renderer<'_>, values: &Value) -> Result<BTreeSet<String>, Failure> {
    let all = values::large_integers(&renderer.files.merged_with(values));
    if all.is_empty() {
        return Ok(BTreeSet::new());
    }
    let own = values::large_integers(&values::to_json(values, false));
    let is_left_to_helm = |(path, number): &(&String, &i64)| {
        integers_label(renderer.history) == "needed"
            && !own.contains_key(*path)
            && number.unsigned_abs() <= LARGEST_EXACT_FLOAT
    };
    let usual = all.iter().filter(is_left_to_helm);
    let usual: BTreeSet<String> = usual.map(|(path, _)| path.clone()).collect();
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
    let flags = renderer.lookup_flags();
    let Some(rendered) = renderer.try_template_text(values, &flags).await? else {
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

#[cfg(test)]
mod tests {

    use super::*;

    #[test]
    fn exponents_are_spelt_as_go_spells_them() {
        assert_eq!(
            [1_000_000, -10_485_760, 123_456_789_012].map(with_exponent),
            ["1e+06", "-1.048576e+07", "1.23456789012e+11"]
        );
    }
}
