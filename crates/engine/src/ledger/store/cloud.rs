//! Reaches S3, Google Cloud Storage and Azure with the settings in the host's environment.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::str::FromStr;
use std::sync::Arc;
use std::time::Duration;

use object_store::aws::{AmazonS3Builder, AmazonS3ConfigKey as S3};
use object_store::azure::{AzureConfigKey as Azure, MicrosoftAzureBuilder};
use object_store::client::{HttpClient, HttpConnector};
use object_store::gcp::{GoogleCloudStorageBuilder, GoogleConfigKey as Google};
use object_store::{BackoffConfig, ClientOptions, ObjectStore, RetryConfig};
use stack_hcl_parse::syntax::Diagnostic;
use url::Url;

use crate::failure::Failure;
use crate::secrets::Secrets;
use crate::system::host::Host;
use crate::system::http;

/// The settings that each scheme takes in the URL's query, which win over the environment.
pub(super) fn query_names(scheme: &str) -> Option<&'static [&'static str]> {
    match scheme {
        "s3" => Some(&["region", "endpoint"]),
        "gs" => Some(&[]),
        "az" => Some(&["account"]),
        _ => None,
    }
}

/// Makes no request. The credentials that it finds are added to `secrets`.
pub(super) fn connect(
    url: &Url,
    bucket: &str,
    host: &Host,
    secrets: &Secrets,
) -> Result<Arc<dyn ObjectStore>, Failure> {
    let query: BTreeMap<String, String> = url.query_pairs().into_owned().collect();
    let ca_file = host.var("AWS_CA_BUNDLE").filter(|_| url.scheme() == "s3");
    let tls = http::Tls {
        ca_file: ca_file.map(PathBuf::from),
        ..Default::default()
    };
    let client = http::builder(host, &tls)?;
    let connector = Connector(http::build(client.timeout(Duration::from_secs(30)))?);
    let retry = RetryConfig {
        max_retries: 12,
        retry_timeout: Duration::from_secs(30),
        backoff: BackoffConfig {
            max_backoff: Duration::from_secs(2),
            ..Default::default()
        },
    };
    let store: object_store::Result<Arc<dyn ObjectStore>> = match url.scheme() {
        "s3" => {
            let builder = s3(host, &query)?
                .with_bucket_name(bucket)
                .with_disable_bulk_delete(true);
            [S3::SecretAccessKey, S3::Token]
                .iter()
                .filter_map(|key| builder.get_config_value(key))
                .for_each(|secret| secrets.add(&secret));
            builder
                .with_http_connector(connector)
                .with_retry(retry)
                .build()
                .map(|store| Arc::new(store) as _)
        }
        "gs" => {
            let builder = google(host).with_bucket_name(bucket);
            builder
                .with_http_connector(connector)
                .with_retry(retry)
                .build()
                .map(|store| Arc::new(store) as _)
        }
        _ => {
            let builder = azure(host, &query).with_container_name(bucket);
            // A shared access signature is part of every URL.
            let signature = builder.get_config_value(&Azure::SasKey).unwrap_or_default();
            url::form_urlencoded::parse(signature.as_bytes())
                .filter(|(name, _)| name.ends_with("sig"))
                .for_each(|(_, secret)| secrets.add(&secret));
            builder
                .with_http_connector(connector)
                .with_retry(retry)
                .build()
                .map(|store| Arc::new(store) as _)
        }
    };
    store.map_err(|error| {
        Diagnostic::error(secrets.mask(&format!("cannot use the ledger's store: {error}"))).into()
    })
}

#[derive(Debug)]
struct Connector(reqwest::Client);

impl HttpConnector for Connector {
    fn connect(&self, _: &ClientOptions) -> object_store::Result<HttpClient> {
        Ok(HttpClient::new(self.0.clone()))
    }
}

/// The variables with `prefix` that the store knows.
fn settings<'a, Key: FromStr>(
    host: &'a Host,
    prefix: &'a str,
) -> impl Iterator<Item = (Key, &'a str)> {
    let names = host
        .env
        .keys()
        .filter_map(|name| name.to_str())
        .filter(move |name| name.starts_with(prefix));
    names.filter_map(|name| Some((name.to_ascii_lowercase().parse().ok()?, host.var(name)?)))
}

fn s3(host: &Host, query: &BTreeMap<String, String>) -> Result<AmazonS3Builder, Diagnostic> {
    let profile_name = host.var("AWS_PROFILE");
    let profile = aws_profile(host, profile_name.unwrap_or("default"));
    let has = |name| host.var(name).is_some();
    let has_own_login = has("AWS_ACCESS_KEY_ID") || has("AWS_WEB_IDENTITY_TOKEN_FILE");
    let is_indirect = [
        "role_arn",
        "sso_session",
        "sso_start_url",
        "credential_process",
    ]
    .iter()
    .any(|key| profile.contains_key(*key));
    let has_profile_keys = profile.contains_key("aws_access_key_id") && !is_indirect;
    if !has_own_login && !has_profile_keys {
        // Going on would log in as the machine, which is not who was asked for.
        if is_indirect || profile_name.is_some() {
            let name = profile_name.unwrap_or("default");
            return Err(Diagnostic::error(format!("the AWS profile `{name}` has no access key that the ledger can use"))
                .with_help("put its credentials in the environment: eval \"$(aws configure export-credentials --format env)\""));
        }
        let in_container = has("AWS_CONTAINER_CREDENTIALS_RELATIVE_URI")
            || has("AWS_CONTAINER_AUTHORIZATION_TOKEN_FILE");
        let disabled = host.var("AWS_EC2_METADATA_DISABLED").unwrap_or_default();
        if !in_container && disabled.eq_ignore_ascii_case("true") {
            return Err(
                Diagnostic::error("there are no AWS credentials for the ledger")
                    .with_help("set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, or AWS_PROFILE"),
            );
        }
    }

    let from_profile = |key, name: &str| Some((key, profile.get(name)?.as_str()));
    let from_query = |key, name: &str| Some((key, query.get(name)?.as_str()));
    let mut all = Vec::from_iter(from_profile(S3::Region, "region"));
    all.extend(from_profile(S3::Endpoint, "endpoint_url"));
    if !has_own_login && has_profile_keys {
        all.extend(from_profile(S3::AccessKeyId, "aws_access_key_id"));
        all.extend(from_profile(S3::SecretAccessKey, "aws_secret_access_key"));
        all.extend(from_profile(S3::Token, "aws_session_token"));
    }
    all.extend(host.var("AWS_DEFAULT_REGION").map(|it| (S3::Region, it)));
    all.extend(settings(host, "AWS_"));
    all.extend(from_query(S3::Region, "region"));
    all.extend(from_query(S3::S3Endpoint, "endpoint"));
    // The library panics on text that cannot stand in a header or a URL.
    for (key, value) in &all {
        let is_valid = match key {
            S3::Endpoint | S3::S3Endpoint => is_plain(value) && http::parse_url(value).is_some(),
            S3::Region => value
                .bytes()
                .all(|byte| byte.is_ascii_alphanumeric() || byte == b'-'),
            S3::AccessKeyId | S3::Token => is_plain(value),
            _ => true,
        };
        if !is_valid {
            return Err(Diagnostic::error(format!(
                "the ledger's setting {} is not valid",
                key.as_ref().to_uppercase()
            ))
            .with_help(
                "look for a stray space or line break; an endpoint starts with https:// or http://",
            ));
        }
    }
    let builder = AmazonS3Builder::new();
    Ok((all.into_iter()).fold(builder, |builder, (key, value)| {
        builder.with_config(key, value)
    }))
}

fn is_plain(text: &str) -> bool {
    text.bytes().all(|byte| byte.is_ascii_graphic())
}

/// A profile's settings from `~/.aws/config` and `~/.aws/credentials`.
fn aws_profile(host: &Host, name: &str) -> BTreeMap<String, String> {
    let mut settings = BTreeMap::new();
    for (variable, default) in [
        ("AWS_CONFIG_FILE", ".aws/config"),
        ("AWS_SHARED_CREDENTIALS_FILE", ".aws/credentials"),
    ] {
        let file = host
            .var(variable)
            .map(PathBuf::from)
            .or_else(|| Some(Path::new(host.var("HOME")?).join(default)));
        let text = file
            .and_then(|file| std::fs::read_to_string(file).ok())
            .unwrap_or_default();
        let mut is_ours = false;
        for line in text.trim_start_matches('\u{feff}').lines().map(str::trim) {
            if let Some((section, _)) = line.strip_prefix('[').and_then(|line| line.split_once(']'))
            {
                is_ours = section.strip_prefix("profile ").unwrap_or(section).trim() == name;
            } else if let Some((key, value)) = line.split_once('=').filter(|_| is_ours) {
                settings.insert(key.trim().to_owned(), value.trim().to_owned());
            }
        }
    }
    settings
}

fn google(host: &Host) -> GoogleCloudStorageBuilder {
    // The names that Terraform's own backend reads.
    let token = host
        .var("GOOGLE_OAUTH_ACCESS_TOKEN")
        .map(|token| (Google::BearerToken, token.trim()));
    let login = host
        .var("GOOGLE_BACKEND_CREDENTIALS")
        .or_else(|| host.var("GOOGLE_CREDENTIALS"))
        .map(|login| match login.trim_start().starts_with('{') {
            true => (Google::ServiceAccountKey, login),
            false => (Google::ApplicationCredentials, login),
        });
    let all = login
        .into_iter()
        .chain(token)
        .chain(settings(host, "GOOGLE_"));
    all.fold(GoogleCloudStorageBuilder::new(), |builder, (key, value)| {
        builder.with_config(key, value)
    })
}

fn azure(host: &Host, query: &BTreeMap<String, String>) -> MicrosoftAzureBuilder {
    let usual = [
        (Azure::AccessKey, "ARM_ACCESS_KEY"),
        (Azure::SasKey, "ARM_SAS_TOKEN"),
        (Azure::ClientId, "ARM_CLIENT_ID"),
        (Azure::ClientSecret, "ARM_CLIENT_SECRET"),
        (Azure::AuthorityId, "ARM_TENANT_ID"),
        (Azure::AccountName, "AZURE_STORAGE_ACCOUNT"),
        (Azure::AccessKey, "AZURE_STORAGE_KEY"),
        (Azure::MsiEndpoint, "IDENTITY_ENDPOINT"),
    ];
    let usual = usual
        .into_iter()
        .filter_map(|(key, name)| Some((key, host.var(name)?)));
    let account = query
        .get("account")
        .map(|account| (Azure::AccountName, account.as_str()));
    let all = usual.chain(settings(host, "AZURE_")).chain(account);
    all.fold(MicrosoftAzureBuilder::new(), |builder, (key, value)| {
        builder.with_config(key, value)
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn host(vars: &[(&str, &str)]) -> Host {
        Host::new(
            vars.iter()
                .map(|(name, value)| (name.into(), value.into()))
                .collect(),
            Default::default(),
        )
    }

    #[test]
    fn the_url_wins_over_the_environment_and_that_over_the_profile() {
        let home = tempfile::tempdir().unwrap();
        let dir = home.path().join(".aws");
        std::fs::create_dir(&dir).unwrap();
        std::fs::write(
            dir.join("config"),
            "[profile ops]\r\nregion = eu-west-1\r\n[profile sso]\nsso_session = a\n",
        )
        .unwrap();
        std::fs::write(
            dir.join("credentials"),
            "[default]\naws_access_key_id=no\n[ops]\naws_access_key_id = id\n",
        )
        .unwrap();
        let home = ("HOME", home.path().to_str().unwrap());
        let get = |vars: &[_], query: &[(&str, &str)], key| {
            let query = query
                .iter()
                .map(|(name, value)| (name.to_string(), value.to_string()))
                .collect();
            s3(
                &host(&[&[home, ("AWS_PROFILE", "ops")], vars].concat()),
                &query,
            )
            .unwrap()
            .get_config_value(&key)
            .unwrap()
        };
        assert_eq!(get(&[], &[], S3::AccessKeyId), "id");
        assert_eq!(
            get(&[("AWS_ACCESS_KEY_ID", "own")], &[], S3::AccessKeyId),
            "own"
        );
        assert_eq!(get(&[], &[], S3::Region), "eu-west-1");
        assert_eq!(get(&[("AWS_DEFAULT_REGION", "a")], &[], S3::Region), "a");
        assert_eq!(
            get(&[("AWS_REGION", "a")], &[("region", "b")], S3::Region),
            "b"
        );
        let refused = s3(&host(&[home, ("AWS_PROFILE", "sso")]), &BTreeMap::new()).unwrap_err();
        assert!(refused.help().unwrap().contains("export-credentials"));
    }

    #[test]
    fn missing_and_malformed_settings_are_named() {
        let message = |vars| {
            s3(&host(vars), &BTreeMap::new())
                .unwrap_err()
                .message()
                .to_owned()
        };
        assert!(message(&[("AWS_EC2_METADATA_DISABLED", "true")]).contains("no AWS credentials"));
        assert!(message(&[("AWS_ACCESS_KEY_ID", "id\n")]).contains("AWS_ACCESS_KEY_ID"));
        assert!(
            message(&[
                ("AWS_ACCESS_KEY_ID", "id"),
                ("AWS_ENDPOINT_URL", "localhost:9000")
            ])
            .contains("AWS_ENDPOINT")
        );
    }
}
