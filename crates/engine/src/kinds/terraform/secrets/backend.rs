//! A backend's sensitive arguments. One that says where a state is goes into its place as a digest.

use url::Url;

use crate::failure::Failure;
use crate::ledger::slow_digest;
use crate::step::Step;

const MARK: &str = "sensitive:";

/// The digest is the same in every clone and with any credentials, so that a saved plan can be held against it.
pub(crate) async fn digest(step: &Step, text: &str) -> Result<String, Failure> {
    let (shared, text) = (step.shared(), without_login(text));
    let key = vec![MARK.to_owned(), text.clone()];
    let digest = shared
        .once(key, slow_digest(text, shared.stack_name.clone()))
        .await?;
    Ok(format!("{MARK}{}", digest.get(..16).unwrap_or(&digest)))
}

/// Whether two parts of places stand for one argument, of which either may be a digest.
pub(crate) async fn is_same(step: &Step, one: &str, other: &str) -> Result<bool, Failure> {
    Ok(match (is_digest(one), is_digest(other)) {
        (true, false) => one == digest(step, other).await?,
        (false, true) => other == digest(step, one).await?,
        _ => one == other,
    })
}

pub(crate) fn is_digest(text: &str) -> bool {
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

/// Whether an argument of a built-in backend is a secret, marked or not.
pub(crate) fn is_credential(name: &str) -> bool {
    let endings = [
        "access_key",
        "secret_key",
        "token",
        "password",
        "secret",
        "credentials",
        "client_key",
        "private_key_pem",
        "encryption_key",
        "customer_key",
        "http_auth",
        "certificate",
    ];
    endings.iter().any(|ending| name.ends_with(ending))
}

#[test]
fn a_digest_is_of_the_server_and_not_of_the_login() {
    for (text, kept) in [
        (
            "postgres://me:pw@db:5432/states?password=pw&sslmode=off",
            "db:5432/states?sslmode=off",
        ),
        (
            "host=db user=me password=pw dbname=states",
            "host=db dbname=states",
        ),
    ] {
        assert_eq!(without_login(text), kept);
    }
}
