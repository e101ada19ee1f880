//! Google Cloud Storage. The login is chosen in Terraform's order, and Google's own library carries
//! it out.

use std::path::Path;
use std::sync::Arc;
use std::time::SystemTime;

use google_cloud_auth::credentials::{
    AccessTokenCredentials, CacheableResource, Credentials, CredentialsProvider, EntityTag,
    external_account, external_account_authorized_user, impersonated, mds, service_account,
    user_account,
};
use google_cloud_auth::errors::CredentialsError;
use http::header::AUTHORIZATION;
use http::{Extensions, HeaderMap, HeaderValue};
use object_store::gcp::{
    GcpCredential, GoogleCloudStorage, GoogleCloudStorageBuilder, GoogleConfigKey as Google,
};
use serde_json::Value as Json;
use stack_hcl_parse::syntax::Diagnostic;

use super::login::{Cause, Issued, Login, header_token};
use super::settings::{Settings, read_trimmed};
use crate::secrets::Secrets;

const SCOPE: &str = "https://www.googleapis.com/auth/cloud-platform";
/// Each holds credentials as JSON, or the path of a file with them. The first that is set counts.
const VARIABLES: [&str; 6] = [
    "GOOGLE_SERVICE_ACCOUNT_KEY",
    "GOOGLE_SERVICE_ACCOUNT_PATH",
    "GOOGLE_SERVICE_ACCOUNT",
    "GOOGLE_BACKEND_CREDENTIALS",
    "GOOGLE_CREDENTIALS",
    "GOOGLE_APPLICATION_CREDENTIALS",
];
const IMPERSONATING: [&str; 2] = [
    "GOOGLE_BACKEND_IMPERSONATE_SERVICE_ACCOUNT",
    "GOOGLE_IMPERSONATE_SERVICE_ACCOUNT",
];

enum Source {
    Token(String),
    Json(Json),
    Instance,
}

pub(super) fn store(settings: &Settings) -> Result<GoogleCloudStorage, Diagnostic> {
    let mut builder = GoogleCloudStorageBuilder::new()
        .with_http_connector(settings.connector())
        .with_retry(settings.retry.clone());
    for (key, value) in settings.known_variables::<Google>("GOOGLE_") {
        if matches!(key, Google::BaseUrl | Google::SkipSignature) {
            builder = builder.with_config(key, value);
        }
    }
    let target = settings.login_setting("impersonate_service_account")?;
    let (name, source) = source(settings)?;
    let builder = match (source, target.or_else(|| settings.first(&IMPERSONATING))) {
        (Source::Token(token), None) => builder.with_bearer_token(token),
        // A key needs no server, and `object_store` also takes an emulator's address from its file.
        (Source::Json(json), None) if json.get("private_key").is_some() => {
            builder.with_service_account_key(json.to_string())
        }
        (source, target) => {
            let tokens = tokens(source, target)
                .map_err(|error| settings.unusable(format!("{name}: {error}")))?;
            let name = target.map_or(name.clone(), |target| format!("{name} as {target}"));
            let help = "check those credentials, or run `gcloud auth application-default login`";
            let secrets = settings.secrets.clone();
            builder.with_credentials(Login::new(name, help, move || {
                issue(tokens.clone(), secrets.clone())
            }))
        }
    };
    let store = builder.with_bucket_name(settings.bucket).build();
    store.map_err(|error| settings.unusable(error))
}

/// The source, with what messages call it.
fn source(settings: &Settings) -> Result<(String, Source), Diagnostic> {
    if let Some(token) = settings.first(&["GOOGLE_BEARER_TOKEN", "GOOGLE_OAUTH_ACCESS_TOKEN"]) {
        let token = header_token(token.trim(), settings.secrets);
        let token = token.map_err(|error| settings.unusable(error))?;
        return Ok(("a Google access token".to_owned(), Source::Token(token)));
    }
    let home = Path::new(settings.host.var("HOME").unwrap_or("/"));
    let of_gcloud = home.join(".config/gcloud/application_default_credentials.json");
    let mut variables =
        (VARIABLES.into_iter()).filter_map(|name| Some((name, settings.host.var(name)?)));
    // Many pipelines keep an account's address in this one, and Terraform ignores it.
    let variable = variables.find(|(name, value)| {
        *name != "GOOGLE_SERVICE_ACCOUNT" || !value.ends_with(".gserviceaccount.com")
    });
    let (name, text) = match variable {
        Some((name, text)) if text.trim_start().starts_with('{') => (name, text.to_owned()),
        Some((name, path)) => {
            let path = path
                .strip_prefix("~/")
                .map_or(path.into(), |rest| home.join(rest));
            // What is not a path may be a secret, so it is not shown.
            let text = read_trimmed(path).map_err(|_| {
                settings.unusable(format!(
                    "{name} is neither JSON nor the path of a file that can be read"
                ))
            })?;
            (name, text)
        }
        None if of_gcloud.is_file() => (
            "gcloud's application default login",
            read_trimmed(of_gcloud)?,
        ),
        None if settings.switch("GOOGLE_SKIP_SIGNATURE") == Some(true) => {
            return Ok(("no login".to_owned(), Source::Token(String::new())));
        }
        None if settings.switch("NO_GCE_CHECK") == Some(true) => {
            return Err(
                Diagnostic::error("there are no Google credentials for the ledger").with_help(
                    "run `gcloud auth application-default login`, or set GOOGLE_CREDENTIALS",
                ),
            );
        }
        None => {
            return Ok((
                "the instance's service account".to_owned(),
                Source::Instance,
            ));
        }
    };
    let json: Json = serde_json::from_str(&text)
        .map_err(|error| settings.unusable(format!("{name} is not valid JSON: {error}")))?;
    for part in [&json, &json["source_credentials"]] {
        let secrets =
            ["private_key", "client_secret", "refresh_token"].map(|key| part[key].as_str());
        (secrets.into_iter().flatten()).for_each(|secret| settings.secrets.add(secret));
    }
    Ok((name.to_owned(), Source::Json(json)))
}

fn tokens(source: Source, target: Option<&str>) -> Result<AccessTokenCredentials, Cause> {
    let own = match source {
        Source::Token(token) => {
            let mut header = HeaderValue::try_from(format!("Bearer {token}"))?;
            header.set_sensitive(true);
            return impersonate(Bearer(header).into(), target.unwrap_or_default());
        }
        Source::Instance => mds::Builder::default().build_access_token_credentials()?,
        Source::Json(json) => match json["type"].as_str().unwrap_or_default() {
            "authorized_user" => {
                user_account::Builder::new(json).build_access_token_credentials()?
            }
            "external_account" => {
                external_account::Builder::new(json).build_access_token_credentials()?
            }
            "external_account_authorized_user" => {
                external_account_authorized_user::Builder::new(json)
                    .build_access_token_credentials()?
            }
            "impersonated_service_account" => {
                impersonated::Builder::new(json).build_access_token_credentials()?
            }
            "service_account" => service_account::Builder::new(json)
                .with_access_specifier(service_account::AccessSpecifier::from_scopes([SCOPE]))
                .build_access_token_credentials()?,
            other => return Err(format!("`{other}` is not a known `type` of credentials").into()),
        },
    };
    match target {
        Some(target) => impersonate(own.into(), target),
        None => Ok(own),
    }
}

fn impersonate(own: Credentials, target: &str) -> Result<AccessTokenCredentials, Cause> {
    let builder = impersonated::Builder::from_source_credentials(own);
    Ok(builder
        .with_target_principal(target)
        .build_access_token_credentials()?)
}

async fn issue(
    tokens: AccessTokenCredentials,
    secrets: Secrets,
) -> Result<Issued<GcpCredential>, Cause> {
    let bearer = header_token(&tokens.access_token().await?.token, &secrets)?;
    Ok(Issued {
        credential: Arc::new(GcpCredential { bearer }),
        // The library keeps its token and renews it, so it is asked each time.
        expires: Some(SystemTime::UNIX_EPOCH),
    })
}

/// An access token as the login from which to impersonate.
#[derive(Debug)]
struct Bearer(HeaderValue);

impl CredentialsProvider for Bearer {
    async fn headers(
        &self,
        _: Extensions,
    ) -> Result<CacheableResource<HeaderMap>, CredentialsError> {
        Ok(CacheableResource::New {
            entity_tag: EntityTag::new(),
            data: HeaderMap::from_iter([(AUTHORIZATION, self.0.clone())]),
        })
    }
}
