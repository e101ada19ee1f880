//! The `s3` backend.

use super::settings::{Address, Doubt, Settings, bucket_url, is_listed};
use crate::ledger::profile_chooses_the_server;
use crate::system::host::Host;

/// These are about writes, locks, retries and checks, or the form of the URL.
const HARMLESS_ARGUMENTS: &[&str] = &[
    "acl",
    "assume_role.duration",
    "dynamodb_endpoint",
    "encrypt",
    "endpoints.dynamodb",
    "endpoints.iam",
    "force_path_style",
    "iam_endpoint",
    "kms_key_id",
    "lock_tags.*",
    "max_retries",
    "retry_mode",
    "skip_credentials_validation",
    "skip_region_validation",
    "skip_requesting_account_id",
    "skip_s3_checksum",
    "state_tags.*",
    "use_lockfile",
    "use_path_style",
];

const KEYS: [(&str, &str); 3] = [
    ("access_key", "AWS_ACCESS_KEY_ID"),
    ("secret_key", "AWS_SECRET_ACCESS_KEY"),
    ("token", "AWS_SESSION_TOKEN"),
];
const NO_METADATA: &str = "AWS_EC2_METADATA_DISABLED";
const FILES: &[&str] = &[
    "AWS_CA_BUNDLE",
    "AWS_CONFIG_FILE",
    "AWS_CONTAINER_AUTHORIZATION_TOKEN_FILE",
    "AWS_SHARED_CREDENTIALS_FILE",
    "AWS_WEB_IDENTITY_TOKEN_FILE",
];
/// These are taken from the stage's environment with any login.
const CHOICES: &[&str] = &[
    "AWS_DEFAULT_PROFILE",
    "AWS_DEFAULT_REGION",
    "AWS_ENDPOINT_URL_S3",
    "AWS_PROFILE",
    "AWS_REGION",
    "AWS_S3_ENDPOINT",
];
const OTHER_VARIABLES: &[&str] = &[
    "AWS_CONTAINER_*",
    NO_METADATA,
    "AWS_ENDPOINT_URL*",
    "AWS_ROLE_ARN",
    "AWS_ROLE_SESSION_NAME",
    // The rest mean nothing to a read.
    "AWS_ACCOUNT_ID",
    "AWS_ALLOW_HTTP",
    "AWS_CLI_*",
    "AWS_CREDENTIAL_EXPIRATION",
    "AWS_DEFAULT_OUTPUT",
    "AWS_EXECUTION_ENV",
    "AWS_MAX_ATTEMPTS",
    "AWS_PAGER",
    "AWS_REQUEST_CHECKSUM_CALCULATION",
    "AWS_RESPONSE_CHECKSUM_VALIDATION",
    "AWS_RETRY_MODE",
    "AWS_SDK_LOAD_CONFIG",
    "AWS_SDK_UA_APP_ID",
    "AWS_SECURITY_TOKEN",
    "AWS_SESSION_EXPIRATION",
    "AWS_STS_REGIONAL_ENDPOINTS",
    "AWS_VAULT",
];

/// `process` has the variables that `stack` itself was started with.
pub(super) fn address(settings: &mut Settings, process: &Host) -> Result<Address, Doubt> {
    let keys = KEYS.map(|(_, variable)| variable);
    settings.allow_variables(
        &["AWS_*"],
        &[&keys[..], FILES, CHOICES, OTHER_VARIABLES].concat(),
    )?;
    settings.allow_paths(FILES)?;

    let (bucket, mut key) = (settings.need("bucket")?, settings.need("key")?);
    let prefix = settings.take("workspace_key_prefix");
    if let Some(workspace) = &settings.workspace {
        let prefix = prefix.as_deref().unwrap_or("env:").trim_end_matches('/');
        key = format!("{prefix}/{workspace}/{key}");
    }
    let region = settings.take_or("region", &["AWS_REGION", "AWS_DEFAULT_REGION"]);
    let region = region.ok_or("the backend names no region")?;
    let endpoint = endpoint(settings)?;
    // The digest in that table shows a stale read, which only other stores than AWS's can give.
    if settings.take("dynamodb_table").is_some() && endpoint.is_some() {
        return Err("the backend has both an endpoint and `dynamodb_table`".to_owned());
    }
    let mut query = vec![("region", Some(region)), ("endpoint", endpoint)];
    query.extend(login(settings, process)?);
    settings.allow_arguments(HARMLESS_ARGUMENTS)?;
    let bucket = bucket_url("s3", &bucket, &query)?;
    Ok(Address::Object { bucket, key })
}

fn endpoint(settings: &mut Settings) -> Result<Option<String>, Doubt> {
    let written = (settings.take("endpoints.s3")).or_else(|| settings.take("endpoint"));
    if written.is_some() {
        return Ok(written);
    }
    if settings.may_be_old
        && (settings.first(&["AWS_ENDPOINT_URL_S3", "AWS_ENDPOINT_URL"])).is_some()
    {
        return Err("Terraform 1.5 would ignore AWS_ENDPOINT_URL".to_owned());
    }
    Ok(settings.first(&["AWS_ENDPOINT_URL_S3", "AWS_S3_ENDPOINT", "AWS_ENDPOINT_URL"]))
}

/// Gives the login's part of the URL's query, and sets the variables that make up the rest.
fn login(
    settings: &mut Settings,
    process: &Host,
) -> Result<[(&'static str, Option<String>); 4], Doubt> {
    let mut profile = settings.take("profile");
    let chosen =
        (profile.clone()).or_else(|| settings.first(&["AWS_PROFILE", "AWS_DEFAULT_PROFILE"]));
    if profile_chooses_the_server(&settings.host, chosen.as_deref().unwrap_or("default")) {
        return Err("the AWS profile has a say in the endpoint".to_owned());
    }
    let [role, external_id, session_name] =
        ["role_arn", "external_id", "session_name"].map(|name| {
            (settings.take(&format!("assume_role.{name}"))).or_else(|| settings.take(name))
        });

    let written = KEYS.map(|(argument, _)| settings.take(argument));
    match &written {
        [None, None, None] => {}
        [Some(_), Some(_), _] => {
            for ((_, variable), value) in KEYS.iter().zip(&written) {
                settings.set(variable, value.as_deref().unwrap_or_default());
            }
            profile = None;
        }
        _ => return Err("the backend has only a part of an access key".to_owned()),
    }
    let has_keys = settings.host.var("AWS_ACCESS_KEY_ID").is_some();
    if has_keys && profile.is_some() && settings.may_be_old {
        return Err("Terraform 1.5 would prefer AWS_ACCESS_KEY_ID to `profile`".to_owned());
    }
    let uses_keys = has_keys && profile.is_none();
    let sts = (settings.take("endpoints.sts")).or_else(|| settings.take("sts_endpoint"));
    let skips = settings.take("skip_metadata_api_check");
    let is_off = settings
        .host
        .var(NO_METADATA)
        .is_some_and(|it| it.eq_ignore_ascii_case("true"));
    if !is_off && skips.is_some_and(|it| it != "false") {
        settings.set(NO_METADATA, "true");
    }
    if !uses_keys || role.is_some() {
        check_token_services(settings, process, uses_keys, sts)?;
    }
    Ok([
        ("profile", profile),
        ("role_arn", role),
        ("external_id", external_id),
        ("session_name", session_name),
    ])
}

/// AWS's library asks for tokens with the variables of the process, whatever the stage's are.
fn check_token_services(
    settings: &Settings,
    process: &Host,
    uses_keys: bool,
    sts: Option<String>,
) -> Result<(), Doubt> {
    let usual = (process.var("AWS_ENDPOINT_URL_STS")).or_else(|| process.var("AWS_ENDPOINT_URL"));
    if sts.is_some_and(|sts| usual != Some(sts.as_str())) {
        return Err("the backend has an STS endpoint of its own".to_owned());
    }
    let is_followed = |name: &str| {
        let is_of_the_login = name == NO_METADATA || KEYS.iter().any(|(_, key)| *key == name);
        is_listed(name, CHOICES) || (uses_keys && is_of_the_login)
    };
    let names = settings.host.env.keys().chain(process.env.keys());
    let differs = |name: &&str| {
        is_listed(name, &["AWS_*", "HOME"])
            && !is_followed(name)
            && settings.host.var(name) != process.var(name)
    };
    match names.filter_map(|name| name.to_str()).find(differs) {
        Some(name) => Err(format!(
            "the login needs a token, and the stage changes {name}"
        )),
        None => Ok(()),
    }
}
