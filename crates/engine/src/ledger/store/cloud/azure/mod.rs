//! Azure Blob Storage. `object_store` logs in with a key, a SAS token, a client secret or a managed
//! identity, and Azure's own library with a certificate, OIDC or `az`.

#[cfg(test)]
mod tests;

use std::ffi::OsStr;
use std::process::{Output, Stdio};
use std::sync::{Arc, OnceLock};
use std::time::{Duration, SystemTime};

use azure_core::cloud::{CloudConfiguration, CustomConfiguration};
use azure_core::credentials::{Secret, TokenCredential};
use azure_core::error::ErrorKind;
use azure_core::http::{ClientMethodOptions, ClientOptions, Transport};
use azure_identity::{
    AzureCliCredential, AzureCliCredentialOptions, ClientAssertion, ClientAssertionCredential,
    ClientAssertionCredentialOptions, ClientCertificateCredential,
    ClientCertificateCredentialOptions, Executor,
};
use base64::Engine as _;
use base64::prelude::BASE64_STANDARD;
use object_store::azure::{
    AzureConfigKey as Azure, AzureCredential, AzureCredentialProvider, MicrosoftAzure,
    MicrosoftAzureBuilder,
};
use serde_json::Value as Json;
use stack_hcl_parse::syntax::Diagnostic;
use url::Url;

use super::login::{Cause, Issued, Login, header_token};
use super::settings::{Settings, read_trimmed};
use crate::secrets::Secrets;
use crate::system::host::Host;

const SCOPE: &str = "https://storage.azure.com/.default";
/// Outside Azure, nothing answers for a managed identity.
const PROBE_TIMEOUT: Duration = Duration::from_secs(3);

pub(super) fn store(settings: &Settings) -> Result<MicrosoftAzure, Diagnostic> {
    let mut builder = builder(settings)?;
    if let Some(login) = login(settings, &builder).map_err(|error| settings.unusable(error))? {
        builder = builder.with_credentials(login);
    }
    builder.build().map_err(|error| settings.unusable(error))
}

fn builder(settings: &Settings) -> Result<MicrosoftAzureBuilder, Diagnostic> {
    let mut builder = MicrosoftAzureBuilder::new();
    for (key, name) in [
        (Azure::ClientId, "ARM_CLIENT_ID_FILE_PATH"),
        (Azure::ClientSecret, "ARM_CLIENT_SECRET_FILE_PATH"),
    ] {
        if let Some(path) = settings.host.var(name) {
            builder = builder.with_config(key, read_trimmed(path)?);
        }
    }
    let usual = [
        (Azure::AccessKey, "ARM_ACCESS_KEY"),
        (Azure::SasKey, "ARM_SAS_TOKEN"),
        (Azure::ClientId, "ARM_CLIENT_ID"),
        (Azure::ClientSecret, "ARM_CLIENT_SECRET"),
        (Azure::AuthorityId, "ARM_TENANT_ID"),
        (Azure::AccountName, "AZURE_STORAGE_ACCOUNT"),
        (Azure::AccessKey, "AZURE_STORAGE_KEY"),
        (Azure::MsiEndpoint, "ARM_MSI_ENDPOINT"),
        (Azure::MsiEndpoint, "IDENTITY_ENDPOINT"),
    ];
    let usual = (usual.into_iter()).filter_map(|(key, name)| Some((key, settings.host.var(name)?)));
    let account = settings
        .query
        .get("account")
        .map(|it| (Azure::AccountName, it.as_str()));
    for (key, value) in usual
        .chain(settings.known_variables("AZURE_"))
        .chain(account)
    {
        builder = builder.with_config(key, value);
    }
    let get = |key| builder.get_config_value(&key).unwrap_or_default();
    settings.secrets.add(&get(Azure::ClientSecret));
    // A shared access signature is part of every URL.
    url::form_urlencoded::parse(get(Azure::SasKey).as_bytes())
        .filter(|(name, _)| name.ends_with("sig"))
        .for_each(|(_, secret)| settings.secrets.add(&secret));

    let account = get(Azure::AccountName);
    let environment = settings.host.var("ARM_ENVIRONMENT").map(str::to_lowercase);
    let hosts = match environment.as_deref() {
        Some("usgovernment") => Some(("login.microsoftonline.us", "usgovcloudapi.net")),
        Some("china") => Some(("login.chinacloudapi.cn", "chinacloudapi.cn")),
        _ => None,
    };
    if let Some((authority, storage)) = hosts {
        for (key, url) in [
            (Azure::AuthorityHost, format!("https://{authority}")),
            (
                Azure::Endpoint,
                format!("https://{account}.blob.core.{storage}"),
            ),
        ] {
            let url = builder.get_config_value(&key).unwrap_or(url);
            builder = builder.with_config(key, url);
        }
    }
    Ok(builder
        .with_container_name(settings.bucket)
        .with_http_connector(settings.connector())
        .with_retry(settings.retry.clone()))
}

/// `None` if `object_store` is to log in by itself.
fn login(
    settings: &Settings,
    builder: &MicrosoftAzureBuilder,
) -> Result<Option<AzureCredentialProvider>, Cause> {
    let get = |key: &Azure| builder.get_config_value(key);
    let has_any = |keys: &[Azure]| keys.iter().any(|key| get(key).is_some());
    let is_on = |name: &str| settings.switch(name) == Some(true);
    let client = |tenant: Option<&str>, id: Option<&str>| {
        let or_setting = |own: Option<&str>, key| own.map(str::to_owned).or_else(|| get(&key));
        or_setting(tenant, Azure::AuthorityId).zip(or_setting(id, Azure::ClientId))
    };
    let client = client(
        settings.host.var("ARM_TENANT_ID"),
        settings.host.var("ARM_CLIENT_ID"),
    );
    let is_complete = has_any(&[Azure::AccessKey, Azure::SasKey, Azure::Token])
        || has_any(&[Azure::CredentialType, Azure::FabricSessionToken])
        || (client.is_some() && has_any(&[Azure::ClientSecret, Azure::FederatedTokenFile]))
        || [
            "AZURE_USE_AZURE_CLI",
            "AZURE_STORAGE_USE_EMULATOR",
            "AZURE_SKIP_SIGNATURE",
        ]
        .into_iter()
        .any(is_on);
    if is_complete {
        return Ok(None);
    }
    if let Some((tenant, id)) = client {
        let client_options = client_options(settings, get(&Azure::AuthorityHost));
        if let Some(certificate) = certificate(settings)? {
            let password = settings.host.var("ARM_CLIENT_CERTIFICATE_PASSWORD");
            let password = password.map(|password| Secret::new(password.to_owned()));
            let options = ClientCertificateCredentialOptions {
                client_options,
                password,
            };
            let tokens =
                ClientCertificateCredential::new(tenant, id, certificate.into(), Some(options))?;
            return Ok(Some(as_application(
                "a client certificate",
                tokens,
                settings,
            )));
        }
        let uses_oidc = is_on("ARM_USE_OIDC") || is_on("ARM_USE_AKS_WORKLOAD_IDENTITY");
        if let Some(token) = IdToken::find(settings).filter(|_| uses_oidc) {
            let options = ClientAssertionCredentialOptions { client_options };
            let tokens = ClientAssertionCredential::new(tenant, id, token, Some(options))?;
            return Ok(Some(as_application("OIDC", tokens, settings)));
        }
    }
    let uses_identity = settings.switch("ARM_USE_MSI");
    let has_az =
        settings.switch("ARM_USE_CLI") != Some(false) && settings.host.which("az").is_some();
    let names_identity = has_any(&[Azure::ObjectId, Azure::MsiResourceId])
        || settings
            .first(&["IDENTITY_ENDPOINT", "AZURE_MSI_ENDPOINT"])
            .is_some();
    match (uses_identity, has_az) {
        (Some(false), false) => {
            Err("there are no Azure credentials: run `az login`, or set the ARM_* variables".into())
        }
        (Some(false), true) => Ok(Some(with_az(settings, None)?)),
        (None, true) if !names_identity => {
            let identity = Arc::clone(builder.clone().build()?.credentials());
            Ok(Some(with_az(settings, Some(identity))?))
        }
        _ => Ok(None),
    }
}

fn client_options(settings: &Settings, authority: Option<String>) -> ClientOptions {
    let mut cloud = CustomConfiguration::default();
    cloud.authority_host = authority.unwrap_or_else(|| "https://login.microsoftonline.com".into());
    ClientOptions {
        transport: Some(Transport::new(Arc::new(settings.client.clone()))),
        cloud: Some(Arc::new(CloudConfiguration::Custom(cloud))),
        ..Default::default()
    }
}

/// A PKCS #12 bundle.
fn certificate(settings: &Settings) -> Result<Option<Vec<u8>>, Cause> {
    if let Some(text) = settings.host.var("ARM_CLIENT_CERTIFICATE") {
        let bytes = BASE64_STANDARD.decode(text.split_whitespace().collect::<String>());
        return Ok(Some(
            bytes.map_err(|_| "ARM_CLIENT_CERTIFICATE is not in base64")?,
        ));
    }
    let path = settings.host.var("ARM_CLIENT_CERTIFICATE_PATH");
    Ok(path.map(fs_err::read).transpose()?)
}

fn as_application(
    name: &str,
    tokens: Arc<dyn TokenCredential>,
    settings: &Settings,
) -> AzureCredentialProvider {
    let help = "check ARM_CLIENT_ID and ARM_TENANT_ID, and that the application accepts this login";
    let secrets = settings.secrets.clone();
    Login::new(name, help, move || {
        issue(Arc::clone(&tokens), secrets.clone())
    })
}

/// If `az` has no login, the machine's `identity` serves. The first that works is kept for the run.
fn with_az(
    settings: &Settings,
    identity: Option<AzureCredentialProvider>,
) -> Result<AzureCredentialProvider, Cause> {
    let var = |name| settings.host.var(name).map(str::to_owned);
    let subscription = var("ARM_SUBSCRIPTION_ID");
    let az: Arc<dyn TokenCredential> = AzureCliCredential::new(Some(AzureCliCredentialOptions {
        // `az` takes only one of the two.
        tenant_id: var("ARM_TENANT_ID").filter(|_| subscription.is_none()),
        subscription,
        executor: Some(Arc::new(WithVariables(settings.host.clone()))),
    }))?;
    let (secrets, az_worked) = (settings.secrets.clone(), Arc::new(OnceLock::new()));
    let issue_either = move || {
        let by_az = issue(Arc::clone(&az), secrets.clone());
        let (identity, az_worked) = (identity.clone(), Arc::clone(&az_worked));
        async move {
            let Some(identity) = identity.filter(|_| az_worked.get() != Some(&true)) else {
                return by_az.await;
            };
            if az_worked.get().is_none() {
                let issued = by_az.await;
                let probe = tokio::time::timeout(PROBE_TIMEOUT, identity.get_credential());
                if issued.is_ok() || !matches!(probe.await, Ok(Ok(_))) {
                    return issued.inspect(|_| _ = az_worked.set(true));
                }
                let _ = az_worked.set(false);
            }
            // `object_store` keeps its token and renews it, so it is asked each time.
            let (credential, expires) = (
                identity.get_credential().await?,
                Some(SystemTime::UNIX_EPOCH),
            );
            Ok(Issued {
                credential,
                expires,
            })
        }
    };
    Ok(Login::new("`az`", "run `az login`", issue_either))
}

async fn issue(
    tokens: Arc<dyn TokenCredential>,
    secrets: Secrets,
) -> Result<Issued<AzureCredential>, Cause> {
    let token = tokens.get_token(&[SCOPE], None).await?;
    let bearer = header_token(token.token.secret(), &secrets)?;
    Ok(Issued {
        credential: Arc::new(AzureCredential::BearerToken(bearer)),
        expires: Some(token.expires_on.into()),
    })
}

#[derive(Debug)]
struct WithVariables(Host);

#[async_trait::async_trait]
impl Executor for WithVariables {
    async fn run(&self, program: &OsStr, args: &[&OsStr]) -> std::io::Result<Output> {
        let mut command = tokio::process::Command::new(program);
        command
            .args(args)
            .env_clear()
            .envs(&self.0.env)
            .stdin(Stdio::null());
        // A Ctrl-C must not end it, as the ledger is still written after one.
        command.process_group(0).kill_on_drop(true).output().await
    }
}

/// Where an OIDC token comes from. A file or a CI system is asked again for each renewal.
#[derive(Debug)]
enum IdToken {
    Given(Secret),
    File(String),
    Request {
        client: reqwest::Client,
        url: String,
        bearer: Secret,
        /// Only Azure Pipelines has one. Without it, the request is GitHub's.
        service_connection: Option<String>,
    },
}

impl IdToken {
    fn find(settings: &Settings) -> Option<Self> {
        let first = |names: &[&str]| settings.first(names).map(|text| text.trim().to_owned());
        if let Some(path) = first(&["ARM_OIDC_TOKEN_FILE_PATH"]) {
            return Some(Self::File(path));
        }
        if let Some(token) = first(&["ARM_OIDC_TOKEN"]) {
            settings.secrets.add(&token);
            return Some(Self::Given(Secret::new(token)));
        }
        let bearer = first(&[
            "ARM_OIDC_REQUEST_TOKEN",
            "ACTIONS_ID_TOKEN_REQUEST_TOKEN",
            "SYSTEM_ACCESSTOKEN",
        ])?;
        settings.secrets.add(&bearer);
        Some(Self::Request {
            client: settings.client.clone(),
            url: first(&[
                "ARM_OIDC_REQUEST_URL",
                "ACTIONS_ID_TOKEN_REQUEST_URL",
                "SYSTEM_OIDCREQUESTURI",
            ])?,
            bearer: Secret::new(bearer),
            service_connection: first(&[
                "ARM_ADO_PIPELINE_SERVICE_CONNECTION_ID",
                "ARM_OIDC_AZURE_SERVICE_CONNECTION_ID",
            ]),
        })
    }

    async fn get(&self) -> Result<String, Cause> {
        let (client, url, bearer, service_connection) = match self {
            Self::Given(token) => return Ok(token.secret().to_owned()),
            Self::File(path) => return read_trimmed(path).map_err(|it| it.message().into()),
            Self::Request {
                client,
                url,
                bearer,
                service_connection,
            } => (client, Url::parse(url)?, bearer, service_connection),
        };
        let (request, field) = match service_connection {
            Some(id) => {
                let query = [("api-version", "7.1"), ("serviceConnectionId", id)];
                (
                    client.post(url).query(&query).json(&serde_json::json!({})),
                    "oidcToken",
                )
            }
            None if url.query_pairs().any(|(name, _)| name == "audience") => {
                (client.get(url), "value")
            }
            None => (
                client
                    .get(url)
                    .query(&[("audience", "api://AzureADTokenExchange")]),
                "value",
            ),
        };
        let answer = request.bearer_auth(bearer.secret()).send().await?;
        let answer: Json = answer.error_for_status()?.json().await?;
        Ok(answer[field]
            .as_str()
            .ok_or("the CI system gave no ID token")?
            .to_owned())
    }
}

#[async_trait::async_trait]
impl ClientAssertion for IdToken {
    async fn secret(&self, _: Option<ClientMethodOptions<'_>>) -> azure_core::Result<String> {
        (self.get().await).map_err(|cause| azure_core::Error::new(ErrorKind::Credential, cause))
    }
}
