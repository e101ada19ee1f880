//! Reaches S3, Google Cloud Storage and Azure with the logins that Terraform's backends accept.

mod aws;
mod azure;
mod google;
mod login;
mod settings;

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use object_store::{BackoffConfig, ObjectStore, RetryConfig};
use url::Url;

pub(crate) use self::aws::profile_chooses_the_server;
pub(super) use self::login::LoginFailed;
use self::settings::Settings;
use crate::failure::Failure;
use crate::secrets::Secrets;
use crate::system::host::Host;
use crate::system::http;

/// The settings that each scheme takes in the URL's query, which win over the environment.
pub(super) fn query_names(scheme: &str) -> Option<&'static [&'static str]> {
    match scheme {
        "s3" => Some(&[
            "region",
            "endpoint",
            "profile",
            "role_arn",
            "external_id",
            "session_name",
        ]),
        "gs" => Some(&["impersonate_service_account"]),
        "az" => Some(&["account"]),
        _ => None,
    }
}

/// Makes no request. Credentials are added to `secrets` as they become known.
pub(super) fn connect(
    url: &Url,
    bucket: &str,
    host: &Host,
    secrets: &Secrets,
    max_retries: usize,
) -> Result<Arc<dyn ObjectStore>, Failure> {
    let ca_file = host.var("AWS_CA_BUNDLE").filter(|_| url.scheme() == "s3");
    let tls = http::Tls {
        ca_file: ca_file.map(PathBuf::from),
        ..Default::default()
    };
    let settings = Settings {
        bucket,
        query: url.query_pairs().into_owned().collect(),
        host,
        secrets,
        client: http::build(http::builder(host, &tls)?.timeout(Duration::from_secs(30)))?,
        retry: RetryConfig {
            max_retries,
            retry_timeout: Duration::from_secs(30),
            backoff: BackoffConfig {
                max_backoff: Duration::from_secs(2),
                ..Default::default()
            },
        },
    };
    Ok(match url.scheme() {
        "s3" => Arc::new(aws::store(&settings)?),
        "gs" => Arc::new(google::store(&settings)?),
        _ => Arc::new(azure::store(&settings)?),
    })
}
