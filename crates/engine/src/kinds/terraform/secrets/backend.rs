//! What stands in a place for a backend argument that says where a state is, but is sensitive.

use url::Url;

use crate::failure::Failure;
use crate::kinds::terraform::state::storage::is_credential;
use crate::ledger::slow_digest;
use crate::step::Step;

const MARK: &str = "sensitive:";

/// The same in every clone and with any credentials, so that a saved plan can be held against it.
pub(crate) async fn seal(step: &Step, text: &str) -> Result<String, Failure> {
    let (shared, text) = (step.shared(), without_login(text));
    let question = vec![MARK.to_owned(), text.clone()];
    let digest = shared
        .once(question, slow_digest(text, shared.stack_name.clone()))
        .await?;
    Ok(format!("{MARK}{}", digest.get(..16).unwrap_or(&digest)))
}

/// Whether two parts of places stand for one argument, of which either may be sealed.
pub(crate) async fn is_same(step: &Step, one: &str, other: &str) -> Result<bool, Failure> {
    Ok(match (is_sealed(one), is_sealed(other)) {
        (true, false) => one == seal(step, other).await?,
        (false, true) => other == seal(step, one).await?,
        _ => one == other,
    })
}

pub(crate) fn is_sealed(text: &str) -> bool {
    text.starts_with(MARK)
}

/// `text` may be a URL, or PostgreSQL's `name=value` pairs.
fn without_login(text: &str) -> String {
    let is_kept = |pair: &&str| {
        pair.split_once('=')
            .is_none_or(|(name, _)| name != "user" && !is_credential(name))
    };
    let Some(url) = Url::parse(text).ok().filter(Url::has_host) else {
        return text
            .split_whitespace()
            .filter(is_kept)
            .collect::<Vec<_>>()
            .join(" ");
    };
    let query: Vec<_> = url
        .query()
        .unwrap_or_default()
        .split('&')
        .filter(is_kept)
        .collect();
    format!(
        "{}?{}",
        &url[url::Position::BeforeHost..url::Position::AfterPath],
        query.join("&")
    )
}
