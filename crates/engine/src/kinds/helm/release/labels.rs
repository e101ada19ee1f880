//! The labels that `stack` puts on a release.

use super::history::History;

/// A digest of the chart's files, subcharts included.
pub(crate) const DIGEST_LABEL: &str = "stack-chart-digest";

/// `all` if each large number of its files starts as an integer, else `needed`.
pub(crate) const INTEGERS_LABEL: &str = "stack-integers";

/// These two name the release's owner to a run that does not have the owner's ledger.
pub(crate) const ENVIRONMENT_LABEL: &str = "stack-environment";
pub(crate) const STACK_LABEL: &str = "stack-name";

/// `NAME=VALUE` for each label that marks a release as this run's.
pub(crate) fn owner_labels(stack: Option<&str>, environment: &str) -> [String; 2] {
    let is_label = |name: &&str| {
        let is_plain = |c: char| c.is_ascii_alphanumeric();
        name.len() <= 63
            && name.starts_with(is_plain)
            && name.ends_with(is_plain)
            && name.chars().all(|c| is_plain(c) || "-_.".contains(c))
    };
    let stack = stack.filter(is_label);
    [
        format!("{ENVIRONMENT_LABEL}={environment}"),
        format!("{STACK_LABEL}={}", stack.unwrap_or_default()),
    ]
}

/// A release that `stack` deployed without this label got every large number as an integer, and keeps that.
pub(crate) fn integers_label(history: Option<&History>) -> &'static str {
    let deployed = history.map(History::baseline);
    match deployed.map(|it| (it.label(DIGEST_LABEL), it.label(INTEGERS_LABEL))) {
        Some((Some(_), None | Some("all"))) => "all",
        _ => "needed",
    }
}
