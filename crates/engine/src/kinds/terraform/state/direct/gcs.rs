//! The `gcs` backend.

use super::settings::{Address, Doubt, Settings, bucket_url};
use crate::kinds::terraform::state::names::DEFAULT_WORKSPACE;

const CREDENTIALS: &[&str] = &[
    "GOOGLE_APPLICATION_CREDENTIALS",
    "GOOGLE_BACKEND_CREDENTIALS",
    "GOOGLE_CREDENTIALS",
];
const ENDPOINTS: &[&str] = &[
    "GOOGLE_BACKEND_STORAGE_CUSTOM_ENDPOINT",
    "GOOGLE_STORAGE_CUSTOM_ENDPOINT",
];
const OTHER_VARIABLES: &[&str] = &[
    "GOOGLE_BACKEND_IMPERSONATE_SERVICE_ACCOUNT",
    "GOOGLE_IMPERSONATE_SERVICE_ACCOUNT",
    "GOOGLE_OAUTH_ACCESS_TOKEN",
    // The rest mean nothing to a read.
    "GOOGLE_BILLING_PROJECT",
    "GOOGLE_CLOUD_PROJECT",
    "GOOGLE_GHA_CREDS_PATH",
    "GOOGLE_KMS_ENCRYPTION_KEY",
    "GOOGLE_PROJECT",
    "GOOGLE_REGION",
    "GOOGLE_ZONE",
];

pub(super) fn address(settings: &mut Settings) -> Result<Address, Doubt> {
    let family = ["GOOGLE_*", "GCE_METADATA_*", "STORAGE_EMULATOR_*"];
    settings.allow_variables(&family, &[CREDENTIALS, ENDPOINTS, OTHER_VARIABLES].concat())?;
    settings.take_into("access_token", "GOOGLE_OAUTH_ACCESS_TOKEN");
    settings.take_into("credentials", "GOOGLE_BACKEND_CREDENTIALS");
    settings.allow_paths(CREDENTIALS)?;
    if let Some(endpoint) = settings.take_or("storage_custom_endpoint", ENDPOINTS) {
        // The engine gets objects from the root of that server.
        let server = endpoint.trim_end_matches('/').strip_suffix("/storage/v1");
        let server = server.filter(|it| it.matches('/').count() == 2);
        settings.set(
            "GOOGLE_BASE_URL",
            server.ok_or("the endpoint has an unusual path")?,
        );
    }

    let workspace = settings.workspace.as_deref().unwrap_or(DEFAULT_WORKSPACE);
    let mut key = format!("{workspace}.tfstate");
    if let Some(prefix) = settings.take("prefix") {
        key = format!("{}/{key}", prefix.trim_matches('/'));
    }
    let account = "impersonate_service_account";
    let query = [(account, settings.take(account))];
    let bucket = bucket_url("gs", &settings.need("bucket")?, &query)?;
    settings.allow_arguments(&["kms_encryption_key"])?;
    Ok(Address::Object { bucket, key })
}
