//! S3. The login is chosen in Terraform's order, and AWS's own library carries it out.

mod profiles;
#[cfg(test)]
mod tests;
mod transport;

use std::sync::Arc;

use aws_config::ecs::EcsCredentialsProvider;
use aws_config::imds::credentials::ImdsCredentialsProvider;
use aws_config::provider_config::ProviderConfig;
use aws_config::retry::RetryConfig;
use aws_config::sts::AssumeRoleProvider;
use aws_config::web_identity_token::{StaticConfiguration, WebIdentityTokenCredentialsProvider};
use aws_config::{BehaviorVersion, Region};
use aws_credential_types::Credentials;
use aws_credential_types::provider::ProvideCredentials;
use aws_smithy_runtime_api::client::http::SharedHttpClient;
use object_store::aws::{AmazonS3, AmazonS3Builder, AmazonS3ConfigKey as S3, AwsCredential};
use stack_hcl_parse::syntax::Diagnostic;

use self::profiles::Profile;
use super::login::{Cause, Issued, Login, header_token};
use super::settings::{Settings, is_plain};
use crate::secrets::Secrets;
use crate::system::host::Host;
use crate::system::http;

const SESSION_NAME: &str = "stack";
/// A profile with one of these has a login of its own.
const LOGIN_KEYS: [&str; 7] = [
    "aws_access_key_id",
    "role_arn",
    "sso_session",
    "sso_start_url",
    "credential_process",
    "web_identity_token_file",
    "login_session",
];
/// Only `object_store` follows these in full, so it logs in as the machine if one is set.
const STORE_VARIABLES: [&str; 3] = [
    "AWS_IMDSV1_FALLBACK",
    "AWS_METADATA_ENDPOINT",
    "AWS_CONTAINER_AUTHORIZATION_TOKEN_FILE",
];

enum Source {
    Keys(Credentials),
    WebIdentity(StaticConfiguration),
    Profile,
    Container,
    Instance,
}

struct Role {
    arn: String,
    external_id: Option<String>,
    session_name: String,
}

pub(super) fn store(settings: &Settings) -> Result<AmazonS3, Diagnostic> {
    let named = settings.login_setting("profile")?;
    let named = named.or_else(|| settings.first(&["AWS_PROFILE", "AWS_DEFAULT_PROFILE"]));
    let profile = Profile::load(settings.host, named.unwrap_or("default"))?;
    let (source, role) = (
        source(settings, &profile, named.is_some())?,
        role(settings)?,
    );
    let mut builder = builder(settings, &profile)?;
    let is_machine = matches!(source, Source::Container | Source::Instance) && role.is_none();
    if !is_machine || settings.first(&STORE_VARIABLES).is_none() {
        let region = builder
            .get_config_value(&S3::Region)
            .filter(|it| !it.is_empty());
        let issuer = Arc::new(Issuer {
            source,
            role,
            profile,
            region: Region::new(region.unwrap_or_else(|| "us-east-1".to_owned())),
            http: transport::client(settings.client.clone()),
            secrets: settings.secrets.clone(),
        });
        let (name, help) = issuer.name_and_help();
        builder =
            builder.with_credentials(Login::new(name, help, move || Arc::clone(&issuer).issue()));
    }
    builder.build().map_err(|error| settings.unusable(error))
}

/// Whether the profile has a say in the address of S3 or of the instance's metadata, or cannot be read.
pub(crate) fn profile_chooses_the_server(host: &Host, name: &str) -> bool {
    let keys = [
        "ec2_metadata_service_endpoint",
        "ec2_metadata_service_endpoint_mode",
        "endpoint_url",
        "ignore_configured_endpoint_urls",
        "services",
        "use_dualstack_endpoint",
        "use_fips_endpoint",
    ];
    let has_none = |profile: Profile| keys.iter().all(|key| profile.get_for_s3(key).is_none());
    !Profile::load(host, name).is_ok_and(has_none)
}

fn builder(settings: &Settings, profile: &Profile) -> Result<AmazonS3Builder, Diagnostic> {
    let from_profile = |key, name| Some((key, profile.get_for_s3(name)?));
    let from_query = |key, name: &str| Some((key, settings.query.get(name)?.as_str()));
    let mut all = Vec::from_iter(from_profile(S3::Region, "region"));
    all.extend(from_profile(S3::Endpoint, "endpoint_url"));
    all.extend(
        settings
            .host
            .var("AWS_DEFAULT_REGION")
            .map(|it| (S3::Region, it)),
    );
    all.extend(settings.known_variables("AWS_"));
    all.extend(from_query(S3::Region, "region"));
    all.extend(from_query(S3::S3Endpoint, "endpoint"));
    let mut builder = AmazonS3Builder::new();
    for (key, value) in all {
        let is_valid = match key {
            S3::Endpoint | S3::S3Endpoint => is_plain(value) && http::parse_url(value).is_some(),
            S3::Region => value
                .bytes()
                .all(|byte| byte.is_ascii_alphanumeric() || byte == b'-'),
            S3::AccessKeyId | S3::Token => is_plain(value),
            _ => true,
        };
        if !is_valid {
            let name = key.as_ref().to_uppercase();
            return Err(Diagnostic::error(format!("the ledger's setting {name} is not valid"))
                .with_help("look for a stray space or line break; an endpoint starts with https:// or http://"));
        }
        builder = builder.with_config(key, value);
    }
    Ok(builder
        .with_bucket_name(settings.bucket)
        .with_disable_bulk_delete(true)
        .with_http_connector(settings.connector())
        .with_retry(settings.retry.clone()))
}

fn source(settings: &Settings, profile: &Profile, is_named: bool) -> Result<Source, Diagnostic> {
    let keys = |id: &str, secret: &str, token: Option<&str>| {
        Source::Keys(Credentials::new(
            id,
            secret,
            token.map(str::to_owned),
            None,
            "keys",
        ))
    };
    let lacks = |set, unset| Diagnostic::error(format!("{set} is set, but {unset} is not"));
    // A profile in the URL wins over the environment, as one in a `backend` block does.
    if !settings.query.contains_key("profile") {
        if let Some(id) = settings.first(&["AWS_ACCESS_KEY_ID", "AWS_ACCESS_KEY"]) {
            let secret = settings.first(&["AWS_SECRET_ACCESS_KEY", "AWS_SECRET_KEY"]);
            let secret =
                secret.ok_or_else(|| lacks("AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY"))?;
            return Ok(keys(
                id,
                secret,
                settings.first(&["AWS_TOKEN", "AWS_SESSION_TOKEN"]),
            ));
        }
        if let Some(file) = settings.host.var("AWS_WEB_IDENTITY_TOKEN_FILE") {
            let role = settings.host.var("AWS_ROLE_ARN");
            let role = role.ok_or_else(|| lacks("AWS_WEB_IDENTITY_TOKEN_FILE", "AWS_ROLE_ARN"))?;
            let session = settings.host.var("AWS_ROLE_SESSION_NAME");
            return Ok(Source::WebIdentity(StaticConfiguration {
                web_identity_token_file: file.into(),
                role_arn: role.to_owned(),
                session_name: session.unwrap_or("WebIdentitySession").to_owned(),
            }));
        }
    }
    let own_keys = profile
        .get("aws_access_key_id")
        .zip(profile.get("aws_secret_access_key"));
    let container = [
        "AWS_CONTAINER_CREDENTIALS_RELATIVE_URI",
        "AWS_CONTAINER_CREDENTIALS_FULL_URI",
    ];
    if let Some((id, secret)) = own_keys.filter(|_| profile.get("role_arn").is_none()) {
        Ok(keys(id, secret, profile.get("aws_session_token")))
    } else if LOGIN_KEYS.iter().any(|key| profile.get(key).is_some()) {
        Ok(Source::Profile)
    } else if is_named && !profile.exists() {
        // Going on would log in as the machine, which is not who was asked for.
        Err(
            Diagnostic::error(format!("there is no AWS profile `{}`", profile.name))
                .with_help("`aws configure list-profiles` lists those that there are")
                .suggest(&profile.name, profile.all_names()),
        )
    } else if settings.first(&container).is_some() {
        Ok(Source::Container)
    } else if settings.switch("AWS_EC2_METADATA_DISABLED") == Some(true) {
        Err(
            Diagnostic::error("there are no AWS credentials for the ledger")
                .with_help("set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, or AWS_PROFILE"),
        )
    } else {
        Ok(Source::Instance)
    }
}

fn role(settings: &Settings) -> Result<Option<Role>, Diagnostic> {
    // None of these can hold a space, so one stands for a `+` that the URL did not escape.
    let setting = |name| (settings.login_setting(name)).map(|it| it.map(|it| it.replace(' ', "+")));
    match (
        setting("role_arn")?,
        setting("external_id")?,
        setting("session_name")?,
    ) {
        (Some(arn), external_id, session_name) => Ok(Some(Role {
            arn,
            external_id,
            session_name: session_name.unwrap_or_else(|| SESSION_NAME.to_owned()),
        })),
        (None, None, None) => Ok(None),
        _ => Err(Diagnostic::error(
            "`external_id` and `session_name` in `ledger` need a `role_arn`",
        )),
    }
}

struct Issuer {
    source: Source,
    role: Option<Role>,
    profile: Profile,
    region: Region,
    http: SharedHttpClient,
    secrets: Secrets,
}

impl Issuer {
    fn name_and_help(&self) -> (String, String) {
        let profile = &self.profile.name;
        let (name, help) = match self.source {
            Source::Keys(_) => ("an AWS access key".into(), "check the key".into()),
            Source::WebIdentity(_) => (
                "AWS_WEB_IDENTITY_TOKEN_FILE".into(),
                "check that the token is fresh, and that the role trusts its issuer".into(),
            ),
            Source::Profile => (
                format!("the AWS profile `{profile}`"),
                format!(
                    "check it with `aws sts get-caller-identity --profile {profile}`; an SSO profile may need `aws sso login`"
                ),
            ),
            Source::Container => (
                "the container's AWS role".into(),
                "check the AWS_CONTAINER_* variables".into(),
            ),
            Source::Instance => (
                "the instance's AWS role".into(),
                "outside EC2, set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, or AWS_PROFILE"
                    .into(),
            ),
        };
        match &self.role {
            Some(role) => (
                format!("{name} as {}", role.arn),
                format!("the login must be allowed to assume the role; also {help}"),
            ),
            None => (name, help),
        }
    }

    fn provider(&self) -> Arc<dyn ProvideCredentials> {
        let config = ProviderConfig::without_region()
            .with_region(Some(self.region.clone()))
            .with_http_client(self.http.clone());
        match &self.source {
            Source::Keys(keys) => Arc::new(keys.clone()),
            Source::WebIdentity(identity) => {
                let builder = WebIdentityTokenCredentialsProvider::builder().configure(&config);
                Arc::new(builder.static_configuration(identity.clone()).build())
            }
            Source::Profile => Arc::new(self.profile.provider(&config)),
            Source::Container => {
                Arc::new(EcsCredentialsProvider::builder().configure(&config).build())
            }
            Source::Instance => Arc::new(
                ImdsCredentialsProvider::builder()
                    .configure(&config)
                    .build(),
            ),
        }
    }

    async fn assume(&self, role: &Role, base: Credentials) -> Result<Credentials, Cause> {
        let loader = aws_config::defaults(BehaviorVersion::latest())
            .region(self.region.clone())
            .http_client(self.http.clone())
            // The library panics on retry settings that only the `aws` command knows.
            .retry_config(RetryConfig::standard())
            .credentials_provider(base);
        let mut builder = AssumeRoleProvider::builder(&role.arn)
            .session_name(&role.session_name)
            .configure(&self.profile.apply_to(loader).load().await);
        if let Some(id) = &role.external_id {
            builder = builder.external_id(id);
        }
        Ok(builder.build().await.provide_credentials().await?)
    }

    async fn issue(self: Arc<Self>) -> Result<Issued<AwsCredential>, Cause> {
        let mut keys = self.provider().provide_credentials().await?;
        if let Some(role) = &self.role {
            self.masked(&keys)?;
            keys = self.assume(role, keys).await?;
        }
        Ok(Issued {
            credential: Arc::new(self.masked(&keys)?),
            expires: keys.expiry(),
        })
    }

    fn masked(&self, keys: &Credentials) -> Result<AwsCredential, Cause> {
        self.secrets.add(keys.secret_access_key());
        let token = keys.session_token().filter(|token| !token.is_empty());
        Ok(AwsCredential {
            key_id: header_token(keys.access_key_id(), &self.secrets)?,
            secret_key: keys.secret_access_key().to_owned(),
            token: token
                .map(|token| header_token(token, &self.secrets))
                .transpose()?,
        })
    }
}
