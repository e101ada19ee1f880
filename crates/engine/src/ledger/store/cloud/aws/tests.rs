//! Which login and settings are chosen.

use super::*;
use crate::system::http::testing::host;

/// The access key's id and the region, or the error.
async fn chosen(vars: &[(&str, &str)], query: &[(&str, &str)]) -> String {
    let dir = tempfile::tempdir().unwrap();
    let config = dir.path().join("config");
    let keys = "aws_access_key_id = ops\naws_secret_access_key = s\ncredential_process = false";
    std::fs::write(
        &config,
        format!("[profile ops]\nregion = eu-west-1\n{keys}"),
    )
    .unwrap();
    let always = [
        ("AWS_CONFIG_FILE", config.to_str().unwrap()),
        ("AWS_EC2_METADATA_DISABLED", "true"),
    ];
    let host = host(&[&always, vars].concat());
    let settings = Settings {
        bucket: "bucket",
        query: query
            .iter()
            .map(|&(name, value)| (name.into(), value.into()))
            .collect(),
        host: &host,
        secrets: &Secrets::default(),
        client: http::build(http::builder(&host, &Default::default()).unwrap()).unwrap(),
        retry: Default::default(),
    };
    let credential = match store(&settings) {
        Ok(store) => store.credentials().get_credential().await.unwrap(),
        Err(problem) => return problem.message().to_owned(),
    };
    let builder = builder(&settings, &Profile::load(&host, "ops").unwrap()).unwrap();
    format!(
        "{} {}",
        credential.key_id,
        builder.get_config_value(&S3::Region).unwrap()
    )
}

const KEYS: [(&str, &str); 3] = [
    ("AWS_PROFILE", "ops"),
    ("AWS_ACCESS_KEY_ID", "own"),
    ("AWS_SECRET_ACCESS_KEY", "s"),
];

#[tokio::test]
async fn the_url_wins_over_the_environment_and_that_over_the_profile() {
    assert_eq!(
        chosen(&[("AWS_DEFAULT_PROFILE", "ops")], &[]).await,
        "ops eu-west-1"
    );
    assert_eq!(chosen(&KEYS, &[]).await, "own eu-west-1");
    assert_eq!(chosen(&KEYS, &[("profile", "ops")]).await, "ops eu-west-1");
    assert_eq!(
        chosen(&[KEYS[0], ("AWS_DEFAULT_REGION", "a")], &[]).await,
        "ops a"
    );
    assert_eq!(
        chosen(&[KEYS[0], ("AWS_REGION", "a")], &[("region", "b")]).await,
        "ops b"
    );
}

#[tokio::test]
async fn missing_and_malformed_settings_are_named() {
    assert!(chosen(&[], &[]).await.contains("no AWS credentials"));
    assert!(
        chosen(&KEYS[..2], &[])
            .await
            .contains("AWS_SECRET_ACCESS_KEY is not")
    );
    for (more, query, message) in [
        (
            ("AWS_ACCESS_KEY_ID", "id\n"),
            ("region", "a"),
            "AWS_ACCESS_KEY_ID",
        ),
        (
            ("AWS_ENDPOINT_URL", "localhost:9000"),
            ("region", "a"),
            "AWS_ENDPOINT",
        ),
        (KEYS[0], ("profile", "opz"), "no AWS profile `opz`"),
        (KEYS[0], ("role_arn", ""), "`role_arn` in `ledger` is empty"),
        (KEYS[0], ("external_id", "a"), "need a `role_arn`"),
    ] {
        let said = chosen(&[&KEYS[..], &[more]].concat(), &[query]).await;
        assert!(said.contains(message), "{said}");
    }
}
